"""The four workspaces on one open project."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QTabWidget

from app import theme
from app.actions import COMPARE, LABEL, REVIEW, TRAIN, WORKSPACES, Actions
from app.canvas.labels import LabelCommands
from app.compare.workspace import CompareWorkspace
from app.label.workspace import LabelWorkspace
from app.review.workspace import ReviewWorkspace
from app.session import Session
from app.train.workspace import TrainWorkspace
from app.widgets import panel, row, text
from app.worker import stop_all
from core.jobs.importing import is_sample
from core.project import history


class Studio(QTabWidget):
    def __init__(self, folder: Path, actions: Actions) -> None:
        session = Session(folder)  # first, so that a project that cannot be opened changes nothing
        super().__init__()
        session.setParent(self)
        self.session, self._actions = session, actions
        commands = LabelCommands(session, actions, self)
        self.label = LabelWorkspace(commands)
        self.train = TrainWorkspace(session)
        self.review = ReviewWorkspace(commands)
        self.compare = CompareWorkspace(session, actions)
        self.setDocumentMode(True)
        self.tabBar().setDrawBase(False)
        for place, workspace, icon in (
            (LABEL, self.label, "vector-rectangle"),
            (TRAIN, self.train, "chart-line"),
            (REVIEW, self.review, "clipboard-check-outline"),
            (COMPARE, self.compare, "view-grid-outline"),
        ):
            self.addTab(workspace, theme.icon(icon, theme.MUTED), place)
            actions.on(place, partial(self.show_workspace, place))
        self.runs = QComboBox(placeholderText="No run yet")
        self.runs.setFixedWidth(340)
        self.runs.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.runs.setToolTip("The run whose weights, suspects and detections every workspace shows")
        badges = [text("Synthetic sample, with planted label errors", "badge")] * is_sample(folder)
        self.setCornerWidget(panel(row(*badges, self.runs), margin=3))

        actions.on("undo", session.undo)
        actions.on("redo", session.redo)
        actions.on("previous", partial(session.step, -1))
        actions.on("next", partial(session.step, 1))
        self.currentChanged.connect(self._enter)
        session.workspace_wanted.connect(self.show_workspace)
        session.labels_changed.connect(self._show_standing)
        session.queue_changed.connect(self._show_standing)
        session.queue_changed.connect(self._list_runs)
        self.runs.activated.connect(lambda: session.choose_run(self.runs.currentData()))
        self._enter(0)
        self._list_runs()
        self._show_standing()

    def show_workspace(self, place: str) -> None:
        self.setCurrentIndex(WORKSPACES.index(place))

    def _enter(self, index: int) -> None:
        self._actions["draw"].setChecked(False)
        self._actions.enter(WORKSPACES[index])

    def _list_runs(self) -> None:
        self.runs.clear()
        for run_id, title in reversed(self.session.run_titles.items()):
            self.runs.addItem(title, run_id)
        self.runs.setCurrentIndex(self.runs.findData(self.session.run and self.session.run.id))
        self.runs.setEnabled(self.runs.count() > 0)

    def _show_standing(self) -> None:
        project, likely = self.session.project, len(self.session.queue.likely())
        self.setTabText(WORKSPACES.index(REVIEW), f"{REVIEW} ({likely:,})" if likely else REVIEW)
        self._actions.allow(self.session.run, "export_suspects")
        self._actions.allow(self.session.run and not self.session.run.imported, "predict")
        for name, step in (("undo", history.next_undo(project)), ("redo", history.next_redo(project))):
            self._actions.allow(step, name)
            self._actions[name].setText(f"{name.title()}: {step.title}" if step else name.title())

    def shut(self) -> None:
        stop_all(self)
        self.session.close()
