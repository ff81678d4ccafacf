"""The four workspaces on one open project."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QTabWidget

from app import preferences, theme
from app.actions import COMPARE, LABEL, REVIEW, TRAIN, WORKSPACES, Actions
from app.canvas.commands import LabelCommands
from app.compare.workspace import CompareWorkspace
from app.display import DisplayButton
from app.files.upkeep import Upkeep
from app.label.workspace import LabelWorkspace
from app.review.workspace import ReviewWorkspace
from app.session import Session
from app.train.workspace import TrainWorkspace
from app.widgets import Choice, panel, row, text
from app.worker import Errand, JobDialog, on_project, stop_all
from core.jobs.importing import is_sample
from core.project import history


class Studio(QTabWidget):
    def __init__(self, folder: Path, actions: Actions) -> None:
        session = Session(folder)  # first, so that a project that cannot be opened changes nothing
        super().__init__()
        session.setParent(self)
        self.session, self._actions = session, actions
        self._last_image_key = f"last_image/{hashlib.sha256(bytes(session.project.folder)).hexdigest()[:16]}"
        if session.listing.position_of(last_image := preferences.recall(self._last_image_key, 0)) is not None:
            session.go_to(last_image)
        session.reload_labels()  # these read while the widgets are built
        session.reload_run()
        commands = LabelCommands(session, actions, self)
        self.label = LabelWorkspace(commands)
        self.train = TrainWorkspace(session)
        self.review = ReviewWorkspace(commands)
        self.compare = CompareWorkspace(session, actions)
        self.setDocumentMode(True)
        self.tabBar().setDrawBase(False)
        self.tabBar().setFocusPolicy(Qt.FocusPolicy.NoFocus)
        for place, workspace, icon in (
            (LABEL, self.label, "vector-rectangle"),
            (TRAIN, self.train, "chart-line"),
            (REVIEW, self.review, "clipboard-check-outline"),
            (COMPARE, self.compare, "view-grid-outline"),
        ):
            self.addTab(workspace, theme.icon(icon, theme.MUTED), place)
            actions.on(place, partial(self.show_workspace, place))
        self.runs, self.display = Choice(letters=30), DisplayButton(session.pictures, actions)
        self.runs.setPlaceholderText("No run yet")
        self.runs.setToolTip("The run whose weights, suspects and detections every workspace shows")
        badges = [text("Synthetic sample, with planted errors", "badge")] * is_sample(folder)
        self.setCornerWidget(panel(row(*badges, self.runs, self.display), margin=3))
        preferences.follow_splitters(self)

        self.upkeep = Upkeep(session, actions, self)
        self._counting = QTimer(self, singleShot=True, interval=50)  # a tab's new width lays the whole window out anew
        self._counting.timeout.connect(self._count_errors)
        actions.on("undo", session.undo)
        actions.on("redo", session.redo)
        actions.on("previous", partial(session.step, -1))
        actions.on("next", partial(session.step, 1))
        self.currentChanged.connect(self._enter)
        self.runs.activated.connect(lambda: session.choose_run(self.runs.currentData()))
        self.runs.activated.connect(self.train.forget_ending)
        self.train.running_changed.connect(self.label.suggestions.make_way)
        self.train.controls.device.currentIndexChanged.connect(self._share_device)
        theme.announcer.changed.connect(session.run_changed)  # whereupon plots are drawn anew
        session.workspace_wanted.connect(self.show_workspace)
        session.wait_wanted.connect(self._wait_for)
        session.labels_changed.connect(self._show_standing)
        session.queue_changed.connect(self._show_standing)
        session.queue_changed.connect(self._list_runs)
        self._enter(0)
        self._list_runs()
        self._show_standing()

    def show_workspace(self, place: str) -> None:
        self.setCurrentIndex(WORKSPACES.index(place))

    def _enter(self, index: int) -> None:
        for name in ("keep_drawing", "draw", "hide_boxes"):
            self._actions[name].setChecked(False)
        self.session.said.emit("")
        self._actions.enter(WORKSPACES[index])

    def _share_device(self) -> None:
        self.label.suggestions.device = self.train.controls.device.currentData()

    def _wait_for(self, errand: Errand, done: Callable[[object], None]) -> None:
        JobDialog(self.window(), on_project(self.session.project.folder, errand), done, here=True)

    def _list_runs(self) -> None:
        session = self.session
        self.runs.offer(
            [(run.title, run.id) for run in reversed(session.runs.values())], session.run and session.run.id
        )
        self.runs.setEnabled(self.runs.count() > 0)

    def _count_errors(self) -> None:
        likely = np.count_nonzero(self.session.queue.likely)
        self.setTabText(WORKSPACES.index(REVIEW), f"{REVIEW} ({likely:,})" if likely else REVIEW)

    def _show_standing(self) -> None:
        project = self.session.project
        self._counting.start()
        self._actions.allow(self.session.run, "export_suspects", "report")
        self._actions.allow(self.session.run and not self.session.run.imported, "predict", "export_model")
        for name, step in (("undo", history.next_undo(project)), ("redo", history.next_redo(project))):
            self._actions.allow(step, name)
            self._actions[name].setText(f"{name.title()}: {step.title}" if step else name.title())

    def shut(self) -> None:
        if self.session.image:
            preferences.remember(self._last_image_key, self.session.image.id)
        self.hide()
        stop_all(self)
        for timer in self.findChildren(QTimer):
            timer.stop()
        self.session.close()
