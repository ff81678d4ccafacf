"""Colours, icons and the style sheet, in a light and a dark theme."""

import math
from importlib.resources import files
from pathlib import Path
from string import Template

import qtawesome
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication

from app import preferences
from core.analysis import charts

NAME = "SWIPENET Studio"
SYSTEM, LIGHT, DARK = CHOICES = "system", "light", "dark"

_THEMED: dict[str, tuple[QColor, dict[str, str]]] = {}


def _themed(name: str, dark: str, light: str) -> QColor:
    """One object that changes with the theme, so that icons and painters follow without being told."""
    _THEMED[name] = QColor(dark), {DARK: dark, LIGHT: light}
    return _THEMED[name][0]


BASE = _themed("base", "#10161b", "#ffffff")
WINDOW = _themed("window", "#182027", "#f1f4f6")
RAISED = _themed("raised", "#232e37", "#e4eaee")
LINE = _themed("line", "#34424e", "#c5cfd7")
TEXT = _themed("text", "#e4ebf0", "#16212a")
MUTED = _themed("muted", "#97a7b4", "#53626e")
FAINT = _themed("faint", "#5d6c78", "#97a3ad")
ACCENT = _themed("accent", "#3cc8c0", "#08756f")
SELECTION = _themed("selection", "#1f4d55", "#c4e8e5")
WARNING = _themed("warning", "#f0b95a", "#945a00")
# Blue and orange stay apart under every common colour blindness.
COOL = _themed("cool", "#56b4e9", "#0072b2")
WARM = _themed("warm", "#ff8a45", "#c85400")

# What is drawn on a picture is the same in both themes.
WHITE, INK, GREY = QColor("#ffffff"), QColor("#10161b"), QColor("#97a7b4")
LOW, HIGH, YELLOW = QColor("#4da3ff"), QColor("#ff7a33"), QColor("#f0e442")
_STAGE_COLOURS = {"NECMA": COOL, "NLCMA": WARM, "MA": WARM, "Easy": COOL}


class _Announcer(QObject):
    changed = Signal()


announcer = _Announcer()


def apply(application: QApplication) -> None:
    application.setApplicationName(NAME)
    application.setWindowIcon(logo())
    application.setStyle("Fusion")
    application.styleHints().colorSchemeChanged.connect(lambda: _paint(choice()))
    _paint(choice())


def choice() -> str:
    chosen = preferences.recall("theme", SYSTEM)
    return chosen if chosen in CHOICES else SYSTEM


def choose(name: str) -> None:
    preferences.remember("theme", name)
    _paint(name)


def system_is_dark() -> bool:
    return QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark


def _paint(name: str) -> None:
    name = (DARK if system_is_dark() else LIGHT) if name == SYSTEM else name
    for colour, versions in _THEMED.values():
        colour.setRgba(QColor(versions[name]).rgba())
    palette, role = QPalette(RAISED, WINDOW), QPalette.ColorRole
    for roles, colour in (
        ((role.Base,), BASE),
        ((role.Highlight,), SELECTION),
        ((role.Accent, role.Link), ACCENT),
        ((role.PlaceholderText,), MUTED),
        ((role.Text, role.WindowText, role.ButtonText, role.HighlightedText), TEXT),
    ):
        for each in roles:
            palette.setColor(each, colour)
    for each in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, FAINT)
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    application.setPalette(palette)
    colours = {key: versions[name] for key, (_, versions) in _THEMED.items()}
    colours["tick"] = Path(str(files("assets") / "tick.svg")).as_posix()
    application.setStyleSheet(Template((files("assets") / "theme.qss").read_text("utf-8")).safe_substitute(colours))
    announcer.changed.emit()


def logo() -> QIcon:
    return QIcon(str(files("assets") / "icon.svg"))


def icon(name: str, colour: QColor = TEXT) -> QIcon:
    return qtawesome.icon(f"mdi6.{name}", color=colour, color_disabled=FAINT)


def nth_colour(number: int) -> QColor:
    """Counting from 1."""
    return QColor(charts.COLOURS[(number - 1) % len(charts.COLOURS)])


def on_page(colour: QColor) -> QColor:
    """A picture's colour, as it can be seen against the theme's background."""
    return QColor(charts.on_white(colour.name())) if BASE.lightnessF() > 0.5 else colour


def ink_on(colour: QColor) -> QColor:
    return INK if charts.brightness(colour.name()) > 0.48 else WHITE


def stage_colour(stage: str) -> QColor:
    return _STAGE_COLOURS.get(stage, ACCENT)


def weight_colour(weight: float) -> QColor:
    """Blue at a tenth and below, white at 1, orange at three times and above; grey for NaN."""
    if math.isnan(weight):
        return GREY
    if weight < 1:
        return blend(WHITE, LOW, -math.log10(max(weight, 0.1)))
    return blend(WHITE, HIGH, math.log(weight, 3))


def blend(start: QColor, end: QColor, share: float) -> QColor:
    share = min(max(share, 0), 1)
    return QColor.fromRgbF(
        start.redF() + share * (end.redF() - start.redF()),
        start.greenF() + share * (end.greenF() - start.greenF()),
        start.blueF() + share * (end.blueF() - start.blueF()),
    )
