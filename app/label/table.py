"""Every object that passes the filter, in a table that sorts by any column."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QItemSelection, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QHeaderView, QTableView

from app.label.inspector import weight_text
from app.session import Session
from app.widgets import style_table
from core.boxes import Array
from core.project.facts import VERDICTS, in_order_of

Index = QModelIndex | QPersistentModelIndex
HEADINGS = {
    "Image": "In the order of import",
    "Class": "As it is labelled now",
    "Size": "Width and height in pixels; sorts by area",
    "Weight": "How much it counted in the round on the slider, 1 being average",
    "Rounds missed": "How many of the run's detectors did not find it",
    "Suspicion": "The chance that the label is wrong",
    "Verdict": "What a person has said of it",
    "Note": "Press N to write one",
}
_DISPLAY, _TOOL_TIP = Qt.ItemDataRole.DisplayRole.value, Qt.ItemDataRole.ToolTipRole.value
_WIDTHS = (140, 100, 80, 72, 118, 88, 82)


class _Rows(QAbstractTableModel):
    def __init__(self, session: Session, parent: QTableView) -> None:
        super().__init__(parent)
        self._session = session
        self.ids: Array = np.zeros(0, np.int32)
        self.texts: dict[int, list[str]] = {}  # of the rows that have been shown

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.ids)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(HEADINGS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if orientation == Qt.Orientation.Horizontal and role in (_DISPLAY, _TOOL_TIP):
            return list(HEADINGS.items())[section][role == _TOOL_TIP]
        return None

    def data(self, index: Index, role: int = 0) -> Any:
        if role != _DISPLAY:
            return None
        if index.row() not in self.texts:
            self.texts[index.row()] = self._texts_of(int(self.ids[index.row()]))
        return self.texts[index.row()][index.column()]

    def _texts_of(self, object_id: int) -> list[str]:
        session, facts, ids = self._session, self._session.facts, np.array([object_id])
        stored = session.project.find_object(object_id)
        if stored is None:
            return ["deleted", *[""] * len(_WIDTHS)]
        (x0, y0, x1, y1), missed, suspicion = stored.corners, facts.rounds_missed(ids)[0], facts.suspicion(ids)[0]
        return [
            session.project.image(stored.image_id).path.name,
            session.class_name(stored.class_id),
            f"{x1 - x0:.0f} × {y1 - y0:.0f}",
            weight_text(facts.weight(ids)[0]),
            "–" if math.isnan(missed) else f"{missed:.0f}",
            "–" if math.isnan(suspicion) else f"{suspicion:.0%}",
            VERDICTS[facts.verdict(ids)[0]],
            stored.note or "",
        ]


class ObjectTable(QTableView):
    """An edit changes what a row says, but no row moves until the table is sorted or filtered again."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._following = session, False
        self.rows = _Rows(session, self)
        self._highest_id, self._just_shown = 0, False
        self.setModel(self.rows)
        style_table(self)
        self.setTabKeyNavigation(False)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        for section, width in enumerate(_WIDTHS):
            self.setColumnWidth(section, width)
        header = self.horizontalHeader()
        header.resizeSection(len(_WIDTHS), 60)
        header.setSortIndicator(0, Qt.SortOrder.AscendingOrder)
        header.setSortIndicatorShown(True)
        header.sortIndicatorChanged.connect(self._sort)
        header.sortIndicatorChanged.connect(self.scrollToTop)
        header.sectionPressed.disconnect()  # or a click selects a million cells
        session.listing_changed.connect(self._sort)
        session.run_changed.connect(self._sort)
        session.labels_changed.connect(self._take_edits)
        session.selection_changed.connect(self._follow)

    def showEvent(self, event: QShowEvent) -> None:
        self._just_shown = True
        self._sort()

    def _sort(self) -> None:
        if not self.isVisible():
            return
        session, facts, header = self._session, self._session.facts, self.horizontalHeader()
        noted = session.project.noted("objects")
        columns: list[Callable[[Array], Array]] = [
            *(facts.image, partial(facts.class_place, class_names=session.classes), facts.area, facts.weight),
            *(facts.rounds_missed, facts.suspicion, facts.verdict, lambda ids: ~np.isin(ids, noted)),
        ]
        column = columns[header.sortIndicatorSection()]
        ids, descending = session.listing.object_ids(session.index), header.sortIndicatorOrder().value > 0
        self._highest_id = int(session.index.ids.max(initial=0))
        session.errands.start("sort", lambda *_: in_order_of(column(ids), ids, descending), self._show)

    def _show(self, ids: Array) -> None:
        self.rows.beginResetModel()
        self.rows.ids, self.rows.texts = ids, {}
        self.rows.endResetModel()
        if self._just_shown:
            self._just_shown = False
            self._follow()

    def _take_edits(self) -> None:
        if not self.isVisible():
            return
        session, count = self._session, len(self.rows.ids)
        drawn = [each for each in session.objects if each.id > self._highest_id]
        self._highest_id = max([self._highest_id, *(each.id for each in drawn)])
        known = len(session.index.image_ids)
        if new := [each.id for each in drawn if each.id < known and session.listing.admits(each.id, each.class_id)]:
            self.rows.beginInsertRows(QModelIndex(), count, count + len(new) - 1)
            self.rows.ids = np.append(self.rows.ids, np.array(new, np.int32))
            self.rows.endInsertRows()
        self.rows.texts = {}
        self.viewport().update()

    def _follow(self) -> None:
        if self.isVisible() and not self._following:
            self._following, stored = True, self._session.selected
            if rows := np.flatnonzero(self.rows.ids == stored.id).tolist() if stored else []:
                self.setCurrentIndex(self.rows.index(rows[0], 0))
            else:
                self.clearSelection()
            self._following = False

    def selectionChanged(self, selected: QItemSelection, deselected: QItemSelection) -> None:
        super().selectionChanged(selected, deselected)
        if not (self._following or selected.isEmpty()):
            self._following = True
            if stored := self._session.project.find_object(int(self.rows.ids[selected.first().top()])):
                self._session.go_to(stored.image_id, stored.id)
            self._following = False
