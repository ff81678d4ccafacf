"""What the window shows until a project is open."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QLabel, QPushButton, QWidget

from app import theme
from app.actions import Actions
from app.widgets import Part, button, centred, row, text


def welcome_page(actions: Actions, recent: list[Path], open_path: Callable[[Path], object]) -> QWidget:
    logo = QLabel()
    logo.setPixmap(theme.logo().pixmap(88))

    def choice(title: str, name: str, icon: str, role: str = "") -> QPushButton:
        widget = button(title, actions[name].trigger, icon, role)
        widget.setObjectName(name)
        widget.setMinimumSize(230, 44)
        return widget

    reopeners = [button(path.name.replace("&", "&&"), partial(open_path, path), "history") for path in recent[:4]]
    history: list[Part] = [text("Recent projects", "heading"), row(*reopeners)] if recent else []
    return centred(
        logo,
        text(theme.NAME, "title"),
        text("Open your pictures, train for a few minutes, and see which labels are probably wrong.", "muted"),
        row(
            choice("Open a folder…", "open_folder", "folder-open-outline", "primary"),
            choice("Open labels or a video…", "open_file", "file-document-outline"),
            choice("Try the synthetic sample", "open_sample", "waves"),
        ),
        text("COCO, VOC, YOLO, LabelMe, CSV, VIAME, images or video; or drop a folder here.", "muted"),
        *history,
    )
