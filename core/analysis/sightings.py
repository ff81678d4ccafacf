"""Merging several detectors' detections into sightings: one for each thing seen, with a chance for every class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from core.analysis.ensemble import suppress
from core.analysis.matching import MATCH_IOU, overlaps
from core.boxes import Array, Boxes

_LEAST_EVIDENCE = 0.08  # fainter detections lie all over the background, and are most of the work


@dataclass(frozen=True, eq=False)
class Sightings:
    boxes: Boxes  # with the likeliest class, and as score the chance that anything is there
    chances: Array  # (sightings, classes): the detectors' mean score for each class


def merge(detections: Sequence[Boxes], class_ids: Array) -> Sightings:
    """`detections` has one entry for each detector, and `class_ids` is sorted."""
    detections = [each[each.scores >= _LEAST_EVIDENCE] for each in detections]
    pooled = Boxes.join(detections)
    detector = np.repeat(np.arange(len(detections)), [len(each) for each in detections])
    seeds = suppress(replace(pooled, class_ids=np.zeros_like(pooled.class_ids)), MATCH_IOU)

    pairs = overlaps(pooled, seeds, MATCH_IOU)
    pairs = pairs.where(np.argsort(-pairs.amount, kind="stable"))
    pairs = pairs.where(np.unique(pairs.a, return_index=True)[1])  # each detection joins its closest seed
    members = pooled[pairs.a]

    chances = np.zeros((len(seeds), len(class_ids)), np.float32)
    for number in range(len(detections)):
        own, best = detector[pairs.a] == number, np.zeros_like(chances)
        np.maximum.at(best, (pairs.b[own], np.searchsorted(class_ids, members.class_ids[own])), members.scores[own])
        chances += best / len(detections)

    say = members.scores**2
    sums = np.column_stack([np.bincount(pairs.b, say * side, len(seeds)) for side in members.xyxy.T])
    corners = sums / np.bincount(pairs.b, say, len(seeds))[:, None]
    presence = 1 - (1 - chances).prod(axis=1)
    return Sightings(Boxes.of(corners, class_ids[chances.argmax(axis=1)], seeds.image_ids, presence), chances)
