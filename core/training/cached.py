"""The inputs of the profile `fast`: cached features of each image and its mirror, warped at random."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from core.boxes import Array
from core.models.detector import Inputs
from core.models.memory import Memory
from core.models.spec import STRIDES, ModelSpec
from core.models.targets import Targets
from core.training.crew import Crew
from core.training.devices import uploaded
from core.training.extraction import Extractor, in_batches
from core.training.features import FeatureCache, room_for
from core.training.feed import Examples, Feed, Placed
from core.training.views import View
from core.training.warps import UNWARPED, Warp

_WARP_UNTIL = 0.75  # the end of a round sees features as prediction will
_READ_AT_ONCE = 8


class CachedSupply:
    def __init__(self, stores: list[FeatureCache]) -> None:
        """The trunk's cache, and then any transformer's."""
        self.stores, self.extractor = stores, stores[0].extractor
        self.uncached_share = 0.0

    @classmethod
    def of(
        cls, folder: Path, spec: ModelSpec, trunk: nn.Module, transformer: nn.Module | None, device: torch.device
    ) -> CachedSupply:
        root, size = folder / "cache", (spec.input_size[0], spec.input_size[1])
        maps = list(zip(STRIDES, spec.channels, strict=False))
        stores = [FeatureCache(root, spec.trunk_digest, size, maps, Extractor(trunk, device))]
        if transformer:
            maps = [(STRIDES[1], spec.transformer_channels)]
            stores.append(FeatureCache(root, spec.transformer_digest, size, maps, Extractor(transformer, device)))
        return cls(stores)

    def light(self) -> CachedSupply:
        return CachedSupply(self.stores[:1]) if self.stores[1:] else self

    def affordable(self, wanted: list[list[View]]) -> list[list[View]]:
        folders = [store.folder for store in self.stores]
        for folder in folders[0].parent.iterdir():
            if folder not in folders and folder.is_dir() and not folder.is_symlink():
                shutil.rmtree(folder)  # the features of other trunks and sizes
        for store in self.stores:
            store.keep_only(view for views in wanted for view in views)
        room = room_for(self.stores)
        needs = np.cumsum([len(views) for views in wanted]) * sum(store.view_bytes for store in self.stores)
        if needs[0] > room and len(self.stores) > 1:
            raise NoRoom
        if needs[0] > room:
            fitting = room // self.stores[0].view_bytes
            self.stores[0].keep_only(wanted[0][:fitting], and_no_more=True)
            self.uncached_share = 1 - fitting / len(wanted[0])
            return wanted[:1]
        return wanted[: int(np.sum(needs <= room))]

    def load(self, batch: Sequence[View], warps: Sequence[Warp] | None = None) -> Inputs:
        warps = warps or [UNWARPED] * len(batch)
        return Inputs([features for store in self.stores for features in store.load(batch, warps)], batch[0].size)

    def read(self, views: Sequence[View]) -> Iterator[tuple[list[View], Inputs]]:
        return ((batch, self.load(batch)) for batch in in_batches(views, _READ_AT_ONCE))

    def feed(self, examples: Examples, plain: list[View], batch_size: int, view_count: int) -> Feed:
        return _CachedFeed(examples, plain, batch_size, self, view_count)


class NoRoom(Exception):
    """For the transformer's features."""


class _CachedFeed(Feed):
    def __init__(
        self, examples: Examples, plain: list[View], batch_size: int, supply: CachedSupply, view_count: int
    ) -> None:
        super().__init__(examples, plain, batch_size)
        self._supply, self._view_count = supply, view_count
        self.memory = torch.zeros(len(examples), 5, device=supply.extractor.device)

    def batches(self, rng: Generator, crew: Crew, skip: int = 0) -> Iterator[tuple[Inputs, Targets]]:
        device, agreed = self._supply.extractor.device, self.memory.clone()
        while True:
            views = [view._replace(number=int(rng.integers(self._view_count))) for view in self._epoch(rng)]
            for whole in in_batches(views, self._batch_size):
                # Drawn whether or not they are used, so that skipping leaves `rng` as training would have.
                own = crew.share_of_batch([(view, Warp.drawn(rng, view.size)) for view in whole])
                if (skip := skip - 1) >= 0:
                    continue
                batch, self.last_batch = [view for view, _ in own], len(whole)
                warps = [warp if self.position < _WARP_UNTIL else UNWARPED for _, warp in own]
                placed = list(map(self._examples.in_view, batch, warps, strict=True))
                rows = np.concatenate([each.rows for each in placed])
                signs = np.concatenate(list(map(_signs, batch, warps, placed, strict=True)))
                memory = Memory(self.memory, uploaded(rows, device), uploaded(signs.astype(np.float32), device))
                yield self._supply.load(batch, warps), self._examples.targets(placed, device, memory)
            if crew.size > 1 and skip < 0:  # an object comes up about once an epoch, so this is often enough
                agreed = self.memory.copy_(agreed + crew.sum(self.memory - agreed)).clone()


def _signs(view: View, warp: Warp, placed: Placed) -> Array:
    """Which way each box lies. One that touches the edge of a warped view, or of a tile, may have been cut."""
    left, top, right, bottom = view.frame(warp)
    inside = (placed.boxes[:, :2] > (left, top)).all(axis=1) & (placed.boxes[:, 2:] < (right, bottom)).all(axis=1)
    return np.outer(inside | (warp is UNWARPED and not view.tile), np.sign(view.warp.zoom * warp.zoom))
