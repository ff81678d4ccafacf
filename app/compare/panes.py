"""The ensemble and the detectors that it was picked from, or several runs, side by side on one image."""

import math

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QGridLayout, QSizePolicy, QWidget

from app import theme
from app.canvas.shapes import Shape, rect_of
from app.canvas.view import ImageView
from app.session import Session
from app.widgets import column, text
from core.boxes import Boxes


class Pane(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.title, self.view = text(), ImageView()
        self.title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        layout = column(self.title, self.view, grow=self.view)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        self.setLayout(layout)


class Panes(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self.panes: list[Pane] = []
        self._arrange(1)

    def _arrange(self, count: int) -> None:
        while len(self.panes) > count:
            pane = self.panes.pop()
            self._grid.removeWidget(pane)
            pane.deleteLater()
        while len(self.panes) < count:
            self.panes.append(Pane())
            self.panes[-1].view.looked.connect(self._look_at)
        for index, pane in enumerate(self.panes):
            self._grid.addWidget(pane, *divmod(index, math.ceil(math.sqrt(count))))

    def _look_at(self, region: QRectF) -> None:
        for pane in self.panes:
            pane.view.look_at(region)

    def show_detections(self, min_score: float) -> None:
        session = self._session
        run, image = session.run, session.image
        if run is None or image is None:
            return
        if session.rivals or run.imported:
            sources = {each.title: (each, each.fused([image.id])) for each in (run, *session.rivals)}
        else:
            sources = {"Ensemble": (run, run.fused([image.id]))}
            for pick in run.picks:
                standing = "not picked" if pick.weight is None else f"member, lambda {pick.weight:.2f}"
                sources[f"Round {pick.round}, {standing}"] = run, run.detections(pick.round, [image.id])
        if len(sources) != len(self.panes):
            self._arrange(len(sources))
        labels = [
            Shape(rect_of(stored.corners), QColor(theme.PROPOSAL), dashed=True, faint=True)
            for stored in session.objects
        ]
        for pane, (title, (source, detections)) in zip(self.panes, sources.items(), strict=True):
            shapes = self._shapes(detections[detections.scores >= min_score])
            pane.title.setText(f"{title}: {f'{len(shapes)} detected' if source.knows(image.id) else 'not run here'}")
            pane.view.show_image(image, session.pictures)
            pane.view.show_shapes(labels + shapes)

    def _shapes(self, detections: Boxes) -> list[Shape]:
        return [
            Shape(rect_of(detections.corners(i)), theme.class_colour(int(detections.class_ids[i])), f"{score:.2f}")
            for i, score in enumerate(detections.scores)
        ]
