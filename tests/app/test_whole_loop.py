import json
import multiprocessing
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from driving import (
    LEFT,
    accept_import,
    answer_with,
    choose,
    drag,
    idle,
    message,
    name_file,
    opened,
    press,
    push,
    turn_to,
)
from PySide6.QtWidgets import QPushButton

from app.files.results import ExportDialog
from core.boxes import to_xywh

PATIENCE = 240_000
DEVICES = ["cpu", pytest.param("cuda:0", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA"))]


def ticks_used(process):
    """Of processor time, where the system tells."""
    status = Path(f"/proc/{process.pid}/stat")
    return sum(map(int, status.read_text().rpartition(")")[2].split()[11:13])) if status.exists() else 0


@pytest.mark.parametrize("device", DEVICES)
def test_open_train_review_compare_export(main, qtbot, sample, tmp_path, device):
    source = next(sample.glob("*/synthetic-labels.json"))
    original = source.read_bytes()
    name_file(source)
    qtbot.mouseClick(main.findChild(QPushButton, "open_file"), LEFT)
    accept_import(main)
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
    assert session.queue.undecided()
    assert studio.train.time_left.text().endswith("left")
    press(main, "Ctrl+1", "W")
    drag(studio.label.canvas, (10, 10), (60, 50))
    drawn = session.selected
    qtbot.waitUntil(lambda: not studio.train.running, timeout=PATIENCE)
    press(main, "Ctrl+2")
    qtbot.waitUntil(lambda: len(studio.train.results.loss.curves) == studio.train.results.rounds.rowCount() == 3)
    assert session.run.row_of(drawn.id) is None  # the run kept to the labels that it started with

    press(main, "Ctrl+3")
    choose(studio.review.sieve.kind, "Misplaced")
    fixed = studio.review.current
    press(main, "Return", "Ctrl+4")
    turn_to(studio.compare.pages, studio.compare.diversity)
    assert studio.compare.diversity.picks.rowCount() == len(session.run.picks) > 0

    press(main, "Ctrl+E")
    main.findChild(ExportDialog).out.setText(str(tmp_path / "fixed.json"))
    push(main.findChild(ExportDialog).go)
    qtbot.waitUntil(lambda: "Wrote" in main.statusBar().currentMessage(), timeout=PATIENCE)
    boxes = [annotation["bbox"] for annotation in json.loads((tmp_path / "fixed.json").read_text())["annotations"]]
    assert to_xywh(drawn.corners) in boxes
    assert to_xywh(fixed.fix_corners) in boxes
    assert to_xywh(fixed.corners) not in boxes
    assert source.read_bytes() == original


def test_pause_holds_and_stop_keeps_finished_rounds_and_closing_asks_and_leaves_no_process(main, qtbot, trained):
    opened(main, trained)
    train, session = main.studio.train, main.studio.session
    press(main, "Ctrl+2")
    train.controls.necma_rounds.setValue(12)
    train.controls.epochs.setValue(4)
    qtbot.mouseClick(train.start_button, LEFT)
    qtbot.waitUntil(lambda: session.run.id == 2, timeout=PATIENCE)
    assert train.results.timeline.stages == ["NECMA"] * 12 + ["NLCMA"] * 2
    push(train.pause_button)
    idle(700)
    said = train.task.text(), train.time_left.text()
    (job,) = multiprocessing.active_children()
    before = ticks_used(job)
    idle(500)
    assert ((train.task.text(), train.time_left.text()), ticks_used(job) - before) == (said, pytest.approx(0, abs=3))
    push(train.pause_button)
    qtbot.waitUntil(lambda: (train.task.text(), train.time_left.text()) != said, timeout=PATIENCE)
    push(train.stop_button)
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
    assert len(main.studio.session.images.ids) == 200


def test_the_window_never_imports_torch():
    check = "import sys, app.window; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
