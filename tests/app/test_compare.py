import numpy as np
import pytest
from driving import click_cell, click_plot, opened, press, push, turn_to
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from app.compare.panes import FALSE_ALARM, HIT, MISS
from core.analysis.disagreement import disagreement
from core.events import Monitor
from core.jobs.evaluating import evaluate


@pytest.fixture
def studio(main, trained):
    studio = opened(main, trained)
    press(main, "Ctrl+4")
    return studio


def count(pane, colour):
    return sum(shape.colour == colour for shape in pane.view.shapes)


def test_panes_share_their_zoom_and_tell_hits_misses_and_false_alarms_apart(main, studio):
    page, session = studio.compare.detections, studio.session
    ensemble, *members = page.panes.panes
    assert len(members) == len(session.run.members) > 1
    for key, least in ((Qt.Key.Key_End, 0.95), (Qt.Key.Key_Home, 0.1)):
        QTest.keyClick(page.min_score, key)
        assert count(ensemble, HIT) + count(ensemble, FALSE_ALARM) == np.sum(session.run.fused([1]).scores >= least)
        assert count(ensemble, HIT) + count(ensemble, MISS) == len(session.objects)
    assert count(ensemble, HIT) > 0
    press(main, "+")
    assert all(pane.view.region == ensemble.view.region != ensemble.view.bounds for pane in members)
    detected = sum(len(pane.view.shapes) - count(pane, MISS) for pane in page.panes.panes) + count(ensemble, MISS)
    push(page.overlay_button)
    assert [len(pane.view.shapes) for pane in page.panes.panes] == [detected]


def test_ticked_members_are_scored_and_once_saved_are_the_ensemble(main, studio, trained):
    page, session = studio.compare.detections, studio.session
    picked, cost = session.run.members, page.members.cost.text()
    click_cell(page.members.table, 0, tick=True)
    assert set(page.members.ticked) == {1, *picked}
    assert (len(page.panes.panes), session.run.members) == (len(picked) + 2, picked)
    assert page.members.cost.text() != cost
    for number in picked:
        click_cell(page.members.table, number - 1, tick=True)
    assert page.members.accuracy.text().startswith(f"AP50 {100 * session.run.rounds[0].ap50:.1f}")
    push(page.members.save_button)
    assert evaluate(Monitor(), trained).ap50 == pytest.approx(100 * session.run.rounds[0].ap50, abs=0.01)
    push(page.members.reset_button)
    assert session.run.members == page.members.ticked == picked


def test_the_most_disputed_image_comes_first(studio):
    session, run = studio.session, studio.session.run
    push(studio.compare.detections.disputed_button)
    images = run.snapshot.images
    amounts = disagreement([run.detections(number, images) for number in run.members], images)
    assert session.image.id == images[amounts.argmax()]
    assert np.all(np.diff(amounts[np.searchsorted(images, session.listing.image_ids)]) <= 1e-9)


def test_a_q_cell_gives_its_counts_and_objects_and_each_pick_its_reason(studio):
    page, session, run = studio.compare.diversity, studio.session, studio.session.run
    turn_to(studio.compare.pages, page)
    assert page.why.text().startswith(f"Round {run.picks[0].round} comes first")
    push(page.next_button)
    first, second = (pick.round for pick in run.picks[:2])
    assert f"Round {second} is least like" in page.why.text()
    assert f"{run.q_matrix()[first - 1, second - 1]:.3f}" in page.why.text()

    click_plot(page.heat_map, 1, 4)
    a, b, val = run.rounds[0].found, run.rounds[3].found, run.snapshot.counted_in("val")
    wanted = [np.sum(val & each) for each in (a & b, ~a & ~b, a & ~b, ~a & b)]
    assert [int(page.counts.cell(0, position).text()) for position in range(4)] == wanted
    assert sorted(page.crops.rows) == np.flatnonzero(val & (a != b)).tolist()
    click_cell(page.counts, 0, 0)
    assert page.crops.count == wanted[0] > 0
    for act in (QTest.mouseClick, QTest.mouseDClick):
        act(page.crops.viewport(), Qt.MouseButton.LeftButton, pos=page.crops.rect_of(0).center())
    assert (studio.currentWidget(), session.selected.id) == (studio.label, run.snapshot.objects.ids[page.crops.rows[0]])
