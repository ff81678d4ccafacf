"""Holding out validation images by group, because frames of one scene leak."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from core.boxes import Array

VALIDATION_SHARE = 0.15
_ALIKE = 0.9  # correlation of two fingerprints
_NEIGHBOURS = 200  # images are compared with this many before them in name order, which keeps the work linear
_AT_ONCE = 8  # a larger matrix product would wake BLAS's threads, which costs more than it saves


class Partition:
    """Rows in groups that only ever merge."""

    def __init__(self, count: int) -> None:
        self._parent = list(range(count))

    def root(self, row: int) -> int:
        parent = self._parent
        while parent[row] != row:
            parent[row] = parent[parent[row]]
            row = parent[row]
        return row

    def join(self, a: int, b: int) -> None:
        self._parent[self.root(a)] = self.root(b)

    def join_equal(self, marks: Sequence[str | bytes | None]) -> None:
        first: dict[str | bytes, int] = {}
        for row, mark in enumerate(marks):
            if mark:
                self.join(row, first.setdefault(mark, row))


def groups(keys: Sequence[str | None], fingerprints: Array) -> Array:
    """A group number for each image, given in name order.

    Images go together if they share a key or a fingerprint, or are near each other by name and look alike.
    Looks are not asked about two images that both have a key: whoever set those knows better.
    """
    partition = Partition(len(keys))
    partition.join_equal(keys)
    partition.join_equal([fingerprint.tobytes() for fingerprint in fingerprints])

    keyed = np.array([key is not None for key in keys])
    looks = fingerprints.astype(np.float32)
    looks -= looks.mean(axis=1, keepdims=True)
    looks /= np.maximum(np.linalg.norm(looks, axis=1, keepdims=True), 1e-6)
    for start in range(0, len(keys), _AT_ONCE):
        first, stop = max(start - _NEIGHBOURS, 0), start + _AT_ONCE
        later, earlier = np.nonzero(looks[start:stop] @ looks[first:stop].T >= _ALIKE)
        later, earlier = later + start, earlier + first
        near = (earlier < later) & (later - earlier <= _NEIGHBOURS) & ~(keyed[later] & keyed[earlier])
        for a, b in zip(later[near].tolist(), earlier[near].tolist(), strict=True):
            partition.join(a, b)
    return np.array([partition.root(i) for i in range(len(keys))])


def hold_out(group_of: Array, names: Sequence[str], classes: Sequence[set[int]]) -> Array:
    """True for the images to validate on: whole groups, with every class on both sides where that can be.

    `classes` are the classes labelled on each image. If no group can be spared, as with a single video, the
    last images by name are held out: one cut leaks less than many.
    """
    rows_of: dict[int, list[int]] = defaultdict(list)
    for row, group in enumerate(group_of.tolist()):
        rows_of[group].append(row)
    shuffled = sorted(rows_of.values(), key=lambda rows: hashlib.sha256(names[rows[0]].encode()).digest())
    held = _take(shuffled, classes)
    if not any(classes[row] for row in np.flatnonzero(held).tolist()):
        held = _take([[row] for row in reversed(range(len(names)))], classes)
    return held


def _take(candidates: list[list[int]], classes: Sequence[set[int]]) -> Array:
    column = {class_id: i for i, class_id in enumerate(sorted(set().union(*classes)))}
    cells = [i * len(column) + column[c] for i, rows in enumerate(candidates) for row in rows for c in classes[row]]
    shown = np.bincount(np.array(cells, int), minlength=len(candidates) * len(column)).reshape(len(candidates), -1)
    total, taken = shown.sum(axis=0), np.zeros(len(column), np.int64)
    wanted = max(VALIDATION_SHARE * len(classes), 1)
    held, count = np.zeros(len(classes), bool), 0
    for seeking_classes in (True, False):
        for rows, shows in zip(candidates, shown, strict=True):
            if taken.all() if seeking_classes else count >= wanted:
                break
            useful = not seeking_classes or np.any((shows > 0) & (taken == 0))
            affordable = count + len(rows) <= 2 * wanted and np.all(2 * (taken + shows) <= total)
            if useful and affordable and not held[rows[0]]:
                held[rows] = True
                taken += shows
                count += len(rows)
    return held
