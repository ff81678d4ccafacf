import json

from driving import LEFT, choose, click_plot, message, opened, press, settle
from PySide6.QtCore import Qt

from app.files.experiments import NoiseDialog, PredictionsDialog
from core.jobs.analysing.results import WORST_TITLE
from core.project.datasets import to_dataset
from core.settings import OA_MIL, TrainSettings

PATIENCE = 60_000


def open_chart(page, title):
    page.names.setCurrentItem(page.names.findItems(title, Qt.MatchFlag.MatchExactly)[0])


def test_imported_predictions_join_review_and_every_chart(main, qtbot, trained, tmp_path):
    opened(main, trained)
    studio, session = main.studio, main.studio.session
    found, dataset = session.run.fused(session.run.snapshot.images), to_dataset(session.project)
    records = [
        {"image_id": dataset.pictures[image - 1].source_id, "category_id": dataset.classes[session.classes[number]]}
        | {"bbox": [x0, y0, x1 - x0, y1 - y0], "score": score}
        for (x0, y0, x1, y1), number, image, score in zip(
            *(c.tolist() for c in list(found.columns().values())[:4]), strict=True
        )
    ]
    (tmp_path / "yolo.json").write_text(json.dumps(records))
    main.commands["import_predictions"].trigger()
    dialog = main.findChild(PredictionsDialog)
    dialog.source.setText(str(tmp_path / "yolo.json"))
    dialog.speed.setValue(25)
    qtbot.mouseClick(dialog.go, LEFT)
    assert "Run 2: yolo (imported)" in message(qtbot, main)
    settle(main)
    assert studio.runs.currentText() == "Run 2: yolo (imported)"
    assert session.queue.undecided() == list(session.run.suspects()) != []
    assert not main.commands["predict"].isEnabled()

    choose(studio.runs, "Run 1")
    press(main, "Ctrl+4")
    compare, page = studio.compare, studio.compare.analysis
    compare.rivals.actions()[0].trigger()
    settle(main)
    assert [pane.title.text()[:5] for pane in compare.detections.panes.panes] == ["Run 1", "Run 2"]
    compare.pages.setCurrentWidget(page)
    qtbot.waitUntil(lambda: page.analysis is not None, timeout=PATIENCE)
    assert f"AP50 {100 * session.run.ap50:.1f}" in page.status.text()
    assert len(page.analysis.charts) == 9
    for chart in page.analysis.charts:
        open_chart(page, chart.title)
        assert [plot.panel for plot in page.chart.plots] == chart.panels
    assert page.chart.plots[0].panel.series[1].x == [25]
    open_chart(page, WORST_TITLE)
    assert page.picture.shapes[-1].caption == session.classes[page.analysis.worst[0].class_id]

    open_chart(page, "Confusion matrix")
    matrix = page.chart.plots[0]
    click_plot(matrix, 1, 1)
    assert studio.currentWidget() is studio.label
    assert len(session.listing.object_ids(session.index)) == matrix.panel.series[1].y[1] > 0


def test_the_options_follow_the_method(main, project):
    main.documents.open(project.folder)
    press(main, "Ctrl+2")
    controls = main.studio.train.controls
    controls.more.click()
    assert controls.settings() == TrainSettings(minutes=1.5).explicit()
    choose(controls.profile, "paper")
    choose(controls.paradigm, "plain")
    assert (controls.trunk.text(), controls.rounds.isVisible(), controls.necma_rounds.isVisible()) == (
        "vgg16.tv_in1k",
        True,
        False,
    )
    controls.oa_mil.click()
    choose(controls.detector, "faster-rcnn")
    assert controls.settings().mil == OA_MIL["faster-rcnn"]
    choose(controls.detector, "fcos")
    assert not (controls.oa_mil.isEnabled() or controls.oa_gamma.isVisible())
    assert (
        controls.settings() == TrainSettings(minutes=1.5, profile="paper", paradigm="plain", detector="fcos").explicit()
    )


def test_a_noisy_copy_opens(main, qtbot, project, monkeypatch):
    monkeypatch.setattr("app.files.documents.confirm", lambda *_: True)
    main.documents.open(project.folder)
    main.commands["noisy_copy"].trigger()
    qtbot.mouseClick(main.findChild(NoiseDialog).go, LEFT)
    qtbot.waitUntil(lambda: "with box noise" in main.windowTitle(), timeout=PATIENCE)
    copy = main.studio.session.project
    assert sum(copy.objects_on(image) != project.objects_on(image) for image in project.images()) == 3
