"""A round's batches: which views, and what their anchors should learn."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.random import Generator

from core.boxes import Array
from core.models.anchors import FLIPS
from core.models.loss import Assignment
from core.project.store import StoredImage
from core.training.features import FeatureCache, Maps, in_batches
from core.training.inference import Geometry
from core.training.paradigms import Lesson
from core.training.views import View

BATCH_SIZE = 8
_MOST_REPEATS = 4
_NO_ROWS = np.zeros(0, np.int64)


class Feed:
    def __init__(
        self, geometry: Geometry, cache: FeatureCache, images: Sequence[StoredImage], view_count: int, lesson: Lesson
    ) -> None:
        self._geometry, self._cache, self._lesson = geometry, cache, lesson
        self._images, self._view_count = images, view_count
        self._targets_on = dict(lesson.targets.rows_by_image())
        self._ignored_on = dict(lesson.ignored.rows_by_image())
        self._classes = np.searchsorted(geometry.spec.class_ids, lesson.targets.class_ids) + 1
        self.flipping = True
        self._assignments: dict[tuple[int, int], list[Array]] = {}

    def __len__(self) -> int:
        """Images in an epoch."""
        return len(self._images)

    def batches(self, rng: Generator) -> Iterator[tuple[Maps, Assignment]]:
        """Epoch after epoch, without end."""
        ends = np.cumsum(self._shares())
        while True:
            # Evenly spaced draws give each image its share to within one, where independent ones would skip many.
            drawn = rng.permutation(np.searchsorted(ends, (np.arange(len(self)) + rng.random()) / len(self) * ends[-1]))
            views = [self._geometry.view(self._images[i], int(rng.integers(self._view_count))) for i in drawn]
            for batch in in_batches(views, BATCH_SIZE):
                # Flipped features are not the flipped image's, but they cost nothing, and they keep the detector
                # from learning the few cached views by heart, wrong labels and all.
                flips = [FLIPS[i] for i in rng.integers(len(FLIPS) if self.flipping else 1, size=len(batch))]
                yield self._cache.load(batch, flips), self._batch_assignment(batch, flips)

    def _shares(self) -> Array:
        """Images with a rare class are shown more often, or it is learnt last and CMA takes it for noise."""
        shown = [np.unique(self._classes[self._targets_on.get(image.id, _NO_ROWS)]) for image in self._images]
        counts = np.bincount(np.concatenate(shown), minlength=1)
        repeats = np.minimum(np.sqrt(counts.max() / np.maximum(counts, 1)), _MOST_REPEATS)
        return np.array([repeats[classes].max(initial=1) for classes in shown])

    def _batch_assignment(self, batch: list[View], flips: list[tuple[int, int]]) -> Assignment:
        anchors = self._geometry.anchors(batch[0].size)
        parts = []
        for index, (view, flip) in enumerate(zip(batch, flips, strict=True)):
            positives, classes, offsets, weights, ignored = self._assignment(view)
            landed, first = anchors.flipped[flip], index * len(anchors)
            offsets = offsets * np.array([*flip, 1, 1], np.float32)
            parts.append((first + landed[positives], classes, offsets, weights, first + landed[ignored]))
        device = self._cache.extractor.device
        return Assignment(*(torch.from_numpy(np.concatenate(field)).to(device) for field in zip(*parts, strict=True)))

    def _assignment(self, view: View) -> list[Array]:
        key = view.image.id, view.number
        if key not in self._assignments:
            rows = self._targets_on.get(view.image.id, _NO_ROWS)
            boxes, visible = view.boxes(self._lesson.targets.xyxy[rows])
            ignored, _ = view.boxes(self._lesson.ignored.xyxy[self._ignored_on.get(view.image.id, _NO_ROWS)])
            assignment = self._geometry.anchors(view.size).assign(
                torch.from_numpy(boxes[visible]).float(),
                torch.from_numpy(self._classes[rows[visible]]),
                torch.from_numpy(self._lesson.weights[rows[visible]]).float(),
                torch.from_numpy(np.vstack([ignored, boxes[~visible]])).float(),
            )
            # Copies, because thousands of small tensors pin the large blocks that they were cut from.
            self._assignments[key] = [field.numpy().copy() for field in assignment]
        return self._assignments[key]
