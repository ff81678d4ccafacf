"""An image, or a tile of one, as the network sees it: plain or mirrored."""

import threading
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from core.analysis.tiling import Tile
from core.boxes import Array, area
from core.models.spec import Size
from core.project.store import StoredImage
from core.training.warps import UNWARPED, Warp

VIEW_COUNT = 2  # the image as it is, and its mirror
_LEAST_VISIBLE = 0.4
PHOTO_MEAN, PHOTO_SPREAD = np.array([124, 116, 104]), 55  # of the photographs that trunks are trained on
BLANK_SPREAD = 4  # keeps a blank channel's noise from being blown up


def _levelled(pixels: Array) -> Array:
    """Give each channel a photograph's mean and contrast, which takes out the water's cast and haze."""
    mean, spread = (statistic.ravel() for statistic in cv2.meanStdDev(pixels))
    gain = PHOTO_SPREAD / (spread + BLANK_SPREAD)
    return cv2.transform(pixels, np.column_stack([np.diag(gain), PHOTO_MEAN - gain * mean]))


class _Decoding:
    """A frame's tiles are read by several threads at once, and share one decoding."""

    def __init__(self, image: StoredImage) -> None:
        self._image, self._lock = image, threading.Lock()
        self._pixels: Array | None = None

    def pixels(self) -> Array:
        with self._lock:
            if self._pixels is None:
                self._pixels = self._image.pixels()
            return self._pixels


_decoding = lru_cache(4)(_Decoding)


class View(NamedTuple):
    image: StoredImage
    number: int
    size: Size  # of the network's input
    levelled: bool = True
    tile: Tile | None = None
    exact: bool = False  # from every pixel of a large JPEG, as an exported model sees it; training takes a short cut

    @property
    def region(self) -> Tile:
        return self.tile or (0, 0, self.image.width, self.image.height)

    @property
    def is_last(self) -> bool:
        """Of its image's tiles."""
        return self.region[2:] == (self.image.width, self.image.height)

    @property
    def extent(self) -> Size:
        """In the image's pixels."""
        left, top, right, bottom = self.region
        return right - left, bottom - top

    @property
    def origin(self) -> Array:
        """For corners."""
        return np.array(self.region[:2] * 2)

    @property
    def warp(self) -> Warp:
        """From the resized image to this view."""
        return Warp(np.array([-1.0, 1]), np.array([self.size[0], 0.0])) if self.number else UNWARPED

    @property
    def scale(self) -> Array:
        """From the image's pixels to the input's, for corners."""
        return np.tile(np.divide(self.size, self.extent), 2)

    def pixels(self) -> Array:
        pixels = self._cropped() if self.tile else self.image.pixels(None if self.exact else max(self.size))
        shrinking = pixels.shape[1] > self.size[0]
        pixels = cv2.resize(pixels, self.size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
        pixels = _levelled(pixels) if self.levelled else pixels
        return cv2.flip(pixels, 1) if self.number else pixels

    def _cropped(self) -> Array:
        whole = _decoding(self.image).pixels()
        # The file may have been replaced by one of another size since it was imported.
        left, top, right, bottom = (round(side * whole.shape[1] / self.image.width) for side in self.region)
        return whole[top:bottom, left:right]

    def frame(self, warp: Warp) -> Array:
        """The corners of what is left of this view after `warp`."""
        whole = np.array([0.0, 0, *self.size])
        return np.clip(warp.boxes(whole)[0], 0, self.size * 2)

    def boxes(self, xyxy: Array, warp: Warp = UNWARPED) -> tuple[Array, Array]:
        """Where boxes on the image lie in this view after `warp`, and which of them show enough to learn from."""
        placed = self.warp.then(warp).boxes((xyxy - self.origin) * self.scale)
        left, top, right, bottom = self.frame(warp)
        clipped = np.clip(placed, (left, top) * 2, (right, bottom) * 2)
        return clipped, area(clipped) >= _LEAST_VISIBLE * area(placed)
