"""Starting, watching, pausing and stopping a run."""

import time
from functools import partial

import numpy as np
from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from app import theme
from app.actions import REVIEW
from app.session import Session
from app.train.controls import Controls
from app.train.results import Results
from app.widgets import button, column, row, tell, text
from app.worker import ProgressBar, Worker
from core.errors import UserError
from core.events import Event, LossMeasured, Notice, Progress, RoundFinished, RunStarted
from core.jobs import distilling, training
from core.jobs.process import Failed, Job, Outcome, Succeeded
from core.project import past_runs
from core.project.filters import UNLABELLED, Filter
from core.wording import clock, counted


class TrainWorkspace(QWidget):
    activity_changed = Signal(str)  # a few words for the status bar; empty when idle
    running_changed = Signal(bool)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._worker: Worker | None = None
        self._probed = False
        self._probing = QTimer(self, singleShot=True, interval=400)  # once the page is drawn
        self._probing.timeout.connect(self._probe)
        self._suggested_minutes = training.default_minutes(self._session.project, self._labelled_count)
        self._ending = ""  # how training ended, until the user turns to something else
        self._kept = ""  # what a stop would leave of the job under way
        self.start_button = button("Start", self.start, "play", "primary")
        self.resume_button = button("Resume", partial(self.start, resume=True), "play-outline")
        self.resume_button.setToolTip(
            "Go on from where the newest run stopped, with the labels as they were at its start"
        )
        self.pause_button = button("Pause", self._toggle_pause, "pause")
        self.pause_button.setToolTip("Frees the processor and stops the clock. Nothing is lost.")
        self.stop_button = button("Stop", self.stop, "stop")
        self.more_button = button("One more round", self._add_round, "plus")
        self.more_button.setToolTip("Adds a detector to this run, on the labels that the run started with")
        self.distil_button = button("Distil", self._distil, "feather")
        self.distil_button.setToolTip(
            "Teaches one small, fast detector what this run's ensemble has learnt, in the time set on the left"
        )
        self.review_button = button("", lambda: session.workspace_wanted.emit(REVIEW), "clipboard-check-outline")
        self.label_button = button("Label with suggestions", self._go_on_labelling, "vector-rectangle")
        self.controls = Controls(
            self._suggested_minutes,
            [self.start_button, self.pause_button, self.stop_button],
            [self.resume_button, self.more_button, self.distil_button, self.label_button, self.review_button],
        )
        self._bar, self.task, self.time_left = ProgressBar(), text(wrap=True), text(role="muted")
        self.notice = text(role="notice", wrap=True)
        self.notice.hide()
        self.results = Results(session)
        self.results.past.changed.connect(self.forget_ending)
        status = row(self.task, self.time_left, grow=self.task)
        self.setLayout(column(self.controls, self._bar, status, self.notice, self.results, grow=self.results))
        session.run_changed.connect(self._show_standing)
        session.labels_changed.connect(self._show_standing)

    @property
    def running(self) -> bool:
        return self._worker is not None

    @property
    def _labelled_count(self) -> int:
        return len(self._session.images.ids) - len(self._session.images.having("unlabelled"))

    def showEvent(self, event: QShowEvent) -> None:
        self.setFocus()
        if not self._probed:  # it takes a process with torch in it, which not every sitting needs
            self._probed = True
            self._probing.start()
        if self.controls.minutes.value() == self._suggested_minutes:
            self._suggested_minutes = training.default_minutes(self._session.project, self._labelled_count)
            self.controls.minutes.setValue(self._suggested_minutes)
        self._show_standing()

    def hideEvent(self, event: QHideEvent) -> None:
        self.forget_ending()

    def forget_ending(self) -> None:
        self._ending = ""
        if not self.running:
            self.notice.hide()

    def _probe(self) -> None:
        probe = Worker(training.list_devices, self)
        probe.ended.connect(self._offer_devices)
        probe.start()

    def _offer_devices(self, outcome: Outcome) -> None:
        if isinstance(outcome, Succeeded):
            self.controls.offer(outcome.result)

    def start(self, resume: bool = False) -> None:
        try:
            settings = self.controls.settings()
        except UserError as error:
            tell(self, str(error))
            return
        folder = self._session.project.folder
        self._begin(partial(training.train, folder=folder, settings=settings, resume=resume, started=time.time()))

    def _add_round(self) -> None:
        if run := self._session.run:
            device = self.controls.device.currentData()
            self._begin(partial(training.add_round, folder=self._session.project.folder, run_id=run.id, device=device))

    def _distil(self) -> None:
        if run := self._session.run:
            folder, chosen = self._session.project.folder, self.controls.budget()
            job = partial(distilling.distil, folder=folder, run_id=run.id, chosen=chosen, started=time.time())
            self._begin(job, kept="Nothing else has changed.")

    def _begin(self, job: Job, kept: str = "Finished rounds are kept, and so is the work on the next.") -> None:
        self._kept = kept
        self._worker = Worker(job, self)
        self._worker.reported.connect(self._hear)
        self._worker.ended.connect(self._end)
        self._worker.start()
        self.notice.clear()
        self.notice.hide()
        self.setFocus()  # or it passes from the vanishing button to the minutes, where keys would type
        self._hear(Progress("Starting"))
        self._show_standing()
        self.running_changed.emit(True)

    def _toggle_pause(self) -> None:
        if self._worker:
            pause = self._worker.reins.pause
            pause.clear() if pause.is_set() else pause.set()
            self._show_standing()
            self._announce()

    @property
    def _paused(self) -> bool:
        return self._worker is not None and self._worker.reins.pause.is_set()

    def stop(self) -> None:
        if self._worker:
            self._worker.stop()
            self._show_standing()

    def _announce(self) -> None:
        doing = "Training paused" if self._paused else "Training"
        self.activity_changed.emit(" · ".join(filter(None, (doing, self.time_left.text()))))

    def _hear(self, event: Event) -> None:
        session = self._session
        match event:
            case Progress(task, fraction, seconds_left):
                self.task.setText(task)
                self._bar.show_fraction(fraction)
                self.time_left.setText("" if seconds_left is None else f"{clock(seconds_left)} left")
                self._announce()
            case Notice(message):
                self.notice.setText(f"{self.notice.text()} {message}".strip())
                self.notice.show()
                session.said.emit(message)
            case RunStarted(run_id, stages):
                session.reload_labels()  # validation images may have been held out just now
                session.choose_run(run_id)
                self.results.watch(run_id, stages)
            case LossMeasured():
                self.results.add_loss(event)
            case RoundFinished(summary=summary):
                session.reload_run()
                session.said.emit(summary)

    def _end(self, outcome: Outcome) -> None:
        self._worker = None
        self.time_left.clear()
        self.activity_changed.emit("")
        if isinstance(outcome, Succeeded):
            ending = str(outcome.result)
            if isinstance(outcome.result, distilling.DistilReport):
                self._session.choose_run(outcome.result.run_id)
        elif isinstance(outcome, Failed):
            ending = "Training could not go on. Your labels and any finished rounds are kept."
            tell(self, outcome.message, outcome.details)
        else:
            ending = f"Stopped. {self._kept}"
        self._ending = ending
        self._session.said.emit(ending)
        self.results.watch(None)
        self._show_standing()
        self.running_changed.emit(False)

    def _standing(self) -> str:
        run = self._session.run
        if run is None and self._labelled_count < 2:
            return "There is nothing to learn from yet. Draw boxes on about 20 images in Label, and come back."
        if run is None:
            return "Press Start. The first suspects appear after one round, and you can go on editing meanwhile."
        if run.imported:
            return f"Run {run.id} holds imported predictions, so it has no training to show."
        noise = run.caveat or run.noise or ""
        subject = f"the detector distilled from run {run.teacher}" if run.teacher else "the ensemble"
        return f"Run {run.id}: {subject} has AP50 {100 * run.ap50:.1f} of 100 on validation. {noise}"

    def _show_standing(self) -> None:
        if not self.isVisible():
            return
        session, run, idle = self._session, self._session.run, not self.running
        newest = max((each.id for each in session.runs.values() if not each.imported), default=None)
        stopping = self._worker is not None and self._worker.reins.stop.is_set()
        self.start_button.setVisible(idle)
        self.start_button.setText("Train again" if newest else "Start")
        self.resume_button.setVisible(idle and past_runs.resumable(session.project) is not None)
        has_ensemble = run is not None and run.finished and not run.imported and not run.teacher
        self.more_button.setVisible(idle and has_ensemble)
        self.distil_button.setVisible(idle and has_ensemble)
        for each in (self.pause_button, self.stop_button, self._bar):
            each.setVisible(not idle)
            each.setEnabled(not stopping)
        self.pause_button.setText("Resume" if self._paused else "Pause")
        self.pause_button.setIcon(theme.icon("play" if self._paused else "pause"))
        likely = int(np.count_nonzero(session.queue.likely))
        self.review_button.setText(f"Review {counted(likely, 'likely error')}")
        self.review_button.setVisible(likely > 0)
        self.label_button.setVisible(idle and run is not None and len(session.images.having("unlabelled")) > 0)
        if idle:
            self.task.setText(self._ending or self._standing())

    def _go_on_labelling(self) -> None:
        self._session.show_filter(Filter(UNLABELLED))
