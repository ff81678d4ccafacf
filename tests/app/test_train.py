from xml.etree import ElementTree

import numpy as np
import pytest
from driving import (
    answer_with,
    click_cell,
    click_plot,
    idle,
    name_file,
    opened,
    press,
    push,
    settle,
    turn_to,
    type_answer,
)
from PIL import Image

from core.analysis.ensemble import Pick
from core.project.runs import Run

PATIENCE = 120_000


@pytest.fixture
def studio(main, trained):
    studio = opened(main, trained)
    press(main, "Ctrl+2")
    return studio


def test_the_timeline_chooses_the_round_whose_weights_and_misses_are_shown(studio):
    results, session, run = studio.train.results, studio.session, studio.session.run
    assert results.timeline.stages == ["NECMA", "NECMA", "NLCMA", "NLCMA"]
    push(results.timeline, results.timeline.rect_of(2).center().toPoint())
    assert results.missed.rows.tolist() == np.flatnonzero(~run.rounds[1].found).tolist() != []
    click_plot(results.weights, 3, 1)
    weights = run.rounds[1].weights
    wanted = run.snapshot.objects.ids[(weights >= 0.7) & (weights < 1.5)]
    assert session.listing.object_ids(session.index).tolist() == wanted.tolist()


def test_plots_are_saved_as_png_and_svg(studio, tmp_path):
    plot = studio.train.results.weights
    idle(60)
    for name in ("weights.png", "weights.svg"):
        name_file(tmp_path / name)
        push(plot.save_button)
    with Image.open(tmp_path / "weights.png") as image:
        assert image.width == 2 * plot.viewport().width()
        assert len(image.getcolors(10**6)) > 20
    assert "Object weights" in "".join(ElementTree.parse(tmp_path / "weights.svg").getroot().itertext())


def test_one_more_round_joins_the_same_run(main, studio, qtbot):
    push(studio.train.more_button)
    qtbot.waitUntil(lambda: not studio.train.running, timeout=PATIENCE)
    settle(main)
    run = studio.session.run
    assert (run.id, run.finished, run.settings.nlcma_rounds) == (1, True, 3)
    assert (run.rounds[-1].number, run.rounds[-1].stage, len(run.picks)) == (5, "NLCMA", 4)


def test_past_runs_are_named_compared_and_deleted(main, studio, trained):
    session, results, first = studio.session, studio.train.results, studio.session.run
    past, images = results.past, first.snapshot.images
    second = Run.start(session.project, first.settings, first.model, first.snapshot)
    second.add_round(first.rounds[0], first.detections(1, images), [Pick(1, 0.5, 0, 1)], [], True)
    session.reload_run()
    turn_to(results.pages, past)
    click_cell(past.table, 1, 1)
    assert "epochs 12" in past.settings.text()
    type_answer("<b>first try")
    push(past.name_button)
    assert studio.runs.itemText(1) == "Run 1: <b>first try"
    for row in (0, 1):
        click_cell(past.table, row, tick=True)
    push(past.compare_button)
    assert [pane.title.text()[:5] for pane in studio.compare.detections.panes.panes] == ["Run 2", "Run 1"]

    press(main, "Ctrl+2")
    labels = session.project.summary()
    click_cell(past.table, 1, 1)
    answer_with("Delete the run")
    push(past.delete_button)
    assert (list(session.runs), session.rivals, session.project.summary()) == ([2], [], labels)
    assert not (trained / "runs" / "1").exists()


def test_distilling_adds_a_run_that_takes_no_further_rounds(main, studio, qtbot):
    train = studio.train
    train.controls.epochs.setValue(1)
    push(train.distil_button)
    qtbot.waitUntil(lambda: not train.running, timeout=PATIENCE)
    settle(main)
    assert (studio.session.run.id, studio.session.run.teacher) == (2, 1)
    assert train.task.text().startswith("Run 2, distilled in")
    assert train.results.timeline.stages == ["Distilled"]
    assert not train.distil_button.isVisible() and not train.more_button.isVisible()
