import json

import numpy as np
import pytest

from core.analysis.sightings import merge
from core.analysis.suspects import LIKELY, Kind, Suspect, rank
from core.boxes import Boxes

NAMES = {1: "crab", 2: "urchin"}
ANIMAL = (100, 100, 140, 140)


def likely(labels, detections, verified=(), crowds=None):
    """Rank one scene, among twenty ordinary images that the detectors get right."""
    ordinary = Boxes.of([ANIMAL] * 20, [1, 2] * 10, range(1, 21), 0.95, range(100, 120))
    labels = Boxes.join([labels, ordinary])
    seen = merge([Boxes.join([detections, ordinary])], np.array([1, 2]))
    suspects = rank(labels, np.isin(labels.ids, verified), crowds or Boxes.of(), seen, NAMES)
    return [suspect for suspect in suspects if suspect.score >= LIKELY]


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
    assert (suspect.kind, suspect.fix_class_id, suspect.fix_corners) == (Kind.LOCATION, 1, ANIMAL)


def test_missing():
    (suspect,) = likely(Boxes.of(), seen(score=0.99))
    assert (suspect.kind, suspect.object_id, suspect.fix_corners) == (Kind.MISSING, None, ANIMAL)
    assert Suspect.from_fields(json.loads(json.dumps(vars(suspect)))) == suspect


def test_a_box_is_not_moved_onto_a_neighbour_that_has_its_own_label():
    (suspect,) = likely(Boxes.join([crab(), crab((125, 100, 165, 140), 2)]), seen())
    assert (suspect.kind, suspect.object_id) == (Kind.SPURIOUS, 2)


def test_verified_labels_and_crowds_are_left_alone():
    assert likely(crab(), seen(class_id=2), verified=[1]) == []
    assert likely(Boxes.of(), seen(score=0.99), crowds=Boxes.of((0, 0, 300, 300))) == []


def test_nothing_at_all():
    assert rank(Boxes.of(), np.zeros(0, bool), Boxes.of(), merge([Boxes.of()], np.array([1, 2])), NAMES) == []


def test_sightings_average_over_detectors():
    first = Boxes.join([seen(score=0.8), seen(class_id=2, score=0.1)])
    second = Boxes.join([seen((104, 100, 144, 140), score=0.8), seen((0, 0, 9, 9), score=0.4)])
    merged = merge([first, second], np.array([1, 2]))
    assert merged.chances == pytest.approx(np.array([[0.8, 0.05], [0.2, 0]]))
    assert merged.boxes.xyxy[0] == pytest.approx([102, 100, 142, 140], abs=0.05)
