"""Zooming out, cropping and flipping a picture. The host draws the numbers, so it knows where the boxes go."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import interpolate

from core.boxes import Array, area, iou
from core.models.spec import Size
from core.training.feed import Placed

_LEAST_IOUS = np.array([0, 0.1, 0.3, 0.5, 0.7, 0.9])  # SSD picks one of these, or no crop, until a try succeeds
_TRIES = 40  # for each pick


class CropRules(NamedTuple):
    most_zoom_out: float
    least_side: float  # of a crop, against the zoomed-out picture's
    aspects: tuple[float, float]  # a crop's least and greatest width against its height
    flips: tuple[float, float]  # the chance of one, across and down

    @classmethod
    def of(cls, published: bool, size: Size) -> CropRules:
        if published:  # SSD's
            return cls(4, 0.3, (0.5, 2), (0.5, 0))
        # Gentler, as the anchors are fitted to the animals' sizes; and a seabed has no up or down.
        return cls(1.6, 0.55, (0.8 * size[0] / size[1], 1.25 * size[0] / size[1]), (0.5, 0.5))


class Crop(NamedTuple):
    """A part of a picture, and its place in the input. Both are corners in whole pixels."""

    part: Array
    place: Array
    flipped: Array  # across and down, within that place

    @classmethod
    def drawn(cls, rng: Generator, rules: CropRules, picture: Size, boxes: Array, size: Size) -> Crop:
        """For a picture with those boxes, and an input of that size."""
        zoom = rng.uniform(1, rules.most_zoom_out) if rng.random() < 0.5 else 1
        canvas = (np.array(picture) * zoom).astype(int)
        origin = -((canvas - picture) * rng.random(2)).astype(int)
        window = _window(rng, rules, origin, canvas, boxes)
        part = window.reshape(2, 2).clip(0, picture)
        flipped = rng.random(2) < rules.flips
        shares = (part - window[:2]) / (window[2:] - window[:2])
        start, end = np.rint(np.where(flipped, 1 - shares[::-1], shares) * size).astype(int)
        start = np.minimum(start, np.subtract(size, 1))
        return cls(part.ravel(), np.concatenate([start, np.maximum(end, start + 1)]), flipped)

    def _moved(self, boxes: Array) -> Array:
        shares = ((boxes.reshape(-1, 2, 2) - self.part[:2]) / (self.part[2:] - self.part[:2])).clip(0, 1)
        shares = np.where(self.flipped, 1 - shares[:, ::-1], shares)
        return (self.place[:2] + shares * (self.place[2:] - self.place[:2])).reshape(-1, 4)

    def boxes(self, placed: Placed) -> Placed:
        """An object stays if its centre does. Whatever is left of an ignored region stays ignored."""
        boxes, ignored = self._moved(placed.boxes), self._moved(placed.ignored)
        kept = _holds_centres(self.part, placed.boxes) & (boxes[:, 2:] - boxes[:, :2] >= 1).all(axis=1)
        return Placed(placed.rows[kept], boxes[kept], ignored[area(ignored) > 0])

    def paste(self, picture: Tensor, planes: Tensor, shown: Tensor) -> None:
        """From (height, width, 3) bytes onto an input's three `planes`, marking the place in `shown`."""
        (left, top, right, bottom), (x0, y0, x1, y1) = self.part.tolist(), self.place.tolist()
        part = picture[None, top:bottom, left:right].permute(0, 3, 1, 2)
        part = part.to(planes.dtype, memory_format=torch.contiguous_format)
        resized = interpolate(part, (y1 - y0, x1 - x0), mode="bilinear", antialias=True)[0]
        planes[:, y0:y1, x0:x1] = resized.flip((2 - np.flatnonzero(self.flipped)).tolist())
        shown[:, y0:y1, x0:x1].fill_(True)


def _holds_centres(windows: Array, boxes: Array) -> Array:
    x, y = (boxes[:, :2] + boxes[:, 2:]).T / 2
    left, top, right, bottom = windows.T[..., None]
    return (left < x) & (x < right) & (top < y) & (y < bottom)


def _window(rng: Generator, rules: CropRules, origin: Array, canvas: Array, boxes: Array) -> Array:
    """SSD's crop of a canvas, in the picture's pixels. All the tries that could precede "no crop" are made at once."""
    picks = rng.geometric(1 / (len(_LEAST_IOUS) + 1)) - 1
    least = _LEAST_IOUS[rng.integers(len(_LEAST_IOUS), size=picks)].repeat(_TRIES)
    sides = np.maximum((canvas * rng.uniform(rules.least_side, 1, (len(least), 2))).astype(int), 1)
    starts = origin + ((canvas - sides) * rng.random(sides.shape)).astype(int)
    windows, aspects = np.hstack([starts, starts + sides]), sides[:, 0] / sides[:, 1]
    fitting = _holds_centres(windows, boxes) & (iou(windows[:, None], boxes) >= least[:, None])
    good = np.flatnonzero((rules.aspects[0] <= aspects) & (aspects <= rules.aspects[1]) & fitting.any(axis=1))
    return windows[good[0]] if len(good) else np.concatenate([origin, origin + canvas])
