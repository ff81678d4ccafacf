"""Display-only colour correction. Files, training and prediction never see it."""

from typing import NamedTuple

import cv2
import numpy as np

from core.boxes import Array

_SAMPLES_ACROSS = 64
_SPREAD = 48  # the standard deviation that balancing aims for, of 255
_MOST_GAIN = 3.0  # more would show mostly noise


class Look(NamedTuple):
    balanced: bool = False
    contrast: int = 0  # both from -100 to 100
    brightness: int = 0

    def applied(self, pixels: Array, whole: Array) -> Array:
        """To RGB `pixels`. The `whole` image sets the balance, so that a crop looks as it does on the canvas."""
        if self == Look():
            return pixels
        step = max(max(whole.shape[:2]) // _SAMPLES_ACROSS, 1)
        sample = whole[::step, ::step].reshape(-1, 3).astype(float)
        matrix, middle = np.eye(3), sample.mean(axis=0)
        target = middle
        if self.balanced:
            # Water absorbs red, so what is left of it is mostly noise. It borrows detail from green.
            matrix[0, 1] = max(1 - middle[0] / max(middle[1], 1), 0) / 2
            matrix *= np.clip(_SPREAD / np.maximum((sample @ matrix.T).std(axis=0), 1), 0.5, _MOST_GAIN)[:, None]
            target = np.full(3, (middle.mean() + 128) / 2)
        matrix *= 2 ** (self.contrast / 70)
        return cv2.transform(pixels, np.column_stack([matrix, target + self.brightness - matrix @ middle]))
