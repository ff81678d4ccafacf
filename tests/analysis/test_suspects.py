import numpy as np
import pytest
from surveys import NAMES, inquiry, survey

from core.analysis.sightings import merge
from core.analysis.suspects import LIKELY, Kind, rank
from core.boxes import Boxes

ANIMAL = (100, 100, 140, 140)
OTHERS = survey(count=300, spurious=0.1, wrong_class=0.1, loose=0.1, missing=0.1)


def likely(labels, detections, **verdicts):
    """Rank one scene, image 0, among other images with noisy labels."""
    result = inquiry(Boxes.join([labels, OTHERS.labels]), Boxes.join([detections, OTHERS.detections]), **verdicts)
    return [suspect for suspect in rank(result, NAMES) if suspect.score >= LIKELY and suspect.image_id == 0]


def crab(corners=ANIMAL, object_id=1):
    return Boxes.of(corners, 1, ids=object_id)


def seen(corners=ANIMAL, class_id=1, score=0.97):
    return Boxes.of(corners, class_id, scores=score)


def test_a_supported_label_is_no_suspect():
    assert likely(crab(), seen((102, 101, 141, 142))) == []


def test_spurious():
    (suspect,) = likely(crab(), Boxes.of())
    assert (suspect.kind, suspect.object_id, suspect.fix_corners) == (Kind.SPURIOUS, 1, None)
    assert "no crab" in suspect.reason


def test_wrong_class():
    (suspect,) = likely(crab(), seen(class_id=2))
    assert (suspect.kind, suspect.fix_class_id, suspect.fix_corners) == (Kind.CLASS, 2, ANIMAL)
    assert suspect.fix_in_words(NAMES) == "relabel it as urchin"


def test_a_misplaced_box_is_one_suspect_and_not_also_a_missing_label():
    (suspect,) = likely(crab((120, 100, 160, 140)), seen())
    assert (suspect.kind, suspect.fix_class_id, suspect.fix_corners) == (Kind.LOCATION, 1, pytest.approx(ANIMAL, abs=2))


def test_missing():
    (suspect,) = likely(Boxes.of(), seen(score=0.99))
    assert (suspect.kind, suspect.object_id, suspect.fix_corners) == (Kind.MISSING, None, ANIMAL)


def test_a_box_is_not_moved_onto_a_neighbour_that_has_its_own_label():
    (suspect,) = likely(Boxes.join([crab(), crab((125, 100, 165, 140), 2)]), seen())
    assert (suspect.kind, suspect.object_id) == (Kind.SPURIOUS, 2)


def test_verified_labels_and_crowds_are_left_alone():
    assert likely(crab(), seen(class_id=2), verified=[1]) == []
    assert likely(Boxes.of(), seen(score=0.99), crowds=Boxes.of((0, 0, 300, 300))) == []


def test_nothing_is_missing_where_a_person_has_said_so():
    assert likely(Boxes.of(), seen(), complete=[0]) == []
    assert [len(likely(Boxes.of(), seen(), dismissed=Boxes.of(ANIMAL, class_id))) for class_id in (0, 1, 2)] == [
        0,
        0,
        1,
    ]


def test_of_duplicates_one_stays_the_verified_one_or_else_the_one_of_the_class_seen():
    thrice = Boxes.of([ANIMAL, (101, 100, 141, 141), ANIMAL], [2, 1, 1], ids=[1, 2, 3])
    for verified, spare in (((), {1, 3}), ((1,), {2, 3})):
        suspects = likely(thrice, seen(), verified=verified)
        assert {(each.kind, each.object_id, each.fix_corners) for each in suspects} == {
            (Kind.DUPLICATE, i, None) for i in spare
        }


def test_nothing_at_all():
    assert rank(inquiry(Boxes.of(), Boxes.of()), NAMES) == []


def test_sightings_average_over_detectors():
    first = Boxes.join([seen(score=0.8), seen(class_id=2, score=0.1)])
    second = Boxes.join([seen((104, 100, 144, 140), score=0.8), seen((0, 0, 9, 9), score=0.4)])
    merged = merge([first, second], np.array([1, 2]))
    assert merged.chances == pytest.approx(np.array([[0.8, 0.05], [0.2, 0]]))
    assert merged.boxes.xyxy[0] == pytest.approx([102, 100, 142, 140], abs=0.05)
