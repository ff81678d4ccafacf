"""The objects behind a number, as a grid of crops."""

import numpy as np
from PySide6.QtCore import QSize

from app import theme
from app.actions import LABEL
from app.canvas.shapes import Shape, rect_of
from app.cards import Card, Cards, surroundings
from app.session import Session
from core.boxes import Array


class Crops(Cards):
    """Of some of the run's objects. A double click shows one in Label."""

    def __init__(self, session: Session, empty_text: str, side: int = 96) -> None:
        super().__init__(session.pictures, self._card, QSize(side, side), lines_below=1)
        self._session, self.empty_text = session, empty_text
        self.rows: Array = np.zeros(0, int)
        self._title, self._captions = "", dict[int, str]()
        self._groups: Array | None = None
        self.setToolTip("Double-click an object to see it in Label")
        self.opened.connect(self._open)
        session.classes_changed.connect(self.refresh)

    def show_rows(self, title: str, rows: Array, groups: Array | None = None, captions: dict | None = None) -> None:
        """`rows` are of the run's snapshot. Each is captioned by its group, if there are any, or else by its class."""
        self.rows, self._title, self._groups, self._captions = rows, title, groups, captions or {}
        self._objects = self._session.run.snapshot.objects if self._session.run else None
        self.set_count(len(rows))

    def _card(self, position: int) -> Card:
        assert self._objects
        session, row = self._session, self.rows[position]
        image, class_id = session.project.image(int(self._objects.image_ids[row])), int(self._objects.class_ids[row])
        rect = rect_of(self._objects.corners(row))
        caption = session.class_name(class_id) if self._groups is None else self._captions[self._groups[position]]
        shapes = [Shape(rect, session.class_colour(class_id))]
        return Card(image, [(caption, theme.MUTED)], surroundings(rect, image, 1.8), shapes)

    def _open(self, position: int) -> None:
        assert self._objects
        row = self.rows[position]
        self._session.show_boxes(self._title, self._objects[self.rows])
        self._session.go_to(int(self._objects.image_ids[row]))
        self._session.select(int(self._objects.ids[row]))
        self._session.workspace_wanted.emit(LABEL)
