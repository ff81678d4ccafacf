"""Which boxes overlap, and which detection found which label."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from core.boxes import Array, Boxes, iou

MATCH_IOU = 0.5
FOUND_SCORE = 0.2  # Eq. 10 states no score, and without one nearly everything counts as found
_PAIRS_AT_ONCE = 200_000


class Overlaps(NamedTuple):
    """Row `a[k]` of one set overlaps row `b[k]` of another by `amount[k]`."""

    a: Array
    b: Array
    amount: Array

    def where(self, keep: Array) -> Overlaps:
        return Overlaps(self.a[keep], self.b[keep], self.amount[keep])


def overlaps(a: Boxes, b: Boxes, at_least: float, measure: Callable[[Array, Array], Array] = iou) -> Overlaps:
    """Every pair of boxes on the same image that overlap by `at_least` or more."""
    order = np.argsort(b.image_ids, kind="stable")
    first = np.searchsorted(b.image_ids[order], a.image_ids, "left")
    counts = np.searchsorted(b.image_ids[order], a.image_ids, "right") - first
    chunk_starts = np.flatnonzero(np.diff(np.cumsum(counts) // _PAIRS_AT_ONCE)) + 1
    lefts, rights, parts = b.xyxy[:, 0].copy(), b.xyxy[:, 2].copy(), []
    for rows in np.split(np.arange(len(a)), chunk_starts):
        n = counts[rows]
        rows_a = np.repeat(rows, n)
        rows_b = order[np.repeat(first[rows] - (np.cumsum(n) - n), n) + np.arange(n.sum())]
        if at_least > 0:  # most pairs lie apart, which one side shows far more cheaply than `measure`
            near = (np.repeat(a.xyxy[rows, 0], n) < rights[rows_b]) & (np.repeat(a.xyxy[rows, 2], n) > lefts[rows_b])
            rows_a, rows_b = rows_a[near], rows_b[near]
        amount = measure(a.xyxy[rows_a], b.xyxy[rows_b])
        parts.append(Overlaps(rows_a, rows_b, amount).where(amount >= at_least))
    return Overlaps(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def overlaps_in_class(a: Boxes, b: Boxes, at_least: float) -> Overlaps:
    """The same for boxes of one class. The other pairs are never formed."""
    return overlaps(replace(a, image_ids=image_and_class(a)), replace(b, image_ids=image_and_class(b)), at_least)


def image_and_class(boxes: Boxes) -> Array:
    """One number for both, which sorts by image first."""
    return boxes.image_ids.astype(np.int64) << 24 | boxes.class_ids


def closest(pairs: Overlaps) -> Overlaps:
    """For each a, the pair that overlaps most."""
    pairs = pairs.where(np.argsort(-pairs.amount, kind="stable"))
    return pairs.where(np.unique(pairs.a, return_index=True)[1])


def one_to_one(ranked: Overlaps, count_a: int) -> Array:
    """Take pairs from first to last, using no box twice. Returns each a's partner, or -1."""
    partner = [-1] * count_a
    taken: set[int] = set()
    for a, b in zip(ranked.a.tolist(), ranked.b.tolist(), strict=True):
        if partner[a] < 0 and b not in taken:
            partner[a] = b
            taken.add(b)
    return np.array(partner, np.int64)


def match(detections: Boxes, labels: Boxes, min_iou: float = MATCH_IOU) -> Array:
    """The label row that each detection found, or -1: same class, one to one, surest detection first."""
    pairs = overlaps_in_class(detections, labels, min_iou)
    ranked = pairs.where(np.lexsort((-pairs.b, -pairs.amount, pairs.a, -detections.scores[pairs.a])))
    return one_to_one(ranked, len(detections))


def found(labels: Boxes, detections: Boxes, min_score: float = FOUND_SCORE) -> Array:
    """Eq. 10, negated: True for each label that was detected."""
    return np.isin(np.arange(len(labels)), match(detections[detections.scores >= min_score], labels))
