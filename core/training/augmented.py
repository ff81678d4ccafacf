"""The inputs of the profiles `full` and `paper`: pixels, augmented anew at every step."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, islice, tee
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision import tv_tensors
from torchvision.transforms import v2

from core.formats.images import UnreadableImage
from core.models.detector import Inputs
from core.models.spec import Size
from core.models.targets import Targets
from core.training.crew import Crew
from core.training.extraction import Extractor, in_batches
from core.training.feed import Examples, Feed, Placed
from core.training.views import PHOTO_MEAN, View

_MOST_WORKERS = 12
_MOST_DETAIL = 2  # the size at which an image is cropped, against the input's

Sample = tuple[Tensor, Placed]


class _Order(NamedTuple):
    """All that decides a sample, so it does not matter which process makes it."""

    view: View
    placed: Placed
    seed: int


@cache
def _augmentation(published: bool, size: Size) -> v2.Transform:
    fill = {tv_tensors.Image: PHOTO_MEAN.tolist(), "others": 0}
    if published:  # SSD's
        steps = [v2.RandomPhotometricDistort(), v2.RandomZoomOut(fill), v2.RandomIoUCrop()]
    else:  # gentler, as the anchors are fitted to the animals' sizes; and a seabed has no up or down
        aspect = size[0] / size[1]
        crop = v2.RandomIoUCrop(min_scale=0.55, min_aspect_ratio=0.8 * aspect, max_aspect_ratio=1.25 * aspect)
        steps = [v2.ColorJitter(0.25, 0.25, 0.3), v2.RandomZoomOut(fill, (1, 1.6)), crop, v2.RandomVerticalFlip()]
    return v2.Compose([*steps, v2.RandomHorizontalFlip(), v2.Resize(size[::-1])])


class _Augmenter(Dataset[Sample | UnreadableImage]):
    def __init__(self, published: bool) -> None:
        self._published = published

    def __getitem__(self, order: _Order) -> Sample | UnreadableImage:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(order.seed)
            try:
                return self._augmented(order.view, order.placed)
            except UnreadableImage as error:
                return error  # raised in a worker, its message would become a traceback

    def _augmented(self, view: View, placed: Placed) -> Sample:
        detail = np.clip(max(view.extent) / max(view.size), 1, _MOST_DETAIL)
        source = view._replace(size=(round(view.size[0] * detail), round(view.size[1] * detail)))
        rows, boxes, ignored = placed
        canvas, scale = source.size[::-1], source.scale / view.scale
        sample: dict[str, Any] = {
            "image": tv_tensors.Image(torch.from_numpy(source.pixels()).permute(2, 0, 1)),
            "boxes": tv_tensors.BoundingBoxes(boxes * scale, format="XYXY", canvas_size=canvas),
            # As points, because a crop drops a box whose centre it loses, and what is left of these must stay ignored.
            "ignored": tv_tensors.KeyPoints((ignored * scale).reshape(-1, 2, 2), canvas_size=canvas),
        }
        sample = _augmentation(self._published, view.size)(sample)
        boxes = sample["boxes"].numpy()
        kept = (boxes[:, 2:] - boxes[:, :2] >= 1).all(axis=1)
        ignored = np.sort(sample["ignored"].numpy(), axis=1).reshape(-1, 4)
        return sample["image"].as_subclass(Tensor).permute(1, 2, 0), Placed(rows[kept], boxes[kept], ignored)


def _worker_count(device: torch.device) -> int:
    """On a CPU, the cores are better spent on the network."""
    return 0 if device.type == "cpu" else min(torch.get_num_threads(), _MOST_WORKERS)


class _Loader:
    """One for the whole run, because starting its workers takes many seconds."""

    def __init__(self, published: bool, device: torch.device) -> None:
        self.published, self.device = published, device
        self._orders: Iterator[Any] = iter(())
        workers = _worker_count(device)
        self._loader = DataLoader(
            _Augmenter(published),
            batch_sampler=self,
            collate_fn=list,
            num_workers=workers,
            persistent_workers=workers > 0,
            multiprocessing_context="spawn" if workers else None,  # a fork can hang in OpenCV's threads
            generator=torch.Generator(),  # or it would draw from the run's own
        )

    def __iter__(self) -> Iterator[Any]:
        return self._orders

    def load(self, orders: Iterator[list[_Order]]) -> Iterator[list[Sample]]:
        self._orders = orders
        for samples in self._loader:
            for sample in samples:
                if isinstance(sample, UnreadableImage):
                    raise sample
            yield samples


class _AugmentedFeed(Feed):
    def __init__(self, examples: Examples, plain: list[View], batch_size: int, loader: _Loader) -> None:
        super().__init__(examples, plain, batch_size, balanced=not loader.published)
        self._loader = loader

    def _orders(self, rng: Generator) -> Iterator[list[tuple[View, int]]]:
        while True:
            for batch in in_batches(self._epoch(rng), self._batch_size):
                yield [(view, int(rng.integers(2**31))) for view in batch]

    def batches(self, rng: Generator, crew: Crew, skip: int = 0) -> Iterator[tuple[Inputs, Targets]]:
        device, (drawn, counted) = self._loader.device, tee(islice(self._orders(rng), skip, None))
        orders = (
            [_Order(view, self._examples.in_view(view), seed) for view, seed in crew.share_of_batch(batch)]
            for batch in drawn
        )
        for samples in self._loader.load(orders):
            self.last_batch = len(next(counted))
            pictures, placed = zip(*samples, strict=True)
            pixels = torch.stack(pictures).to(device)
            yield Inputs([pixels], (pixels.shape[2], pixels.shape[1])), self._examples.targets(placed, device)


class AugmentedSupply:
    """Keeps nothing: filling only finds out which images can be read."""

    def __init__(self, published: bool, device: torch.device) -> None:
        self.extractor, self._loader = Extractor(None, device), _Loader(published, device)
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
        return _AugmentedFeed(examples, plain, batch_size, self._loader)
