"""Several detectors on one image: side by side with linked zoom, or overlaid."""

import math
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QResizeEvent
from PySide6.QtWidgets import QGridLayout, QWidget

from app import theme
from app.canvas.shapes import DASHED, DOTTED, SOLID, Shape, rect_of
from app.canvas.view import ImageView
from app.session import Session
from app.widgets import column, yielding_text
from core.analysis.metrics import judge
from core.boxes import Boxes
from core.project.store import State
from core.wording import counted

HIT, MISS, FALSE_ALARM = theme.LOW, theme.YELLOW, theme.HIGH


class Source(NamedTuple):
    title: str
    detections: Boxes | None  # None where it has not been run


class Pane(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.title, self.view = yielding_text(), ImageView(session.pictures)
        layout = column(self.title, self.view, grow=self.view)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        self.setLayout(layout)


def source_colour(index: int) -> QColor:
    others = [colour for colour in map(theme.nth_colour, range(1, 9)) if colour != MISS]
    return others[(index - 1) % len(others)] if index else theme.WHITE


class Panes(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self.panes: list[Pane] = []
        self._arranged: tuple[int, int] | None = None
        self._arrange(1)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange(len(self.panes))

    def _arrange(self, count: int) -> None:
        """In as many columns as show the image largest."""
        image = self._session.image
        shape = image.width / image.height if image else 1
        columns = max(
            range(1, count + 1), key=lambda n: min(self.width() / n, shape * self.height() / math.ceil(count / n))
        )
        if (count, columns) == self._arranged:
            return
        self._arranged = count, columns
        while len(self.panes) > count:
            pane = self.panes.pop()
            self._grid.removeWidget(pane)
            pane.hide()
            pane.deleteLater()
        while len(self.panes) < count:
            self.panes.append(Pane(self._session))
            self.panes[-1].view.looked.connect(self._look_at)
        for index, pane in enumerate(self.panes):
            self._grid.addWidget(pane, *divmod(index, columns))

    def _look_at(self, region: QRectF) -> None:
        for pane in self.panes:
            pane.view.look_at(region)

    def show_sources(self, sources: list[Source], overlaid: bool) -> None:
        """An overlay tells the sources apart by colour, and marks the misses of the first."""
        self._arrange(1 if overlaid else len(sources))
        drawn = [self._drawn(source, source_colour(i) if overlaid else None) for i, source in enumerate(sources)]
        if overlaid:
            others = [shape._replace(caption="") for _, shapes in drawn[1:] for shape in shapes if shape.line != DASHED]
            drawn = [(drawn[0][0], others + drawn[0][1])]
        for pane, (title, shapes) in zip(self.panes, drawn, strict=True):
            pane.title.setText(title)
            pane.view.show_image(self._session.image)
            pane.view.show_shapes(shapes)
        self._look_at(self.panes[0].view.region)

    def _drawn(self, source: Source, colour: QColor | None) -> tuple[str, list[Shape]]:
        session, found = self._session, source.detections
        assert session.image
        if found is None:
            return f"{source.title}: not run on this image", []

        def shape(boxes: Boxes, row: int, own: QColor, line: Qt.PenStyle, score: bool = True) -> Shape:
            caption = f"{boxes.scores[row]:.2f}" if score else ""
            return Shape(rect_of(boxes.corners(row)), own, caption, line=line)

        if not session.image.labelled:
            colours = [colour or session.class_colour(class_id) for class_id in found.class_ids.tolist()]
            shapes = [shape(found, row, each, SOLID) for row, each in enumerate(colours)]
            return f"{source.title}: {len(found)} detected", shapes
        stored = session.objects
        boxes = Boxes.of([each.corners for each in stored], [each.class_id for each in stored], session.image.id)
        ignored = np.array([each.crowd or each.state is State.FLAGGED for each in stored], bool)
        labels = boxes[~ignored]
        found, label_rows = judge(found, labels, boxes[ignored])
        hits, alarms = np.flatnonzero(label_rows >= 0).tolist(), np.flatnonzero(label_rows < 0).tolist()
        misses = np.setdiff1d(np.arange(len(labels)), label_rows).tolist()
        tally = f"{counted(len(hits), 'hit')}, {len(misses)} missed, {len(alarms)} false"
        return f"{source.title}: {tally}", [
            *(shape(labels, row, MISS, DASHED, score=False) for row in misses),
            *(shape(found, row, colour or FALSE_ALARM, DOTTED) for row in alarms),
            *(shape(found, row, colour or HIT, SOLID) for row in hits),
        ]
