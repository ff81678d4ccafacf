"""What the window remembers between launches: its layout, its theme and the recent projects."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import QByteArray, QSettings
from PySide6.QtWidgets import QSplitter, QWidget

from core.project import places
from core.project.store import is_project

_RECENT_KEPT = 6


def _settings() -> QSettings:
    return QSettings(str(places.projects_folder() / "window.ini"), QSettings.Format.IniFormat)


def recall[Value](key: str, default: Value) -> Value:
    value: Any = _settings().value(key, default, type(default))
    return value


def remember(key: str, value: object) -> None:
    _settings().setValue(key, value)


def recent_projects() -> list[Path]:
    return list(filter(is_project, map(Path, recall("recent", "").splitlines())))


def note_project(folder: Path) -> None:
    recent = list(dict.fromkeys([folder.resolve(), *recent_projects()]))[:_RECENT_KEPT]
    remember("recent", "\n".join(map(str, recent)))


def follow_splitters(owner: QWidget) -> None:
    """Each named splitter goes back to where it was last dragged."""
    for splitter in owner.findChildren(QSplitter):
        if splitter.objectName():
            key = f"splitters/{splitter.objectName()}"
            splitter.restoreState(recall(key, QByteArray()))
            splitter.splitterMoved.connect(lambda *_, key=key, splitter=splitter: remember(key, splitter.saveState()))
