"""The inputs of the profiles `full` and `paper`: pixels, augmented anew at every step."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate, islice
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from core.boxes import Array
from core.models.detector import Inputs
from core.models.targets import Targets
from core.training.crew import Crew
from core.training.crops import Crop, CropRules
from core.training.devices import uploaded
from core.training.extraction import Extractor, in_batches
from core.training.feed import Examples, Feed
from core.training.shelf import Shelf
from core.training.tints import Tint, tinted
from core.training.views import PHOTO_MEAN, View

_MOST_DETAIL = 2  # the size at which an image is cropped, against the input's
_BATCHES_AHEAD = 2


class _Order(NamedTuple):
    """All that decides a sample, so it does not matter which process makes it."""

    view: View
    seed: int


def _source(view: View) -> View:
    """What its crops are cut from."""
    detail = min(max(max(view.extent) / max(view.size), 1), _MOST_DETAIL)
    return view._replace(size=(round(view.size[0] * detail), round(view.size[1] * detail)))


class _AugmentedFeed(Feed):
    def __init__(self, examples: Examples, plain: list[View], batch_size: int, supply: AugmentedSupply) -> None:
        super().__init__(examples, plain, batch_size, balanced=not supply.published)
        self._published, self._shelf, self._device = supply.published, supply.shelf, supply.extractor.device

    def _orders(self, rng: Generator) -> Iterator[list[_Order]]:
        while True:
            for batch in in_batches(self._epoch(rng), self._batch_size):
                yield [_Order(view, int(rng.integers(2**31))) for view in batch]

    def batches(self, rng: Generator, crew: Crew, skip: int = 0) -> Iterator[tuple[Inputs, Targets]]:
        coming: deque[tuple[int, Sequence[_Order], dict[View, Future[Array]]]] = deque()
        # On a CPU, the cores are better spent on the network.
        with ThreadPoolExecutor(1 if self._device.type == "cpu" else None) as pool:
            for whole in islice(self._orders(rng), skip, None):
                own = crew.share_of_batch(whole)
                unread = {order.view for order in own if order.view not in self._shelf}
                coming.append((len(whole), own, {view: pool.submit(_source(view).pixels) for view in unread}))
                if len(coming) > _BATCHES_AHEAD:
                    self.last_batch, own, decoding = coming.popleft()
                    read = {view: self._shelf.offer(view, future.result()) for view, future in decoding.items()}
                    yield self._batch(own, [read[view] if view in read else self._shelf[view] for view, _ in own])

    def _batch(self, orders: Sequence[_Order], pictures: list[Tensor]) -> tuple[Inputs, Targets]:
        size = orders[0].view.size
        planes = torch.zeros(len(orders), 3, *size[::-1], device=self._device)
        shown = torch.zeros_like(planes[:, :1], dtype=torch.bool)
        rules, tints, placed = CropRules.of(self._published, size), [], []
        for (view, seed), picture, *canvas in zip(orders, pictures, planes, shown, strict=True):
            rng, source = np.random.default_rng(seed), _source(view)
            labels = self._examples.in_view(source)
            crop = Crop.drawn(rng, rules, source.size, labels.boxes, size)
            crop.paste(picture, *canvas)
            placed.append(crop.boxes(labels))
            tints.append(Tint.drawn(rng, self._published))
        around = uploaded(PHOTO_MEAN.astype(np.float32), self._device)[:, None, None]
        pixels = tinted(planes, shown, tints).where(shown, around).round_().permute(0, 2, 3, 1)
        pixels = pixels.to(torch.uint8, memory_format=torch.contiguous_format)
        return Inputs([pixels], size), self._examples.targets(placed, self._device)


class AugmentedSupply:
    """Keeps nothing on disk: filling only finds out which images can be read."""

    def __init__(self, published: bool, device: torch.device) -> None:
        self.published, self.extractor, self.shelf = published, Extractor(None, device), Shelf(device)
        self.stores, self.uncached_share = [self], 0.0

    def light(self) -> AugmentedSupply:
        return self

    def affordable(self, wanted: list[list[View]]) -> list[list[View]]:
        return wanted[:1]

    def missing(self, views: Sequence[View]) -> list[View]:
        return list(views)

    def fill(self, views: Sequence[View]) -> Iterator[int]:
        return accumulate(len(batch) for batch, _ in self.extractor.extract(views))

    def read(self, views: Sequence[View]) -> Iterator[tuple[list[View], Inputs]]:
        yield from self.extractor.extract(views)
        for view in views:
            if view.image.id in self.extractor.unreadable:
                raise self.extractor.unreadable[view.image.id]

    def feed(self, examples: Examples, plain: list[View], batch_size: int, view_count: int) -> Feed:
        return _AugmentedFeed(examples, plain, batch_size, self)
