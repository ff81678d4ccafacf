"""The main window: the welcome page, or an open project."""

import sys
import traceback
from functools import partial
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QByteArray, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QMenu

from app import preferences, theme
from app.actions import Actions
from app.files.documents import Documents
from app.keys import KeysDialog
from app.studio import Studio
from app.welcome import welcome_page
from app.widgets import confirm, tell, text
from app.worker import stop_all
from core.formats.images import is_image

_MESSAGE_MILLISECONDS = 20_000


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.studio: Studio | None = None
        self.commands = Actions(self)
        self.recent = QMenu("Recent projects", self)
        self.recent.aboutToShow.connect(self._list_recent)
        self.commands.fill(self.menuBar())["File"].insertMenu(self.commands["open_sample"], self.recent)
        self.commands.on("keys", lambda: KeysDialog(self))
        for name in theme.CHOICES:
            self.commands.on(name, partial(theme.choose, name))
        self.commands.on("quit", self.close)
        self.documents = Documents(self)
        self._activity = text(role="notice")
        self.statusBar().addPermanentWidget(self._activity)
        self.setCentralWidget(welcome_page(self.commands, preferences.recent_projects(), self.documents.open))
        self.setWindowTitle(theme.NAME)
        room = self.screen().availableSize()
        self.resize(min(1440, room.width()), min(900, room.height() - 30))
        self.restoreGeometry(preferences.recall("geometry", QByteArray()))
        self.setAcceptDrops(True)

    def _list_recent(self) -> None:
        self.recent.clear()
        for folder in preferences.recent_projects():
            self.recent.addAction(folder.name.replace("&", "&&"), partial(self.documents.open, folder))

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        if len(paths) > 1 and not all(map(is_image, paths)):
            tell(self, "Drop one folder, label file or video at a time.")
        elif paths:  # afterwards, as the program that it came from waits for this to return
            QTimer.singleShot(0, self, partial(self.documents.take_dropped, paths[0]))

    def show_project(self, folder: Path) -> None:
        studio = Studio(folder, self.commands)
        if self.studio:
            self.studio.shut()
        self.studio = studio
        self.setCentralWidget(studio)
        studio.show()  # Qt would wait for the next turn of its loop, and the canvas draws only while visible
        self.setWindowTitle(f"{studio.session.project.folder.name} – {theme.NAME}")
        self._activity.clear()
        studio.session.said.connect(self.say)
        studio.session.failed.connect(self._complain)
        studio.train.activity_changed.connect(self._activity.setText)
        studio.label.canvas.setFocus()

    def say(self, message: str) -> None:
        self.statusBar().showMessage(message, _MESSAGE_MILLISECONDS)

    def _complain(self, message: str) -> None:
        tell(self, message)

    def report_bug(self, kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        sys.__excepthook__(kind, error, trace)
        details = "".join(traceback.format_exception(error))
        tell(self, f"Something unexpected went wrong: {error}\nYour edits so far are saved.", details)

    def may_leave(self) -> bool:
        """Ask before anything that would end a run."""
        if self.studio is None or not self.studio.train.running:
            return True
        question = "Training is still running. Stop it? Your edits and the finished rounds are kept."
        return confirm(self, question, "Stop training", "Keep training")

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.may_leave():
            event.ignore()
            return
        preferences.remember("geometry", self.saveGeometry())
        self.hide()
        stop_all(self)
        if self.studio:
            self.studio.shut()
            self.studio = None
        event.accept()
