"""The selective ensemble (Eq. 14-21): diversity, greedy selection, member weights and fusion."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from core.analysis.matching import closest, image_and_class, overlaps_in_class
from core.boxes import Array, Boxes, mean_corners

NMS_IOU = 0.45
CLUSTER_IOU = 0.4
_CLEAR_GAIN = 0.02  # in AP50; a validation split's chance ups and downs are about this large


@dataclass(frozen=True)
class Pick:
    """One step of the greedy selection."""

    round: int
    ap50: float  # on validation, of this pick fused with all earlier ones
    diversity: float | None  # Eq. 16
    weight: float | None  # lambda; both are None for a pick past the chosen size


def members(picks: Sequence[Pick]) -> dict[int, float]:
    """The ensemble: each member's round and lambda."""
    return {pick.round: pick.weight for pick in picks if pick.weight is not None}


def outcome_counts(found_m: Array, found_n: Array) -> tuple[int, int, int, int]:
    """How many objects both found, neither, only m, and only n."""
    both, by_m, by_n = (int(np.count_nonzero(each)) for each in (found_m & found_n, found_m, found_n))
    return both, len(found_m) - by_m - by_n + both, by_m - both, by_n - both


def outcomes(found_m: Array, found_n: Array) -> Array:
    """For each object, which of those four it is."""
    return np.where(found_m == found_n, 1 - found_m, 2 + found_n)


def q_statistic(found_m: Array, found_n: Array) -> float:
    """Eq. 15: 1 for detectors that miss the same objects, -1 for opposites."""
    if np.array_equal(found_m, found_n):
        return 1.0
    # Half an object in each count avoids 0/0, and Q = 1 whenever one's misses lie inside the other's.
    both, neither, only_m, only_n = (count + 0.5 for count in outcome_counts(found_m, found_n))
    return (both * neither - only_m * only_n) / (both * neither + only_m * only_n)


def q_matrix(found: Sequence[Array]) -> Array:
    return np.array([[q_statistic(m, n) for n in found] for m in found])


def mean_q(q: Array, number: int, others: Sequence[int]) -> float:
    """Between a round and some others, by their numbers."""
    return float(q[number - 1, np.array(others) - 1].mean())


def greedy_order(q: Array, first: int) -> list[int]:
    """Eq. 14: add the detector least like those already picked. The paper's argmax would add the most alike."""
    order = [first]
    while len(order) < len(q):
        likeness = q[:, order].sum(axis=1)
        likeness[order] = np.inf
        order.append(int(likeness.argmin()))
    return order


def diversity(q: Array) -> Array:
    """Eq. 16 and 17: each member's mean unlikeness to the others, 0 to 1."""
    unlikeness = 0.5 * (1 - q)
    np.fill_diagonal(unlikeness, 0)
    return unlikeness.sum(axis=1) / max(len(q) - 1, 1)


def member_weights(q: Array, alphas: Array) -> Array:
    """Eq. 18: lambda. Where that is 0/0, alpha alone decides, and failing that the members are equal."""
    merit = next(m for m in (diversity(q) * alphas, alphas, np.ones(len(q))) if m.sum() > 0)
    return len(q) * merit / merit.sum()


def fuse(detections: Mapping[int, Boxes], weights: Mapping[int, float], fusion: str = "nms") -> Boxes:
    """With both mappings keyed by round."""
    if len(weights) == 1:
        return detections[next(iter(weights))]  # a round's own are suppressed already
    return (_averaged if fusion == "wbf" else _suppressed)(detections, weights)


def _averaged(detections: Mapping[int, Boxes], weights: Mapping[int, float]) -> Boxes:
    """Weighted box fusion: boxes that agree become their mean, with the members' mean score. Silence counts as 0."""
    pooled = Boxes.join(detections[number] for number in weights)
    member = np.repeat(np.arange(len(weights)), [len(detections[number]) for number in weights])
    shares = np.array(list(weights.values())) / sum(weights.values())
    seeds = suppress(pooled, CLUSTER_IOU)
    pairs = closest(overlaps_in_class(pooled, seeds, CLUSTER_IOU - 1e-6))
    scores = np.zeros((len(seeds), len(weights)))
    np.maximum.at(scores, (pairs.b, member[pairs.a]), pooled.scores[pairs.a])
    say = pooled.scores[pairs.a] * shares[member[pairs.a]] + 1e-12
    return replace(seeds, xyxy=mean_corners(pooled.xyxy[pairs.a], pairs.b, say, len(seeds)), scores=scores @ shares)


def _suppressed(detections: Mapping[int, Boxes], weights: Mapping[int, float]) -> Boxes:
    """Eq. 19-21. Dividing by the largest lambda keeps scores within 0 to 1."""
    largest = max(weights.values())
    return suppress(
        Boxes.join(
            replace(detections[number], scores=detections[number].scores * weight / largest)
            for number, weight in weights.items()
        )
    )


def lambdas_of(rounds: Sequence[int], found: Mapping[int, Array], alphas: Mapping[int, float]) -> dict[int, float]:
    """Eq. 18 for an ensemble of just these rounds."""
    q = q_matrix([found[number] for number in rounds])
    return dict(zip(rounds, member_weights(q, np.array([alphas[number] for number in rounds])).tolist(), strict=True))


def suppress(detections: Boxes, max_iou: float = NMS_IOU) -> Boxes:
    """Non-maximum suppression within each image and class."""
    import cv2  # slow to import, and `info` needs only this module's records

    groups = image_and_class(detections)
    order = np.argsort(groups, kind="stable")
    xywh, scores = np.hstack([detections.xyxy[:, :2], detections.sizes])[order], detections.scores[order]
    winners: list[int] = []
    # Group by group, as the work grows with the square of the boxes in one call.
    for start, end in pairwise([*np.unique(groups[order], return_index=True)[1].tolist(), len(order)]):
        places = cv2.dnn.NMSBoxes(xywh[start:end].tolist(), scores[start:end].tolist(), 0, max_iou)
        winners += [start + place for place in map(int, places)]
    kept = detections[order[winners]]
    return kept[np.lexsort((-kept.scores, kept.image_ids))]


def select(
    detections: Mapping[int, Boxes],
    found: Mapping[int, Array],
    alphas: Mapping[int, float],
    score: Callable[[Boxes], float],
    fusion: str = "nms",
    steadier_score: Callable[[Boxes], float] | None = None,
) -> list[Pick]:
    """Order the rounds in `detections` greedily from the best, and keep as many as score best together.

    `detections` and `found` are on validation, and `score` gives AP50 there. With a `steadier_score`, that makes the
    choices, and a round is left out only for a clear gain.
    """
    # An alpha of 0 gives a lambda of 0: such a member would cost time and have no say.
    rounds = [number for number in detections if alphas[number] > 0] or list(detections)
    q = q_matrix([found[number] for number in rounds])
    merit = steadier_score or score
    order = greedy_order(q, int(np.argmax([merit(detections[number]) for number in rounds])))
    rounds, q = [rounds[i] for i in order], q[np.ix_(order, order)]

    fused = [fuse(detections, lambdas_of(rounds[:size], found, alphas), fusion) for size in range(1, len(rounds) + 1)]
    scores = list(map(score, fused))
    size = int(np.argmax(scores)) + 1
    if steadier_score:
        merits = np.array(list(map(steadier_score, fused)))
        size = int(np.flatnonzero(merits >= merits.max() - _CLEAR_GAIN)[-1]) + 1
    weights, diversities = lambdas_of(rounds[:size], found, alphas), diversity(q[:size, :size]).tolist()
    return [
        Pick(number, scores[i], diversities[i] if i < size else None, weights.get(number))
        for i, number in enumerate(rounds)
    ]
