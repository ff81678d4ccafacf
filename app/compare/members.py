"""Ticking rounds in and out of the ensemble."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from app.session import Session
from app.widgets import STRETCH, Table, button, column, text
from core.errors import EXPECTED_ERRORS, explain
from core.project import members
from core.project.members import Trial

_HEADINGS = {
    "Round": "Tick a round to put its detector in the ensemble",
    "AP50": "Its own average precision on validation",
    "Lambda": "Its weight among those that are ticked",
}


class Members(QWidget):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.ticked: dict[int, float] = {}  # rounds and their lambdas
        self.trial: Trial | None = None
        self._saved: object = None
        self.table, self.accuracy = Table(_HEADINGS), text(role="heading", wrap=True)
        header = self.table.horizontalHeader()  # a long stage is cut short, as a scroll bar would hide the last row
        header.setStretchLastSection(False)
        header.setSectionResizeMode(0, header.ResizeMode.Stretch)
        self.accuracy.setToolTip("Average precision on the validation labels. Wrong labels there hold it down.")
        self.cost, self.standing = text(wrap=True), text(role="muted", wrap=True)
        self.cost.setToolTip("As timed during training, on the device that trained")
        self.save_button = button("Use this ensemble", lambda: self._save(self.trial), role="primary")
        self.reset_button = button("Back to the automatic picks", lambda: self._save(None), "restore")
        parts = self.table, self.accuracy, self.cost, self.standing, self.save_button, self.reset_button
        self.setLayout(column(text("Ensemble", "heading"), *parts, STRETCH))
        self.table.itemChanged.connect(self._try_out)

    def show_run(self) -> None:
        run = self._session.run
        assert run
        if (saved := (run.id, len(run.rounds), run.members)) != self._saved:
            self._saved, self.ticked, self.trial = saved, run.members, Trial(run.members, run.ap50)
            self._session.errands.cancel("trial")
        self.table.set_rows([[f"{each.number}  {each.stage}", f"{100 * each.ap50:.1f}", ""] for each in run.rounds])
        self.table.tick([each.number in self.ticked for each in run.rounds])
        self.table.fit_rows(10)
        self._describe()

    def _try_out(self) -> None:
        run, numbers = self._session.run, [index + 1 for index in self.table.ticked()]
        assert run
        if not numbers:
            self._session.said.emit("An ensemble needs at least one member.")
            self.table.tick([each.number in self.ticked for each in run.rounds])
            return
        self.ticked, self.trial = run.lambdas_of(numbers), None
        self._session.errands.start(
            "trial", lambda project, monitor: members.try_out(run.through(project), numbers, monitor), self._take
        )
        self._describe()
        self.changed.emit()

    def _take(self, trial: Trial) -> None:
        self.trial = trial
        self._describe()

    def _describe(self) -> None:
        run = self._session.run
        assert run
        self.table.blockSignals(True)
        for index in range(self.table.rowCount()):
            self.table.cell(index, 2).setText(f"{self.ticked[index + 1]:.2f}" if index + 1 in self.ticked else "")
        self.table.blockSignals(False)
        in_use, speed = self.ticked.keys() == run.members.keys(), run.speed(self.ticked)
        against = "" if in_use or not self.trial else f" ({100 * (self.trial.ap50 - run.ap50):+.1f})"
        self.accuracy.setText(f"AP50 {100 * self.trial.ap50:.1f}{against}" if self.trial else "Scoring…")
        self.cost.setText(f"{1000 / speed:,.0f} ms an image" if speed else "")
        origin = "you chose" if run.chosen else "was picked automatically"
        self.standing.setText(f"This is the ensemble in use, which {origin}." if in_use else "Not saved yet.")
        self.save_button.setVisible(not in_use)
        self.save_button.setEnabled(self.trial is not None)
        self.reset_button.setVisible(run.chosen is not None or not in_use)

    def _save(self, trial: Trial | None) -> None:
        assert self._session.run
        try:
            members.choose(self._session.run, trial)
        except EXPECTED_ERRORS as error:
            self._session.failed.emit(explain(error))
        self._saved = None
        self._session.reload_run()
