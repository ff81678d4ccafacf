"""The editor joined to the session: the current image's labels and suggestions."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox

from app import theme
from app.actions import ARROWS
from app.canvas.commands import LabelCommands
from app.canvas.editor import BODY, FAR_CORNER, BoxEditor, Handle
from app.canvas.shapes import Shape, rect_of
from app.session import Session
from core.project.store import State, StoredObject

_STATE_MARKS = {State.UNREVIEWED: "", State.VERIFIED: " ✓", State.FLAGGED: " ⚑"}
_LONG_NUDGE = 10


def label_shape(session: Session, stored: StoredObject, faint: bool = False) -> Shape:
    marks = " (crowd)" * stored.crowd + _STATE_MARKS[stored.state] + " ✎" * bool(stored.note)
    name, colour = session.class_name(stored.class_id), session.class_colour(stored.class_id)
    return Shape(rect_of(stored.corners), colour, name + marks, stored.id, faint=faint)


class LabelCanvas(BoxEditor):
    def __init__(
        self, commands: LabelCommands, place: str, shapes: Callable[[], list[Shape]], may_nudge: Callable[[], object]
    ) -> None:
        """While it may not nudge, the arrow keys turn the page."""
        super().__init__(commands.session.pictures)
        self._commands, self._make_shapes, self._may_nudge = commands, shapes, may_nudge
        self._session = session = commands.session
        self._actions = actions = commands.actions
        self.picked.connect(lambda ids: session.select(*ids))
        self.drawn.connect(commands.draw)
        self.moved.connect(commands.move)
        actions["draw"].toggled.connect(self.set_drawing)
        actions["hide_boxes"].toggled.connect(self.refresh)
        actions.serve_canvas(self)
        self.answer_zoom_keys(actions, place)
        for arrow, step in ARROWS.items():
            by = QPointF(*step)
            actions.on(f"nudge_{arrow}", partial(self._nudge, BODY, by), place)
            actions.on(f"push_{arrow}", partial(self._nudge, BODY, by * _LONG_NUDGE), place)
            actions.on(f"stretch_{arrow}", partial(self._nudge, FAR_CORNER, by), place)
        session.image_changed.connect(self.cancel_drag)
        for changed in (session.selection_changed, session.run_changed, session.listing_changed):
            changed.connect(self.refresh)

    def _nudge(self, handle: Handle, by: QPointF) -> None:
        if self._may_nudge():
            self._commands.move(self.nudged(handle, by), nudging=True)
        else:
            self._actions["next" if by.x() + by.y() > 0 else "previous"].trigger()

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def refresh(self) -> None:
        if self.isVisible():
            self.show_image(self._session.image)
            hidden = self._actions["hide_boxes"].isChecked()
            self.show_selection([] if hidden else self._make_shapes(), self._session.selection)


class ClassChooser(QComboBox):
    """Every class, for those past the ninth key."""

    def __init__(self, session: Session, chosen: Callable[[int], object]) -> None:
        super().__init__()
        self._session = session
        self.setToolTip("Relabel as this class (1 to 9)")
        self.setPlaceholderText("Relabel as…")
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(10)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.activated.connect(chosen)
        self.activated.connect(lambda: self.setCurrentIndex(-1))
        session.classes_changed.connect(self._fill)
        self._fill()

    def _fill(self) -> None:
        self.clear()
        for number, (class_id, name) in enumerate(self._session.classes.items(), 1):
            swatch = theme.icon("square-rounded", self._session.class_colour(class_id))
            self.addItem(swatch, f"{number}  {name}" if number < 10 else name)
