"""Average precision, by COCO's definition."""

import numpy as np

from core.analysis.matching import MATCH_IOU, match, overlaps
from core.boxes import Array, Boxes, share_inside

COCO_IOUS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)
_MOST_PER_IMAGE_AND_CLASS = 100


def average_precision(
    detections: Boxes, labels: Boxes, ignored: Boxes | None = None, min_iou: float = MATCH_IOU
) -> dict[int, float]:
    """AP, 0 to 1, of each class that has labels. A false detection inside an `ignored` region costs nothing."""
    detections = _ranked(detections)
    hit = match(detections, labels, min_iou) >= 0
    counted = np.ones(len(detections), bool)
    if ignored is not None:
        pairs = overlaps(detections, ignored, min_iou, share_inside)
        counted[pairs.a[detections.class_ids[pairs.a] == ignored.class_ids[pairs.b]]] = False
    class_ids, totals = np.unique(labels.class_ids, return_counts=True)
    return {
        class_id: _area_under_curve(hit[(counted | hit) & (detections.class_ids == class_id)], total)
        for class_id, total in zip(class_ids.tolist(), totals.tolist(), strict=True)
    }


def mean_ap(detections: Boxes, labels: Boxes, ignored: Boxes | None = None, min_iou: float = MATCH_IOU) -> float:
    by_class = average_precision(detections, labels, ignored, min_iou)
    return sum(by_class.values()) / max(len(by_class), 1)


def _ranked(detections: Boxes) -> Boxes:
    """Surest first, without those past COCO's cap."""
    grouped = detections[np.lexsort((-detections.scores, detections.class_ids, detections.image_ids))]
    rows = np.arange(len(grouped))
    opens_group = (np.diff(grouped.image_ids, prepend=-1) != 0) | (np.diff(grouped.class_ids, prepend=-1) != 0)
    kept = grouped[rows - np.maximum.accumulate(rows * opens_group) < _MOST_PER_IMAGE_AND_CLASS]
    return kept[np.argsort(-kept.scores, kind="stable")]


def _area_under_curve(hit: Array, label_count: int) -> float:
    hits = np.cumsum(hit)
    precision = hits / np.arange(1, len(hit) + 1)
    best_from_here = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0.0)
    return float(best_from_here[np.searchsorted(hits / label_count, _RECALLS)].mean())
