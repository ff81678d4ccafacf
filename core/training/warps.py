"""Flipping, zooming and shifting cached features.

They are not the features of the warped image, but they cost almost nothing, and they keep a detector from learning
the few cached views by heart, wrong labels and all.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from core.boxes import Array
from core.models.spec import Size

_MOST_LOG_ZOOM, _MOST_LOG_STRETCH, _MOST_SHIFT = 0.4, 0.2, 32


class Warp(NamedTuple):
    """Takes a point to `point * zoom + shift`, across and down. A negative zoom mirrors."""

    zoom: Array
    shift: Array

    @classmethod
    def drawn(cls, rng: Generator, size: Size) -> Warp:
        zoom = np.exp(rng.uniform(-1, 1) * _MOST_LOG_ZOOM + rng.uniform(-1, 1, 2) * _MOST_LOG_STRETCH)
        half = np.divide(size, 2)
        centre = half + rng.uniform(-1, 1, 2) * (abs(zoom - 1) * half + _MOST_SHIFT * zoom)
        zoom = zoom * rng.choice((1, -1), 2)
        return cls(zoom, centre - half * zoom)

    def then(self, other: Warp) -> Warp:
        return Warp(self.zoom * other.zoom, self.shift * other.zoom + other.shift)

    def boxes(self, xyxy: Array) -> Array:
        return np.sort(xyxy.reshape(-1, 2, 2) * self.zoom + self.shift, axis=1).reshape(-1, 4)

    def sources(self, size: Size, stride: int) -> Array:
        """For each cell of the warped map, row by row, the nearest cell of the plain one; -1 outside it.

        Blending neighbours would give smoother features than any image has, and a much worse detector.
        """
        width, height = size[0] // stride, size[1] // stride
        x, y = (
            np.floor((np.arange(count) + 0.5 - shift / stride) / zoom).astype(np.int64)
            for count, zoom, shift in zip((width, height), self.zoom, self.shift, strict=True)
        )
        inside = np.outer((y >= 0) & (y < height), (x >= 0) & (x < width))
        return np.where(inside, y[:, None] * width + x, -1).ravel()


UNWARPED = Warp(np.ones(2), np.zeros(2))
