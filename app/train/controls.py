"""The settings of the next run: a time budget and a device, with the rest folded away."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QLineEdit,
    QPushButton,
    QSpinBox,
    QWidget,
)

from app import theme
from app.widgets import STRETCH, column, panel, row, text
from core.settings import (
    BEST_DEVICE,
    DETECTORS,
    FUSIONS,
    INPUT_SIDES,
    INPUT_STEP,
    MOST_EXTENSIONS,
    MOST_MINUTES,
    MOST_ROUNDS,
    MOST_TILES,
    OA_MIL,
    PARADIGMS,
    PROFILES,
    Device,
    TrainSettings,
)


def _choice(explanations: dict[str, str]) -> QComboBox:
    box = QComboBox()
    for index, (name, explanation) in enumerate(explanations.items()):
        box.addItem(name)
        box.setItemData(index, explanation, Qt.ItemDataRole.ToolTipRole)
    return box


class Controls(QWidget):
    def __init__(self, minutes: float, before: list[QPushButton], after: list[QPushButton]) -> None:
        super().__init__()
        self.minutes = QDoubleSpinBox(minimum=0.1, maximum=MOST_MINUTES, decimals=1, suffix=" min", value=minutes)
        self.minutes.setToolTip("The run is fitted to this time. Suspects appear long before it ends.")
        self.device = QComboBox()
        self.device.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.device.addItem("Best available", BEST_DEVICE)
        self.profile, self.paradigm, self.detector = _choice(PROFILES), _choice(PARADIGMS), _choice(DETECTORS)
        self.oa_mil = QCheckBox("Correct loose boxes (OA-MIL)")
        self.oa_mil.setToolTip(f"For labels whose boxes are inaccurate. Works with {', '.join(OA_MIL)}.")
        self.necma_rounds = QSpinBox(minimum=1, maximum=MOST_ROUNDS)
        self.nlcma_rounds = QSpinBox(minimum=0, maximum=MOST_ROUNDS)
        self.rounds = QSpinBox(minimum=1, maximum=MOST_ROUNDS)
        self.epochs = QSpinBox(minimum=0, maximum=10_000)
        self.epochs.setSpecialValueText("Fit to the time")
        self.seed = QSpinBox(minimum=0, maximum=2**31 - 1)
        self.trunk = QLineEdit()
        self.trunk.setMinimumWidth(230)
        self.transformer, self.fusion = QLineEdit(), _choice(FUSIONS)
        self.fresh = QCheckBox("Start afresh")
        self.fresh.setToolTip("Otherwise, once labels have changed, cma-repair builds on the last run's detectors")
        self.input_size = QSpinBox(maximum=INPUT_SIDES[1], singleStep=INPUT_STEP)
        self.input_size.setSpecialValueText("Automatic")
        self.tiles = QSpinBox(maximum=MOST_TILES)
        self.tiles.setSpecialValueText("Automatic")
        self.batch_size = QSpinBox(minimum=1, maximum=256)
        self.learning_rate = QDoubleSpinBox(decimals=5, minimum=1e-5, maximum=1, singleStep=1e-4)
        self.oa_gamma = QDoubleSpinBox(maximum=100, singleStep=0.5)
        self.oa_theta = QDoubleSpinBox(maximum=1, singleStep=0.05)
        self.oa_extensions = QSpinBox(maximum=MOST_EXTENSIONS)
        self.oa_lambda = QDoubleSpinBox(maximum=100, singleStep=0.05)
        self._about = text(role="muted", wrap=True)
        self._forms = self._lay_out_options()
        self._defaults: dict[str, Any] = {}

        folded = panel(column(row(*self._forms, STRETCH), self._about), margin=0)
        folded.hide()
        self.more = QPushButton(theme.icon("tune"), "More options")
        self.more.setCheckable(True)
        self.more.toggled.connect(folded.setVisible)
        self.epochs.valueChanged.connect(self.minutes.setDisabled)
        for choice in (self.profile, self.paradigm, self.detector):
            choice.currentIndexChanged.connect(self._follow_method)
        self.oa_mil.toggled.connect(self._follow_method)
        budget = text("for"), self.minutes, text("on"), self.device, self.more
        layout = column(row(*before, *budget, STRETCH, *after), folded)
        layout.setContentsMargins(0, 0, 0, 0)
        self.setLayout(layout)
        self._follow_method()

    def _lay_out_options(self) -> list[QFormLayout]:
        columns: list[list[tuple[str, QWidget, str]]] = [
            [
                ("Profile", self.profile, ""),
                ("Paradigm", self.paradigm, ""),
                ("Detector", self.detector, ""),
                ("Fusion", self.fusion, "How the members' detections are merged"),
            ],
            [
                ("NECMA rounds", self.necma_rounds, "Rounds that play down or repair labels that look like noise"),
                ("NLCMA rounds", self.nlcma_rounds, "Rounds that concentrate on undetected objects"),
                ("Rounds", self.rounds, "Each trains one detector"),
                ("Epochs a round", self.epochs, "Passes over the training images, in place of a time budget"),
                ("Seed", self.seed, "With fixed epochs, the same seed repeats a run on a CPU"),
            ],
            [
                ("Trunk", self.trunk, "The name of a pretrained timm model, or a folder that holds one"),
                ("Transformer", self.transformer, "The same for the vision transformer beside the trunk, or none"),
                ("Input size", self.input_size, f"The long side in pixels, a multiple of {INPUT_STEP}"),
                ("Batch size", self.batch_size, "Images in a step"),
                ("Learning rate", self.learning_rate, "At its highest"),
            ],
            [
                ("Tiles", self.tiles, "For small animals in big frames. With 1, frames stay whole"),
                ("Gamma", self.oa_gamma, "Higher needs a surer detector before a box moves"),
                ("Theta", self.oa_theta, "The most say that the detector's box has against the label"),
                ("Extensions", self.oa_extensions, "How often each bag of candidates is extended"),
                ("Lambda", self.oa_lambda, "The weight of the selection loss"),
            ],
        ]
        forms = [QFormLayout() for _ in columns]
        for form, fields in zip(forms, columns, strict=True):
            form.setContentsMargins(0, 0, 14, 0)
            form.setVerticalSpacing(2)
            for title, field, explanation in fields:
                field.setToolTip(explanation)
                form.addRow(title, field)
        forms[0].addRow(self.oa_mil)
        forms[1].addRow(self.fresh)
        return forms

    def _method(self) -> dict[str, Any]:
        chosen = {name: getattr(self, name).currentText() for name in ("profile", "paradigm", "detector")}
        return chosen | {"oa_mil": self.oa_mil.isChecked() and chosen["detector"] in OA_MIL}

    def _follow_method(self) -> None:
        """Show the options that apply. One whose default has changed takes it; the others keep what the user set."""
        method = TrainSettings(**self._method())
        self.oa_mil.setEnabled(method.detector in OA_MIL)
        self._about.setText(f"{PROFILES[method.profile]} {PARADIGMS[method.paradigm]} {DETECTORS[method.detector]}")
        before, self._defaults = self._defaults, method.defaults()
        for name, default in self._defaults.items():
            if name not in before or before[name] != default:
                field = getattr(self, name)
                if isinstance(default, str):
                    field.setCurrentText(default) if field is self.fusion else field.setText(default)
                else:
                    field.setValue(default or 0)
        self._forms[1].setRowVisible(self.fresh, method.repairs)
        self._forms[2].setRowVisible(self.transformer, "transformer" in self._defaults)
        for name in ("necma_rounds", "nlcma_rounds", "rounds"):
            self._forms[1].setRowVisible(getattr(self, name), name in self._defaults)
        for index in range(1, self._forms[3].rowCount()):
            self._forms[3].setRowVisible(index, method.oa_mil)

    def offer(self, devices: list[Device]) -> None:
        """List the devices, which come best first."""
        for device in devices:
            self.device.addItem(device.description, device.name)
        self.device.removeItem(0)

    def budget(self) -> TrainSettings:
        """With the time, seed and device alone."""
        epochs = self.epochs.value() or None
        return TrainSettings(
            None if epochs else self.minutes.value(), epochs, self.seed.value(), self.device.currentData()
        )

    def settings(self) -> TrainSettings:
        texts = {
            name: getattr(self, name).text().strip() for name in ("trunk", "transformer") if name in self._defaults
        }
        numbers = {
            name: getattr(self, name).value() for name in self._defaults if name not in (*texts, "fusion", "input_size")
        }
        return replace(
            self.budget(),
            fusion=self.fusion.currentText(),
            fresh=self.fresh.isChecked(),
            input_size=self.input_size.value() or None,
            tiles=self.tiles.value() or None,
            **self._method(),
            **texts,
            **numbers,
        )
