"""Drawing a chart in the window."""

import html

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QColor, QResizeEvent
from PySide6.QtWidgets import QGridLayout, QWidget

from app import theme
from app.plot import Plot
from app.widgets import Legend, column, text
from core.analysis.charts import Chart, Panel, Style

_MOST_FIGURED_CELLS = 15**2
_AXIS_HEIGHT = 38  # for two lines of names


class PanelPlot(Plot):
    cell_clicked = Signal(int, int)  # of a matrix: the row and the column

    def __init__(self, panel: Panel, colours: dict[str, QColor]) -> None:
        # pyqtgraph reads titles and axis labels as HTML.
        super().__init__(html.escape(panel.title), html.escape(panel.x_label))
        self.panel = panel
        self.setLabel("left", html.escape(panel.y_label))
        if panel.categories:
            self.getAxis("bottom").setHeight(_AXIS_HEIGHT + 18 * bool(panel.x_label))
        if panel.style is Style.MATRIX:
            self._draw_matrix()
            return
        self.showGrid(x=not panel.categories, y=True, alpha=0.15)
        if panel.style in (Style.BARS, Style.STACKS):
            for series, (centres, bottoms, heights, width) in zip(panel.series, panel.bars(), strict=True):
                brush = colours[series.name]
                self.addItem(pg.BarGraphItem(x=centres, y0=bottoms, height=heights, width=width, brush=brush, pen=None))
        else:
            self._draw_lines(colours)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if (panel := vars(self).get("panel")) and panel.categories:
            self._name_categories(panel.categories)

    def _name_categories(self, names: list[str]) -> None:
        """On two lines by turns if they are too long for one, and then cut short."""
        metrics, room = self.fontMetrics(), max(self.width() - 70, 1) // len(names)
        if max(map(metrics.horizontalAdvance, names)) > room:
            cut = (metrics.elidedText(name, Qt.TextElideMode.ElideRight, 2 * room - 6) for name in names)
            names = ["\n" * (index % 2) + name for index, name in enumerate(cut)]
        self.getAxis("bottom").setTicks([list(enumerate(names))])

    @property
    def top(self) -> float:
        """Of the highest bar."""
        return max(np.add(bottoms, heights).max() for _, bottoms, heights, _ in self.panel.bars())

    def _draw_lines(self, colours: dict[str, QColor]) -> None:
        style, places = self.panel.style, [x for series in self.panel.series for x in series.x]
        for series, size in zip(self.panel.series, self.panel.marker_sizes(), strict=True):
            self.plot(
                np.array(series.x, float),
                np.array(series.y, float),
                pen=None if style is Style.POINTS else pg.mkPen(colours[series.name], width=2),
                symbol=None if style is Style.LINES else "o",
                symbolBrush=colours[series.name],
                symbolPen=None,
                symbolSize=size,
            )
        if style is not Style.LINES:
            self.setYRange(*self.panel.y_range(), padding=0)
        if style is Style.STEPS:
            self.getAxis("bottom").setTicks([[(x, f"{x:g}") for x in set(places)]])
        if style is Style.POINTS:
            self.setXRange(0, 1.1 * max(places))

    def _draw_matrix(self) -> None:
        rows, shades = self.panel.series, np.array(self.panel.shades())
        figures = [[f"{count:,}" for count in row.y] for row in rows] if shades.size <= _MOST_FIGURED_CELLS else []
        self.show_cells(shades, figures, first=0)
        self.getAxis("left").setTicks([[(index, row.name) for index, row in enumerate(rows)]])
        self.setToolTip("Click a cell to see its objects")
        self.clicked.connect(self._choose)

    def _choose(self, place: QPointF) -> None:
        row, column = round(place.y()), round(place.x())
        if min(row, column) >= 0 and max(row, column) < len(self.panel.series) and self.panel.series[row].y[column]:
            self.cell_clicked.emit(row, column)


class ChartView(QWidget):
    cell_clicked = Signal(int, int)

    def __init__(self) -> None:
        super().__init__()
        self.plots: list[PanelPlot] = []
        self._explanation, self._grid, self.legend = text(role="muted", wrap=True), QGridLayout(), Legend()
        self.setLayout(column(self._explanation, self._grid, self.legend, grow=self._grid))

    def show_chart(self, chart: Chart) -> None:
        for plot in self.plots:
            self._grid.removeWidget(plot)
            plot.hide()
            plot.deleteLater()
        colours = {name: theme.on_page(theme.nth_colour(index)) for index, name in enumerate(chart.legend, 1)}
        self.plots = [PanelPlot(panel, colours) for panel in chart.panels]
        for index, plot in enumerate(self.plots):
            self._grid.addWidget(plot, *divmod(index, chart.columns))
            plot.cell_clicked.connect(self.cell_clicked)
        bars = [plot for plot in self.plots if plot.panel.style in (Style.BARS, Style.STACKS)]
        for plot in bars:  # on one scale, so that they can be compared
            plot.setYRange(0, 1.05 * max(1, *(each.top for each in bars)), padding=0)
        self._explanation.setText(chart.explanation)
        self.legend.show_entries([(name, theme.icon("square", colour)) for name, colour in colours.items()])
