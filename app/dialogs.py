"""Short forms that start a job."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDoubleSpinBox,
    QFileDialog,
    QFormLayout,
    QLayout,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from app.widgets import STRETCH, button, column, row, text
from app.worker import JobDialog
from core.analysis.box_noise import MOST_LEVEL
from core.formats.dataset import SPLITS
from core.jobs.adopting import adopt_predictions
from core.jobs.noising import copy_with_noise
from core.jobs.process import Job


class _JobForm(QDialog):
    """Stays open until its job has succeeded, so that a mistake costs no typing."""

    def __init__(self, parent: QWidget, title: str, about: str, succeeded: Callable[[Any], object]) -> None:
        super().__init__(parent)
        self._succeeded, self.form = succeeded, QFormLayout()
        self.go = button(title, lambda: JobDialog(self, self._job(), self._finish), role="primary")
        self.go.setDefault(True)
        self.setWindowTitle(title)
        self.setMinimumWidth(600)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setLayout(
            column(text(about, "muted", True), self.form, row(STRETCH, button("Cancel", self.reject), self.go))
        )

    def _job(self) -> Job:
        raise NotImplementedError

    def _needs(self, field: QLineEdit) -> None:
        field.textChanged.connect(lambda content: self.go.setEnabled(bool(content.strip())))
        self.go.setEnabled(bool(field.text()))

    def _browsing(self, field: QLineEdit, file_kinds: str, folders: bool) -> QLayout:
        def choose_file() -> None:
            field.setText(QFileDialog.getOpenFileName(self, "", "", file_kinds)[0] or field.text())

        def choose_folder() -> None:
            field.setText(QFileDialog.getExistingDirectory(self) or field.text())

        choices = [("File…", choose_file)] * bool(file_kinds) + [("Folder…", choose_folder)] * folders
        return row(field, *(button(*choice) for choice in choices), grow=field)

    def _finish(self, result: Any) -> None:
        self.accept()
        self._succeeded(result)


def _path(field: QLineEdit) -> Path:
    return Path(field.text().strip()).expanduser()


class PredictionsDialog(_JobForm):
    def __init__(self, parent: QWidget, project: Path, succeeded: Callable[[Any], object]) -> None:
        about = (
            "Another detector's predictions become a run, which Compare can score and Review can rank suspects with."
        )
        super().__init__(parent, "Import predictions", about, succeeded)
        self._project = project
        self.source = QLineEdit(placeholderText="A COCO results file, or a folder of YOLO text files")
        self.name = QLineEdit(placeholderText="The file's")
        self.labels = QLineEdit(placeholderText="The project's own")
        self.labels.setToolTip("The COCO file, data.yaml or classes.txt that the detector was trained or run with")
        self.split = QComboBox()
        for split in (None, *SPLITS):
            self.split.addItem(split or "Any", split)
        self.speed = QDoubleSpinBox(maximum=100_000, decimals=1, suffix=" images a second")
        self.speed.setSpecialValueText("Unknown")
        self.form.addRow("Predictions", self._browsing(self.source, "COCO results (*.json)", folders=True))
        self.form.addRow("Name", self.name)
        self.form.addRow("Split", self.split)
        self.form.addRow("Ids follow", self._browsing(self.labels, "Labels (*.json *.yaml *.yml *.txt *.names)", False))
        self.form.addRow("Speed", self.speed)
        self._needs(self.source)
        self.open()

    def _job(self) -> Job:
        return partial(
            adopt_predictions,
            folder=self._project,
            source=_path(self.source),
            name=self.name.text(),
            split=self.split.currentData(),
            labels=_path(self.labels) if self.labels.text().strip() else None,
            images_per_second=self.speed.value() or None,
        )


class NoiseDialog(_JobForm):
    def __init__(self, parent: QWidget, project: Path, succeeded: Callable[[Any], object]) -> None:
        about = "Makes a new project whose boxes are shifted and scaled at random, to test how well training copes."
        super().__init__(parent, "Make a noisy copy", about, succeeded)
        self._project = project
        self.copy = QLineEdit(f"{project} with box noise")
        self.level = QSpinBox(minimum=1, maximum=round(100 * MOST_LEVEL), value=40, suffix="% of each box's size")
        self.seed = QSpinBox(maximum=2**31 - 1)
        self.form.addRow("New folder", self._browsing(self.copy, "", folders=True))
        self.form.addRow("Noise up to", self.level)
        self.form.addRow("Seed", self.seed)
        self._needs(self.copy)
        self.open()

    def _job(self) -> Job:
        level, seed = self.level.value() / 100, self.seed.value()
        return partial(copy_with_noise, folder=self._project, copy=_path(self.copy), level=level, seed=seed)
