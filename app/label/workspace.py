"""Browsing and editing."""

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFrame, QScrollArea, QStackedWidget, QWidget

from app import theme
from app.actions import LABEL
from app.canvas.commands import LabelCommands
from app.canvas.labels import LabelCanvas, label_shape
from app.canvas.shapes import DASHED, Shape, rect_of
from app.label.browser import Browser
from app.label.classes import ClassPanel
from app.label.inspector import Inspector, weight_text
from app.label.overview import Overview
from app.label.suggesting import SuggestionPanel
from app.label.table import ObjectTable
from app.widgets import STRETCH, Choice, action_button, column, panel, row, slider, split, text, yielding_text
from core.analysis.suspects import LIKELY, Kind
from core.project.filters import SUSPECTED

BY_CLASS, BY_WEIGHT, BY_SUSPICION = "Colour by class", "Colour by weight", "Colour by suspicion"
_LEGENDS = {
    BY_CLASS: "",
    BY_WEIGHT: "Blue counts less than 1, orange more, grey not at all",
    BY_SUSPICION: "The more orange, the more suspect",
}


class LabelWorkspace(QWidget):
    def __init__(self, commands: LabelCommands) -> None:
        super().__init__()
        self._session = session = commands.session
        self._actions = actions = commands.actions
        self._heading = 1  # the way that the user is paging
        self._last_position = 0
        self.colouring = Choice([(each, each) for each in _LEGENDS], letters=13)
        self.round = slider(1, 1, 1, "Replays the weights, round by round")
        self.round.setPageStep(1)
        self.round.setFixedWidth(130)
        self.browser, self.inspector = Browser(session), Inspector(commands)
        self.classes, self.suggestions = ClassPanel(commands), SuggestionPanel(session, actions)
        self.canvas = LabelCanvas(commands, LABEL, self._shapes, may_nudge=lambda: session.selection)
        self.table, self.overview = ObjectTable(session), Overview(session)
        self._caption, self._legend, self._round_name = yielding_text("muted"), text(role="muted"), text()
        tools = row(
            action_button(actions["draw"], "Draw"),
            action_button(actions["verify_image"], "Verify"),
            *(action_button(actions[name]) for name in ("copy_on", "undo", "redo", "fit")),
            STRETCH,
            self.colouring,
            action_button(actions["table"], "Objects"),
            action_button(actions["overview"], "Overview"),
        )
        footer = row(self._caption, self._legend, self._round_name, self.round, grow=self._caption)
        picture = panel(column(self.canvas, footer, grow=self.canvas), margin=0)
        self._pages = QStackedWidget()
        self._pages.addWidget(split("table", {picture: 420, self.table: 200}, down=True))
        self._pages.addWidget(self.overview)
        side = QScrollArea(widgetResizable=True)
        side.setFrameShape(QFrame.Shape.NoFrame)
        side.setMinimumWidth(250)
        side.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        side.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        side.setWidget(panel(column(self.classes, self.suggestions, self.inspector, grow=self.inspector), margin=0))
        layout = row(split("label", {self.browser: 250, panel(column(tools, self._pages)): 840, side: 270}))
        layout.setContentsMargins(0, 0, 0, 0)
        self.setLayout(layout)

        self._prefetching = QTimer(self, singleShot=True, interval=20)  # once the image itself is on screen
        self._prefetching.timeout.connect(self._prefetch)
        self.colouring.activated.connect(self._recolour)
        self.round.valueChanged.connect(self._replay)
        self.overview.left.connect(actions["overview"].toggle)
        actions["overview"].setChecked(False)
        for name in ("table", "overview"):
            actions[name].toggled.connect(self._arrange)
        session.run_changed.connect(self._list_rounds)
        session.selection_changed.connect(self._describe)
        session.image_changed.connect(self._turned)
        self._arrange()
        self._list_rounds()
        self._describe()

    def showEvent(self, event: QShowEvent) -> None:
        self.canvas.setFocus()
        self._prefetching.start()

    def _arrange(self) -> None:
        self.table.setVisible(self._actions["table"].isChecked())
        self._pages.setCurrentIndex(self._actions["overview"].isChecked())
        if self._actions["overview"].isChecked():
            self._session.select()
        self.canvas.setFocus()

    def _turned(self) -> None:
        position = self._session.position or 0
        self._heading, self._last_position = -1 if position == self._last_position - 1 else 1, position
        self._prefetching.start()

    def _prefetch(self) -> None:
        if self.isVisible():
            for image in filter(None, (self._session.neighbour(self._heading * by) for by in (1, 2))):
                self.canvas.prefetch(image)

    def _replay(self, number: int) -> None:
        if self._session.round and number != self._session.round.number:
            self.colouring.setCurrentText(BY_WEIGHT)
            self._session.show_round(number)

    def _list_rounds(self) -> None:
        run, shown = self._session.run, self._session.round
        for widget in (self.round, self._round_name):
            widget.setVisible(run is not None and not run.imported)
        if run and shown:
            self.round.blockSignals(True)
            self.round.setMaximum(len(run.rounds))
            self.round.setValue(shown.number)
            self.round.blockSignals(False)
            self._round_name.setText(f"Round {shown.number}, {shown.stage}")
        self._recolour()

    def _recolour(self) -> None:
        colouring = self.colouring.currentText()
        known = self._session.run or colouring == BY_CLASS
        self._legend.setText(_LEGENDS[colouring] if known else "Train first: these colours come from the detectors")
        self.canvas.refresh()

    def _describe(self) -> None:
        if image := self._session.image:
            self._caption.setText(f"{image.path.name} · {image.width} × {image.height} · {image.status}")

    def _shapes(self) -> list[Shape]:
        session, colouring = self._session, self.colouring.currentText()
        if session.image is None:
            return []
        ids = np.array([stored.id for stored in session.objects], int)
        shapes = [label_shape(session, stored, faint=session.dims(stored)) for stored in session.objects]
        if colouring == BY_WEIGHT:
            shapes = [
                shape._replace(colour=theme.weight_colour(weight), caption=f"{shape.caption} {weight_text(weight)}")
                for shape, weight in zip(shapes, session.facts.weight(ids).tolist(), strict=True)
            ]
        suspects = session.queue.undecided(session.image.id)
        if colouring == BY_SUSPICION:
            colours = {each.object_id: theme.blend(theme.WHITE, theme.HIGH, each.score) for each in suspects}
            shapes = [shape._replace(colour=colours.get(shape.object_id, theme.WHITE)) for shape in shapes]
        for number, each in session.suggested.items():
            caption = f"{session.class_name(each.class_id)}? {each.score:.2f}"
            colour = session.class_colour(each.class_id)
            shapes.append(Shape(rect_of(each.corners), colour, caption, number, DASHED, caption_below=True))
        if session.filter.title == SUSPECTED or colouring == BY_SUSPICION:
            shapes += [
                Shape(rect_of(each.corners), theme.blend(theme.WHITE, theme.HIGH, each.score), "no label", line=DASHED)
                for each in suspects
                if each.kind is Kind.MISSING and each.score >= LIKELY
            ]
        return shapes
