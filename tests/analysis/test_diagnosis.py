import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix, precision_recall_curve

from core.analysis import box_noise, corrections, diagnosis
from core.analysis.metrics import VOC_RECALLS, average_precision, judge
from core.analysis.suspects import Kind, Suspect
from core.boxes import Boxes, iou


def squares(places, side=10):
    return [[100 * place, 0, 100 * place + size, size] for place, size in np.broadcast(places, side)]


def test_voc_ap_worked_example():
    detections = Boxes.of(squares([0, 9, 1, 8, 7, 2]), scores=[0.9, 0.8, 0.7, 0.6, 0.5, 0.4])
    # Recall 0.25, 0.5 and 0.75 come with precision 1, 2/3 and 1/2.
    expected = (3 * 1 + 3 * 2 / 3 + 2 * 1 / 2) / 11
    assert average_precision(detections, Boxes.of(squares(range(4))), recalls=VOC_RECALLS) == {
        0: pytest.approx(expected)
    }


@given(st.lists(st.booleans(), min_size=2, max_size=40).filter(any))
def test_voc_ap_follows_scikit_learns_curve(hits):
    scores, places = np.linspace(0.9, 0.1, len(hits)), np.arange(len(hits))
    precision, recall, _ = precision_recall_curve(hits, scores)
    expected = np.mean([precision[:-1][recall[:-1] >= level / 10].max() for level in range(11)])
    ours = average_precision(
        Boxes.of(squares(places), scores=scores), Boxes.of(squares(places[hits])), recalls=VOC_RECALLS
    )
    assert ours[0] == pytest.approx(expected)


def test_ap_by_size_uses_the_papers_bands_and_does_not_punish_narrow_ones():
    labels = Boxes.of(squares(range(10), np.arange(10, 20)))
    assert diagnosis.size_bands(labels).tolist() == [0, 1, 1, 2, 2, 2, 2, 3, 3, 4]
    detections = Boxes.of([*squares([20]), *labels.xyxy[1:]], scores=np.linspace(0.9, 0.5, 10))
    assert diagnosis.ap_by_size(judge(detections, labels), labels) == {0: pytest.approx([0, *[10 / 11] * 4])}
    assert diagnosis.ap_by_size(judge(detections, labels[:1]), labels[:1]) == {0: [None, None, 0, None, None]}


def test_false_positive_types():
    labels = Boxes.of(squares(range(8)), [1, 1, 2, 3, 1, 1, 1, 1])
    boxes = [*squares([0, 0]), [106, 0, 116, 10], *squares([2, 3, 30, 31])]
    judged = judge(Boxes.of(boxes, 1, scores=np.linspace(0.9, 0.3, 7)), labels)
    false = diagnosis.top_false_positives(judged, labels, [{1, 2}])
    # A duplicate and a loose box; the seventh detection is past the class's six labels.
    assert [diagnosis.FALSE_TYPES[index] for index in false.types] == ["Loc", "Loc", "Sim", "Oth", "BG"]
    assert false.overlaps == pytest.approx([1, 0.25, 1, 1, 0])
    assert diagnosis.top_false_positives(judged, labels).types.tolist() == [0, 0, 1, 1, 3]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)).filter(lambda pair: min(pair) < 3), min_size=1))
def test_confusion_agrees_with_scikit_learn(pairs):
    labelled, detected = np.array(pairs).T  # 3 is the background
    labels, detections = (Boxes.of(squares(np.flatnonzero(c < 3)), c[c < 3] + 5) for c in (labelled, detected))
    ours = diagnosis.confusion(detections, labels, np.array([5, 6, 7])).counts(3)
    assert ours.tolist() == confusion_matrix(labelled, detected, labels=range(4)).tolist()


def test_confusion_prefers_the_right_class_to_a_surer_wrong_one():
    detections = Boxes.of(squares([0, 0, 0]), [2, 1, 2], scores=[0.9, 0.4, 0.1])
    counts = diagnosis.confusion(detections, Boxes.of(squares([0]), 1), np.array([1, 2])).counts(2)
    assert counts.tolist() == [[1, 0, 0], [0, 0, 0], [0, 1, 0]]
    crowd = Boxes.of(squares([0], 50), 2)
    assert diagnosis.confusion(detections, Boxes.of(squares([0]), 1), np.array([1, 2]), crowd).counts(2).sum() == 1


def test_box_noise_has_the_papers_ranges_and_overlap():
    boxes = np.tile([400.0, 400, 500, 450], (20_000, 1))
    moved = box_noise.jitter(boxes, np.full((len(boxes), 2), 1000), 0.4, np.random.default_rng(0))
    shift = ((moved[:, :2] + moved[:, 2:]) / 2 - (450, 425)) / (100, 50)
    draws = np.hstack([shift, (moved[:, 2:] - moved[:, :2]) / (100, 50) - 1])
    assert np.abs(draws).max(axis=0) == pytest.approx([0.4] * 4, abs=0.001)
    assert np.cov(draws.T) == pytest.approx(np.eye(4) * 0.8**2 / 12, abs=0.002)
    assert iou(boxes, moved).mean() == pytest.approx(0.45, abs=0.01)


@given(st.floats(0.01, box_noise.MOST_LEVEL), st.integers(0, 99))
def test_noisy_boxes_stay_on_their_image(level, seed):
    boxes = np.tile([[0.0, 0, 2, 2], [0, 0, 64, 48], [60, 40, 64, 48]], (20, 1))
    moved = box_noise.jitter(boxes, np.tile([64, 48], (60, 1)), level, np.random.default_rng(seed))
    assert ((moved[:, :2] >= 0) & (moved[:, :2] < moved[:, 2:]) & (moved[:, 2:] <= (64, 48))).all()


def test_corrected_boxes_become_fixes_where_they_moved_onto_an_animal():
    labels = Boxes.of(squares(range(3)), 1, 7, ids=[11, 12, 13])
    corrected = labels.xyxy + np.array([5, 0.5, 5])[:, None] * [1, 0, 1, 0]
    ranked = [
        Suspect(Kind.SPURIOUS, 0.9, 7, 13, 1, labels.corners(2), ""),
        Suspect(Kind.MISSING, 0.8, 7, None, 1, (5, 0, 15, 10), ""),
        Suspect(Kind.SPURIOUS, 0.3, 7, 11, 1, labels.corners(0), ""),
    ]
    unseen, moved = corrections.propose(ranked, labels, [(corrected, np.array([True, True, False]))], {1: "crab"})
    assert unseen == ranked[0]
    assert (moved.kind, moved.object_id, moved.fix_corners) == (Kind.LOCATION, 11, (5, 0, 15, 10))
    assert moved.score == pytest.approx(2 / 3)
    relabelling = [Suspect(Kind.CLASS, 0.3, 7, 11, 1, labels.corners(0), "", 2, labels.corners(0))]
    assert corrections.propose(relabelling, labels[:1], [(corrected[:1], np.array([True]))], {1: "crab"}) == relabelling
