"""Small parts that every workspace uses. All of them show text as text, never as HTML."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QAction, QIcon, QResizeEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QHeaderView,
    QLabel,
    QLayout,
    QListWidget,
    QListWidgetItem,
    QMessageBox,
    QPushButton,
    QSplitter,
    QStackedWidget,
    QTableWidget,
    QTableWidgetItem,
    QToolButton,
    QWidget,
)

from app import theme
from core.boxes import Array

STRETCH = None
Part = QWidget | QLayout | None


def text(content: str = "", role: str = "", wrap: bool = False) -> QLabel:
    label = QLabel(content)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setProperty("role", role)
    label.setWordWrap(wrap)
    return label


def button(title: str, pressed: Callable[[], object], icon: str = "", role: str = "") -> QPushButton:
    widget = QPushButton(title)
    widget.setProperty("role", role)
    if icon:
        widget.setIcon(theme.icon(icon, theme.BASE if role == "primary" else theme.TEXT))
    widget.clicked.connect(lambda: pressed())
    return widget


def action_button(action: QAction, titled: bool = False, role: str = "") -> QToolButton:
    widget = QToolButton()
    widget.setDefaultAction(action)
    widget.setProperty("role", role)
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    if titled:
        widget.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    return widget


def row(*parts: Part, grow: Part = None) -> QBoxLayout:
    return _box(QBoxLayout.Direction.LeftToRight, parts, grow)


def column(*parts: Part, grow: Part = None) -> QBoxLayout:
    return _box(QBoxLayout.Direction.TopToBottom, parts, grow)


def _box(direction: QBoxLayout.Direction, parts: Sequence[Part], grow: Part) -> QBoxLayout:
    layout = QBoxLayout(direction)
    layout.setSpacing(8)
    for part in parts:
        if part is STRETCH:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part, int(part is grow))
        else:
            layout.addWidget(part, int(part is grow))
    return layout


def panel(layout: QLayout, margin: int = 8) -> QWidget:
    widget = QWidget()
    layout.setContentsMargins(margin, margin, margin, margin)
    widget.setLayout(layout)
    return widget


def fill_splitter(splitter: QSplitter, panes: dict[QWidget, int]) -> QSplitter:
    """Add panes at these widths. The widest takes any extra room."""
    for index, (pane, width) in enumerate(panes.items()):
        splitter.addWidget(pane)
        splitter.setStretchFactor(index, int(width == max(panes.values())))
    splitter.setSizes(list(panes.values()))
    splitter.setChildrenCollapsible(False)
    return splitter


def centred(*parts: Part) -> QWidget:
    layout = column(STRETCH, *(row(STRETCH, part, STRETCH) for part in parts), STRETCH)
    layout.setSpacing(14)
    return panel(layout)


class EmptyOr(QStackedWidget):
    """Says what to do next until there is something to show."""

    def set_pages(self, empty: QWidget, content: QWidget) -> None:
        self.addWidget(empty)
        self.addWidget(content)

    def show_content(self, there_is_some: bool) -> None:
        self.setCurrentIndex(int(there_is_some))


class Table(QTableWidget):
    """Read-only rows of text under headings that explain themselves in a tooltip."""

    def __init__(self, headings: dict[str, str]) -> None:
        super().__init__(0, len(headings))
        for index, (heading, explanation) in enumerate(headings.items()):
            item = QTableWidgetItem(heading)
            item.setToolTip(explanation)
            self.setHorizontalHeaderItem(index, item)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.horizontalHeader().setStretchLastSection(True)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(24)
        self.setShowGrid(False)
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)

    def set_rows(self, rows: Sequence[Sequence[str]]) -> None:
        self.setRowCount(len(rows))
        for index, cells in enumerate(rows):
            for position, cell in enumerate(cells):
                self.setItem(index, position, QTableWidgetItem(cell))


class Legend(QListWidget):
    """Names with their colours, in as many lines as they need."""

    _LINE, _MOST_LINES = 24, 4

    def __init__(self) -> None:
        super().__init__()
        self.setFlow(QListWidget.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setSpacing(2)
        self.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)

    def show_entries(self, entries: Sequence[tuple[str, QIcon]]) -> None:
        self.clear()
        for name, icon in entries:
            self.addItem(QListWidgetItem(icon, name))
        self.setVisible(bool(entries))
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        self.doItemsLayout()
        self.setFixedHeight(min(self.contentsSize().height(), self._LINE * self._MOST_LINES) + 6)


class Plot(pg.PlotWidget):
    """A plot that stays where it is put."""

    def __init__(self, title: str = "", x_label: str = "") -> None:
        super().__init__(title=title or None, enableMenu=False)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        if x_label:
            self.setLabel("bottom", x_label)

    def show_cells(self, shades: Array, figures: Sequence[Sequence[str]], first: int) -> None:
        """A heat map of shades from 0 to 1, whose rows and columns count from `first`."""
        colours = [[theme.blend(theme.RAISED, theme.ACCENT, value).getRgb() for value in line] for line in shades]
        cells = pg.ImageItem(np.array(colours, np.uint8), levels=(0, 255), axisOrder="row-major")
        span = first - 0.5, first - 0.5 + len(shades)
        cells.setRect(span[0], span[0], len(shades), len(shades))
        self.addItem(cells)
        for m, line in enumerate(figures):
            for n, figure in enumerate(line):
                item = pg.TextItem(figure, theme.BASE if shades[m, n] > 0.65 else theme.TEXT, anchor=(0.5, 0.5))
                item.setPos(first + n, first + m)
                self.addItem(item)
        self.invertY(True)
        self.setRange(xRange=span, yRange=span, padding=0)

    def place_of(self, click: Any) -> QPointF:
        """Where a click on the scene lies, in the plot's own units."""
        return self.getViewBox().mapSceneToView(click.scenePos())


def message_box(parent: QWidget, icon: QMessageBox.Icon, message: str, details: str = "") -> QMessageBox:
    box = QMessageBox(icon, theme.NAME, message, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDetailedText(details)
    return box


def tell(parent: QWidget, message: str, details: str = "", icon: QMessageBox.Icon = QMessageBox.Icon.Warning) -> None:
    box = message_box(parent, icon, message, details)
    box.addButton(QMessageBox.StandardButton.Ok)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()


def confirm(parent: QWidget, question: str, yes: str, no: str) -> bool:
    box = message_box(parent, QMessageBox.Icon.Question, question)
    agreed = box.addButton(yes, QMessageBox.ButtonRole.AcceptRole)
    box.setDefaultButton(box.addButton(no, QMessageBox.ButtonRole.RejectRole))
    box.exec()
    box.deleteLater()
    return box.clickedButton() is agreed
