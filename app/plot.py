"""The plot that all charts are drawn on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QBuffer, QMarginsF, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QResizeEvent, QTransform
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QFileDialog, QGraphicsItem, QToolButton

from app import theme
from app.widgets import tell
from core.boxes import Array
from core.errors import explain
from core.files import replacing

_PNG_SCALE = 2
_KINDS = {"PNG image (*.png)": "png", "SVG drawing (*.svg)": "svg"}

pg.setConfigOptions(antialias=True)


class _Figures(QGraphicsItem):
    """Many short texts as one item, which is far quicker to make than one for each."""

    def __init__(self, bounds: QRectF, texts: list[tuple[QPointF, str, QColor]]) -> None:
        super().__init__()
        self._bounds, self._texts = bounds, texts

    def boundingRect(self) -> QRectF:
        return self._bounds

    def paint(self, painter: QPainter, *_: object) -> None:
        to_screen = painter.worldTransform()
        enlarged = to_screen.m11() / self.sceneTransform().m11()  # when it is saved as PNG
        painter.setWorldTransform(QTransform.fromScale(enlarged, enlarged))
        for place, figure, colour in self._texts:
            painter.setPen(colour)
            around = QRectF(to_screen.map(place) / enlarged, QSizeF(0, 0)) + QMarginsF(50, 20, 50, 20)
            painter.drawText(around, Qt.AlignmentFlag.AlignCenter, figure)


class Plot(pg.PlotWidget):
    """It stays where it is put, follows the theme, and can be saved. Titles and labels are read as HTML."""

    clicked = Signal(QPointF)  # in the plot's own units

    def __init__(self, title: str = "", x_label: str = "", explanation: str = "") -> None:
        super().__init__(enableMenu=False)
        self._title = title
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.setToolTip(explanation)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumSize(120, 110)
        if x_label:
            self.setLabel("bottom", x_label)
        for side in ("left", "bottom"):
            self.getAxis(side).enableAutoSIPrefix(False)
        self.save_button = QToolButton(self)
        self.save_button.setToolTip("Save as PNG or SVG")
        self.save_button.setIcon(theme.icon("download", theme.MUTED))
        self.save_button.setProperty("role", "quiet")
        self.save_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.save_button.clicked.connect(self._ask_where)
        self.scene().sigMouseClicked.connect(self._clicked)
        theme.announcer.changed.connect(self._follow_theme)
        self._follow_theme()

    def _follow_theme(self) -> None:
        self.setBackground(theme.BASE)
        self.show_title(self._title)
        for side in ("left", "bottom"):
            self.getAxis(side).setPen(theme.FAINT)
            self.getAxis(side).setTextPen(theme.MUTED)

    def show_title(self, title: str) -> None:
        self._title = title
        self.setTitle(title or None, color=theme.TEXT.name(), size="10pt")
        self.plotItem.titleLabel.setMinimumWidth(0)  # or a long title pushes the plot out of view

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if button := vars(self).get("save_button"):  # pyqtgraph resizes while it is being built
            button.move(self.width() - button.sizeHint().width() - 2, 2)

    def _clicked(self, click: Any) -> None:
        self.clicked.emit(self.getViewBox().mapSceneToView(click.scenePos()))

    def show_bars(self, names: Sequence[str], counts: Array, colours: Sequence[object]) -> None:
        """With each count above its bar."""
        self.clear()
        self.getAxis("bottom").setTicks([list(enumerate(names))])
        self.getAxis("left").hide()
        if len(counts):
            self.addItem(pg.BarGraphItem(x=np.arange(len(counts)), height=counts, width=0.8, brushes=colours, pen=None))
        self.setRange(xRange=(-0.5, len(counts) - 0.5), yRange=(0, counts.max(initial=1) * 1.25), padding=0)
        for place in np.flatnonzero(counts):
            number = pg.TextItem(f"{counts[place]:,}", theme.MUTED, anchor=(0.5, 1))
            number.setPos(place, counts[place])
            self.addItem(number)

    def show_cells(self, shades: Array, figures: Sequence[Sequence[str]], first: int) -> None:
        """A heat map of shades from 0 to 1, whose rows and columns count from `first`."""
        colours = [[theme.blend(theme.RAISED, theme.ACCENT, value) for value in line] for line in shades]
        pixels = np.array([[colour.getRgb() for colour in line] for line in colours], np.uint8)
        cells = pg.ImageItem(pixels, levels=(0, 255), axisOrder="row-major")
        span = first - 0.5, first - 0.5 + len(shades)
        cells.setRect(span[0], span[0], len(shades), len(shades))
        self.addItem(cells)
        texts = [
            (QPointF(first + n, first + m), figure, theme.ink_on(colours[m][n]))
            for m, line in enumerate(figures)
            for n, figure in enumerate(line)
        ]
        self.addItem(_Figures(QRectF(span[0], span[0], len(shades), len(shades)), texts))
        self.invertY(True)
        self.setRange(xRange=span, yRange=span, padding=0)

    def _ask_where(self) -> None:
        dialog = QFileDialog(self.window(), "Save the plot", str(Path.home() / "plot"), ";;".join(_KINDS))
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix("png")
        dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(_KINDS[kind]))
        if dialog.exec():
            try:
                self.save(Path(dialog.selectedFiles()[0]))
            except OSError as error:
                tell(self.window(), explain(error))
        dialog.deleteLater()

    def save(self, path: Path) -> None:
        if path.suffix.lower() not in (".png", ".svg"):
            tell(self.window(), f"{path} must end in .png or .svg.")
            return
        view, buffer = self.viewport().rect(), QBuffer()
        drawing, image = QSvgGenerator(), QImage(view.size() * _PNG_SCALE, QImage.Format.Format_RGB32)
        drawing.setOutputDevice(buffer)
        drawing.setSize(view.size())
        drawing.setViewBox(view)
        drawing.setResolution(self.logicalDpiX())
        is_png = path.suffix.lower() == ".png"
        with QPainter(image if is_png else drawing) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self.render(painter, QRectF(image.rect() if is_png else view), view)
        if is_png:
            image.save(buffer, "PNG")  # type: ignore[call-overload]
        with replacing(path) as partial:
            partial.write_bytes(buffer.data().data())
