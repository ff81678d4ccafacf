"""The inputs of the profiles `full` and `paper`: pixels, augmented anew at every step."""

import os
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision import tv_tensors
from torchvision.transforms import v2

from core.formats.images import UnreadableImage
from core.models.detector import Inputs
from core.models.targets import Targets
from core.training.features import Extractor, in_batches
from core.training.feed import Examples, Feed, Placed
from core.training.views import PHOTO_MEAN, View

_MOST_WORKERS = 12
_MOST_DETAIL = 2  # the size at which an image is cropped, against the input's

Sample = tuple[Tensor, Placed]


def augmentation(published: bool) -> v2.Transform:
    fill = {tv_tensors.Image: PHOTO_MEAN.tolist(), "others": 0}
    if published:  # SSD's
        placing = [v2.RandomZoomOut(fill), v2.RandomIoUCrop(), v2.RandomHorizontalFlip()]
        return v2.Compose([v2.RandomPhotometricDistort(), *placing])
    # Gentler, as the anchors are fitted to the animals' sizes. A seabed has no up or down.
    placing = [v2.RandomZoomOut(fill, (1, 1.6)), v2.RandomIoUCrop(min_scale=0.55, min_aspect_ratio=0.75)]
    return v2.Compose([v2.ColorJitter(0.25, 0.25, 0.3), *placing, v2.RandomHorizontalFlip(), v2.RandomVerticalFlip()])


class Augmenter(Dataset[Sample | UnreadableImage]):
    def __init__(self, examples: Examples, published: bool) -> None:
        self._examples, self._transform = examples, augmentation(published)

    def __getitem__(self, key: tuple[View, int]) -> Sample | UnreadableImage:
        """The seed in `key` decides the augmentation, so it does not matter which process does it."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(key[1])
            try:
                return self._augmented(key[0])
            except UnreadableImage as error:
                return error  # raised in a worker, its message would become a traceback

    def _augmented(self, view: View) -> Sample:
        detail = np.clip(max(view.image.width, view.image.height) / max(view.size), 1, _MOST_DETAIL)
        source = view._replace(size=(round(view.size[0] * detail), round(view.size[1] * detail)))
        rows, boxes, ignored = self._examples.on(view.image)
        canvas = source.size[::-1]
        sample: dict[str, Any] = {
            "image": tv_tensors.Image(torch.from_numpy(source.pixels()).permute(2, 0, 1)),
            "boxes": tv_tensors.BoundingBoxes(boxes * source.scale, format="XYXY", canvas_size=canvas),
            # As points, because a crop drops a box whose centre it loses, and what is left of these must stay ignored.
            "ignored": tv_tensors.KeyPoints((ignored * source.scale).reshape(-1, 2, 2), canvas_size=canvas),
        }
        sample = v2.Resize(view.size[::-1])(self._transform(sample))
        boxes = sample["boxes"].numpy()
        kept = (boxes[:, 2:] - boxes[:, :2] >= 1).all(axis=1)
        ignored = np.sort(sample["ignored"].numpy(), axis=1).reshape(-1, 4)
        return sample["image"].as_subclass(Tensor).permute(1, 2, 0), Placed(rows[kept], boxes[kept], ignored)


class _AugmentedFeed(Feed):
    def __init__(
        self, examples: Examples, plain: list[View], batch_size: int, published: bool, device: torch.device
    ) -> None:
        super().__init__(examples, plain, batch_size, balanced=not published)
        self._augmenter, self._device = Augmenter(examples, published), device

    def _keys(self, rng: Generator) -> Iterator[Any]:
        while True:
            for batch in in_batches(self._epoch(rng), self._batch_size):
                yield [(view, int(rng.integers(2**31))) for view in batch]

    def batches(self, rng: Generator) -> Iterator[tuple[Inputs, Targets]]:
        # On a CPU, the cores are better spent on the network.
        workers = 0 if self._device.type == "cpu" else min((os.cpu_count() or 1) - 1, _MOST_WORKERS)
        for samples in DataLoader(self._augmenter, batch_sampler=self._keys(rng), collate_fn=list, num_workers=workers):
            for sample in samples:
                if isinstance(sample, UnreadableImage):
                    raise sample
            pictures, placed = zip(*samples, strict=True)
            pixels = torch.stack(pictures).to(self._device)
            yield Inputs([pixels], (pixels.shape[2], pixels.shape[1])), self._examples.targets(placed, self._device)


class AugmentedSupply:
    """Keeps nothing: filling only finds out which images can be read."""

    def __init__(self, published: bool, device: torch.device) -> None:
        self.extractor, self._published = Extractor(None, device), published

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
        return _AugmentedFeed(examples, plain, batch_size, self._published, self.extractor.device)
