"""How alike the rounds are, and why the ensemble picked those that it did."""

import numpy as np
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from app import theme
from app.compare.heatmap import QHeatMap
from app.crops import Crops
from app.session import Session
from app.widgets import STRETCH, Table, button, column, panel, row, split, text
from core.analysis import ensemble
from core.boxes import Array
from core.project.runs import Run

_CANDIDATE_HEADINGS = {
    "Round": "The candidates, in the order picked",
    "AP50": "Its own average precision on validation",
    "Mean Q": "Its likeness to those picked before this step. The lowest is picked next",
    "Alpha": "The detector's weight from its training error",
    "Diversity": "Its mean unlikeness to the other members, 0 to 1",
    "Lambda": "Its weight in the ensemble: alpha times diversity, scaled to a mean of 1",
    "Together": "AP50 on validation, of this detector fused with those above it",
}


def why_picked(run: Run, q: Array, step: int) -> str:
    pick, earlier = run.picks[step], [each.round for each in run.picks[:step]]
    labels = "the repaired validation labels" if run.settings.repairs else "validation"
    if not step:
        return f"Round {pick.round} comes first, as the most accurate candidate on {labels}."
    likeness = f"its mean Q with {', '.join(map(str, earlier))} is {ensemble.mean_q(q, pick.round, earlier):.3f}"
    reason = "is the last candidate" if step == len(run.picks) - 1 else "is least like those picked"
    change = f"With it, AP50 goes from {100 * run.picks[step - 1].ap50:.1f} to {100 * pick.ap50:.1f}."
    if pick.weight is None:
        outcome = f"It is left out: the first {len(run.picked)} do {'clearly ' * run.settings.repairs}best on {labels}."
    elif run.settings.repairs:
        outcome = f"It stays, as leaving it out gains under 2 points on {labels}."
    else:
        outcome = f"It stays, as the first {len(run.picked)} do best together."
    return f"Round {pick.round} {reason}: {likeness}. {change} {outcome}"


class DiversityPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._step, self._pair = 0, (0, 0)
        self.heat_map, self.picks = QHeatMap(), Table(_CANDIDATE_HEADINGS)
        self._step_name, self.why, self.pair_name = text(role="heading"), text(wrap=True), text(role="heading")
        self.back_button = button("Back", lambda: self._show_step(self._step - 1), "chevron-left")
        self.next_button = button("Next pick", lambda: self._show_step(self._step + 1), "chevron-right")
        self.counts = Table(dict.fromkeys("abcd", ""))
        self.counts.setToolTip("Validation objects, by which of the two detectors found them. Click one to see them.")
        self.crops = Crops(session, "These two found exactly the same objects.", side=110)
        steps = row(self._step_name, STRETCH, self.back_button, self.next_button)
        left = column(self.heat_map, steps, self.why, self.picks, grow=self.heat_map)
        right = column(self.pair_name, self.counts, self.crops)
        layout = row(split("diversity", {panel(left): 620, panel(right): 740}))
        layout.setContentsMargins(0, 0, 0, 0)
        self.setLayout(layout)
        self.heat_map.cell_clicked.connect(self._show_pair)
        self.counts.cellClicked.connect(lambda _, position: self._show_outcomes([position]))
        session.run_changed.connect(self._show_run)

    def showEvent(self, event: QShowEvent) -> None:
        self._show_run()

    def _show_run(self) -> None:
        if (run := self._session.run) and self.isVisible():
            self._q, self._step = run.q_matrix(), min(self._step, len(run.picks) - 1)
            if not 0 < max(self._pair) <= len(run.rounds):
                first, *others = [pick.round for pick in run.picks]
                self._pair = first, others[0] if others else 1
            self._show_pair(*self._pair)

    def _show_step(self, step: int) -> None:
        run, self._step = self._session.run, step
        assert run
        earlier = [pick.round for pick in run.picks[:step]]
        self._step_name.setText(f"Pick {step + 1} of {len(run.picks)}")
        self.why.setText(why_picked(run, self._q, step))
        self.back_button.setEnabled(step > 0)
        self.next_button.setEnabled(step < len(run.picks) - 1)
        rows = []
        for index, pick in enumerate(run.picks):
            own, waiting = run.rounds[pick.round - 1], index > step
            likeness = f"{ensemble.mean_q(self._q, pick.round, earlier):.3f}" if 0 < step <= index else "–"
            diversity = "–" if pick.diversity is None or len(run.picked) == 1 else f"{pick.diversity:.3f}"
            result = [diversity, "left out" if pick.weight is None else f"{pick.weight:.2f}", f"{100 * pick.ap50:.1f}"]
            name = f"{'▶ ' * (index == step)}{pick.round}"
            rows.append(
                [name, f"{100 * own.ap50:.1f}", likeness, f"{own.alpha:.2f}", *([""] * 3 if waiting else result)]
            )
        self.picks.set_rows(rows)
        self.picks.fit_rows(6)
        self.heat_map.show_matrix(self._q, run.members)
        self.heat_map.outline([(run.picks[step].round, each) for each in earlier], theme.WARM, 0.08)
        self.heat_map.outline([self._pair], theme.TEXT, 0.02)

    def _show_pair(self, m: int, n: int) -> None:
        run, self._pair = self._session.run, (m, n)
        assert run
        found = (run.rounds[number - 1].found[run.roster.validation] for number in (m, n))
        self._names = dict(enumerate(["Both found", "Neither", f"Only round {m}", f"Only round {n}"]))
        self.counts.setHorizontalHeaderLabels(list(self._names.values()))
        self.counts.set_rows([[f"{count:,}" for count in ensemble.outcome_counts(*found)]])
        self.counts.fit_rows(1)
        self.pair_name.setText(f"Rounds {m} and {n}: Q {self._q[m - 1, n - 1]:.2f}. Click a cell for another pair.")
        self._show_outcomes([2, 3])
        self._show_step(self._step)

    def _show_outcomes(self, wanted: list[int]) -> None:
        run, (m, n) = self._session.run, self._pair
        assert run
        rows = np.flatnonzero(run.roster.validation)
        outcomes = ensemble.outcomes(run.rounds[m - 1].found[rows], run.rounds[n - 1].found[rows])
        chosen = np.concatenate([np.flatnonzero(outcomes == each) for each in wanted])
        title = f"Rounds {m} and {n}: {self._names[wanted[0]].lower() if len(wanted) == 1 else 'found by one'}"
        self.crops.empty_text = "There are none." if len(wanted) == 1 else "These two found exactly the same objects."
        self.crops.show_rows(title, rows[chosen], outcomes[chosen], self._names)
