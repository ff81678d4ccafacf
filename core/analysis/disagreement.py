"""How much some detectors disagree about each image."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from core.analysis.matching import FOUND_SCORE, MATCH_IOU, overlaps
from core.boxes import Array, Boxes


def disagreement(detections: Sequence[Boxes], image_ids: Array) -> Array:
    """For each of the sorted `image_ids`: the score that one detector gives and another withholds, by pair.

    An animal that one of two detectors is sure of and the other does not see counts 0.5. A lone detector disagrees
    with itself as far as its scores are from 0 and 1.
    """

    def by_image(boxes: Boxes, amounts: Array) -> Array:
        return np.bincount(np.searchsorted(image_ids, boxes.image_ids), amounts, len(image_ids))

    clear = [each[each.scores >= FOUND_SCORE] for each in detections]
    if len(clear) == 1:
        return by_image(clear[0], np.minimum(clear[0].scores, 1 - clear[0].scores))
    shares = []
    for one, other in permutations(range(len(clear)), 2):
        claims, answers = clear[one], detections[other]
        pairs = overlaps(claims, answers, MATCH_IOU)
        pairs = pairs.where(claims.class_ids[pairs.a] == answers.class_ids[pairs.b])
        support = np.zeros(len(claims))
        np.maximum.at(support, pairs.a, answers.scores[pairs.b])
        shares.append(by_image(claims, np.maximum(claims.scores - support, 0)))
    return np.mean(shares, axis=0)
