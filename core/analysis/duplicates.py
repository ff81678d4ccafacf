"""Labels that mark an animal which another label marks already."""

from typing import NamedTuple

import numpy as np

from core.analysis.calibration import sigmoid
from core.analysis.matching import MATCH_IOU, overlaps
from core.analysis.sightings import Sightings
from core.boxes import Array, Boxes

_DUPLICATE_IOU = 0.75  # two animals' boxes hardly ever overlap this much


class Duplicate(NamedTuple):
    object_id: int
    row: int
    original: int  # the row of the label to keep
    overlap: float
    chance: float


def find(labels: Boxes, verified: Array, seen: Sightings) -> list[Duplicate]:
    """Of two such labels, a verified one stays; or else the one whose class is seen there; or else the older."""
    pairs = overlaps(labels, labels, _DUPLICATE_IOU)
    pairs = pairs.where(pairs.a != pairs.b)
    doubled = np.unique(pairs.a)
    near, support = overlaps(labels[doubled], seen.boxes, MATCH_IOU), np.zeros(len(labels))
    rows = doubled[near.a]
    np.maximum.at(support, rows, seen.chances[near.b, np.searchsorted(seen.class_ids, labels.class_ids[rows])])
    standing = np.lexsort((labels.ids, -support, ~verified)).argsort()
    pairs = pairs.where((standing[pairs.b] < standing[pairs.a]) & ~verified[pairs.a])
    found: dict[int, Duplicate] = {}
    for index in np.lexsort((-pairs.amount, standing[pairs.a])).tolist():
        row, original, overlap = int(pairs.a[index]), int(pairs.b[index]), float(pairs.amount[index])
        if row not in found and original not in found:
            chance = float(sigmoid(np.array(0.5 + 20 * (overlap - _DUPLICATE_IOU))))
            found[row] = Duplicate(int(labels.ids[row]), row, original, overlap, chance)
    return list(found.values())
