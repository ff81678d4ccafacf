"""Finding pictures that are nearly the same, from their fingerprints."""

import math
from collections.abc import Iterator

import numpy as np

from core.boxes import Array
from core.events import Monitor

NEARLY_SAME = 0.62  # correlation of two textures; unrelated frames of one seabed stay under it
_PAIRS_AT_ONCE = 2**24


def textures(fingerprints: Array) -> Array:
    """Unit vectors of the fine pattern. A lamp's glow and the fall of light with depth make any two frames alike."""
    side = math.isqrt(fingerprints.shape[1])
    grey = fingerprints.astype(np.float32).reshape(-1, side, side)
    pattern = np.diff(np.diff(grey, axis=1), axis=2).reshape(len(grey), (side - 1) ** 2)
    pattern = np.sign(pattern) * np.sqrt(abs(pattern))  # or one dark urchin in the same corner would make a match
    return pattern / np.maximum(np.linalg.norm(pattern, axis=1, keepdims=True), side)  # a blank frame is like none


def across_splits(fingerprints: Array, splits: Array, monitor: Monitor) -> Iterator[tuple[int, int]]:
    """For each picture and each other split, its nearest there if that is nearly the same. As pairs of rows."""
    looks, numbers = textures(fingerprints), np.unique(splits)
    for split in numbers:
        own, others = np.flatnonzero(splits == split), np.flatnonzero(splits != split)
        candidates, step = looks[own].T.copy(), max(_PAIRS_AT_ONCE // len(own), 1)
        for start in range(0, len(others), step):
            monitor.progress("Comparing the splits' pictures", start / len(others))
            rows = others[start : start + step]
            likeness = looks[rows] @ candidates
            near = np.flatnonzero(likeness.max(axis=1) >= NEARLY_SAME)
            yield from zip(rows[near].tolist(), own[likeness[near].argmax(axis=1)].tolist(), strict=True)
