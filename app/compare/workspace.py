"""Comparing detectors: the members of one run, or one run with others."""

from PySide6.QtWidgets import QMenu, QPushButton

from app import theme
from app.actions import TRAIN, Actions
from app.compare.analysis import AnalysisPage
from app.compare.detections import DetectionsPage
from app.compare.diversity import DiversityPage
from app.session import Session
from app.widgets import EmptyOr, action_button, button, centred, pages, panel, row, text
from core.wording import counted


class CompareWorkspace(EmptyOr):
    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__()
        self._session = session
        self.detections, self.diversity = DetectionsPage(session, actions), DiversityPage(session)
        self.analysis = AnalysisPage(session)
        self.pages = pages({"Detections": self.detections, "Diversity": self.diversity, "Analysis": self.analysis})
        self.rivals = QMenu(self)
        self._compare = QPushButton(theme.icon("compare-horizontal"), "")
        self._compare.setMinimumWidth(210)
        self._compare.setMenu(self.rivals)
        importing = actions["import_predictions"]
        self.pages.setCornerWidget(panel(row(self._compare, action_button(importing, "Import predictions…")), margin=0))
        self.set_pages(
            centred(
                text("No detectors yet", "heading"),
                text(
                    "Each round of training adds one to compare. Another program's predictions can join them.", "muted"
                ),
                button("Go to Train", lambda: session.workspace_wanted.emit(TRAIN), role="primary"),
                action_button(importing, "Import predictions…"),
            ),
            self.pages,
        )
        self.rivals.triggered.connect(self._choose_rivals)
        session.run_changed.connect(self._list_rivals)
        self._list_rivals()

    def _list_rivals(self) -> None:
        session = self._session
        self.show_content(session.run is not None)
        self.pages.setTabVisible(1, not (session.run and session.run.imported))
        self.rivals.clear()
        for run_id, other in reversed(session.runs.items()):
            if session.run and run_id != session.run.id:
                action = self.rivals.addAction(other.title.replace("&", "&&"))
                action.setData(run_id)
                action.setCheckable(True)
                action.setChecked(any(rival.id == run_id for rival in session.rivals))
        self._compare.setEnabled(not self.rivals.isEmpty())
        count = len(session.rivals)
        self._compare.setText(f"Compared with {counted(count, 'run')}" if count else "Compare with other runs")

    def _choose_rivals(self) -> None:
        self._session.compare_with(sorted(action.data() for action in self.rivals.actions() if action.isChecked()))
