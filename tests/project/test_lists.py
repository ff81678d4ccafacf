"""The arrays that the window's lists are made from, against the plain rows that they stand for."""

import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.analysis.disagreement import disagreement
from core.analysis.suspect_table import SuspectTable
from core.analysis.suspects import Kind, Suspect
from core.boxes import Boxes
from core.project import edits, history, pieces
from core.project.facts import in_order_of
from core.project.index import STATES, STATUSES, ImageIndex, ObjectIndex
from core.project.queue import ReviewQueue
from core.project.review import verdict
from core.project.store import State

corners = st.tuples(*[st.floats(0, 1e4)] * 4)
ids = st.integers(1, 9)
fixes = st.tuples(ids, corners) | st.just((None, None))
suspects = st.builds(
    lambda fields, fix, neighbours: Suspect(*fields, *fix, tuple(neighbours)),
    st.tuples(st.sampled_from(Kind), st.floats(0, 1), ids, st.none() | ids, ids, corners, st.text("ab “é", max_size=3)),
    fixes,
    st.lists(ids, max_size=3),
)


@given(st.lists(suspects, max_size=4), st.lists(suspects, max_size=4))
def test_suspects_come_back_from_their_table_as_they_were(first, second):
    table = SuspectTable.of(first).followed_by(SuspectTable.of(second))
    assert list(SuspectTable.from_arrays(table.arrays(), {}, np.arange(10))) == first + second


@given(st.lists(st.floats(0, 1e6, width=32) | st.just(math.nan)), st.booleans())
def test_sorting_puts_nan_last_and_ties_by_id(values, descending):
    def key(row):
        return (1, 0) if math.isnan(values[row]) else (0, -values[row] if descending else values[row])

    rows = np.arange(len(values))
    assert in_order_of(np.array(values), rows, descending).tolist() == sorted(rows.tolist(), key=key)


@pytest.mark.parametrize("seed", range(3))
def test_indexes_and_verdicts_keep_up_with_any_edits(project, seed):
    chance, images, objects = random.Random(seed), ImageIndex(project), ObjectIndex(project)
    doubted = [each for image_id in range(1, 5) for each in project.objects_on(image_id)]
    ranked = [Suspect(Kind.SPURIOUS, 0.9, s.image_id, s.id, s.class_id, s.corners, "") for s in doubted]
    queue = ReviewQueue(project, SuspectTable.of(ranked))
    for _ in range(60):
        image_id, object_id = chance.randint(1, 4), chance.randint(1, 12)
        change, *arguments = chance.choice(
            [
                (edits.add_object, image_id, 2, (1, 1, 9, 9)),
                (edits.delete_object, object_id),
                (edits.move_object, object_id, (0, 0, chance.randint(5, 50), 7)),
                (edits.relabel_object, object_id, chance.randint(1, 2)),
                (edits.set_state, object_id, chance.choice(list(State))),
                (edits.verify_image, image_id),
                *[(history.undo,), (history.redo,)] * 2,
            ]
        )
        if arguments:
            with history.editing(project, "test", 1) as edit:
                change(edit, *arguments)
        else:
            change(project)
        for each in (images, objects, queue):
            each.catch_up(project)
        stored = sorted((s for i in range(1, 5) for s in project.objects_on(i)), key=lambda s: s.id)
        assert [(i, objects.class_ids[i], STATES[objects.states[i]], objects.areas[i]) for i in objects.ids] == [
            (s.id, s.class_id, s.state, round(np.prod(np.subtract(s.corners[2:], s.corners[:2])))) for s in stored
        ]
        assert [STATUSES[images.statuses[i]] for i in images.ids] == [i.status for i in project.images().values()]
        for each in (queue, ReviewQueue(project, SuspectTable.of(ranked))):
            assert each.verdicts[each.order].tolist() == [verdict(project, each.table[row]) for row in each.order]


def test_a_large_value_comes_back_from_its_pieces(project, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 7)
    run_id = project.insert("runs", {"revision": 0, "settings": "{}", "model": "{}"})
    pieces.write(project, run_id, "round 10", {"other": np.zeros(1)})
    for arrays in ({"a": np.arange(100), "b": np.ones(3, bool)}, {"a": np.zeros((0, 4))}):
        pieces.write(project, run_id, "round 1", arrays)
        np.testing.assert_equal(pieces.read(project, run_id, "round 1"), arrays)
        assert list(pieces.read(project, run_id, "round 1", only=["a"])) == ["a"]


def test_disagreement_by_hand():
    box = (0, 0, 10, 10)
    a = Boxes.of([box] * 3, [1, 1, 1], [1, 2, 3], [0.9, 0.8, 0.6])
    b = Boxes.of([box] * 2, [1, 2], [1, 3], [0.7, 0.4])
    images = np.array([1, 2, 3, 4])
    assert disagreement([a, b], images) == pytest.approx([0.1, 0.4, 0.5, 0])
    assert disagreement([a], images) == pytest.approx([0.1, 0.2, 0.4, 0])
