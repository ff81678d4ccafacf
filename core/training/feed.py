"""A round's batches: which images, and what they should teach."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.random import Generator

from core.boxes import Array, area
from core.models.detector import Inputs
from core.models.memory import Memory
from core.models.targets import Targets
from core.training.crew import Crew
from core.training.devices import uploaded
from core.training.extraction import Extractor
from core.training.paradigms import Lesson
from core.training.views import View
from core.training.warps import UNWARPED, Warp

_MOST_REPEATS = 4
_NO_ROWS = np.zeros(0, np.int64)


class Placed(NamedTuple):
    """An image's boxes. Weights and classes follow them through any crop or flip, by way of `rows`."""

    rows: Array  # in the lesson's targets
    boxes: Array
    ignored: Array


class Examples:
    """A lesson, image by image."""

    def __init__(self, lesson: Lesson, class_ids: list[int]) -> None:
        self._lesson = lesson
        self._targets_on = dict(lesson.targets.rows_by_image())
        self._ignored_on = dict(lesson.ignored.rows_by_image())
        self._classes = np.searchsorted(class_ids, lesson.targets.class_ids) + 1

    def __len__(self) -> int:
        return len(self._classes)

    def in_view(self, view: View, warp: Warp = UNWARPED) -> Placed:
        rows, ignored = (on.get(view.image.id, _NO_ROWS) for on in (self._targets_on, self._ignored_on))
        corners = np.vstack([self._lesson.targets.xyxy[rows], self._lesson.ignored.xyxy[ignored]])
        boxes, visible = view.boxes(corners, warp)
        learnt = visible & (np.arange(len(boxes)) < len(rows))
        return Placed(rows[learnt[: len(rows)]], boxes[learnt], boxes[~learnt & (area(boxes) > 0)])

    def targets(self, batch: Sequence[Placed], device: torch.device, memory: Memory | None = None) -> Targets:
        rows, boxes, ignored = (np.concatenate(column) for column in zip(*batch, strict=True))
        places = np.arange(len(batch))
        fields = (
            boxes.astype(np.float32),
            places.repeat([len(placed.rows) for placed in batch]),
            self._classes[rows],
            self._lesson.weights[rows].astype(np.float32),
            self._lesson.trusted[rows],
            ignored.astype(np.float32),
            places.repeat([len(placed.ignored) for placed in batch]),
        )
        return Targets._make([*(uploaded(field, device) for field in fields), memory])

    def shares(self, views: Sequence[View]) -> Array:
        """Images with a rare class are shown more often, or it is learnt last and CMA takes it for noise."""
        on_each = (self.in_view(v).rows if v.tile else self._targets_on.get(v.image.id, _NO_ROWS) for v in views)
        shown = [np.unique(self._classes[rows[self._lesson.credible[rows]]]) for rows in on_each]
        counts = np.bincount(np.concatenate(shown), minlength=1)
        repeats = np.minimum(np.sqrt(counts.max() / np.maximum(counts, 1)), _MOST_REPEATS)
        return np.array([repeats[classes].max(initial=1) for classes in shown])


class Feed:
    def __init__(self, examples: Examples, plain: list[View], batch_size: int, balanced: bool = True) -> None:
        """`plain` has the plain view of each image to learn from."""
        self._examples, self._plain, self._batch_size = examples, plain, batch_size
        self._ends = np.cumsum(examples.shares(plain) if balanced else np.ones(len(plain)))
        self.position = 0.0  # the share of the round that is done; the loop keeps it up
        self.last_batch = 0  # its images, in all the crew's processes together
        self.memory = torch.zeros(0, 5)  # the sums of OA-MIL's `Memory`, in a feed that keeps one

    def __len__(self) -> int:
        """Images in an epoch."""
        return len(self._plain)

    def _epoch(self, rng: Generator) -> list[View]:
        # Evenly spaced draws give each image its share to within one, where independent ones would skip many.
        drawn = np.searchsorted(self._ends, (np.arange(len(self)) + rng.random()) / len(self) * self._ends[-1])
        return [self._plain[i] for i in rng.permutation(drawn)]

    def batches(self, rng: Generator, crew: Crew, skip: int = 0) -> Iterator[tuple[Inputs, Targets]]:
        """This process's share of each after the first `skip`, epoch after epoch, without end."""
        raise NotImplementedError


class Store(Protocol):
    """Something that must see each view once before training can."""

    extractor: Extractor

    def missing(self, views: Sequence[View]) -> list[View]:
        """Those that `fill` has yet to see."""

    def fill(self, views: Sequence[View]) -> Iterator[int]:
        """Make the views ready, yielding how many are done."""


class Supply(Protocol):
    """Where a profile's inputs come from."""

    extractor: Extractor

    @property
    def stores(self) -> Sequence[Store]: ...

    uncached_share: float  # of the plain views: those whose features must be made again at every use

    def light(self) -> Supply:
        """Without any transformer."""

    def affordable(self, wanted: list[list[View]]) -> list[list[View]]:
        """As many of the lists, from the first, as it can use."""

    def read(self, views: Sequence[View]) -> Iterator[tuple[list[View], Inputs]]:
        """In batches, without augmentation."""

    def feed(self, examples: Examples, plain: list[View], batch_size: int, view_count: int) -> Feed: ...
