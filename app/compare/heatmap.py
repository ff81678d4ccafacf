"""The Q statistic between every two rounds."""

from collections.abc import Collection

import numpy as np
from PySide6.QtCore import Signal

from app.widgets import Plot
from core.boxes import Array


class QHeatMap(Plot):
    cell_clicked = Signal(int, int)  # two round numbers

    def __init__(self) -> None:
        super().__init__()
        self.q: Array = np.zeros((0, 0))
        self.setMinimumHeight(180)
        self.setToolTip("Click a cell to see the objects that only one of the two rounds found")
        self.scene().sigMouseClicked.connect(self._clicked)

    def show_matrix(self, q: Array, members: Collection[int]) -> None:
        self.clear()
        self.q = q
        numbers = range(1, len(q) + 1)
        # Detectors on one trunk are much alike, so the colours span the values that occur rather than -1 to 1.
        unlikeness = (1 - q) / max(1 - q.min(), 0.05)
        self.show_cells(unlikeness, [[f"{value:.2f}" for value in line] for line in q] if len(q) <= 10 else [], first=1)
        for side in ("left", "bottom"):
            self.getAxis(side).setTicks([[(number, f"{number}{' ★' * (number in members)}") for number in numbers]])

    def _clicked(self, event: object) -> None:
        place = self.place_of(event)
        m, n = round(place.x()), round(place.y())
        if m != n and min(m, n) >= 1 and max(m, n) <= len(self.q):
            self.cell_clicked.emit(m, n)
