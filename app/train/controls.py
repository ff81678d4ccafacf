"""The settings of the next run: a time budget and a device, with the rest folded away."""

from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QFormLayout, QLineEdit, QPushButton, QSpinBox, QWidget

from app import theme
from app.widgets import STRETCH, column, panel, row, text
from core.settings import BEST_DEVICE, MOST_MINUTES, MOST_ROUNDS, Device, TrainSettings


class Controls(QWidget):
    def __init__(self, minutes: float, *buttons: QPushButton) -> None:
        super().__init__()
        defaults = TrainSettings()
        self.minutes = QDoubleSpinBox(minimum=0.1, maximum=MOST_MINUTES, decimals=1, suffix=" min", value=minutes)
        self.minutes.setToolTip("The run is fitted to this time. Suspects appear long before it ends.")
        self.device = QComboBox()
        self.device.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.device.addItem("Best available", BEST_DEVICE)
        self.necma_rounds = QSpinBox(minimum=1, maximum=MOST_ROUNDS, value=defaults.necma_rounds)
        self.nlcma_rounds = QSpinBox(minimum=0, maximum=MOST_ROUNDS, value=defaults.nlcma_rounds)
        self.epochs = QSpinBox(minimum=0, maximum=10_000)
        self.epochs.setSpecialValueText("Fit to the time")
        self.seed = QSpinBox(minimum=0, maximum=2**31 - 1, value=defaults.seed)
        self.trunk = QLineEdit(defaults.trunk)
        self.trunk.setMinimumWidth(300)
        self.trunk.setToolTip("The name of a pretrained timm model, or a folder that holds one")

        form = QFormLayout()
        form.addRow("Noise-eliminating rounds (NECMA)", self.necma_rounds)
        form.addRow("Noise-learning rounds (NLCMA)", self.nlcma_rounds)
        form.addRow("Epochs a round", self.epochs)
        form.addRow("Seed", self.seed)
        form.addRow("Trunk", self.trunk)
        folded = panel(row(form, STRETCH), margin=0)
        folded.hide()
        more = QPushButton(theme.icon("tune"), "More options")
        more.setCheckable(True)
        more.toggled.connect(folded.setVisible)
        self.epochs.valueChanged.connect(self.minutes.setDisabled)
        layout = column(row(*buttons, text("for"), self.minutes, text("on"), self.device, more, STRETCH), folded)
        layout.setContentsMargins(0, 0, 0, 0)
        self.setLayout(layout)

    def offer(self, devices: list[Device]) -> None:
        """List the devices, which come best first."""
        self.device.clear()
        for device in devices:
            self.device.addItem(device.description, device.name)

    def settings(self) -> TrainSettings:
        return TrainSettings(
            minutes=None if self.epochs.value() else self.minutes.value(),
            epochs=self.epochs.value() or None,
            necma_rounds=self.necma_rounds.value(),
            nlcma_rounds=self.nlcma_rounds.value(),
            seed=self.seed.value(),
            device=self.device.currentData(),
            trunk=self.trunk.text().strip(),
        )
