"""The controls for how pictures are shown."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QFormLayout, QMenu, QToolButton, QWidgetAction

from app import preferences, theme
from app.actions import Actions
from app.look import Look
from app.pictures import Pictures
from app.widgets import button, panel, slider, text


class DisplayButton(QToolButton):
    def __init__(self, pictures: Pictures, actions: Actions) -> None:
        super().__init__()
        self.setToolTip("White balance, contrast and brightness")
        self.setIcon(theme.icon("brightness-6"))
        self._pictures, self._balance = pictures, actions["balance"]
        self._tick = QCheckBox(f"{self._balance.text()} (B)")
        self._tick.clicked.connect(self._balance.setChecked)
        self.contrast = slider(-100, 100, preferences.recall("look/contrast", 0), "Contrast")
        self.brightness = slider(-100, 100, preferences.recall("look/brightness", 0), "Brightness")
        form, menu = QFormLayout(), QMenu(self)
        form.addRow(self._tick)
        form.addRow("Contrast", self.contrast)
        form.addRow("Brightness", self.brightness)
        form.addRow(text("Only for your eyes: files and training are untouched.", "muted"))
        form.addRow(button("Reset", self._reset))
        holder = QWidgetAction(menu)
        holder.setDefaultWidget(panel(form, margin=12))
        menu.addAction(holder)
        self.setMenu(menu)
        self.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        for changed in (self._balance.toggled, self.contrast.valueChanged, self.brightness.valueChanged):
            changed.connect(self._apply)
        self._apply()

    def _reset(self) -> None:
        self._balance.setChecked(False)
        self.contrast.setValue(0)
        self.brightness.setValue(0)

    def _apply(self) -> None:
        look = Look(self._balance.isChecked(), self.contrast.value(), self.brightness.value())
        self._tick.setChecked(look.balanced)
        self._pictures.set_look(look)
        self.setText("Display" if look == Look() else "Display: adjusted")
        preferences.remember("look/contrast", look.contrast)
        preferences.remember("look/brightness", look.brightness)
