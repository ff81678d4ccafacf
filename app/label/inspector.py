"""The selected object: its class and state, and its weight and fate in every round."""

import math

from PySide6.QtWidgets import QWidget

from app.actions import Actions
from app.session import Session
from app.widgets import STRETCH, Table, action_button, column, row, text
from core.project.store import State, StoredObject

_STATES = {
    State.UNREVIEWED: "Not reviewed",
    State.VERIFIED: "Verified: never doubted again",
    State.FLAGGED: "Flagged: left out of training, and listed in Review",
}
_HINTS = """Click a box to see what the detectors made of it.

Drag a box to move it, or its handles to resize it. W draws a new one, and 1 to 9 set its class.

A and D turn the page. Scroll to zoom, and drag the image to pan.

Every change is saved at once, and Ctrl+Z undoes it."""


def weight_text(weight: float | None) -> str:
    if weight is None or math.isnan(weight):
        return "–"
    return f"{weight:.2f}" if weight >= 0.01 or weight == 0 else f"{weight:.0e}"


class Inspector(QWidget):
    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__()
        self._session = session
        self._title, self._details = text(role="heading", wrap=True), text(role="muted", wrap=True)
        self._doubt = text(role="notice", wrap=True)
        self.rounds = Table(
            {
                "Round": "NECMA rounds play down undetected objects as noise; NLCMA rounds concentrate on them",
                "Weight": "How much it counted in the round's loss, 1 being average. Training images only",
                "Result": "Whether the round's detector found it, with the same class and an IoU of 0.5 or more",
            }
        )
        self._flag = action_button(actions["flag"], titled=True)
        self._delete = action_button(actions["delete"], titled=True)
        actions["delete"].setIconText("Delete")
        self._flag_action = actions["flag"]
        buttons = row(self._flag, self._delete, STRETCH)
        self.setLayout(column(self._title, self._details, buttons, self._doubt, self.rounds, STRETCH))
        session.selection_changed.connect(self._refresh)
        session.run_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        stored = self._session.selected
        rounds = self._rounds_of(stored) if stored else []
        self.rounds.set_rows(rounds)
        self.rounds.setFixedHeight(min(len(rounds), 12) * 24 + 32)
        self.rounds.setVisible(bool(rounds))
        self._flag.setVisible(bool(stored))
        self._delete.setVisible(bool(stored))
        suspects = self._session.queue.undecided(stored.image_id) if stored else []
        self._doubt.setText(next((s.reason for s in suspects if stored and s.object_id == stored.id), ""))
        self._doubt.setVisible(bool(self._doubt.text()))
        if stored is None:
            self._title.setText("No box selected")
            self._details.setText(_HINTS)
            return
        x0, y0, x1, y1 = stored.corners
        self._title.setText(self._session.classes[stored.class_id])
        self._details.setText(f"{x1 - x0:.0f} × {y1 - y0:.0f} px at {x0:.0f}, {y0:.0f}\n{_STATES[stored.state]}")
        self._flag_action.setIconText("Unflag" if stored.state is State.FLAGGED else "Flag")

    def _rounds_of(self, stored: StoredObject) -> list[list[str]]:
        run = self._session.run
        index = run.row_of(stored.id) if run else None
        if run is None or index is None:
            return []
        return [
            [f"{r.number}  {r.stage}", weight_text(r.weights[index]), "found" if r.found[index] else "missed"]
            for r in run.rounds
        ]
