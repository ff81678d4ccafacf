"""The Q statistic between every two rounds."""

from collections.abc import Collection, Iterable

import numpy as np
from PySide6.QtCore import QPointF, Signal
from PySide6.QtGui import QColor, QPen
from PySide6.QtWidgets import QGraphicsRectItem

from app.plot import Plot
from core.boxes import Array


class QHeatMap(Plot):
    cell_clicked = Signal(int, int)  # two round numbers

    def __init__(self) -> None:
        explanation = "Q is 1 for two detectors that miss the same animals, and lower the more they differ."
        super().__init__("Q between rounds; ★ marks the members", explanation=explanation)
        self.q: Array = np.zeros((0, 0))
        self.setMinimumHeight(180)
        self.clicked.connect(self._choose)

    def show_matrix(self, q: Array, members: Collection[int]) -> None:
        self.clear()
        self.q = q
        numbers = range(1, len(q) + 1)
        # Detectors on one trunk are much alike, so the colours span the values that occur rather than -1 to 1.
        unlikeness = (1 - q) / max(1 - q.min(), 0.05)
        self.show_cells(unlikeness, [[f"{value:.2f}" for value in line] for line in q] if len(q) <= 10 else [], first=1)
        for side in ("left", "bottom"):
            self.getAxis(side).setTicks([[(number, f"{number}{' ★' * (number in members)}") for number in numbers]])

    def outline(self, cells: Iterable[tuple[int, int]], colour: QColor, inset: float) -> None:
        pen = QPen(colour, 2)
        pen.setCosmetic(True)
        for m, n in cells:
            frame = QGraphicsRectItem(m - 0.5 + inset, n - 0.5 + inset, 1 - 2 * inset, 1 - 2 * inset)
            frame.setPen(pen)
            self.addItem(frame, ignoreBounds=True)

    def _choose(self, place: QPointF) -> None:
        m, n = round(place.x()), round(place.y())
        if m != n and min(m, n) >= 1 and max(m, n) <= len(self.q):
            self.cell_clicked.emit(m, n)
