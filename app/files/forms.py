"""Short forms that start a job."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QFormLayout, QLayout, QLineEdit, QWidget

from app.widgets import STRETCH, Choice, button, column, confirm, row, text
from app.worker import JobDialog
from core.formats.dataset import SPLITS
from core.jobs.process import Job


def path_in(field: QLineEdit) -> Path:
    return Path(field.text().strip()).expanduser().absolute()


def split_choice(otherwise: str) -> Choice:
    return Choice([(otherwise, None), *((split, split) for split in SPLITS)])


def browsing(field: QLineEdit, file_kinds: str = "", folders: bool = False) -> QLayout:
    def choose(ask: Callable[[], str]) -> None:
        if chosen := ask():
            field.setText(chosen)
            field.editingFinished.emit()

    file = button("File…", partial(choose, lambda: QFileDialog.getOpenFileName(field, "", "", file_kinds)[0]))
    folder = button("Folder…", partial(choose, lambda: QFileDialog.getExistingDirectory(field)))
    return row(field, *[file] * bool(file_kinds), *[folder] * folders, grow=field)


def saving_as(field: QLineEdit) -> QLayout:
    def choose() -> None:
        # The form asks about replacing, since a name can also be typed.
        options = QFileDialog.Option.DontConfirmOverwrite
        field.setText(QFileDialog.getSaveFileName(field, "", field.text(), options=options)[0] or field.text())

    return row(field, button("Choose…", choose), grow=field)


class JobForm(QDialog):
    """Stays open until its job has succeeded, so that a mistake costs no typing."""

    def __init__(self, parent: QWidget, title: str, about: str, succeeded: Callable[[Any], object]) -> None:
        super().__init__(parent)
        self._succeeded, self.form = succeeded, QFormLayout()
        self.go = button(title, self._start, role="primary")
        self.setWindowTitle(title)
        self.setMinimumWidth(640)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setLayout(
            column(text(about, "muted", True), self.form, STRETCH, row(STRETCH, button("Cancel", self.reject), self.go))
        )
        self.go.setDefault(True)

    def _job(self, overwrite: bool) -> Job:
        raise NotImplementedError

    def _outputs(self) -> Iterable[Path]:
        return ()

    def _start(self) -> None:
        there = [path for path in self._outputs() if path.is_file() or any(path.glob("*"))]
        if not there or confirm(self, f"{there[0]} exists. Write over it?", "Replace", "Cancel"):
            JobDialog(self, self._job(overwrite=bool(there)), self._finish)

    def _needs(self, *fields: QLineEdit) -> None:
        def check() -> None:
            self.go.setEnabled(all(field.text().strip() for field in fields))

        for field in fields:
            field.textChanged.connect(check)
        check()
        fields[0].setFocus()

    def _finish(self, result: Any) -> None:
        self.accept()
        self._succeeded(result)
