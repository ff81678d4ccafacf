import numpy as np
import pytest
from driving import choose, click_plot, drag, press

from core.project.store import State


@pytest.fixture
def studio(main, trained):
    main.documents.open(trained)
    return main.studio


def test_each_key_decides_and_moves_on_and_undo_comes_back(main, studio):
    review, project = studio.review, studio.session.project
    press(main, "Ctrl+3")
    choose(review.kind, "Wrong class")
    first, second = review.listed[:2]
    assert review.reason.text() == first.reason
    press(main, "Return", "K")
    assert project.find_object(first.object_id).class_id == first.fix_class_id != first.class_id
    kept = project.find_object(second.object_id)
    assert (kept.class_id, kept.state) == (second.class_id, State.VERIFIED)
    press(main, "Ctrl+Z")
    assert review.current == second
    assert review.progress.text().startswith("1 decided")


def test_a_proposal_can_be_edited_before_it_is_kept(main, studio):
    review = studio.review
    press(main, "Ctrl+3")
    choose(review.kind, "Missing")
    suspect = review.current
    x0, y0, x1, y1 = suspect.corners
    press(main, "E")
    added = studio.session.selected.id
    drag(review.canvas, (x1, y1), (x1 - 6, y1 - 6))
    assert review.current == suspect
    press(main, "K")
    stored = studio.session.project.find_object(added)
    assert (stored.state, stored.corners) == (State.VERIFIED, pytest.approx((x0, y0, x1 - 6, y1 - 6), abs=1))


def test_review_keys_do_nothing_elsewhere(main, studio):
    revision = studio.session.project.revision
    press(main, "Ctrl+3", "Ctrl+1", "Return", "K")
    assert studio.session.project.revision == revision


def test_a_new_round_does_not_swap_the_suspect_in_view(main, studio):
    press(main, "Ctrl+3", "D")
    suspect = studio.review.current
    studio.session.project.db.execute("DELETE FROM suspects WHERE rank = 1")
    studio.session.reload_run()
    assert studio.review.current == suspect
    assert main.commands["accept"].isEnabled()


def test_compare_shows_the_picks_and_numbers_lead_to_pictures(main, studio, qtbot):
    compare, session = studio.compare.ensemble, studio.session
    run = session.run
    press(main, "Ctrl+4")
    qtbot.wait(50)
    assert compare.heat_map.q.shape == (4, 4)
    assert compare.picks.item(0, 3).text() == f"{run.picks[0].weight:.2f}"
    assert len(compare.panes.panes) == 1 + len(run.picks)
    ensemble = compare.panes.panes[0].view
    assert sum(bool(shape.caption) for shape in ensemble.shapes) == np.sum(run.fused([1]).scores >= 0.3) > 0
    press(main, "+")
    assert all(pane.view.region == ensemble.region != ensemble.bounds for pane in compare.panes.panes)

    click_plot(compare.heat_map, 1, 4)
    assert (studio.currentWidget(), session.filter.title) == (studio.label, "Rounds 1 and 4 disagree")

    press(main, "Ctrl+2")
    session.show_round(2)
    qtbot.wait(50)
    click_plot(studio.train.weights, 3, 1)
    weights = run.rounds[1].weights
    assert session.filter.object_ids == set(run.snapshot.objects.ids[(weights >= 0.7) & (weights < 1.5)].tolist())
