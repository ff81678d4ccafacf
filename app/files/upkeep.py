"""Keeping the open project sound: near-duplicates, images that have moved, and changes made by other programs."""

from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QApplication, QFileDialog, QWidget

from app.actions import Actions
from app.session import Session
from app.widgets import offer
from app.worker import JobDialog
from core.errors import STORAGE_ERRORS
from core.jobs import keeping
from core.project import leaks, past_runs
from core.project.filters import Filter
from core.project.store import StoredImage

_MILLISECONDS_BETWEEN_LOOKS = 1500


class Upkeep(QObject):
    def __init__(self, session: Session, actions: Actions, studio: QWidget) -> None:
        super().__init__(studio)
        self._session, self._studio = session, studio
        self._seen: object = None
        actions.on_each({"duplicates": self._find_duplicates, "relink": self._relink})
        session.errands.start("missing", lambda project, _: project.some_missing_image(), self._offer_relinking)
        self.looking = QTimer(self, interval=_MILLISECONDS_BETWEEN_LOOKS)
        self.looking.timeout.connect(self._look_for_changes)
        self.looking.start()

    def _look_for_changes(self) -> None:
        session = self._session
        if session.errands.busy() or QApplication.activeModalWidget() or QApplication.mouseButtons():
            return
        try:
            revision, rounds = now = session.project.revision, past_runs.round_counts(session.project)
        except STORAGE_ERRORS:  # the next edit says so
            return
        if now == self._seen:  # so that a run that cannot be read is complained of only once
            return
        self._seen = now
        if revision != session.images.revision:
            session.reload()
        elif rounds != {run_id: len(run.summaries) for run_id, run in session.runs.items()}:
            session.reload_run()

    def _find_duplicates(self) -> None:
        self._session.wait_wanted.emit(leaks.find, self._offer_regrouping)

    def _offer_regrouping(self, found: leaks.Leaks) -> None:
        session, image_ids = self._session, np.array([image_id for group in found.groups for image_id in group])
        choices = {
            "Regroup": lambda: session.edit_at_length(
                leaks.TITLE, lambda edit, monitor: leaks.regroup(edit, found, monitor), on_images=True
            ),
            "Show them": lambda: session.show_filter(Filter("Near-duplicates", image_ids, ranked=True)),
        }
        offer(self._studio.window(), str(found), choices if found.groups else {})

    def _offer_relinking(self, lost: StoredImage | None) -> None:
        if lost:
            question = f"Images are missing, such as {lost.location}. If they have moved, say where they are now."
            offer(self._studio.window(), question, {"Find them…": self._relink}, "Not now")

    def _relink(self) -> None:
        window = self._studio.window()
        if chosen := QFileDialog.getExistingDirectory(window, "A folder that the images are now under"):
            JobDialog(
                window, partial(keeping.relink, folder=self._session.project.folder, images=Path(chosen)), self._found
            )

    def _found(self, message: str) -> None:
        session = self._session
        session.reload()
        session.pictures.forget_failures()
        session.said.emit(message)
