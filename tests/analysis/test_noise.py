from dataclasses import asdict, replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.calibration import calibration_curve
from surveys import NAMES, inquiry, scattered, survey

from core.analysis.matching import Overlaps
from core.analysis.noise import pairing_chances
from core.analysis.outlook import outlook
from core.analysis.repairs import Repairs
from core.analysis.suspects import LIKELY, rank
from core.boxes import Boxes, iou


@pytest.mark.parametrize("rate", [0.0, 0.05, 0.2])
def test_each_kind_of_noise_is_estimated(rate):
    made = survey(spurious=rate, wrong_class=rate, loose=rate, missing=rate)
    estimated = asdict(inquiry(made.labels, made.detections).beliefs.rates)
    assert estimated == pytest.approx(dict.fromkeys(estimated, rate), abs=0.015 + 0.25 * rate)


def test_scores_read_as_probabilities():
    made = survey(count=6000, spurious=0.1, wrong_class=0.1, loose=0.2, missing=0.1)
    result = inquiry(made.labels, made.detections)
    chances = result.beliefs.spurious + result.beliefs.wrong_class + result.beliefs.loose
    wrong = np.isin(result.labels.ids, made.wrong)
    observed, predicted = calibration_curve(wrong, chances.clip(0, 1), n_bins=3, strategy="uniform")
    assert observed == pytest.approx(predicted, abs=0.15)
    assert chances.sum() == pytest.approx(wrong.sum(), rel=0.1)


def test_clean_labels_are_left_as_they_are():
    made = survey()
    result = inquiry(made.labels, made.detections)
    repairs = Repairs(made.labels, result)
    assert np.mean(iou(repairs.objects.xyxy, made.labels.xyxy) > 0.97) > 0.99
    assert np.mean(repairs.objects.class_ids == made.labels.class_ids) > 0.995
    assert repairs.credibility.mean() > 0.98
    assert sum(suspect.score >= LIKELY for suspect in rank(result, NAMES)) < 15


def test_loose_boxes_are_tightened_and_do_not_drift_onto_other_animals():
    made = survey(loose=1.0)
    repaired = Repairs(made.labels, inquiry(made.labels, made.detections)).objects
    before, after = (iou(boxes.xyxy, made.truth.xyxy) for boxes in (made.labels, repaired))
    assert after.mean() > before.mean() + 0.25
    assert np.mean(after < before - 0.15) < 0.02


@pytest.mark.parametrize("taken_for_urchins", [False, True])
def test_a_class_that_the_detectors_have_not_learnt_is_not_erased(taken_for_urchins):
    made = survey(spurious=0.15, wrong_class=0.15)
    rare = replace(scattered(np.random.default_rng(1), 12, 500, 9000), class_ids=np.full(12, 3))
    mistaken = replace(rare, class_ids=np.full(12, 2), scores=np.full(12, 0.9))[: 12 * taken_for_urchins]
    labels = Boxes.join([made.labels, rare])
    repairs = Repairs(labels, inquiry(labels, Boxes.join([made.detections, mistaken])))
    assert repairs.objects.class_ids[-12:].tolist() == [3] * 12
    assert repairs.credibility[-12:].min() > 0.99
    assert np.mean(repairs.credibility[:-12][made.labels.ids >= 2500] < 0.5) > 0.9


@given(seed=st.integers(0, 2**16), count=st.integers(3, 30), rate=st.floats(0, 1), detected=st.integers(0, 60))
def test_beliefs_are_chances_and_verified_labels_never_change(seed, count, rate, detected):
    made = survey(seed, count, rate, rate, rate, rate)
    verified = made.labels.ids % 2 == 0
    result = inquiry(made.labels, made.detections[:detected], made.labels.ids[verified])
    beliefs, repairs = result.beliefs, Repairs(made.labels, result)
    for chances in (beliefs.spurious + beliefs.wrong_class + beliefs.loose, beliefs.missing, repairs.credibility):
        assert ((chances >= -1e-9) & (chances <= 1 + 1e-6)).all()
    assert np.array_equal(repairs.objects.xyxy[verified], made.labels.xyxy[verified])
    assert np.array_equal(repairs.objects.class_ids[verified], made.labels.class_ids[verified])
    assert (repairs.credibility[verified] == 1).all()
    assert not {suspect.object_id for suspect in rank(result, NAMES)} & set(made.labels.ids[verified].tolist())


def test_pairing_chances_are_exact_on_a_chain():
    a, b, weights = np.array([0, 0, 1, 1]), np.array([0, 1, 1, 2]), np.array([2.0, 5, 3, 0.5])
    subsets = (list(chosen) for size in range(3) for chosen in combinations(range(4), size))
    matchings = [each for each in subsets if len({*a[each]}) == len({*b[each]}) == len(each)]
    total = sum(weights[each].prod() for each in matchings)
    expected = [sum(weights[each].prod() for each in matchings if pair in each) / total for pair in range(4)]
    assert pairing_chances(Overlaps(a, b, weights), weights) == pytest.approx(expected)


def test_the_outlook_adds_up_the_chances_and_learns_from_decisions():
    undecided, decided, none = np.array([0.6] * 20 + [0.1] * 30), np.full(40, 0.7), np.zeros(0)
    assert outlook(undecided, none, none) == pytest.approx((15, 0.6))
    assert outlook(undecided, decided, np.arange(40) < 28) == pytest.approx((15, 0.6))
    assert "About 15 errors left. Expect 6 in 10" in str(outlook(undecided, none, none))
    disappointed = outlook(undecided, decided, np.arange(40) < 2)
    assert disappointed.errors_left < 5
    assert "stopped paying" in str(disappointed)
    assert str(outlook(none, decided, decided > 0)) == "No suspects are left."


def test_a_detector_that_reports_only_sure_boxes_does_not_condemn_all_that_it_left_out():
    made = survey()
    beliefs = inquiry(made.labels, made.detections[made.detections.scores > 0.6]).beliefs
    assert np.mean(beliefs.seen < 0.5) > 0.15
    assert np.mean(beliefs.spurious >= LIKELY) < 0.01


def test_a_detector_that_mistakes_whole_groups_does_not_overturn_their_labels():
    made = survey()
    class_ids = np.where(made.labels.image_ids % 2, 1, 2)  # each image shows one kind of animal
    labels, found = replace(made.labels, class_ids=class_ids), made.detections
    seen_as = np.where(found.image_ids % 2, 1, 2)
    mistaken = (found.image_ids % 10 == 0) & (found.scores < 0.7)
    beliefs = inquiry(labels, replace(found, class_ids=np.where(mistaken, 1, seen_as))).beliefs
    in_groups = (labels.image_ids % 10 == 0) & (np.bincount(labels.image_ids)[labels.image_ids] >= 4)
    assert beliefs.rates.wrong_class < 0.01
    assert in_groups.sum() > 50
    assert beliefs.wrong_class[in_groups].max() < 0.5
