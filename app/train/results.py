"""What a run has made so far: its timeline, its curves, and each round's weights and misses."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from app.crops import Crops
from app.session import Session
from app.train.past import PastRuns
from app.train.plots import AccuracyPlot, LossPlot, WeightPlot
from app.train.timeline import Timeline
from app.widgets import Table, column, pages, panel, row, split
from core.events import LossMeasured
from core.project.runs import Round, Run
from core.wording import clock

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


def _start_of(run: Run | None, finished: Round) -> str:
    if run and finished.inherited:
        return f"run {run.settings.continues}, round {finished.inherited}"
    return "trunk" if finished.parent is None else f"round {finished.parent}"


class Results(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._live_run: int | None = None
        self._planned: Sequence[str] = ()
        self._live_losses: list[LossMeasured] = []
        self.timeline = Timeline()
        self.loss, self._accuracy, self.weights = LossPlot(), AccuracyPlot(), WeightPlot()
        self.missed = Crops(session, "The labels that a round's detector does not find appear here.")
        self.rounds, self.past = Table(_ROUND_HEADINGS, selectable=True), PastRuns(session)
        self.pages = pages({"Undetected objects": self.missed, "Rounds": self.rounds, "Past runs": self.past})
        plots = panel(row(self.loss, self._accuracy, self.weights), margin=0)
        layout = column(self.timeline, split("train", {plots: 250, self.pages: 249}, down=True))
        layout.setContentsMargins(0, 0, 0, 0)
        self.setLayout(layout)

        self._plotting = QTimer(self, singleShot=True, interval=20)  # together with the rest, it would be a stall
        self._plotting.timeout.connect(self._plot)
        self.timeline.round_chosen.connect(session.show_round)
        self.weights.band_clicked.connect(lambda name, mask: session.show_rows(f"Weight {name}", mask))
        self.rounds.cellClicked.connect(lambda index: session.show_round(index + 1))
        session.run_changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def watch(self, run_id: int | None, stages: Sequence[str] = ()) -> None:
        """The run under way, or None when it has ended."""
        self._live_run, self._planned, self._live_losses = run_id, stages, []
        self._refresh()

    def add_loss(self, event: LossMeasured) -> None:
        self._live_losses.append(event)
        if self.isVisible():
            self.loss.extend(event.round, event.stage, [(event.position, event.loss)])
            self.timeline.advance(event.round, event.position)

    @property
    def _shown(self) -> tuple[Run | None, Round | None]:
        run = self._session.run
        if run is None or run.imported or self._live_run not in (None, run.id):
            return None, None
        return run, self._session.round

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        run, shown = self._shown
        rounds = run.rounds if run else []
        self.timeline.show_rounds(rounds, shown.number if shown else None, self._planned)
        self._plotting.start()
        self._list_round(run, shown)

    def _plot(self) -> None:
        run, shown = self._shown
        rounds = run.rounds if run else []
        self.loss.show_rounds(rounds)
        self._live_losses = [each for each in self._live_losses if each.round > len(rounds)]
        for number in dict.fromkeys(each.round for each in self._live_losses):
            own = [each for each in self._live_losses if each.round == number]
            self.loss.extend(number, own[0].stage, [(each.position, each.loss) for each in own])
            self.timeline.advance(number, own[-1].position)
        self._accuracy.show_rounds(rounds)
        self.weights.show_round(shown)

    def _list_round(self, run: Run | None, shown: Round | None) -> None:
        rounds = run.rounds if run else []
        self.rounds.set_rows(
            [
                [
                    *(str(r.number), r.stage, _start_of(run, r), f"{r.epochs:.1f}", clock(r.seconds)),
                    *(f"{r.error:.3f}", f"{r.alpha:.2f}", f"{100 * r.ap50:.1f}"),
                ]
                for r in rounds
            ]
        )
        missed, title = np.zeros(0, int), "Undetected objects"
        if run and shown:
            self.rounds.selectRow(shown.number - 1)
            missed, title = np.flatnonzero(run.undetected(shown)), f"Undetected in round {shown.number}"
        self.missed.show_rows(title, missed)
        self.pages.setTabText(0, f"{title} ({len(missed):,})" if shown else title)
