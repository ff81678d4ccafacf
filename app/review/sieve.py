"""Which suspects are listed, and how far the review has come."""

import numpy as np
from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from app.filters import ClassFilter, SplitFilter
from app.session import Session
from app.widgets import Choice, column, row, text, yielding_text
from app.worker import ProgressBar
from core.analysis.suspect_table import KINDS
from core.analysis.suspects import TITLES
from core.boxes import Array
from core.formats.dataset import SPLITS
from core.project.index import looked_up


class Sieve(QWidget):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.kind = Choice([("All kinds", None), *((title, KINDS.index(kind)) for kind, title in TITLES.items())], 11)
        self.class_filter, self.split = ClassFilter(session), SplitFilter(session)
        self._applied = session.filter.class_id, session.filter.split
        self.progress, self.outlook, self._bar = text(role="muted"), yielding_text(), ProgressBar()
        self.outlook.setToolTip("From the suspects' chances, corrected by how your decisions have gone so far")
        self._bar.setToolTip("Your decisions, against those and the likely errors that are left")
        standing = column(row(self.outlook, self.progress, grow=self.outlook), self._bar)
        standing.setSpacing(3)
        layout = row(self.kind, self.class_filter, self.split, standing, grow=standing)
        layout.setContentsMargins(0, 0, 0, 0)
        self.setLayout(layout)

        self._counting = QTimer(self, singleShot=True, interval=60)  # after the next suspect is on screen
        self._counting.timeout.connect(self._count)
        self.kind.activated.connect(self.changed)
        session.filter_applied.connect(self._follow_filter)
        session.labels_changed.connect(self._counting.start)
        session.queue_changed.connect(self._counting.start)

    def showEvent(self, event: QShowEvent) -> None:
        self._count()

    def _follow_filter(self) -> None:
        if self._applied != (now := (self._session.filter.class_id, self._session.filter.split)):
            self._applied = now
            self.changed.emit()

    def rows(self) -> Array:
        session, table = self._session, self._session.queue.table
        passing = np.ones(len(table), bool)
        if (kind := self.kind.currentData()) is not None:
            passing &= table.kinds == kind
        if session.filter.class_id is not None:
            passing &= table.class_ids == session.filter.class_id
        if session.filter.split:
            passing &= looked_up(session.images.splits, table.image_ids, -1) == SPLITS.index(session.filter.split)
        return session.queue.order[passing[session.queue.order]]

    def _count(self) -> None:
        if self.isVisible():
            queue = self._session.queue
            undecided, likely = int(np.count_nonzero(queue.open)), int(np.count_nonzero(queue.likely))
            decided = len(queue.order) - undecided
            self.progress.setText(
                f"{decided:,} decided · {likely:,} likely errors · {undecided - likely:,} less likely"
            )
            self.outlook.setText((self._session.run and self._session.run.caveat) or str(queue.outlook()))
            self._bar.show_fraction(decided / (decided + likely) if likely else 1)
