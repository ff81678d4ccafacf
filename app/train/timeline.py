"""The rounds of a run from left to right: those that are done, the one under way, and those to come."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QRectF, Qt, Signal
from PySide6.QtGui import QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QToolTip, QWidget

from app import theme
from core.project.runs import Round
from core.wording import clock

_GAP = 4
_PURPOSES = {
    "NECMA": "sifts the labels",
    "NLCMA": "learns hard cases",
    "MA": "learns what was missed",
}


class Timeline(QWidget):
    round_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.stages: Sequence[str] = []
        self._rounds: Sequence[Round] = []
        self._shown: int | None = None
        self._under_way: float | None = None
        self.setFixedHeight(2 * self.fontMetrics().height() + 20)

    def show_rounds(self, rounds: Sequence[Round], shown: int | None, planned: Sequence[str]) -> None:
        """`planned` has the stage of every round, while the run goes on."""
        self.stages = [*(each.stage for each in rounds), *planned[len(rounds) :]]
        self._rounds, self._shown, self._under_way = rounds, shown, 0 if planned else None
        self.setVisible(bool(self.stages))
        self.update()

    def advance(self, number: int, position: float) -> None:
        if number == len(self._rounds) + 1:
            self._under_way = position
            self.update()

    def rect_of(self, number: int) -> QRectF:
        width = (self.width() + _GAP) / len(self.stages)
        return QRectF((number - 1) * width, 0, width - _GAP, self.height()).adjusted(1, 1, -1, -1)

    def _number_at(self, x: float) -> int:
        return min(int(x * len(self.stages) / self.width()) + 1, len(self.stages))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if 0 < (number := self._number_at(event.position().x())) <= len(self._rounds):
            self.round_chosen.emit(number)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and self.stages:
            stage = self.stages[self._number_at(event.x()) - 1]
            purpose = f" A {stage} round {_PURPOSES[stage]}." if stage in _PURPOSES else ""
            QToolTip.showText(event.globalPos(), f"Each round trains one detector.{purpose} Click to show it below.")
            return True
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for number, stage in enumerate(self.stages, 1):
                self._paint_round(painter, number, stage)

    def _paint_round(self, painter: QPainter, number: int, stage: str) -> None:
        rect, colour, done = self.rect_of(number), theme.stage_colour(stage), number <= len(self._rounds)
        share = 1.0 if done else (self._under_way or 0) * (number == len(self._rounds) + 1)
        painter.setPen(QPen(theme.TEXT, 2) if number == self._shown else QPen(theme.LINE))
        painter.setBrush(theme.blend(theme.BASE, colour, 0.18 * done))
        painter.drawRoundedRect(rect, 4, 4)
        painter.fillRect(QRectF(rect.left() + 3, rect.bottom() - 6, (rect.width() - 6) * share, 3), colour)
        purpose, second = f": {_PURPOSES[stage]}" if stage in _PURPOSES else "", "under way" if share else "to come"
        if done:
            second = f"AP50 {100 * self._rounds[number - 1].ap50:.1f} · {clock(self._rounds[number - 1].seconds)}"
        metrics, words = painter.fontMetrics(), rect.adjusted(8, 4, -4, 0)
        for index, (line, ink) in enumerate(((f"{number}  {stage}{purpose}", colour), (second, theme.MUTED))):
            painter.setPen(ink)
            shown = metrics.elidedText(line, Qt.TextElideMode.ElideRight, int(words.width()))
            painter.drawText(words.translated(0, index * metrics.height()), 0, shown)
