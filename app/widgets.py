"""Small parts that every workspace uses. All of them show text as text, never as HTML."""

from collections.abc import Callable, Mapping, Sequence

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QAction, QIcon, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QHeaderView,
    QInputDialog,
    QLabel,
    QLayout,
    QListWidget,
    QListWidgetItem,
    QMessageBox,
    QPushButton,
    QSizePolicy,
    QSlider,
    QSplitter,
    QStackedWidget,
    QTableView,
    QTableWidget,
    QTableWidgetItem,
    QTabWidget,
    QToolButton,
    QWidget,
)

from app import theme

STRETCH = None
ROW_HEIGHT = 24
Part = QWidget | QLayout | None


def text(content: str = "", role: str = "", wrap: bool = False) -> QLabel:
    label = QLabel(content)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setProperty("role", role)
    label.setWordWrap(wrap)
    return label


class _Eliding(QLabel):
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            shown = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
            painter.drawText(self.rect(), self.alignment(), shown)


def yielding_text(role: str = "") -> QLabel:
    """One line that is cut short rather than widen the window."""
    label = _Eliding(textFormat=Qt.TextFormat.PlainText)
    label.setProperty("role", role)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def slider(least: int, most: int, value: int, explanation: str) -> QSlider:
    widget = QSlider(Qt.Orientation.Horizontal)
    widget.setRange(least, most)
    widget.setValue(value)
    widget.setToolTip(explanation)
    widget.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    widget.setMinimumWidth(90)
    return widget


class Choice(QComboBox):
    """A list whose width does not follow its longest entry, and which leaves the keyboard to the canvas."""

    def __init__(self, entries: Sequence[tuple[str, object]] = (), letters: int = 8) -> None:
        super().__init__()
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(letters)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.offer(entries, None)

    def offer(self, entries: Sequence[tuple[str, object]], chosen: object) -> None:
        self.clear()
        for title, value in entries:
            self.addItem(title, value)
        self.setCurrentIndex(max(self.findData(chosen), 0))
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 24)


def pages(titled: dict[str, QWidget]) -> QTabWidget:
    tabs = QTabWidget(documentMode=True)
    tabs.setProperty("role", "inner")
    tabs.tabBar().setDrawBase(False)
    tabs.tabBar().setExpanding(False)
    for title, page in titled.items():
        tabs.addTab(page, title)
    return tabs


def button(title: str, pressed: Callable[[], object], icon: str = "", role: str = "") -> QPushButton:
    widget = QPushButton(title)
    widget.setProperty("role", role)
    if icon:
        widget.setIcon(theme.icon(icon, theme.BASE if role == "primary" else theme.TEXT))
    widget.clicked.connect(lambda: pressed())
    return widget


def action_button(action: QAction, title: str = "", role: str = "") -> QToolButton:
    widget = QToolButton()
    if title:
        action.setIconText(title)
    widget.setDefaultAction(action)
    widget.setProperty("role", role)
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    if title:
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


def split(name: str, panes: dict[QWidget, int], down: bool = False) -> QSplitter:
    """Panes of these sizes, until the user drags them. The largest takes any extra room."""
    splitter = QSplitter(Qt.Orientation.Vertical if down else Qt.Orientation.Horizontal)
    splitter.setObjectName(name)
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


def style_table(table: QTableView) -> None:
    table.horizontalHeader().setStretchLastSection(True)
    table.horizontalHeader().setHighlightSections(False)
    table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
    table.verticalHeader().hide()
    table.verticalHeader().setDefaultSectionSize(ROW_HEIGHT)
    table.setShowGrid(False)
    table.setWordWrap(False)
    table.setEditTriggers(QTableView.EditTrigger.NoEditTriggers)
    table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
    table.setSelectionMode(QTableView.SelectionMode.SingleSelection)


class Table(QTableWidget):
    """Read-only rows of text under headings that explain themselves in a tooltip."""

    def __init__(self, headings: dict[str, str], selectable: bool = False) -> None:
        super().__init__(0, len(headings))
        for index, (heading, explanation) in enumerate(headings.items()):
            item = QTableWidgetItem(heading)
            item.setToolTip(explanation)
            self.setHorizontalHeaderItem(index, item)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        style_table(self)
        if not selectable:
            self.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
            self.setFocusPolicy(Qt.FocusPolicy.NoFocus)

    def set_rows(self, rows: Sequence[Sequence[str]]) -> None:
        self.setRowCount(len(rows))
        with QSignalBlocker(self):
            for index, cells in enumerate(rows):
                for position, cell in enumerate(cells):
                    self.setItem(index, position, QTableWidgetItem(cell))

    def fit_rows(self, most: int) -> None:
        self.setFixedHeight(min(self.rowCount(), most) * ROW_HEIGHT + self.horizontalHeader().sizeHint().height() + 4)

    def cell(self, index: int, position: int = 0) -> QTableWidgetItem:
        item = self.item(index, position)
        assert item is not None
        return item

    def tick(self, ticks: Sequence[bool]) -> None:
        """Give each row a tick box, without that counting as the user's doing."""
        with QSignalBlocker(self):
            for index, ticked in enumerate(ticks):
                self.cell(index).setCheckState(Qt.CheckState.Checked if ticked else Qt.CheckState.Unchecked)

    def ticked(self) -> list[int]:
        return [index for index in range(self.rowCount()) if self.cell(index).checkState() == Qt.CheckState.Checked]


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


def message_box(parent: QWidget | None, icon: QMessageBox.Icon, message: str, details: str = "") -> QMessageBox:
    box = QMessageBox(icon, theme.NAME, message, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDetailedText(details)
    return box


def tell(parent: QWidget, message: str, details: str = "", icon: QMessageBox.Icon = QMessageBox.Icon.Warning) -> None:
    box = message_box(parent, icon, message, details)
    box.addButton(QMessageBox.StandardButton.Ok)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()


def offer(parent: QWidget, message: str, choices: Mapping[str, Callable[[], object]], leave: str = "Close") -> None:
    box = message_box(parent, QMessageBox.Icon.Question if choices else QMessageBox.Icon.Information, message)
    handlers = {box.addButton(title, QMessageBox.ButtonRole.AcceptRole): each for title, each in choices.items()}
    box.addButton(leave, QMessageBox.ButtonRole.RejectRole)
    for pressed, handler in handlers.items():  # once the box has gone, as the handler may open another
        pressed.clicked.connect(lambda _, handler=handler: QTimer.singleShot(0, parent, handler))
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()


def confirm(parent: QWidget, question: str, yes: str, no: str) -> bool:
    box = message_box(parent, QMessageBox.Icon.Question, question)
    agreed = box.addButton(yes, QMessageBox.ButtonRole.AcceptRole)
    box.setDefaultButton(box.addButton(no, QMessageBox.ButtonRole.RejectRole))
    box.exec()
    box.deleteLater()
    return box.clickedButton() is agreed


def ask_text(parent: QWidget, question: str, start: str = "") -> str | None:
    answer, agreed = QInputDialog.getText(parent, theme.NAME, question, text=start)
    return answer if agreed else None
