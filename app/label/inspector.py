"""The selected object: its class and state, and its weight and fate in every round."""

import math

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from app.canvas.commands import LabelCommands
from app.canvas.labels import ClassChooser
from app.widgets import STRETCH, Table, action_button, column, row, text
from core.project.store import State, StoredObject
from core.wording import counted

_STATES = {
    State.UNREVIEWED: "Not reviewed",
    State.VERIFIED: "Verified: never doubted again",
    State.FLAGGED: "Flagged: left out of training, and listed in Review",
}
_HINTS = """W draws a box, and 1 to 9 set its class. A and D turn the page. Space says that the image is done.

Every change is saved at once, and Ctrl+Z undoes it. ? lists all keys."""


def weight_text(weight: float) -> str:
    if math.isnan(weight):
        return "–"
    return f"{weight:.2f}" if weight >= 0.01 or weight == 0 else f"{weight:.0e}"


class Inspector(QWidget):
    def __init__(self, commands: LabelCommands) -> None:
        super().__init__()
        self._session = session = commands.session
        actions = commands.actions
        self.relabel = ClassChooser(session, commands.choose_class)
        self._title, self._details = text(role="heading", wrap=True), text(role="muted", wrap=True)
        self.remarks = text(role="notice", wrap=True)
        self.rounds = Table(
            {
                "Round": "NECMA rounds play down labels that look wrong; NLCMA rounds concentrate on hard objects",
                "Weight": "How much it counted in the round's training, 1 being average. Training images only",
                "Result": "Whether the round's detector found it, with the same class and an IoU of 0.5 or more",
            }
        )
        self.rounds.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._tools = [action_button(actions[name], role="quiet") for name in ("flag", "delete")]
        heading = row(self._title, action_button(actions["note"], role="quiet"), *self._tools, grow=self._title)
        self.setLayout(column(heading, self._details, self.relabel, self.remarks, self.rounds, STRETCH))
        session.selection_changed.connect(self._refresh)

    def _refresh(self) -> None:
        session, stored = self._session, self._session.selected
        rounds = self._rounds_of(stored) if stored else []
        self.rounds.set_rows(rounds)
        self.rounds.fit_rows(12)
        self.rounds.setVisible(bool(rounds))
        for tool in (*self._tools, self.relabel):
            tool.setVisible(bool(session.selection))
        doubts = (
            [s.reason for s in session.queue.undecided(stored.image_id) if s.object_id == stored.id] if stored else []
        )
        subject = stored or session.image
        self.remarks.setText(
            "\n".join([*doubts, *[f"Note: {subject and subject.note}"] * bool(subject and subject.note)])
        )
        self.remarks.setVisible(bool(self.remarks.text()))
        title, details = self._description()
        self._title.setText(title)
        self._details.setText(details)

    def _description(self) -> tuple[str, str]:
        session, count = self._session, len(self._session.selection)
        if stored := session.selected:
            x0, y0, x1, y1 = stored.corners
            place = f"{x1 - x0:.0f} × {y1 - y0:.0f} px at {x0:.0f}, {y0:.0f}"
            return session.class_name(stored.class_id), f"{place}\n{_STATES[stored.state]}"
        if count == 1:
            suggestion = session.suggested[session.selection[0]]
            advice = "Enter accepts it, and so does moving or relabelling it. Delete turns it down."
            return (
                f"{session.class_name(suggestion.class_id)}?",
                f"A suggestion, with score {suggestion.score:.2f}. {advice}",
            )
        if count:
            return counted(count, "box"), "Drag, nudge, relabel, flag, copy or delete them together."
        return "No box selected", _HINTS

    def _rounds_of(self, stored: StoredObject) -> list[list[str]]:
        run = self._session.run
        index = run.row_of(stored.id) if run else None
        if run is None or index is None:
            return []
        return [
            [f"{r.number}  {r.stage}", weight_text(r.weights[index]), "found" if r.found[index] else "missed"]
            for r in run.rounds
        ]
