"""The lists that set the filter which all workspaces share."""

from app.session import Session
from app.widgets import Choice
from core.formats.dataset import SPLITS


class SplitFilter(Choice):
    def __init__(self, session: Session) -> None:
        super().__init__([("All splits", None), *((split, split) for split in SPLITS)], letters=6)
        self._session = session
        self.activated.connect(lambda: session.filter_by(split=self.currentData()))
        session.listing_changed.connect(self._follow)

    def _follow(self) -> None:
        self.setCurrentIndex(max(self.findData(self._session.filter.split), 0))


class ClassFilter(Choice):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.activated.connect(lambda: session.filter_by(class_id=self.currentData()))
        session.listing_changed.connect(self._follow)
        session.classes_changed.connect(self._fill)
        self._fill()

    def _fill(self) -> None:
        classes = ((name, class_id) for class_id, name in self._session.classes.items())
        self.offer([("All classes", None), *classes], self._session.filter.class_id)

    def _follow(self) -> None:
        self.setCurrentIndex(max(self.findData(self._session.filter.class_id), 0))
