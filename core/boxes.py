"""The array-backed box type that everything passes around."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Corners = tuple[float, float, float, float]  # x0, y0, x1, y1 in pixels of the upright image


@dataclass(frozen=True, eq=False)
class Boxes:
    """Labels or detections, of one image or of many. Row i of every array describes box i."""

    xyxy: Array  # (n, 4) corners
    class_ids: Array
    image_ids: Array
    scores: Array  # 1 for labels
    ids: Array  # the project's object ids; -1 for detections

    @classmethod
    def of(
        cls,
        xyxy: ArrayLike = (),
        class_ids: ArrayLike = 0,
        image_ids: ArrayLike = 0,
        scores: ArrayLike = 1.0,
        ids: ArrayLike = -1,
    ) -> Boxes:
        """Build from anything array-like; a scalar stands for every box."""
        corners = np.asarray(xyxy, np.float64).reshape(-1, 4)

        def column(values: ArrayLike, dtype: type) -> Array:
            return np.full(len(corners), values, dtype)

        return cls(
            corners,
            column(class_ids, np.int64),
            column(image_ids, np.int64),
            column(scores, np.float64),
            column(ids, np.int64),
        )

    @classmethod
    def join(cls, parts: Iterable[Boxes]) -> Boxes:
        columns = zip(*(part.columns().values() for part in (cls.of(), *parts)), strict=True)
        return cls(*(np.concatenate(column) for column in columns))

    def columns(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, rows: Array | slice) -> Boxes:
        return Boxes(self.xyxy[rows], self.class_ids[rows], self.image_ids[rows], self.scores[rows], self.ids[rows])

    def corners(self, row: int) -> Corners:
        return tuple(self.xyxy[row].tolist())

    @property
    def sizes(self) -> Array:
        """(n, 2) widths and heights."""
        return self.xyxy[:, 2:] - self.xyxy[:, :2]

    def on_images(self, image_ids: ArrayLike) -> Boxes:
        return self[np.isin(self.image_ids, image_ids)]

    def rows_by_image(self) -> Iterator[tuple[int, Array]]:
        """Each image that has boxes, with their rows."""
        order = np.argsort(self.image_ids, kind="stable")
        image_ids, starts = np.unique(self.image_ids[order], return_index=True)
        return zip(image_ids.tolist(), np.split(order, starts)[1:], strict=True)


def area(xyxy: Array) -> Array:
    return (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])


def intersection(a: Array, b: Array) -> Array:
    """The area that boxes share. Shapes (..., 4) broadcast, here and below."""
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(a: Array, b: Array) -> Array:
    shared = intersection(a, b)
    return shared / np.maximum(area(a) + area(b) - shared, 1e-12)


def share_inside(a: Array, b: Array) -> Array:
    """How much of `a` lies inside `b`, 0 to 1."""
    return intersection(a, b) / np.maximum(area(a), 1e-12)


def mean_corners(xyxy: Array, groups: Array, weights: Array, count: int) -> Array:
    """The weighted mean box of each of `count` groups."""
    sums = np.column_stack([np.bincount(groups, weights * side, count) for side in xyxy.T])
    return sums / np.maximum(np.bincount(groups, weights, count), 1e-300)[:, None]


def surroundings(focus: Corners, image_width: int, image_height: int, context: float) -> Corners:
    """A square of `context` times the size of `focus`, kept inside the image."""
    x0, y0, x1, y1 = focus
    side = context * max(x1 - x0, y1 - y0, 16)
    width, height = min(side, image_width), min(side, image_height)
    left = min(max((x0 + x1 - width) / 2, 0), image_width - width)
    top = min(max((y0 + y1 - height) / 2, 0), image_height - height)
    return left, top, left + width, top + height


def to_xywh(corners: Corners) -> list[float]:
    x0, y0, x1, y1 = corners
    # Rounding undoes the float error of x + w - x, so that an untouched box is written as it was read.
    return [round(value, 6) for value in (x0, y0, x1 - x0, y1 - y0)]
