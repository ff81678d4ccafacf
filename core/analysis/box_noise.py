"""The OA-MIL paper's model of inaccurate boxes."""

import numpy as np
from numpy.random import Generator

from core.boxes import Array

MOST_LEVEL = 0.9


def jitter(xyxy: Array, image_sizes: Array, level: float, rng: Generator) -> Array:
    """Shift each box by up to `level` of its width and height, and scale both by up to as much, all independently.

    Boxes are clipped to their image, and one that would leave it stays as it was.
    """
    sizes, centres = xyxy[:, 2:] - xyxy[:, :2], (xyxy[:, :2] + xyxy[:, 2:]) / 2
    shift, growth = rng.uniform(-level, level, (2, len(xyxy), 2))
    centres, halves = centres + shift * sizes, (1 + growth) * sizes / 2
    moved = np.clip(np.hstack([centres - halves, centres + halves]), 0, np.tile(image_sizes, 2))
    return np.where((moved[:, 2:] - moved[:, :2] >= np.minimum(halves, 1)).all(axis=1)[:, None], moved, xyxy)
