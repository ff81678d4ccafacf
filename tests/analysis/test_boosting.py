import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import AdaBoostClassifier

from core.analysis import boosting
from core.analysis.matching import found
from core.boxes import Boxes

WEIGHTS = np.array([0.1, 0.2, 0.3, 0.4])
FOUND = np.array([True, False, True, True])


def test_eq_8_equal_weights_count_once_each():
    assert boosting.sample_weights(np.full(5, 1 / 5)) == pytest.approx([1] * 5)
    assert boosting.sample_weights(WEIGHTS) == pytest.approx([0.4, 0.8, 1.2, 1.6])


def test_eq_9_error_is_the_share_of_weight_missed():
    assert boosting.error_rate(7 * WEIGHTS, FOUND) == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("corners", "class_id", "image_id", "score", "expected"),
    [
        ((0, 0, 10, 10), 1, 1, 0.9, True),
        ((0, 0, 10, 5), 1, 1, 0.9, True),  # IoU of exactly 0.5
        ((0, 0, 10, 4.9), 1, 1, 0.9, False),
        ((0, 0, 10, 10), 2, 1, 0.9, False),
        ((0, 0, 10, 10), 1, 2, 0.9, False),
        ((0, 0, 10, 10), 1, 1, 0.1, False),
    ],
)
def test_eq_10_needs_class_overlap_and_score(corners, class_id, image_id, score, expected):
    assert found(Boxes.of((0, 0, 10, 10), 1, 1), Boxes.of(corners, class_id, image_id, score)).tolist() == [expected]


def test_eq_10_one_detection_finds_one_label():
    labels = Boxes.of([(0, 0, 10, 9), (0, 0, 10, 10)])
    assert found(labels, Boxes.of((0, 0, 10, 10))).tolist() == [False, True]


@pytest.mark.parametrize(
    ("error", "classes", "alpha"),
    [(0.2, 3, math.log(8)), (0.2, 2, math.log(4)), (0.2, 1, math.log(4)), (0.9, 3, 0), (1, 3, 0), (0, 2, 9.21024)],
)
def test_eq_11(error, classes, alpha):
    assert boosting.detector_weight(error, classes) == pytest.approx(alpha, abs=1e-5)


def test_eq_12_and_13():
    alpha = math.log(8)
    assert boosting.favour_found(WEIGHTS, FOUND, alpha) == pytest.approx(np.array([0.8, 0.2, 2.4, 3.2]) / 6.6)
    assert boosting.favour_missed(WEIGHTS, FOUND, alpha) == pytest.approx(np.array([0.1, 1.6, 0.3, 0.4]) / 2.4)


def test_eq_9_11_and_13_retrace_scikit_learns_multi_class_adaboost():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(200, 2))
    classes = np.digitize(points.sum(axis=1), [-0.6, 0.6])
    oracle = AdaBoostClassifier(n_estimators=6, random_state=0).fit(points, classes)
    weights = np.full(len(points), 1 / len(points))
    for stump, error, alpha in zip(
        oracle.estimators_, oracle.estimator_errors_, oracle.estimator_weights_, strict=True
    ):
        right = stump.predict(points) == classes
        assert boosting.error_rate(weights, right) == pytest.approx(error)
        assert boosting.detector_weight(error, 3) == pytest.approx(alpha)
        weights = boosting.favour_missed(weights, right, alpha)


@given(st.lists(st.lists(st.booleans(), min_size=6, max_size=6), max_size=12), st.integers(1, 500))
def test_weights_stay_a_distribution(rounds, classes):
    for update in (boosting.favour_found, boosting.favour_missed):
        weights = np.full(6, 1 / 6)
        for outcome in map(np.array, rounds):
            weights = update(weights, outcome, boosting.detector_weight(boosting.error_rate(weights, outcome), classes))
        assert weights.sum() == pytest.approx(1)
        assert np.all(weights > 0)


def test_weight_bands():
    assert boosting.weight_band(np.array([0, 0.05, 1, 9, np.nan])).tolist() == [0, 1, 3, 5, -1]
