"""The fixed variations of an image whose features are cached, in place of augmenting at every step."""

from typing import NamedTuple

import cv2
import numpy as np

from core.boxes import Array, area
from core.formats.images import read_image
from core.models.spec import Size
from core.project.store import StoredImage

# The zoom across and down; a negative one mirrors. View 0 is the image as it is.
_ZOOMS = ((1, 1), (-1, 1), (-1.3, -1.3), (0.78, -0.78))
VIEW_COUNT = len(_ZOOMS)
_LEAST_VISIBLE = 0.4
PHOTO_MEAN, _PHOTO_SPREAD = np.array([124, 116, 104]), 55  # of the photographs that trunks are trained on


def _levelled(pixels: Array) -> Array:
    """Give each channel a photograph's mean and contrast, which takes out the water's cast and haze."""
    mean, spread = (statistic.ravel() for statistic in cv2.meanStdDev(pixels))
    gain = _PHOTO_SPREAD / (spread + 4)  # the 4 keeps a blank channel's noise from being blown up
    return cv2.transform(pixels, np.column_stack([np.diag(gain), PHOTO_MEAN - gain * mean]))


class View(NamedTuple):
    image: StoredImage
    number: int
    size: Size  # of the network's input
    levelled: bool = True

    def _placement(self) -> tuple[Array, Array]:
        """The zoom and shift that take the resized image to this view."""
        zoom = self.zoom
        slack = np.random.default_rng([self.image.id, self.number]).random(2) * (1 - abs(zoom))
        return zoom, np.where(zoom < 0, 1 - slack, slack) * self.size

    @property
    def zoom(self) -> Array:
        return np.array(_ZOOMS[self.number], float)

    @property
    def scale(self) -> Array:
        """From the image's pixels to the input's, for corners."""
        return np.tile(np.divide(self.size, (self.image.width, self.image.height)), 2)

    def pixels(self) -> Array:
        pixels, _ = read_image(self.image.path, at_least=max(self.size))
        shrinking = pixels.shape[1] > self.size[0]
        pixels = cv2.resize(pixels, self.size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
        pixels = _levelled(pixels) if self.levelled else pixels
        if self.number == 0:
            return pixels
        zoom, shift = self._placement()
        matrix = np.column_stack([np.diag(zoom), shift + (zoom - 1) / 2])  # OpenCV counts from pixel centres
        return cv2.warpAffine(pixels, matrix, self.size, borderValue=cv2.mean(pixels))

    def boxes(self, xyxy: Array) -> tuple[Array, Array]:
        """Where boxes on the image lie in this view, and which of them show enough to learn from."""
        zoom, shift = self._placement()
        placed = np.sort((xyxy * self.scale).reshape(-1, 2, 2) * zoom + shift, axis=1).reshape(-1, 4)
        clipped = np.clip(placed, 0, self.size * 2)
        return clipped, area(clipped) >= _LEAST_VISIBLE * area(placed)
