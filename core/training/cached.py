"""The inputs of the profile `fast`: cached features of a few fixed views, flipped at random."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.random import Generator

from core.boxes import Array
from core.errors import UserError
from core.models.detector import Inputs
from core.models.memory import Memory
from core.models.spec import Size
from core.models.targets import Targets
from core.training.features import FeatureCache, in_batches
from core.training.feed import Examples, Feed, Placed
from core.training.views import View

_FLIPS = ((1, 1), (-1, 1), (1, -1), (-1, -1))  # across and down; -1 reverses
_FLIP_UNTIL = 0.75  # the end of a round sees features as prediction will
_READ_AT_ONCE = 8


class CachedSupply(FeatureCache):
    def affordable(self, wanted: list[list[View]]) -> list[list[View]]:
        self.keep_only(view for views in wanted for view in views)
        fitting = int(np.sum(np.cumsum([len(views) for views in wanted]) <= self.room()))
        if not fitting:
            raise UserError(
                f"The features of {len(wanted[0]):,} images need {len(wanted[0]) * self.view_bytes / 2**30:.1f} GB of "
                f"disk beside the project, and only {self.room() * self.view_bytes / 2**30:.1f} GB may be used."
            )
        return wanted[:fitting]

    def read(self, views: Sequence[View]) -> Iterator[tuple[list[View], Inputs]]:
        return ((batch, self.load(batch)) for batch in in_batches(views, _READ_AT_ONCE))

    def feed(self, examples: Examples, plain: list[View], batch_size: int, view_count: int) -> Feed:
        return _CachedFeed(examples, plain, batch_size, self, view_count)


class _CachedFeed(Feed):
    def __init__(
        self, examples: Examples, plain: list[View], batch_size: int, cache: FeatureCache, view_count: int
    ) -> None:
        super().__init__(examples, plain, batch_size)
        self._cache, self._view_count = cache, view_count

    def batches(self, rng: Generator) -> Iterator[tuple[Inputs, Targets]]:
        device = self._cache.extractor.device
        sums = torch.zeros(len(self._examples), 5, device=device)
        while True:
            views = [view._replace(number=int(rng.integers(self._view_count))) for view in self._epoch(rng)]
            for batch in in_batches(views, self._batch_size):
                # Flipped features are not the flipped image's, but they cost nothing, and they keep the detector
                # from learning the few cached views by heart, wrong labels and all.
                choices = len(_FLIPS) if self.position < _FLIP_UNTIL else 1
                flips = [_FLIPS[i] for i in rng.integers(choices, size=len(batch))]
                placed = [self._placed(view, flip) for view, flip in zip(batch, flips, strict=True)]
                rows = torch.from_numpy(np.concatenate([each.rows for each in placed]))
                signs = torch.from_numpy(np.concatenate(list(map(_signs, batch, flips, placed)))).float()
                memory = Memory(sums, rows.to(device), signs.to(device))
                yield self._cache.load(batch, flips), self._examples.targets(placed, device, memory)

    def _placed(self, view: View, flip: tuple[int, int]) -> Placed:
        rows, boxes, ignored = self._examples.in_view(view)
        return Placed(rows, _flipped(boxes, flip, view.size), _flipped(ignored, flip, view.size))


def _signs(view: View, flip: tuple[int, int], placed: Placed) -> Array:
    """Which way each box lies. One that touches the edge of a zoomed-in view may have been cut."""
    inside = (placed.boxes[:, :2] > 0).all(axis=1) & (placed.boxes[:, 2:] < view.size).all(axis=1)
    return np.outer(inside | (abs(view.zoom) <= 1).all(), np.sign(view.zoom) * flip)


def _flipped(xyxy: Array, flip: tuple[int, int], size: Size) -> Array:
    corners = xyxy.reshape(-1, 2, 2)
    return np.where(np.less(flip, 0), np.subtract(size, corners[:, ::-1]), corners).reshape(-1, 4)
