"""The Q statistic between every two rounds."""

from collections.abc import Collection

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Signal

from app import theme
from app.widgets import Plot
from core.boxes import Array


class QHeatMap(Plot):
    cell_clicked = Signal(int, int)  # two round numbers

    def __init__(self) -> None:
        super().__init__()
        self.q: Array = np.zeros((0, 0))
        self.invertY(True)
        self.setMinimumHeight(180)
        self.setToolTip("Click a cell to see the objects that only one of the two rounds found")
        self.scene().sigMouseClicked.connect(self._clicked)

    def show_matrix(self, q: Array, members: Collection[int]) -> None:
        self.clear()
        self.q = q
        numbers = range(1, len(q) + 1)
        # Detectors on one trunk are much alike, so the colours span the values that occur rather than -1 to 1.
        unlikeness = (1 - q) / max(1 - q.min(), 0.05)
        colours = [[theme.blend(theme.RAISED, theme.ACCENT, value).getRgb() for value in line] for line in unlikeness]
        cells = pg.ImageItem(np.array(colours, np.uint8), levels=(0, 255))
        cells.setRect(0.5, 0.5, len(q), len(q))
        self.addItem(cells)
        for (m, n), value in np.ndenumerate(q):
            figure = pg.TextItem(
                f"{value:.2f}", theme.BASE if unlikeness[m, n] > 0.65 else theme.TEXT, anchor=(0.5, 0.5)
            )
            figure.setPos(m + 1, n + 1)
            figure.setVisible(len(q) <= 10)
            self.addItem(figure)
        for side in ("left", "bottom"):
            self.getAxis(side).setTicks([[(number, f"{number}{' ★' * (number in members)}") for number in numbers]])
        self.setRange(xRange=(0.5, len(q) + 0.5), yRange=(0.5, len(q) + 0.5), padding=0)

    def _clicked(self, event: object) -> None:
        place = self.place_of(event)
        m, n = round(place.x()), round(place.y())
        if m != n and min(m, n) >= 1 and max(m, n) <= len(self.q):
            self.cell_clicked.emit(m, n)
