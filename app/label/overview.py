"""The dataset at a glance: class balance, box sizes and the problems met on import."""

import numpy as np
from PySide6.QtCore import QPointF, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from app import theme
from app.plot import Plot
from app.session import Session
from app.widgets import column, row, text
from core.formats.dataset import SPLITS
from core.project.filters import Filter
from core.wording import counted

_SIDES = (8, 16, 32, 64, 128, 256)
_SIZES = ("<8", "8–16", "16–32", "32–64", "64–128", "128–256", ">256")
_MOST_CLASSES, _PROBLEMS_SHOWN = 20, 500
_LONGEST_AXIS = 90  # letters of all the class names together


class Overview(QWidget):
    left = Signal()  # for the objects behind a bar

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._class_ids: list[int] = []
        self.summary, self._problem_count = text(wrap=True), text(role="heading")
        self.classes = Plot("Boxes in each class", explanation="Click a bar to see its objects")
        self.sizes = Plot("Box sizes", "side of a square of equal area, in pixels", "Click a bar to see its objects")
        self.problems = QPlainTextEdit(readOnly=True)
        self.problems.setMaximumHeight(110)
        plots = column(self.classes, self.sizes)
        self.setLayout(column(self.summary, plots, row(self._problem_count), self.problems, grow=plots))
        self.classes.clicked.connect(self._show_class)
        self.sizes.clicked.connect(self._show_size)
        for changed in (session.listing_changed, session.labels_changed, theme.announcer.changed):
            changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _size_bands(self) -> np.ndarray:
        areas = self._session.index.areas
        return sum((areas >= side**2).view(np.int8) for side in _SIDES)  # type: ignore[return-value]

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        session, there = self._session, self._session.index.image_ids > 0
        counts = np.bincount(session.index.class_ids[there], minlength=max(session.classes, default=0) + 1)
        self._class_ids = sorted(session.classes, key=lambda class_id: -counts[class_id])[:_MOST_CLASSES]
        letters = _LONGEST_AXIS // max(len(self._class_ids), 1)
        names = [session.classes[class_id][:letters] for class_id in self._class_ids]
        colours = [theme.on_page(session.class_colour(class_id)) for class_id in self._class_ids]
        self.classes.show_bars(names, counts[self._class_ids], colours)
        some = len(session.classes) > _MOST_CLASSES
        self.classes.show_title(f"The {_MOST_CLASSES} commonest classes" if some else "Boxes in each class")
        sizes = np.bincount(self._size_bands()[there], minlength=len(_SIZES))
        self.sizes.show_bars(_SIZES, sizes, [theme.ACCENT] * len(_SIZES))

        images, unlabelled = session.images, session.images.having("unlabelled")
        by_split = np.bincount(np.delete(images.splits, unlabelled) + 1, minlength=len(SPLITS) + 1)[1:]
        labelled = ", ".join(f"{split} {count:,}" for split, count in zip(SPLITS, by_split, strict=True))
        self.summary.setText(
            f"{counted(len(images.ids), 'image')}: {labelled}, unlabelled {len(unlabelled):,}. "
            f"{len(images.having('verified')):,} verified. {counted(int(there.sum()), 'box')} in "
            f"{counted(len(session.classes), 'class')}.\nThe project is in {session.project.folder}"
        )
        total = session.project.problem_count()
        first = f", of which the first {_PROBLEMS_SHOWN}" * (total > _PROBLEMS_SHOWN)
        self._problem_count.setText(f"{counted(total, 'import problem')}{first}" if total else "No import problems")
        self.problems.setPlainText("\n".join(map(str, session.project.problems(_PROBLEMS_SHOWN))))
        self.problems.setVisible(total > 0)

    def _show_class(self, place: QPointF) -> None:
        if 0 <= round(place.x()) < len(self._class_ids):
            self.left.emit()
            self._session.show_filter(Filter(class_id=self._class_ids[round(place.x())]))

    def _show_size(self, place: QPointF) -> None:
        index, band = self._session.index, round(place.x())
        if len(ids := np.flatnonzero((self._size_bands() == band) & (index.image_ids > 0))):
            self.left.emit()
            self._session.show_filter(Filter(f"Size {_SIZES[band]}", index.image_ids[ids], ids))
