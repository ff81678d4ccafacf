"""The forms that set up experiments: another detector's predictions, and a noisy copy."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QDoubleSpinBox, QLineEdit, QSpinBox, QWidget

from app.files.forms import JobForm, browsing, path_in, split_choice
from core.analysis.box_noise import MOST_LEVEL
from core.jobs.adopting import adopt_predictions
from core.jobs.noising import copy_with_noise
from core.jobs.process import Job


class PredictionsDialog(JobForm):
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
        self.split = split_choice("Any")
        self.speed = QDoubleSpinBox(maximum=100_000, decimals=1, suffix=" images a second")
        self.speed.setSpecialValueText("Unknown")
        self.form.addRow("Predictions", browsing(self.source, "COCO results (*.json)", folders=True))
        self.form.addRow("Name", self.name)
        self.form.addRow("Split", self.split)
        self.form.addRow("Ids follow", browsing(self.labels, "Labels (*.json *.yaml *.yml *.txt *.names)", False))
        self.form.addRow("Speed", self.speed)
        self._needs(self.source)
        self.open()

    def _job(self, overwrite: bool) -> Job:
        return partial(
            adopt_predictions,
            folder=self._project,
            source=path_in(self.source),
            name=self.name.text(),
            split=self.split.currentData(),
            labels=path_in(self.labels) if self.labels.text().strip() else None,
            images_per_second=self.speed.value() or None,
        )


class NoiseDialog(JobForm):
    def __init__(self, parent: QWidget, project: Path, succeeded: Callable[[Any], object]) -> None:
        about = "Makes a new project whose boxes are shifted and scaled at random, to test how well training copes."
        super().__init__(parent, "Make a noisy copy", about, succeeded)
        self._project = project
        self.copy = QLineEdit(f"{project} with box noise")
        self.level = QSpinBox(minimum=1, maximum=round(100 * MOST_LEVEL), value=40, suffix="% of each box's size")
        self.seed = QSpinBox(maximum=2**31 - 1)
        self.form.addRow("New folder", browsing(self.copy, "", folders=True))
        self.form.addRow("Noise up to", self.level)
        self.form.addRow("Seed", self.seed)
        self._needs(self.copy)
        self.open()

    def _job(self, overwrite: bool) -> Job:
        level, seed = self.level.value() / 100, self.seed.value()
        return partial(copy_with_noise, folder=self._project, copy=path_in(self.copy), level=level, seed=seed)
