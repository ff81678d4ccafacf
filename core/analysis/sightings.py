"""Merging several detectors' detections into sightings: one for each thing seen, with a chance for every class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from core.analysis.ensemble import suppress
from core.analysis.matching import FOUND_SCORE, closest, overlaps
from core.boxes import Array, Boxes, mean_corners

_SAME_IOU = 0.5
_LEAST_EVIDENCE = 0.1  # fainter detections lie all over the background, and are most of the work


@dataclass(frozen=True, eq=False)
class Sightings:
    boxes: Boxes  # with the likeliest class, and as score the chance that anything is there
    chances: Array  # (sightings, classes): the detectors' mean score for each class
    class_ids: Array  # of the columns of `chances`
    votes: Array  # how many of the detectors see each clearly
    detectors: int


def merge(detections: Sequence[Boxes], class_ids: Array) -> Sightings:
    """`detections` has one entry for each detector, and `class_ids` is sorted."""
    detections = [each[each.scores >= _LEAST_EVIDENCE] for each in detections]
    pooled = Boxes.join(detections)
    detector = np.repeat(np.arange(len(detections)), [len(each) for each in detections])
    seeds = suppress(replace(pooled, class_ids=np.zeros_like(pooled.class_ids)), _SAME_IOU)

    pairs = closest(overlaps(pooled, seeds, _SAME_IOU - 1e-6))
    members = pooled[pairs.a]

    chances = np.zeros((len(seeds), len(class_ids)), np.float32)
    votes = np.zeros(len(seeds), np.int64)
    for number in range(len(detections)):
        own, best = detector[pairs.a] == number, np.zeros_like(chances)
        np.maximum.at(best, (pairs.b[own], np.searchsorted(class_ids, members.class_ids[own])), members.scores[own])
        chances += best / len(detections)
        votes += best.max(axis=1, initial=0) >= FOUND_SCORE

    corners = mean_corners(members.xyxy, pairs.b, members.scores**2, len(seeds))
    presence = 1 - (1 - chances).prod(axis=1)
    boxes = Boxes.of(corners, class_ids[chances.argmax(axis=1)], seeds.image_ids, presence)
    return Sightings(boxes, chances, class_ids, votes, len(detections))
