import json
import multiprocessing
import subprocess
import sys

import pytest
import torch
from driving import LEFT, answer_with, choose, drag, message, name_file, press
from PySide6.QtWidgets import QPushButton

from core.boxes import to_xywh

PATIENCE = 240_000
DEVICES = ["cpu", pytest.param("cuda:0", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA"))]


@pytest.mark.parametrize("device", DEVICES)
def test_open_train_review_compare_export(main, qtbot, sample, tmp_path, device):
    source = next(sample.glob("*/synthetic-labels.json"))
    original = source.read_bytes()
    name_file(source)
    qtbot.mouseClick(main.findChild(QPushButton, "open_file"), LEFT)
    qtbot.waitUntil(lambda: main.studio is not None, timeout=PATIENCE)
    studio, session, controls = main.studio, main.studio.session, main.studio.train.controls

    press(main, "Ctrl+2")
    qtbot.waitUntil(lambda: controls.device.findData(device) >= 0, timeout=PATIENCE)
    assert controls.device.currentData().startswith("cuda") == torch.cuda.is_available()
    controls.device.setCurrentIndex(controls.device.findData(device))
    controls.necma_rounds.setValue(2)
    controls.nlcma_rounds.setValue(1)
    controls.epochs.setValue(12)
    qtbot.mouseClick(studio.train.start_button, LEFT)

    qtbot.waitUntil(lambda: session.run is not None, timeout=PATIENCE)
    assert studio.train.running
    assert session.queue.suspects
    assert studio.train.time_left.text().endswith("left")
    press(main, "Ctrl+1", "W")
    drag(studio.label.canvas, (10, 10), (60, 50))
    drawn = session.selected
    qtbot.waitUntil(lambda: not studio.train.running, timeout=PATIENCE)
    assert len(studio.train.loss.curves) == studio.train.rounds.rowCount() == 3
    assert session.run.row_of(drawn.id) is None  # the run kept to the labels that it started with

    press(main, "Ctrl+3")
    choose(studio.review.kind, "Misplaced")
    fixed = studio.review.current
    press(main, "Return", "Ctrl+4")
    assert studio.compare.ensemble.picks.rowCount() == len(session.run.picks) > 0

    name_file(tmp_path / "fixed.json")
    press(main, "Ctrl+E")
    qtbot.waitUntil(lambda: "Wrote" in main.statusBar().currentMessage(), timeout=PATIENCE)
    boxes = [annotation["bbox"] for annotation in json.loads((tmp_path / "fixed.json").read_text())["annotations"]]
    assert to_xywh(drawn.corners) in boxes
    assert to_xywh(fixed.fix_corners) in boxes
    assert to_xywh(fixed.corners) not in boxes
    assert source.read_bytes() == original


def test_stop_keeps_finished_rounds_and_closing_asks_and_leaves_no_process(main, qtbot, trained):
    main.documents.open(trained)
    train, session = main.studio.train, main.studio.session
    press(main, "Ctrl+2")
    train.controls.necma_rounds.setValue(12)
    train.controls.epochs.setValue(4)
    qtbot.mouseClick(train.start_button, LEFT)
    qtbot.waitUntil(lambda: session.run.id == 2, timeout=PATIENCE)
    qtbot.mouseClick(train.stop_button, LEFT)
    qtbot.waitUntil(lambda: not train.running, timeout=PATIENCE)
    assert train.task.text().startswith("Stopped")

    qtbot.mouseClick(train.resume_button, LEFT)
    qtbot.waitUntil(lambda: train.task.text().startswith("Round"), timeout=PATIENCE)
    answer_with("Keep training")
    assert not main.close()
    assert multiprocessing.active_children()
    answer_with("Stop training")
    assert main.close()
    assert not multiprocessing.active_children()


def test_a_failure_in_training_is_shown(main, qtbot, project):
    main.documents.open(project.folder)
    main.studio.train.controls.trunk.setText("nonesuch")
    main.studio.train.start()
    assert "nonesuch" in message(qtbot, main)
    assert not main.studio.train.running


def test_first_launch_offers_a_sample_that_is_marked_synthetic(main, qtbot):
    qtbot.mouseClick(main.findChild(QPushButton, "open_sample"), LEFT)
    qtbot.waitUntil(lambda: main.studio is not None, timeout=PATIENCE)
    assert "Synthetic" in main.windowTitle()
    assert len(main.studio.session.images) == 200


def test_the_window_never_imports_torch():
    check = "import sys, app.window; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
