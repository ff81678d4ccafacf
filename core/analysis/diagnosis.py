"""Where a detector goes wrong, after Hoiem, Chodpathumwan and Dai: by size, by type of false positive, by class."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from core.analysis.matching import FOUND_SCORE, MATCH_IOU, one_to_one, overlaps
from core.analysis.metrics import Judged, judge, precision_at
from core.boxes import Array, Boxes, area

SIZES = ("XS", "S", "M", "L", "XL")
_SIZE_ENDS = (0.1, 0.3, 0.7, 0.9)  # as shares of a class's objects, by area
FALSE_TYPES = ("Loc", "Sim", "Oth", "BG")
_TOUCHING_IOU = 0.1


def size_bands(labels: Boxes) -> Array:
    """For each label, an index into `SIZES`, by its rank within its class."""
    bands = np.zeros(len(labels), np.int64)
    for class_id in np.unique(labels.class_ids):
        rows = np.flatnonzero(labels.class_ids == class_id)
        ranks = area(labels.xyxy[rows]).argsort(kind="stable").argsort()
        bands[rows] = np.digitize((ranks + 0.5) / len(rows), _SIZE_ENDS)
    return bands


def ap_by_size(judged: Judged, labels: Boxes) -> dict[int, list[float | None]]:
    """Each class's AP on each of `SIZES`; None where it has no object.

    Every band meets all the class's false positives, so its hits count as if it held all the class's objects.
    Otherwise the narrow bands would score low for being narrow.
    """
    bands, result = size_bands(labels), {}
    for class_id in np.unique(labels.class_ids).tolist():
        rows = judged.label_rows[judged.detections.class_ids == class_id]
        counts = np.bincount(bands[labels.class_ids == class_id], minlength=len(SIZES))
        result[class_id] = [
            float(precision_at(rows[(rows < 0) | (bands[rows] == band)] >= 0, count, worth=counts.sum() / count).mean())
            if count
            else None
            for band, count in enumerate(counts.tolist())
        ]
    return result


class FalsePositives(NamedTuple):
    boxes: Boxes  # surest first
    types: Array  # an index into `FALSE_TYPES`
    overlaps: Array  # the IoU with the label that gave the type; 0 for background


def top_false_positives(judged: Judged, labels: Boxes, similar: Sequence[Collection[int]] = ()) -> FalsePositives:
    """The false ones among each class's n surest detections, n being its number of labels.

    Loc touches a label of its own class, as a duplicate does too; Sim one of a class in the same group of `similar`;
    Oth any other; BG none. Without groups, all classes are similar.
    """
    top = np.zeros(len(judged.detections), bool)
    for class_id, count in zip(*np.unique(labels.class_ids, return_counts=True), strict=True):
        top[np.flatnonzero(judged.detections.class_ids == class_id)[:count]] = True
    boxes = judged.detections[top & (judged.label_rows < 0)]
    pairs = overlaps(boxes, labels, _TOUCHING_IOU)
    own, other = boxes.class_ids[pairs.a], labels.class_ids[pairs.b]
    alike = np.full(len(own), not similar)
    for group in map(list, similar):
        alike |= np.isin(own, group) & np.isin(other, group)
    pair_types = np.select([own == other, alike], [0, 1], 2)
    order = np.lexsort((-pairs.amount, pair_types))
    deciding = order[np.unique(pairs.a[order], return_index=True)[1]]
    types, amounts = np.full(len(boxes), FALSE_TYPES.index("BG")), np.zeros(len(boxes))
    types[pairs.a[deciding]], amounts[pairs.a[deciding]] = pair_types[deciding], pairs.amount[deciding]
    return FalsePositives(boxes, types, amounts)


class Confusion(NamedTuple):
    """An entry for every label, and for every sure detection that has none."""

    boxes: Boxes
    labelled: Array  # an index into the class ids; one past their end for background
    detected: Array

    def counts(self, class_count: int) -> Array:
        side = class_count + 1
        return np.bincount(self.labelled * side + self.detected, minlength=side**2).reshape(side, side)


def confusion(detections: Boxes, labels: Boxes, class_ids: Array, ignored: Boxes | None = None) -> Confusion:
    """Labels are first matched within their class, and those left to any class. `class_ids` is sorted."""
    detections, partners = judge(detections[detections.scores >= FOUND_SCORE], labels, ignored)
    pairs = overlaps(detections, labels, MATCH_IOU)
    pairs = pairs.where((partners[pairs.a] < 0) & ~np.isin(pairs.b, partners))
    across = one_to_one(pairs.where(np.lexsort((-pairs.amount, -detections.scores[pairs.a]))), len(detections))
    partners = np.maximum(partners, across)
    classes, alone = np.searchsorted(class_ids, detections.class_ids), partners < 0
    detected = np.full(len(labels), len(class_ids))
    detected[partners[~alone]] = classes[~alone]
    return Confusion(
        Boxes.join([labels, detections[alone]]),
        np.concatenate([np.searchsorted(class_ids, labels.class_ids), np.full(alone.sum(), len(class_ids))]),
        np.concatenate([detected, classes[alone]]),
    )
