"""The classes: choosing one to draw with, and changing them."""

import html
from collections.abc import Callable

from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtWidgets import QColorDialog, QInputDialog, QListWidget, QListWidgetItem, QWidget

from app import theme
from app.actions import Handlers
from app.canvas.commands import LabelCommands
from app.label.tidying import TidyDialog
from app.widgets import STRETCH, action_button, ask_text, column, row, text
from core.events import Monitor
from core.project import classes
from core.project.history import Edit

_MOST_ROWS = 7


class ClassPanel(QWidget):
    """It marks the selected box's class, or else the class of the next box drawn."""

    def __init__(self, commands: LabelCommands) -> None:
        super().__init__()
        self._session, self._actions = commands.session, commands.actions
        self.names = QListWidget()
        self.names.setToolTip("Click a class to draw with it, or to change it. Its number relabels the selection.")
        self.names.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.names.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._none_yet = text("None yet. Draw a box, and you are asked for its class.", "muted", wrap=True)
        handlers: Handlers = {
            "rename_class": self._rename,
            "recolour_class": self._recolour,
            "merge_class": self._merge,
            "tidy_classes": lambda: TidyDialog(self.window(), self._session),
        }
        tools = (action_button(self._actions[name], role="quiet") for name in ("add_class", *handlers))
        self.setLayout(column(row(text("Classes", "heading"), STRETCH, *tools), self.names, self._none_yet))
        self.setContentsMargins(0, 0, 0, 0)
        self._actions.on_each(handlers)
        self.names.clicked.connect(self._choose)
        self._session.classes_changed.connect(self._fill)
        self._session.selection_changed.connect(self._follow)
        self._fill()

    @property
    def _current(self) -> int:
        return self._session.selected.class_id if self._session.selected else self._session.drawing_class or 0

    def _fill(self) -> None:
        session, count = self._session, len(self._session.classes)
        self.names.clear()
        for number, (class_id, name) in enumerate(session.classes.items(), 1):
            swatch = theme.icon("square-rounded", session.class_colour(class_id))
            self.names.addItem(QListWidgetItem(swatch, f"{number}  {name}" if number < 10 else name))
        self.names.setFixedHeight(min(count, _MOST_ROWS) * self.names.sizeHintForRow(0) + 4)
        self.names.setVisible(count > 0)
        self._none_yet.setVisible(not count)
        self._actions.allow(count, "rename_class", "recolour_class", "tidy_classes")
        self._actions.allow(count > 1, "merge_class")
        self._follow()

    def _follow(self) -> None:
        ids = list(self._session.classes)
        self.names.setCurrentRow(ids.index(self._current) if self._current in ids else -1)

    def _choose(self, index: QModelIndex) -> None:
        self._session.drawing_class = list(self._session.classes)[index.row()]
        self._session.select()

    def _change(self, title: str, change: Callable[[Edit, Monitor], None]) -> None:
        self._session.edit_at_length(title, change, on_images=False)

    def _rename(self) -> None:
        class_id, old = self._current, self._session.class_name(self._current)
        if (name := ask_text(self, "New name of the class:", old)) is not None:
            self._change("rename a class", lambda edit, _: classes.rename(edit, class_id, name))

    def _recolour(self) -> None:
        class_id = self._current
        if (colour := QColorDialog.getColor(self._session.class_colour(class_id), self)).isValid():
            self._change("recolour a class", lambda edit, _: classes.recolour(edit, class_id, colour.name()))

    def _merge(self) -> None:
        class_id = self._current
        others = {name: each for each, name in self._session.classes.items() if each != class_id}
        dialog = QInputDialog(self)
        dialog.setWindowTitle(theme.NAME)
        dialog.setOkButtonText("Merge")
        name = html.escape(self._session.class_name(class_id).replace("&", "&&"))
        dialog.setLabelText(f"<p>Give every box of {name} this class:</p>")
        dialog.setComboBoxItems(list(others))
        if dialog.exec():
            into = others[dialog.textValue()]
            self._change("merge two classes", lambda edit, monitor: classes.merge(edit, class_id, into, monitor))
        dialog.deleteLater()
