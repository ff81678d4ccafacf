"""Renaming, merging and dropping many classes in one step."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QTableWidget, QWidget

from app.session import Session
from app.widgets import STRETCH, Table, button, column, row, text
from core.project import classes
from core.project.class_names import near_twins
from core.wording import counted

NEW_NAME, DROP = 2, 3


class TidyDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent)
        self._session, self._before = session, session.project.classes()
        self._boxes = session.project.boxes_by_name()
        self._twins = near_twins(self._boxes)
        headings = {"Class": "", "Boxes": "", "New name": "", "Drop": "Deletes its boxes", "Perhaps the same as": ""}
        self.table = Table(headings, selectable=True)
        self.table.set_rows([(name, f"{n:,}", name, "", self._twins.get(name, "")) for name, n in self._boxes.items()])
        self.table.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectItems)
        self.table.setEditTriggers(QTableWidget.EditTrigger.AllEditTriggers)
        self.table.horizontalHeader().setSectionResizeMode(NEW_NAME, self.table.horizontalHeader().ResizeMode.Stretch)
        for index in range(len(self._boxes)):
            for position in set(range(len(headings))) - {NEW_NAME}:
                self.table.cell(index, position).setFlags(Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsUserCheckable)
            self.table.cell(index, DROP).setCheckState(Qt.CheckState.Unchecked)
        self.merge_twins = button("Merge those that are alike", self._merge_twins)
        self.go, self.outcome = button("Apply", self._apply, role="primary"), text(role="muted", wrap=True)
        about = text("Type new names: classes that end with one name are merged. One undo takes it all back.", "muted")
        buttons = row(self.merge_twins, STRETCH, button("Cancel", self.reject), self.go)
        self.setLayout(column(about, self.table, self.outcome, buttons, grow=self.table))
        self.table.setColumnHidden(len(headings) - 1, not self._twins)
        self.merge_twins.setVisible(bool(self._twins))
        self.go.setDefault(True)
        self.setWindowTitle("Tidy the classes")
        self.resize(700, 420)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.table.itemChanged.connect(self._follow)
        self._follow()
        self.open()

    def _names(self) -> dict[int, str | None]:
        cell = self.table.cell
        return {
            class_id: None
            if cell(index, DROP).checkState() == Qt.CheckState.Checked
            else cell(index, NEW_NAME).text().strip()
            for index, class_id in enumerate(self._before)
        }

    def _merge_twins(self) -> None:
        for index, name in enumerate(self._boxes):
            if name in self._twins:
                self.table.cell(index, NEW_NAME).setText(self._twins[name])

    def _follow(self) -> None:
        names = self._names()
        lost = sum(self._boxes[self._before[class_id]] for class_id, name in names.items() if name is None)
        left = counted(len(set(names.values()) - {None}), "class")
        self.outcome.setText(f"This leaves {left}" + f", and deletes {counted(lost, 'box')}" * bool(lost) + ".")
        self.go.setEnabled(names != self._before and "" not in names.values())

    def _apply(self) -> None:
        names = self._names()
        self.accept()
        self._session.edit_at_length("tidy the classes", lambda edit, m: classes.tidy(edit, names, m), on_images=False)
