"""Holding on to an edit that cannot be written yet."""

from collections.abc import Callable

from PySide6.QtWidgets import QApplication, QMessageBox

from app.widgets import message_box
from core.errors import STORAGE_ERRORS, UserError, explain
from core.project.store import Project


def saved(project: Project, write: Callable[[], object]) -> bool:
    """Tries until it is written, or the user gives it up. A UserError from `write` is passed on."""
    trouble = None
    while trouble is None or _wants_another_try(trouble):
        try:
            if trouble:
                project.reconnect()
        except (UserError, *STORAGE_ERRORS) as error:
            trouble = explain(error)
            continue
        try:
            write()
        except STORAGE_ERRORS as error:
            trouble = explain(error)
        else:
            return True
    return False


def _wants_another_try(trouble: str) -> bool:
    message = f"{trouble}\n\nThis change is not saved yet, and is kept while you see to that. All before it are safe."
    box = message_box(QApplication.activeWindow(), QMessageBox.Icon.Warning, message)
    retry = box.addButton("Try again", QMessageBox.ButtonRole.AcceptRole)
    discard = box.addButton("Discard the change", QMessageBox.ButtonRole.DestructiveRole)
    box.setDefaultButton(retry)
    box.setEscapeButton(retry)  # so that no slip loses it
    box.exec()
    box.deleteLater()
    return box.clickedButton() is not discard
