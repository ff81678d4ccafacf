"""The inputs of the profile `fast`: cached features of each image and its mirror, warped at random."""

import shutil
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.random import Generator

from core.boxes import Array
from core.errors import UserError
from core.models.detector import Inputs
from core.models.memory import Memory
from core.models.targets import Targets
from core.training.features import FeatureCache, in_batches, room_for
from core.training.feed import Examples, Feed, Placed
from core.training.views import View
from core.training.warps import UNWARPED, Warp

_WARP_UNTIL = 0.75  # the end of a round sees features as prediction will
_READ_AT_ONCE = 8


class CachedSupply:
    def __init__(self, stores: list[FeatureCache]) -> None:
        """The trunk's cache, and then any transformer's."""
        self.stores, self.extractor = stores, stores[0].extractor

    def light(self) -> CachedSupply:
        return CachedSupply(self.stores[:1])

    def affordable(self, wanted: list[list[View]]) -> list[list[View]]:
        folders = [store.folder for store in self.stores]
        for folder in folders[0].parent.iterdir():
            if folder not in folders and folder.is_dir() and not folder.is_symlink():
                shutil.rmtree(folder)  # the features of other trunks and sizes
        for store in self.stores:
            store.keep_only(view for views in wanted for view in views)
        room = room_for(self.stores)
        needs = np.cumsum([len(views) for views in wanted]) * sum(store.view_bytes for store in self.stores)
        if needs[0] > room:
            raise NoRoom(
                f"The features of {len(wanted[0]):,} images need {needs[0] / 2**30:.1f} GB of "
                f"disk beside the project, and only {room / 2**30:.1f} GB may be used."
            )
        return wanted[: int(np.sum(needs <= room))]

    def load(self, batch: Sequence[View], warps: Sequence[Warp] | None = None) -> Inputs:
        warps = warps or [UNWARPED] * len(batch)
        return Inputs([features for store in self.stores for features in store.load(batch, warps)], batch[0].size)

    def read(self, views: Sequence[View]) -> Iterator[tuple[list[View], Inputs]]:
        return ((batch, self.load(batch)) for batch in in_batches(views, _READ_AT_ONCE))

    def feed(self, examples: Examples, plain: list[View], batch_size: int, view_count: int) -> Feed:
        return _CachedFeed(examples, plain, batch_size, self, view_count)


class NoRoom(UserError):
    pass


class _CachedFeed(Feed):
    def __init__(
        self, examples: Examples, plain: list[View], batch_size: int, supply: CachedSupply, view_count: int
    ) -> None:
        super().__init__(examples, plain, batch_size)
        self._supply, self._view_count = supply, view_count

    def batches(self, rng: Generator) -> Iterator[tuple[Inputs, Targets]]:
        device = self._supply.extractor.device
        sums = torch.zeros(len(self._examples), 5, device=device)
        while True:
            views = [view._replace(number=int(rng.integers(self._view_count))) for view in self._epoch(rng)]
            for batch in in_batches(views, self._batch_size):
                warps = [Warp.drawn(rng, view.size) if self.position < _WARP_UNTIL else UNWARPED for view in batch]
                placed = list(map(self._examples.in_view, batch, warps, strict=True))
                rows = torch.from_numpy(np.concatenate([each.rows for each in placed]))
                signs = np.concatenate(list(map(_signs, batch, warps, placed, strict=True)))
                memory = Memory(sums, rows.to(device), torch.from_numpy(signs).float().to(device))
                yield self._supply.load(batch, warps), self._examples.targets(placed, device, memory)


def _signs(view: View, warp: Warp, placed: Placed) -> Array:
    """Which way each box lies. One that touches the edge of a warped view, or of a tile, may have been cut."""
    left, top, right, bottom = view.frame(warp)
    inside = (placed.boxes[:, :2] > (left, top)).all(axis=1) & (placed.boxes[:, 2:] < (right, bottom)).all(axis=1)
    return np.outer(inside | (warp is UNWARPED and not view.tile), np.sign(view.warp.zoom * warp.zoom))
