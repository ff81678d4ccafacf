"""The thread that owns a job's process and turns its events into signals."""

import threading
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, Qt, QThread, Signal
from PySide6.QtWidgets import QDialog, QProgressBar, QWidget

from app import theme
from app.widgets import STRETCH, button, column, row, tell, text
from core.events import Event, Progress
from core.jobs.process import Failed, Job, Outcome, Stopped, Succeeded, run_in_process


class Worker(QThread):
    reported = Signal(object)  # an Event
    ended = Signal(object)  # an Outcome; by then the thread and its process are gone

    def __init__(self, job: Job, parent: QObject) -> None:
        super().__init__(parent)
        self._job = job
        self._stop = threading.Event()
        self._outcome: Outcome = Stopped()
        self.finished.connect(self._announce)

    def run(self) -> None:
        try:
            self._outcome = run_in_process(self._job, self.reported.emit, self._stop)
        except OSError as error:
            self._outcome = Failed(f"The job could not be started: {error}")

    def stop(self) -> None:
        self._stop.set()

    def _announce(self) -> None:
        self.wait()
        self.ended.emit(self._outcome)
        self.deleteLater()


def stop_all(owner: QObject) -> None:
    """Stop every job that was started under `owner`, and wait until their processes are gone."""
    workers = owner.findChildren(Worker)
    for worker in workers:
        worker.blockSignals(True)
        worker.stop()
    for worker in workers:
        worker.wait()


class ProgressBar(QProgressBar):
    def __init__(self) -> None:
        super().__init__()
        self.setTextVisible(False)

    def show_fraction(self, fraction: float | None) -> None:
        self.setRange(0, 0 if fraction is None else 1000)
        self.setValue(round(1000 * (fraction or 0)))


class JobDialog(QDialog):
    """Runs a job that the user waits for, with progress and a way to cancel."""

    def __init__(self, parent: QWidget, job: Job, succeeded: Callable[[Any], object]) -> None:
        super().__init__(parent)
        self._owner, self._succeeded = parent, succeeded
        self._task, self._bar = text("Starting"), ProgressBar()
        self._bar.show_fraction(None)
        self.setWindowTitle(theme.NAME)
        self.setMinimumWidth(380)
        self.setLayout(column(self._task, self._bar, row(STRETCH, button("Cancel", self.reject))))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._worker = Worker(job, parent)
        self._worker.reported.connect(self._show)
        self._worker.ended.connect(self._end)
        self._worker.start()
        self.open()

    def reject(self) -> None:
        self._task.setText("Cancelling")
        self._worker.stop()

    def _show(self, event: Event) -> None:
        if isinstance(event, Progress):
            self._task.setText(event.task)
            self._bar.show_fraction(event.fraction)

    def _end(self, outcome: Outcome) -> None:
        self.accept()
        if isinstance(outcome, Succeeded):
            self._succeeded(outcome.result)
        elif isinstance(outcome, Failed):
            tell(self._owner, outcome.message, outcome.details)
