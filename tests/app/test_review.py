from dataclasses import replace

import numpy as np
import pytest
from driving import CTRL, SHIFT, answer_with, choose, click_card, drag, idle, opened, press, settle

from core.analysis.suspect_table import SuspectTable
from core.analysis.suspects import Kind
from core.project import history
from core.project.review import Verdict, verdict
from core.project.runs import Run
from core.project.store import State


@pytest.fixture
def studio(main, trained):
    studio = opened(main, trained)
    press(main, "Ctrl+3")
    return studio


def listed(studio):
    return [studio.session.queue.table[row] for row in studio.review.rows]


def decided(studio):
    return np.flatnonzero(studio.session.queue.verdicts[studio.review.rows] != Verdict.OPEN).tolist()


def test_each_key_decides_and_moves_on_and_undo_comes_back(main, studio):
    review, project = studio.review, studio.session.project
    choose(review.sieve.kind, "Wrong class")
    accepted = review.current
    assert studio.session.classes[accepted.class_id] in review.reason.text()
    press(main, "Return")
    choose(review.sieve.kind, "Nothing there")
    kept, skipped, relabelled, deleted = listed(studio)[:4]
    other = relabelled.class_id % 3 + 1
    press(main, "K", "S", str(other), "Del")
    now = [project.find_object(each.object_id) for each in (accepted, kept, skipped, relabelled, deleted)]
    assert [each and (each.class_id, each.state) for each in now] == [
        (accepted.fix_class_id, State.VERIFIED),
        (kept.class_id, State.VERIFIED),
        (skipped.class_id, State.UNREVIEWED),
        (other, State.VERIFIED),
        None,
    ]
    press(main, "Ctrl+Z")
    idle(60)
    assert review.current == deleted
    assert review.sieve.progress.text().startswith("3 decided")


def test_a_proposal_can_be_edited_before_it_is_kept(main, studio):
    review = studio.review
    choose(review.sieve.kind, "Missing")
    suspect = review.current
    x0, y0, x1, y1 = suspect.corners
    review.cards.setFocus()
    press(main, "E")
    added = studio.session.selected.id
    press(main, "Alt+Left", "3")
    drag(review.canvas, (x1 - 1, y1), (x1 - 7, y1 - 6))
    assert review.current == suspect
    press(main, "K")
    stored = studio.session.project.find_object(added)
    assert (stored.state, stored.class_id) == (State.VERIFIED, 3)
    assert stored.corners == pytest.approx((x0, y0, x1 - 7, y1 - 6), abs=0.6)


def test_arrows_page_without_moving_the_box_and_review_keys_do_nothing_elsewhere(main, studio):
    revision = studio.session.project.revision
    press(main, "Right", "Right")
    assert studio.review.position == 2
    press(main, "Ctrl+1", "K", "S", "E")
    assert studio.session.project.revision == revision


def test_the_filters_combine(studio):
    sieve, session = studio.review.sieve, studio.session
    choose(sieve.kind, "Nothing there")
    choose(sieve.split, "train")
    choose(sieve.class_filter, session.classes[1])
    wanted = [
        each
        for each in session.run.suspects()
        if (each.kind, each.class_id, session.project.image(each.image_id).split) == (Kind.SPURIOUS, 1, "train")
    ]
    assert listed(studio) == wanted != []


@pytest.mark.parametrize("most_at_once", [100, 1])
def test_a_range_in_the_grid_is_decided_as_one_step_that_survives_a_restart(
    main, studio, trained, monkeypatch, most_at_once
):
    for module in ("app.session", "app.review.workspace"):
        monkeypatch.setattr(f"{module}.MOST_CHANGES_AT_ONCE", most_at_once)
    press(main, "G")
    click_card(studio.review.grid, 1)
    click_card(studio.review.grid, 6, SHIFT)
    click_card(studio.review.grid, 3, CTRL)
    press(main, "K")
    assert decided(studio) == [1, 2, 4, 5, 6]
    studio = opened(main, trained)
    press(main, "Ctrl+3")
    assert (decided(studio), studio.review.grid.isVisible()) == ([1, 2, 4, 5, 6], True)
    press(main, "Ctrl+Z")
    assert (decided(studio), history.next_undo(studio.session.project)) == ([], None)

    monkeypatch.setattr("app.review.workspace._MOST_UNLIKELY_UNASKED", 0)
    kept = studio.review.current
    press(main, "K")
    answer_with("Cancel")
    press(main, "Ctrl+A", "Del")
    assert len(decided(studio)) == 1
    answer_with("Change them all")
    press(main, "Del")
    assert len(decided(studio)) == len(studio.review.rows)
    assert verdict(studio.session.project, kept) is Verdict.KEPT


def test_a_new_round_does_not_swap_the_suspect_in_view(main, studio, monkeypatch):
    press(main, "D")
    first, suspect, *rest = listed(studio)
    monkeypatch.setattr(Run, "suspects", lambda _: SuspectTable.of([*rest, replace(suspect, score=0.1), first]))
    studio.session.reload_run()
    settle(main)
    assert (studio.review.current, len(studio.review.rows)) == (suspect, len(rest) + 2)
    press(main, "K")
    assert decided(studio) == [0]


def test_the_canvas_stays_on_the_suspect_whatever_label_lists(main, studio):
    studio.session.show_rows("one object", np.array([0]))
    press(main, "Ctrl+3")
    choose(studio.review.sieve.split, "train")
    choose(studio.review.sieve.split, "All")
    assert studio.session.image.id == studio.review.current.image_id != studio.session.listing.image_ids[0]


def test_a_flag_set_and_lifted_in_review_leaves_the_suspect_as_it_was(main, studio):
    choose(studio.review.sieve.kind, "Nothing there")
    before = listed(studio)
    press(main, "D", "F")
    assert (studio.review.position, studio.review.current.object_id) == (0, before[1].object_id)
    press(main, "F")
    assert (listed(studio), studio.review.current) == (before, before[1])
