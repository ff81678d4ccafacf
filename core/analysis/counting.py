"""From detections to numbers of animals."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from core.analysis.ensemble import suppress
from core.analysis.metrics import Judged
from core.boxes import Array, Boxes

UNCALIBRATED = 0.3  # the threshold where validation has nothing to say
FEWEST_LABELS = 20  # for a class to get a threshold of its own
_NEAR_BEST = 0.98
_SAME_ANIMAL_IOU = 0.7


def best_threshold(scores: Array, hits: Array, label_count: int) -> float:
    """Of the cuts through ranked detections whose F1 is near the best, that whose count is nearest the labels'."""
    if not hits.any():
        return UNCALIBRATED
    counts = np.arange(1, len(hits) + 1)
    f1 = 2 * np.cumsum(hits) / (counts + label_count)
    good = np.flatnonzero(f1 >= _NEAR_BEST * f1.max())
    last = good[np.abs(counts[good] - label_count).argmin()]
    return round(float(scores[last] + np.append(scores, scores[-1] / 2)[last + 1]) / 2, 3)


def thresholds(judged: Judged, labels: Boxes, class_ids: Iterable[int]) -> dict[int, float]:
    found, hits = judged.detections, judged.label_rows >= 0
    pooled, chosen = best_threshold(found.scores, hits, len(labels)), {}
    for class_id in class_ids:
        own, count = found.class_ids == class_id, int(np.sum(labels.class_ids == class_id))
        chosen[class_id] = best_threshold(found.scores[own], hits[own], count) if count >= FEWEST_LABELS else pooled
    return chosen


def counted_among(detections: Boxes, least_scores: Mapping[int, float]) -> Boxes:
    """Those that reach their class's threshold. An animal that was detected as two classes counts as the likelier."""
    least = np.full(max([*least_scores, detections.class_ids.max(initial=0)]) + 1, np.inf)
    least[list(least_scores)] = list(least_scores.values())
    sure = detections[detections.scores >= least[detections.class_ids]]
    rows = np.arange(len(sure))
    return sure[suppress(replace(sure, class_ids=0 * rows, ids=rows), _SAME_ANIMAL_IOU).ids]


def tally(animals: Boxes, image_ids: Array, class_ids: Array) -> Array:
    """A row for each image and a column for each class, both given in rising order."""
    cells = np.searchsorted(image_ids, animals.image_ids) * len(class_ids) + np.searchsorted(
        class_ids, animals.class_ids
    )
    return np.bincount(cells, minlength=len(image_ids) * len(class_ids)).reshape(len(image_ids), len(class_ids))
