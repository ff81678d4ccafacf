"""The objects behind a number, as a grid of crops."""

import numpy as np
from PySide6.QtCore import QSize

from app import theme
from app.canvas.shapes import Shape, rect_of
from app.cards import Card, Cards, surroundings
from app.session import Session
from core.boxes import Array


class Crops(Cards):
    """Of some of the run's objects, as they are labelled now. A double click shows one in Label."""

    def __init__(self, session: Session, empty_text: str, side: int = 96) -> None:
        super().__init__(session.pictures, self._card, QSize(side, side), lines_below=1)
        self._session, self.empty_text = session, empty_text
        self.rows: Array = np.zeros(0, int)
        self._title, self._captions = "", dict[int, str]()
        self._groups: Array | None = None
        self.setToolTip("Double-click an object to see it in Label")
        self.opened.connect(self._open)
        session.classes_changed.connect(self.refresh)
        session.labels_changed.connect(self.refresh)

    def show_rows(self, title: str, rows: Array, groups: Array | None = None, captions: dict | None = None) -> None:
        """`rows` are of the run's snapshot. Each is captioned by its group, if there are any, or else by its class."""
        self.rows, self._title, self._groups, self._captions = rows, title, groups, captions or {}
        self.set_count(len(rows))

    def _card(self, position: int) -> Card:
        session, row = self._session, self.rows[position]
        assert session.run
        image = session.project.image(int(session.run.roster.image_ids[row]))
        stored = session.project.find_object(int(session.run.roster.ids[row]))
        if stored is None:
            return Card(image, [("deleted since", theme.MUTED)], faded=True)
        caption = (
            session.class_name(stored.class_id) if self._groups is None else self._captions[self._groups[position]]
        )
        shape = Shape(rect_of(stored.corners), session.class_colour(stored.class_id))
        return Card(image, [(caption, theme.MUTED)], surroundings(shape.rect, image, 1.8), [shape])

    def _open(self, position: int) -> None:
        session, row = self._session, self.rows[position]
        assert session.run
        session.show_rows(self._title, self.rows)
        session.go_to(int(session.run.roster.image_ids[row]), int(session.run.roster.ids[row]))
