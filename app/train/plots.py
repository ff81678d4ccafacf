"""The live curves, and the spread of object weights."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Signal

from app import theme
from app.widgets import Plot
from core.analysis.boosting import WEIGHT_BANDS, weight_band
from core.boxes import Array
from core.project.runs import Round


class LossPlot(Plot):
    def __init__(self) -> None:
        super().__init__("Training loss", "round")
        self.curves: dict[int, pg.PlotDataItem] = {}
        self._points: dict[int, list[tuple[float, float]]] = {}
        self.setLimits(yMin=0)
        self.getAxis("bottom").enableAutoSIPrefix(False)

    def show_rounds(self, rounds: Sequence[Round]) -> None:
        self.clear()
        self.curves, self._points = {}, {}
        self.getAxis("bottom").setTicks([])
        for finished in rounds:
            self.extend(finished.number, finished.stage, finished.losses)

    def extend(self, number: int, stage: str, losses: Sequence[tuple[float, float]]) -> None:
        if number not in self.curves:
            self.curves[number] = self.plot(pen=pg.mkPen(theme.stage_colour(stage), width=2))
        points = self._points.setdefault(number, [])
        points += [(number - 1 + position, loss) for position, loss in losses]
        self.getAxis("bottom").setTicks([[(n - 0.5, str(n)) for n in self.curves]])
        self.setXRange(0, number)
        self.curves[number].setData(np.array(points).reshape(-1, 2))


class AccuracyPlot(Plot):
    def __init__(self) -> None:
        super().__init__("Accuracy by round, %", "round")
        self.addLegend(offset=(4, 4), colCount=2, labelTextColor=theme.MUTED)
        self.setYRange(0, 110, padding=0.02)
        self._ap50, self._error = (
            self.plot(name=name, pen=pg.mkPen(colour, width=2), symbol=symbol, symbolBrush=colour, symbolPen=None)
            for name, colour, symbol in (("Validation AP50", theme.ACCENT, "o"), ("Error E", theme.WARNING, "t"))
        )

    def show_rounds(self, rounds: Sequence[Round]) -> None:
        numbers = [finished.number for finished in rounds]
        self._ap50.setData(numbers, [100 * finished.ap50 for finished in rounds])
        self._error.setData(numbers, [100 * finished.error for finished in rounds])
        self.getAxis("bottom").setTicks([[(number, str(number)) for number in numbers]])
        self.setXRange(0.5, max(len(rounds), 2) + 0.5, padding=0)


class WeightPlot(Plot):
    band_clicked = Signal(str, object)  # the band's name, and a mask of its objects

    def __init__(self) -> None:
        super().__init__("Object weights", "weight; click a bar to see its objects")
        self._bands: Array = np.zeros(0, np.int64)
        self.getAxis("bottom").setTicks([list(enumerate(WEIGHT_BANDS))])
        self.setXRange(-0.5, len(WEIGHT_BANDS) - 0.5)
        self.scene().sigMouseClicked.connect(self._clicked)

    def show_round(self, shown: Round | None) -> None:
        self.clear()
        self._bands = weight_band(shown.weights if shown else np.zeros(0))
        self.setTitle(f"Object weights in round {shown.number}" if shown else "Object weights")
        counts = np.bincount(self._bands[self._bands >= 0], minlength=len(WEIGHT_BANDS))
        brushes = [theme.weight_colour(weight) for weight in (0.01, 0.1, 0.3, 1, 2, 10)]
        self.addItem(pg.BarGraphItem(x=np.arange(len(counts)), height=counts, width=0.8, brushes=brushes, pen=None))
        self.setYRange(0, counts.max(initial=1) * 1.1, padding=0)
        for band in np.flatnonzero(counts):
            number = pg.TextItem(f"{counts[band]:,}", theme.MUTED, anchor=(0.5, 1))
            number.setPos(band, counts[band])
            self.addItem(number)

    def _clicked(self, event: object) -> None:
        band = round(self.place_of(event).x())
        if band >= 0 and np.any(self._bands == band):
            self.band_clicked.emit(list(WEIGHT_BANDS)[band], self._bands == band)
