"""Colours, icons and the style sheet."""

import math
from importlib.resources import files
from string import Template

import pyqtgraph as pg
import qtawesome
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication

NAME = "SWIPENET Studio"

BASE, WINDOW, RAISED, LINE = "#10161b", "#182027", "#232e37", "#34424e"
TEXT, MUTED, FAINT = "#e4ebf0", "#97a7b4", "#5d6c78"
ACCENT, SELECTION, WARNING = "#3cc8c0", "#1f4d55", "#f0b95a"
LOW, HIGH = "#4da3ff", "#ff7a33"  # blue and orange stay apart under every common colour blindness
PROPOSAL = "#ffffff"

_CLASS_COLOURS = ("#ffb000", "#56c1ff", "#ff7eb6", "#f5ef5a", "#b79cff", "#ff6f3c", "#5cf2c0", "#d9b38c")
_STAGE_COLOURS = {"NECMA": LOW, "NLCMA": HIGH, "MA": HIGH, "Easy": LOW}


def apply(application: QApplication) -> None:
    application.setApplicationName(NAME)
    application.setWindowIcon(logo())
    application.setStyle("Fusion")
    palette, role = QPalette(QColor(RAISED), QColor(WINDOW)), QPalette.ColorRole
    for roles, colour in (
        ((role.Base,), BASE),
        ((role.Highlight,), SELECTION),
        ((role.Accent, role.Link), ACCENT),
        ((role.PlaceholderText,), MUTED),
        ((role.Text, role.WindowText, role.ButtonText, role.HighlightedText), TEXT),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(FAINT))
    application.setPalette(palette)
    colours = {name.lower(): value for name, value in globals().items() if name.isupper()}
    application.setStyleSheet(Template((files("assets") / "theme.qss").read_text("utf-8")).safe_substitute(colours))
    pg.setConfigOptions(background=BASE, foreground=MUTED, antialias=True)


def logo() -> QIcon:
    return QIcon(str(files("assets") / "icon.svg"))


def icon(name: str, colour: str = TEXT) -> QIcon:
    return qtawesome.icon(f"mdi6.{name}", color=colour, color_disabled=FAINT)


def class_colour(class_id: int) -> QColor:
    return QColor(_CLASS_COLOURS[(class_id - 1) % len(_CLASS_COLOURS)])


def stage_colour(stage: str) -> QColor:
    return QColor(_STAGE_COLOURS.get(stage, ACCENT))


def weight_colour(weight: float | None) -> QColor:
    """Blue at a tenth and below, white at 1, orange at three times and above; grey without a weight."""
    if weight is None:
        return QColor(MUTED)
    if weight < 1:
        return blend(TEXT, LOW, -math.log10(max(weight, 0.1)))
    return blend(TEXT, HIGH, math.log(weight, 3))


def blend(start: str, end: str, share: float) -> QColor:
    a, b, share = QColor(start), QColor(end), min(max(share, 0), 1)
    return QColor.fromRgbF(
        a.redF() + share * (b.redF() - a.redF()),
        a.greenF() + share * (b.greenF() - a.greenF()),
        a.blueF() + share * (b.blueF() - a.blueF()),
    )
