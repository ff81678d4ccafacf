"""The list of keys and gestures."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QFormLayout, QWidget

from app.actions import COMMANDS
from app.widgets import STRETCH, button, column, row, text

_MOUSE = {
    "Zoom to the pointer": "Scroll",
    "Pan": "Drag the image",
    "Move or resize": "Drag a box or handle",
    "Select several": "Shift+click or drag",
    "Select the box beneath": "Click again",
}
_COLUMNS = (("Edit", "Classes"), ("Decide", "Select", "Mouse", "Results"), ("View", "File", "Help"))


def listed_keys() -> dict[str, dict[str, str]]:
    """By heading and title. Commands that share a title share a line."""
    keys: dict[str, dict[str, list[str]]] = {}
    for command in COMMANDS:
        for each in command.keys.split():
            native = QKeySequence(each).toString(QKeySequence.SequenceFormat.NativeText)
            keys.setdefault(command.menu, {}).setdefault(command.title.removesuffix("…"), []).append(native)
    return {menu: {title: _joined(each) for title, each in lines.items()} for menu, lines in keys.items()}


def _joined(keys: list[str]) -> str:
    if keys[0].isdigit() and len(keys) > 1:
        return f"{keys[0]} to {keys[-1]}"
    return keys[0].replace("Left", "arrows").replace("←", "arrows").capitalize() if len(keys) == 4 else ", ".join(keys)


class KeysDialog(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Keys")
        sections, forms = listed_keys() | {"Mouse": _MOUSE}, [QFormLayout() for _ in _COLUMNS]
        for form, headings in zip(forms, _COLUMNS, strict=True):
            form.setContentsMargins(8, 0, 16, 0)
            for heading in headings:
                form.addRow(text(heading, "heading"))
                for title, keys in sections[heading].items():
                    form.addRow(text(keys), text(title, "muted"))
        self.setLayout(column(row(*forms), row(STRETCH, button("Close", self.accept))))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.open()
