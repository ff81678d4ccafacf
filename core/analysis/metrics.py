"""Precision and recall, and average precision by COCO's and by VOC's definition."""

from typing import NamedTuple

import numpy as np

from core.analysis.matching import MATCH_IOU, image_and_class, match, overlaps
from core.boxes import Array, Boxes, share_inside

COCO_IOUS = np.linspace(0.5, 0.95, 10)
COCO_RECALLS = np.linspace(0, 1, 101)
VOC_RECALLS = np.arange(11) / 10
_MOST_PER_IMAGE_AND_CLASS = 100


class Judged(NamedTuple):
    """The detections that count, surest first."""

    detections: Boxes
    label_rows: Array  # the label that each found, or -1 for a false positive


def judge(detections: Boxes, labels: Boxes, ignored: Boxes | None = None, min_iou: float = MATCH_IOU) -> Judged:
    """A false detection inside an `ignored` region of its class does not count."""
    detections = _ranked(detections, labels)
    label_rows = match(detections, labels, min_iou)
    excused = np.zeros(len(detections), bool)
    if ignored is not None:
        pairs = overlaps(detections, ignored, min_iou, share_inside)
        excused[pairs.a[detections.class_ids[pairs.a] == ignored.class_ids[pairs.b]]] = True
    counted = ~excused | (label_rows >= 0)
    return Judged(detections[counted], label_rows[counted])


def precision_curves(judged: Judged, labels: Boxes, recalls: Array = COCO_RECALLS) -> dict[int, Array]:
    """For each class that has labels, the best precision at each of `recalls` or beyond."""
    class_ids, totals = np.unique(labels.class_ids, return_counts=True)
    return {
        class_id: precision_at(judged.label_rows[judged.detections.class_ids == class_id] >= 0, total, recalls)
        for class_id, total in zip(class_ids.tolist(), totals.tolist(), strict=True)
    }


def precision_at(hit: Array, label_count: int, recalls: Array = COCO_RECALLS, worth: float = 1.0) -> Array:
    """From ranked hits and false positives. In precision, a hit counts `worth` times."""
    hits = np.cumsum(hit)
    precision = worth * hits / (worth * hits + np.cumsum(~hit))
    best_from_here = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0.0)
    return best_from_here[np.searchsorted(hits / label_count, recalls)]


def average_precision(
    detections: Boxes,
    labels: Boxes,
    ignored: Boxes | None = None,
    min_iou: float = MATCH_IOU,
    recalls: Array = COCO_RECALLS,
) -> dict[int, float]:
    """AP, 0 to 1, of each class that has labels."""
    curves = precision_curves(judge(detections, labels, ignored, min_iou), labels, recalls)
    return {class_id: float(curve.mean()) for class_id, curve in curves.items()}


def mean_ap(detections: Boxes, labels: Boxes, ignored: Boxes | None = None, min_iou: float = MATCH_IOU) -> float:
    by_class = average_precision(detections, labels, ignored, min_iou)
    return sum(by_class.values()) / max(len(by_class), 1)


def _ranked(detections: Boxes, labels: Boxes) -> Boxes:
    """Surest first, without those past COCO's cap. That is lifted where a perfect detector would exceed it."""
    crowded = np.unique(image_and_class(labels), return_counts=True)[1].max(initial=0)
    most = _MOST_PER_IMAGE_AND_CLASS if crowded <= _MOST_PER_IMAGE_AND_CLASS else len(detections)
    grouped = detections[np.lexsort((-detections.scores, detections.class_ids, detections.image_ids))]
    rows = np.arange(len(grouped))
    opens_group = (np.diff(grouped.image_ids, prepend=-1) != 0) | (np.diff(grouped.class_ids, prepend=-1) != 0)
    kept = grouped[rows - np.maximum.accumulate(rows * opens_group) < most]
    return kept[np.argsort(-kept.scores, kind="stable")]
