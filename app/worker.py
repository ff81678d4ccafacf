"""The threads that run jobs, or own their processes, and turn their events into signals."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Qt, QThread, QTimer, Signal
from PySide6.QtWidgets import QDialog, QMessageBox, QProgressBar, QWidget

from app import theme
from app.widgets import STRETCH, button, column, offer, row, tell, text
from core.events import Event, Monitor, Notice, Progress
from core.jobs.process import Failed, Job, Outcome, Reins, Stopped, Succeeded, outcome_of, run_in_process
from core.project.store import Project
from core.wording import clock

Errand = Callable[[Project, Monitor], Any]
_MILLISECONDS_UNSEEN = 250
_NOTICES_SHOWN = 3


class Worker(QThread):
    reported = Signal(object)  # an Event
    ended = Signal(object)  # an Outcome; by then the thread and its process are gone

    def __init__(self, job: Job, parent: QObject, here: bool = False) -> None:
        """`here` runs it on the thread itself: for a job that needs no torch, and should start at once."""
        super().__init__(parent)
        self._job, self._here, self.reins = job, here, Reins()
        self._outcome: Outcome = Stopped()
        self.finished.connect(self._announce)

    def run(self) -> None:
        if self._here:
            self._outcome = outcome_of(self._job, Monitor(self.reported.emit, self.reins.stop.is_set))
            return
        try:
            self._outcome = run_in_process(self._job, self.reported.emit, self.reins)
        except OSError as error:
            self._outcome = Failed(f"The job could not be started: {error}")

    def stop(self) -> None:
        self.reins.stop.set()

    def _announce(self) -> None:
        self.wait()
        outcome, self._outcome = self._outcome, Stopped()
        del self._job  # both may hold large arrays
        self.ended.emit(outcome)
        self.deleteLater()


def stop_all(owner: QObject) -> None:
    """Stop every job that was started under `owner`, and wait until their processes are gone."""
    workers = owner.findChildren(Worker)
    for worker in workers:
        worker.blockSignals(True)
        worker.stop()
    for worker in workers:
        worker.wait()


class Errands(QObject):
    """Reading that is too slow for the window's thread. Of those with one name, only the newest is delivered."""

    failed = Signal(str)

    def __init__(self, folder: Path, parent: QObject) -> None:
        super().__init__(parent)
        self._folder = folder
        self._running: dict[str, tuple[Worker, Callable[[Any], object]]] = {}

    def start(self, name: str, errand: Errand, deliver: Callable[[Any], object]) -> None:
        self.cancel(name)
        worker = Worker(on_project(self._folder, errand), self, here=True)
        self._running[name] = worker, deliver
        worker.ended.connect(self._end)
        worker.start()

    def cancel(self, name: str) -> None:
        if name in self._running:
            self._running.pop(name)[0].stop()

    def busy(self, name: str | None = None) -> bool:
        return bool(self._running) if name is None else name in self._running

    def _end(self, outcome: Outcome) -> None:
        for name, (worker, deliver) in list(self._running.items()):
            if worker is self.sender():
                del self._running[name]
                if isinstance(outcome, Succeeded):
                    deliver(outcome.result)
                elif isinstance(outcome, Failed):
                    self.failed.emit(f"{outcome.message}\n{outcome.details}".strip())
                return


def on_project(folder: Path, errand: Errand) -> Job:
    """A connection to the project belongs to one thread, so each errand opens its own."""

    def job(monitor: Monitor) -> Any:
        with Project(folder) as project:
            return errand(project, monitor)

    return job


class ProgressBar(QProgressBar):
    def __init__(self) -> None:
        super().__init__()
        self.setTextVisible(False)

    def show_fraction(self, fraction: float | None) -> None:
        self.setRange(0, 0 if fraction is None else 1000)
        self.setValue(round(1000 * (fraction or 0)))


class JobDialog(QDialog):
    """Runs a job that the user waits for, with progress and a way to cancel."""

    def __init__(self, parent: QWidget, job: Job, succeeded: Callable[[Any], object], here: bool = False) -> None:
        super().__init__(parent)
        self._owner, self._window, self._succeeded = parent, parent.parentWidget() or parent, succeeded
        self._task, self._bar = text("Starting"), ProgressBar()
        self._bar.show_fraction(None)
        self.setWindowTitle(theme.NAME)
        self.setMinimumWidth(380)
        self.setLayout(column(self._task, self._bar, row(STRETCH, button("Cancel", self.reject))))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._again = partial(JobDialog, parent, job, succeeded, here)
        self._notices: list[str] = []
        self._worker = Worker(job, parent, here)
        self._worker.reported.connect(self._show)
        self._worker.ended.connect(self._end)
        self._worker.start()
        if here:  # most of these are over at once, and should not flash a dialog
            self.setWindowOpacity(0)
            QTimer.singleShot(_MILLISECONDS_UNSEEN, self, lambda: self.setWindowOpacity(1))
        self.open()

    def reject(self) -> None:
        self._task.setText("Cancelling")
        self._worker.stop()

    def _show(self, event: Event) -> None:
        if isinstance(event, Progress):
            left = "" if event.seconds_left is None else f", {clock(event.seconds_left)} left"
            self._task.setText(f"{event.task}{left}")
            self._bar.show_fraction(event.fraction)
        elif isinstance(event, Notice):
            self._notices.append(event.text)

    def _end(self, outcome: Outcome) -> None:
        self.accept()
        if isinstance(outcome, Succeeded):
            self._succeeded(outcome.result)
            if notices := self._notices:
                details = "\n".join(notices) * (len(notices) > _NOTICES_SHOWN)
                tell(self._window, "\n\n".join(notices[:_NOTICES_SHOWN]), details, QMessageBox.Icon.Information)
        elif isinstance(outcome, Failed) and outcome.worth_retrying:
            offer(self._owner, outcome.message, {"Try again": self._again}, "Give up")
        elif isinstance(outcome, Failed):
            tell(self._owner, outcome.message, outcome.details)
