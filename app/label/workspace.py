"""Browsing and editing."""

from dataclasses import replace

from PySide6.QtWidgets import QComboBox, QSizePolicy, QSplitter

from app import theme
from app.actions import LABEL
from app.canvas.labels import ClassChooser, LabelCanvas, LabelCommands, label_shape
from app.canvas.shapes import Shape, rect_of
from app.label.browser import Browser
from app.label.inspector import Inspector, weight_text
from app.session import SUSPECTED
from app.widgets import STRETCH, action_button, column, fill_splitter, panel, row, text
from core.analysis.suspects import Kind

BY_CLASS, BY_WEIGHT, BY_SUSPICION = "Colour by class", "Colour by weight", "Colour by suspicion"
_LEGENDS = {
    BY_CLASS: "",
    BY_WEIGHT: "Blue counts less than 1, white 1, orange more; grey has no weight",
    BY_SUSPICION: "The more orange, the more suspect",
}


class LabelWorkspace(QSplitter):
    def __init__(self, commands: LabelCommands) -> None:
        super().__init__()
        self._session = session = commands.session
        actions = commands.actions
        self.colouring, self.round = QComboBox(), QComboBox()
        self.colouring.addItems(list(_LEGENDS))
        self.round.setToolTip("The round whose weights and undetected objects are shown")
        self.round.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.browser, self.inspector = Browser(session), Inspector(session, actions)
        self.canvas = LabelCanvas(commands, self._shapes)
        self._caption, self._legend = text(role="muted"), text(role="muted")
        self._caption.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        actions["draw"].setIconText("Draw")
        tools = row(
            action_button(actions["draw"], titled=True),
            ClassChooser(commands),
            *(action_button(actions[name]) for name in ("add_class", "undo", "redo", "verify_image", "fit")),
            STRETCH,
            self.colouring,
            self.round,
        )
        footer = row(self._caption, self._legend, grow=self._caption)
        middle = panel(column(tools, self.canvas, footer, grow=self.canvas))
        fill_splitter(self, {self.browser: 280, middle: 820, self.inspector: 260})

        self.canvas.answer_zoom_keys(actions, LABEL)
        self.colouring.activated.connect(self._recolour)
        self.round.activated.connect(self._choose_round)
        session.run_changed.connect(self._list_rounds)
        session.selection_changed.connect(self._describe)
        self._list_rounds()
        self._describe()

    def _choose_round(self, index: int) -> None:
        self._session.show_round(index + 1)

    def _list_rounds(self) -> None:
        run, shown = self._session.run, self._session.round
        self.round.clear()
        self.round.setVisible(run is not None)
        if run and shown:
            self.round.addItems([f"Round {r.number}, {r.stage}" for r in run.rounds])
            self.round.setCurrentIndex(shown.number - 1)
        self._recolour()

    def _recolour(self) -> None:
        colouring = self.colouring.currentText()
        known = self._session.run or colouring == BY_CLASS
        self._legend.setText(_LEGENDS[colouring] if known else "Train first: these colours come from the detectors")
        self.canvas.refresh()

    def _describe(self) -> None:
        if image := self._session.image:
            self._caption.setText(
                f"{image.path.name} · {image.width} × {image.height} · {image.split} · {image.status}"
            )

    def _shapes(self) -> list[Shape]:
        session, colouring = self._session, self.colouring.currentText()
        if session.image is None:
            return []
        suspicion = {suspect.object_id: suspect.score for suspect in session.queue.undecided(session.image.id)}
        wanted = session.filter.object_ids if session.position is not None else None
        shapes = []
        for stored in session.objects:
            shape = label_shape(session, stored)
            if colouring == BY_WEIGHT:
                weight = session.weight_of(stored.id)
                shape = replace(
                    shape, colour=theme.weight_colour(weight), caption=f"{shape.caption} {weight_text(weight)}"
                )
            elif colouring == BY_SUSPICION:
                shape = replace(shape, colour=theme.blend(theme.TEXT, theme.HIGH, suspicion.get(stored.id, 0)))
            shapes.append(replace(shape, faint=wanted is not None and stored.id not in wanted))
        if session.filter.title == SUSPECTED or colouring == BY_SUSPICION:
            shapes += [
                Shape(
                    rect_of(suspect.corners),
                    theme.blend(theme.TEXT, theme.HIGH, suspect.score),
                    f"unlabelled {session.classes[suspect.class_id]}?",
                    dashed=True,
                )
                for suspect in session.queue.likely(session.image.id)
                if suspect.kind is Kind.MISSING
            ]
        return shapes
