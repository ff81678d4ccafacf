"""Starting, watching and stopping a run."""

import time
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QTableWidget, QWidget

from app.actions import LABEL, REVIEW
from app.session import UNDETECTED, Session
from app.train.controls import Controls
from app.train.plots import AccuracyPlot, LossPlot, WeightPlot
from app.widgets import STRETCH, Table, button, column, row, tell, text
from app.worker import ProgressBar, Worker
from core.boxes import Array
from core.errors import UserError
from core.events import Event, LossMeasured, Notice, Progress, RoundFinished, RunStarted
from core.jobs import training
from core.jobs.process import Failed, Outcome, Succeeded
from core.project.runs import Round, Run, run_ids
from core.settings import suggested_minutes
from core.wording import clock, counted

_ROUND_HEADINGS = {
    "Round": "Each round trains one detector",
    "Stage": "NECMA plays down or repairs labels that look like noise; NLCMA and MA concentrate on missed objects",
    "Starts from": "The pretrained trunk alone, a NECMA round, or a member of the run that this one builds on",
    "Epochs": "Passes over the training images",
    "Time": "Minutes and seconds",
    "Error E": "The share of all weight that lies on training objects which this detector missed",
    "Alpha": "This detector's say in the next weights and in the ensemble; it grows as E falls",
    "Validation AP50": "Average precision on the validation labels, which are as noisy as the rest",
}


def _standing(run: Run | None) -> str:
    if run is None:
        return "Press Start. The first suspects appear after one round, and you can go on editing meanwhile."
    if run.imported:
        return f"Run {run.id} holds imported predictions, so it has no training to show."
    return f"Run {run.id}: the ensemble has AP50 {100 * run.ap50:.1f} on validation. {run.noise or ''}"


def _start_of(run: Run | None, finished: Round) -> str:
    if run and finished.inherited:
        return f"run {run.settings.continues}, round {finished.inherited}"
    return "trunk" if finished.parent is None else f"round {finished.parent}"


class TrainWorkspace(QWidget):
    activity_changed = Signal(str)  # a few words for the status bar; empty when idle

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._worker: Worker | None = None
        self.start_button = button("Start", self.start, "play", "primary")
        self.resume_button = button("Resume", partial(self.start, resume=True), "step-forward")
        self.resume_button.setToolTip("Go on from the last finished round, with the labels as they were then")
        self.stop_button = button("Stop", self.stop, "stop")
        minutes = suggested_minutes(sum(image.labelled for image in session.images.values()))
        self.controls = Controls(minutes, self.start_button, self.resume_button, self.stop_button)
        self._bar, self.task, self.time_left = ProgressBar(), text(wrap=True), text(role="muted")
        self.notice = text(role="notice", wrap=True)
        self.notice.hide()
        self.loss, self._accuracy, self.weights = LossPlot(), AccuracyPlot(), WeightPlot()
        self.rounds = Table(_ROUND_HEADINGS)
        self.rounds.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.rounds.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.rounds.setFixedHeight(182)
        self.review_button = button("", lambda: session.workspace_wanted.emit(REVIEW), "clipboard-check-outline")
        self._undetected = button("", self._show_undetected, "eye-off-outline")
        plots = row(self.loss, self._accuracy, self.weights)
        status = row(self.task, self.time_left, grow=self.task)
        results = row(self.review_button, self._undetected, STRETCH)
        self.setLayout(column(self.controls, self._bar, status, self.notice, plots, self.rounds, results, grow=plots))

        self.weights.band_clicked.connect(self._show_band)
        self.rounds.cellClicked.connect(self._choose_round)
        session.run_changed.connect(self._show_run)
        session.labels_changed.connect(self._show_standing)
        self._show_run()
        probe = Worker(training.list_devices, self)
        probe.ended.connect(self._offer_devices)
        probe.start()

    @property
    def running(self) -> bool:
        return self._worker is not None

    def _offer_devices(self, outcome: Outcome) -> None:
        if isinstance(outcome, Succeeded):
            self.controls.offer(outcome.result)

    def start(self, resume: bool = False) -> None:
        try:
            settings = self.controls.settings()
        except UserError as error:
            tell(self, str(error))
            return
        job = partial(
            training.train, folder=self._session.project.folder, settings=settings, resume=resume, started=time.time()
        )
        self._worker = Worker(job, self)
        self._worker.reported.connect(self._hear)
        self._worker.ended.connect(self._end)
        self._worker.start()
        self.notice.clear()
        self.notice.hide()
        self._hear(Progress("Starting"))
        self._show_standing()

    def stop(self) -> None:
        if self._worker:
            self._worker.stop()
            self.stop_button.setEnabled(False)

    def _hear(self, event: Event) -> None:
        session = self._session
        match event:
            case Progress(task, fraction, seconds_left):
                self.task.setText(task)
                self._bar.show_fraction(fraction)
                self.time_left.setText("" if seconds_left is None else f"{clock(seconds_left)} left")
                self.activity_changed.emit(" · ".join(filter(None, ("Training", self.time_left.text()))))
            case Notice(message):
                self.notice.setText(f"{self.notice.text()}\n{message}".strip())
                self.notice.show()
                session.said.emit(message)
            case RunStarted(run_id):
                session.reload_images()  # validation images may have been held out just now
                session.choose_run(run_id)
                earlier = session.run.rounds if session.run and session.run.id == run_id else []
                self.loss.show_rounds(earlier)
            case LossMeasured(number, stage, position, loss):
                self.loss.extend(number, stage, [(position, loss)])
            case RoundFinished(summary=summary):
                session.reload_run()
                session.said.emit(summary)

    def _end(self, outcome: Outcome) -> None:
        self._worker = None
        self.time_left.clear()
        self.activity_changed.emit("")
        self._bar.show_fraction(float(isinstance(outcome, Succeeded)))
        if isinstance(outcome, Succeeded):
            self.task.setText(str(outcome.result))
        elif isinstance(outcome, Failed):
            self.task.setText("Training could not go on. Your labels and any finished rounds are kept.")
            tell(self, outcome.message, outcome.details)
        else:
            self.task.setText("Stopped. The rounds that had finished are kept.")
        self._session.said.emit(self.task.text())
        self._show_standing()

    def _choose_round(self, index: int) -> None:
        self._session.show_round(index + 1)

    def _show_run(self) -> None:
        run, shown = self._session.run, self._session.round
        rounds = run.rounds if run and not run.imported else []
        if not self.running:  # otherwise these two are live
            self.loss.show_rounds(rounds)
            self.task.setText(_standing(run))
        self._accuracy.show_rounds(rounds)
        self.weights.show_round(shown)
        self.rounds.set_rows(
            [
                [
                    str(r.number),
                    r.stage,
                    _start_of(run, r),
                    f"{r.epochs:.1f}",
                    clock(r.seconds),
                    f"{r.error:.3f}",
                    f"{r.alpha:.2f}",
                    f"{100 * r.ap50:.1f}",
                ]
                for r in rounds
            ]
        )
        if run and shown:
            self.rounds.selectRow(shown.number - 1)
            missed = counted(int(run.undetected(shown).sum()), "object")
            self._undetected.setText(f"Show the {missed} that round {shown.number} missed")
        self._show_standing()

    def _show_standing(self) -> None:
        run, newest = self._session.run, max(run_ids(self._session.project, trained=True), default=None)
        self.start_button.setVisible(not self.running)
        self.start_button.setText("Train again" if newest else "Start")
        self.resume_button.setVisible(not self.running and run is not None and not run.finished and run.id == newest)
        self.stop_button.setVisible(self.running)
        self.stop_button.setEnabled(True)
        self.review_button.setText(f"Review {counted(len(self._session.queue.likely()), 'likely error')}")
        self.review_button.setVisible(run is not None)
        self._undetected.setVisible(run is not None)

    def _show_undetected(self) -> None:
        self._session.filter_by(UNDETECTED, None)
        self._session.workspace_wanted.emit(LABEL)

    def _show_band(self, name: str, mask: Array) -> None:
        self._session.show_objects(f"Weight {name}", mask)
