"""Past runs, to show, compare, name or delete."""

from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from app.actions import COMPARE
from app.session import Session
from app.widgets import STRETCH, Table, ask_text, button, column, confirm, row, text
from app.worker import JobDialog
from core.jobs import tending
from core.project.runs import RunHeading
from core.wording import clock

_HEADINGS = {
    "Run": "Tick runs to compare them",
    "Method": "Detector, paradigm and profile",
    "Started": "In local time",
    "Labels": "The revision of the labels that it trained on; each edit makes a new one",
    "Rounds": "Those that finished",
    "Time": "Spent in its rounds",
    "AP50": "The ensemble's average precision on the validation labels of that revision",
}


def settings_in_words(run: RunHeading) -> str:
    chosen = {name: value for name, value in asdict(run.settings).items() if value is not None and value is not False}
    return "" if run.imported else ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in chosen.items())


class PastRuns(QWidget):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._listed: list[RunHeading] = []
        self.table, self.settings = Table(_HEADINGS, selectable=True), text(role="muted", wrap=True)
        self.compare_button = button("Compare the ticked", self._compare, "compare-horizontal")
        self.name_button = button("Name…", self._name, "rename-box")
        self.delete_button = button("Delete…", self._delete, "trash-can-outline")
        tools = column(self.compare_button, self.name_button, self.delete_button, STRETCH)
        listing = column(self.table, self.settings)
        self.setLayout(row(listing, tools, grow=listing))
        self.table.itemSelectionChanged.connect(self._follow)
        self.table.itemChanged.connect(self._follow)
        self.table.cellDoubleClicked.connect(lambda index: session.choose_run(self._listed[index].id))
        session.queue_changed.connect(self._fill)

    def showEvent(self, event: QShowEvent) -> None:
        self._fill()

    @property
    def _current(self) -> RunHeading | None:
        return self._listed[self.table.currentRow()] if 0 <= self.table.currentRow() < len(self._listed) else None

    def _fill(self) -> None:
        if not self.isVisible():
            return
        session, ticked = self._session, {self._listed[index].id for index in self.table.ticked()}
        current = self._current or session.run
        self._listed, revision = list(reversed(session.runs.values())), session.project.revision
        self.table.set_rows(
            [
                [
                    f"{run.id}  {run.name or ''}",
                    run.method,
                    f"{datetime.fromisoformat(run.started_at).replace(tzinfo=UTC).astimezone():%Y-%m-%d %H:%M}",
                    f"revision {run.revision:,}{', current' * (run.revision == revision)}",
                    f"{len(run.summaries)}{'' if run.finished else ', unfinished'}",
                    clock(sum(each["seconds"] for each in run.summaries)),
                    f"{100 * run.ap50:.1f}",
                ]
                for run in self._listed
            ]
        )
        self.table.tick([run.id in ticked for run in self._listed])
        self.table.selectRow(next((i for i, run in enumerate(self._listed) if current and run.id == current.id), 0))
        self._follow()

    def _follow(self) -> None:
        run = self._current
        self.settings.setText(settings_in_words(run) if run else "Each run is kept here, with its settings.")
        self.name_button.setEnabled(run is not None)
        self.delete_button.setEnabled(run is not None)
        self.compare_button.setEnabled(len(self.table.ticked()) > 1)

    def _compare(self) -> None:
        first, *others = (self._listed[index].id for index in self.table.ticked())
        self._session.choose_run(first)
        self._session.compare_with(others)
        self._session.workspace_wanted.emit(COMPARE)

    def _name(self) -> None:
        if (run := self._current) and (name := ask_text(self, f"Name of run {run.id}:", run.name or "")) is not None:
            self._carry_out(partial(tending.change_run, run_id=run.id, name=name, rounds=None))

    def _delete(self) -> None:
        run = self._current
        loss = "Its detectors and suspects go for good. Your labels and verdicts stay."
        if run and confirm(self, f"Delete “{run.title}”? {loss}", "Delete the run", "Keep it"):
            self._carry_out(partial(tending.delete_run, run_id=run.id))

    def _carry_out(self, job: partial) -> None:
        def done(report: str) -> None:
            self.changed.emit()
            self._session.reload_run()
            self._session.said.emit(report)

        JobDialog(self.window(), partial(job, folder=self._session.project.folder), done, here=True)
