import numpy as np
import pytest
import torch
from torchvision.ops import batched_nms

from core.analysis import ensemble
from core.analysis.matching import found
from core.analysis.metrics import mean_ap
from core.boxes import Boxes

Q = np.array([[1, 0.8, 0.2], [0.8, 1, 0.6], [0.2, 0.6, 1]])


def outcomes(both, neither, only_m, only_n):
    counts = [both, neither, only_m, only_n]
    return np.repeat([True, False, True, False], counts), np.repeat([True, False, False, True], counts)


@pytest.mark.parametrize(
    ("counts", "q"),
    [
        ((5, 2, 1, 3), (5.5 * 2.5 - 1.5 * 3.5) / (5.5 * 2.5 + 1.5 * 3.5)),
        ((0, 0, 4, 4), -20 / 20.5),
        ((5, 2, 3, 0), 12 / 15.5),  # one's misses lie inside the other's, which the paper's form calls identical
        ((9, 0, 0, 0), 1),
        ((0, 0, 0, 0), 1),
    ],
)
def test_eq_15(counts, q):
    assert ensemble.outcome_counts(*outcomes(*counts)) == counts
    assert ensemble.q_statistic(*outcomes(*counts)) == pytest.approx(q)


def test_eq_14_adds_the_least_alike_to_all_picked():
    assert ensemble.greedy_order(Q, first=0) == [0, 2, 1]
    q = np.array([[1, 0.1, 0.3, 0.5], [0.1, 1, 0.9, 0.2], [0.3, 0.9, 1, 0.4], [0.5, 0.2, 0.4, 1]])
    assert ensemble.greedy_order(q, first=0) == [0, 1, 3, 2]


def test_eq_16_and_17():
    assert ensemble.diversity(Q) == pytest.approx([0.25, 0.15, 0.3])


@pytest.mark.parametrize(
    ("q", "alphas", "weights"),
    [
        (Q, [2, 1, 1], [3 * 0.5 / 0.95, 3 * 0.15 / 0.95, 3 * 0.3 / 0.95]),
        (np.ones((2, 2)), [3, 1], [1.5, 0.5]),
        (np.ones((1, 1)), [2], [1]),
        (Q, [0, 0, 0], [1, 1, 1]),
    ],
)
def test_eq_18(q, alphas, weights):
    assert ensemble.member_weights(q, np.array(alphas)) == pytest.approx(weights)


def test_eq_19_to_21_rescore_then_suppress():
    detections = {
        4: Boxes.of([(0, 0, 10, 10)], 1, 1, 0.6),
        5: Boxes.of([(1, 0, 11, 10), (1, 0, 11, 10), (50, 50, 60, 60)], [1, 2, 1], 1, [0.9, 0.6, 0.75]),
    }
    fused = ensemble.fuse(detections, {4: 1.5, 5: 0.5})
    assert fused.scores == pytest.approx([0.6, 0.25, 0.2])
    assert fused.xyxy[:, 0].tolist() == [0, 50, 1]
    assert fused.class_ids.tolist() == [1, 1, 2]


def test_suppression_matches_torchvision():
    rng = np.random.default_rng(1)
    origins = rng.uniform(0, 60, (600, 2))
    corners = np.hstack([origins, origins + rng.uniform(10, 40, (600, 2))])
    boxes = Boxes.of(corners, rng.integers(1, 4, 600), rng.integers(0, 5, 600), rng.random(600), np.arange(600))
    groups = torch.tensor(boxes.image_ids * 10 + boxes.class_ids)
    expected = batched_nms(torch.tensor(corners), torch.tensor(boxes.scores), groups, ensemble.NMS_IOU)
    assert sorted(ensemble.suppress(boxes).ids.tolist()) == sorted(expected.tolist())


def test_selection_starts_from_the_best_and_stops_where_validation_peaks():
    labels = Boxes.of([(20 * i, 0, 20 * i + 10, 10) for i in range(6)])
    false_alarms = Boxes.of([(20 * i, 50, 20 * i + 10, 60) for i in range(6)])
    detections = {1: Boxes.join([false_alarms, labels[:3]]), 2: labels[:4], 3: labels[4:]}
    outcome = {number: found(labels, boxes) for number, boxes in detections.items()}
    picks = ensemble.select(detections, outcome, {1: 50, 2: 1, 3: 1}, lambda boxes: mean_ap(boxes, labels))
    assert [pick.round for pick in picks] == [2, 3, 1]
    assert picks[0].ap50 < picks[1].ap50 == 1 > picks[2].ap50
    assert ensemble.members(picks) == pytest.approx({2: 1, 3: 1})


def test_a_detector_with_no_say_is_no_candidate_unless_none_has_any():
    detections, outcome = {1: Boxes.of(), 2: Boxes.of()}, {1: np.array([True]), 2: np.array([False])}
    assert [pick.round for pick in ensemble.select(detections, outcome, {1: 0, 2: 1}, len)] == [2]
    assert [pick.round for pick in ensemble.select(detections, outcome, {1: 0, 2: 0}, len)] == [1, 2]


def test_weighted_box_fusion_worked_example():
    first = Boxes.of([(0, 0, 10, 10), (50, 50, 60, 60)], 1, scores=[0.8, 0.9])
    second = Boxes.of([(2, 0, 12, 10), (0, 0, 10, 10)], [1, 2], scores=[0.4, 0.4])
    fused = ensemble.fuse({1: first, 2: second}, {1: 0.5, 2: 1.5}, "wbf")
    fused = fused[np.argsort(-fused.scores)]
    assert fused.scores == pytest.approx([0.5, 0.3, 0.225])
    assert fused.class_ids.tolist() == [1, 2, 1]
    assert fused.xyxy[0] == pytest.approx([1.2, 0, 11.2, 10])


@pytest.mark.parametrize(("loss", "size"), [(0.01, 2), (0.05, 1)])
def test_a_steadier_score_drops_a_member_only_for_a_clear_gain(loss, size):
    detections = {n: Boxes.of((20 * n, 0, 20 * n + 9, 9), 1) for n in (1, 2)}
    found = {1: np.array([True, False]), 2: np.array([False, True])}
    picks = ensemble.select(
        detections, found, {1: 1, 2: 1}, lambda fused: 1 / len(fused), "wbf", lambda fused: 1 - loss * len(fused)
    )
    assert (len(ensemble.members(picks)), [pick.ap50 for pick in picks]) == (size, [1, 0.5])
