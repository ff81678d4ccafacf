"""The live curves, and the spread of object weights."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Signal

from app import theme
from app.plot import Plot
from core.analysis.boosting import WEIGHT_BANDS, band_counts, weight_band
from core.project.runs import Round


class LossPlot(Plot):
    def __init__(self) -> None:
        explanation = "How far the detector is from its training labels. It should fall in each round."
        super().__init__("Training loss", "round", explanation)
        self.curves: dict[int, pg.PlotDataItem] = {}
        self._points: dict[int, list[tuple[float, float]]] = {}
        self.setLimits(yMin=0)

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
        explanation = (
            "AP50 scores a detector on images that it has not learnt from, and 100 is perfect.\n"
            "E is the share of the training labels, by weight, that it misses."
        )
        super().__init__("Accuracy by round, %", "round", explanation)
        self._legend = self.addLegend(offset=(4, 1), colCount=2)
        self.setYRange(0, 120, padding=0.02)
        self.getAxis("left").setTicks([[(value, str(value)) for value in range(0, 101, 25)]])

    def show_rounds(self, rounds: Sequence[Round]) -> None:
        self.clear()
        self._legend.setLabelTextColor(theme.MUTED)
        numbers = [finished.number for finished in rounds]
        for name, colour, symbol, values in (
            ("Validation AP50", theme.ACCENT, "o", [100 * finished.ap50 for finished in rounds]),
            ("Error E", theme.WARNING, "t", [100 * finished.error for finished in rounds]),
        ):
            pen = pg.mkPen(colour, width=2)
            self.plot(numbers, values, name=name, pen=pen, symbol=symbol, symbolBrush=colour, symbolPen=None)
        self.getAxis("bottom").setTicks([[(number, str(number)) for number in numbers]])
        self.setXRange(0.5, max(len(rounds), 2) + 0.5, padding=0)


class WeightPlot(Plot):
    band_clicked = Signal(str, object)  # the band's name, and a mask of its objects

    def __init__(self) -> None:
        explanation = "How much each label counted in the round, 1 being average. Doubted labels count for little."
        super().__init__("Object weights", "weight; click a bar to see its objects", explanation)
        self._weights = np.zeros(0)
        self.clicked.connect(self._choose)

    def show_round(self, shown: Round | None) -> None:
        self._weights = shown.weights if shown else np.zeros(0)
        self.show_title(f"Object weights in round {shown.number}" if shown else "Object weights")
        towards = [(theme.COOL, share) for share in (1, 0.8, 0.5, 0)] + [(theme.WARM, 0.6), (theme.WARM, 1)]
        self.show_bars(list(WEIGHT_BANDS), band_counts(self._weights), [theme.blend(theme.FAINT, *t) for t in towards])

    def _choose(self, place: QPointF) -> None:
        band = round(place.x())
        if band >= 0 and (mask := weight_band(self._weights) == band).any():
            self.band_clicked.emit(list(WEIGHT_BANDS)[band], mask)
