"""The editor joined to the session: the current image's labels, and the commands that change them."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QInputDialog, QWidget

from app import theme
from app.actions import Actions
from app.canvas.editor import BoxEditor
from app.canvas.shapes import Shape, rect_of
from app.session import Session
from core.boxes import Corners
from core.errors import EXPECTED_ERRORS, explain
from core.project import edits
from core.project.store import State, StoredObject

_STATE_MARKS = {State.UNREVIEWED: "", State.VERIFIED: " ✓", State.FLAGGED: " ⚑"}


def label_shape(session: Session, stored: StoredObject) -> Shape:
    if stored.class_id not in session.classes:  # imported from the command line meanwhile
        session.reload_classes()
    caption = session.classes[stored.class_id] + " (crowd)" * stored.crowd + _STATE_MARKS[stored.state]
    return Shape(rect_of(stored.corners), theme.class_colour(stored.class_id), caption, stored.id)


class LabelCommands(QObject):
    """What the editing keys and gestures do, in whichever workspace they are used."""

    def __init__(self, session: Session, actions: Actions, parent: QWidget) -> None:
        super().__init__(parent)
        self.session, self.actions, self._window = session, actions, parent
        actions.on("delete", self._delete)
        actions.on("flag", self._toggle_flag)
        actions.on("deselect", self._deselect)
        actions.on("verify_image", self._verify_image)
        actions.on("add_class", self._add_class)
        for index in range(9):
            actions.on(f"class_{index + 1}", partial(self.choose_class, index))
        session.selection_changed.connect(self._allow)
        self._allow()

    def _allow(self) -> None:
        self.actions.allow(self.session.selected, "delete", "flag")

    def _deselect(self) -> None:
        self.actions["draw"].setChecked(False)
        self.session.select(None)

    def draw(self, corners: Corners) -> None:
        self.actions["draw"].setChecked(False)
        if self.session.drawing_class is None:
            self._add_class()
        image, class_id = self.session.image, self.session.drawing_class
        if image and class_id is not None:
            self.session.edit("draw a box", lambda edit: edits.add_object(edit, image.id, class_id, corners))

    def move(self, object_id: int, corners: Corners) -> None:
        self.session.edit("move a box", lambda edit: edits.move_object(edit, object_id, corners))

    def choose_class(self, index: int) -> None:
        """Relabel the selected box, and draw with this class from now on."""
        if index < len(self.session.classes):
            class_id = self.session.drawing_class = list(self.session.classes)[index]
            if stored := self.session.selected:
                self.session.edit("relabel a box", lambda edit: edits.relabel_object(edit, stored.id, class_id))
            self.session.selection_changed.emit()

    def _delete(self) -> None:
        if stored := self.session.selected:
            self.session.edit("delete a box", lambda edit: edits.delete_object(edit, stored.id))

    def _toggle_flag(self) -> None:
        if stored := self.session.selected:
            flagged = stored.state is State.FLAGGED
            title, state = ("unflag a box", State.UNREVIEWED) if flagged else ("flag a box", State.FLAGGED)
            self.session.edit(title, lambda edit: edits.set_state(edit, stored.id, state))

    def _verify_image(self) -> None:
        image = self.session.image
        if image and self.session.edit("verify an image", lambda edit: edits.verify_image(edit, image.id)):
            self.session.said.emit("Verified: every label on this image is right, and none is missing.")

    def _add_class(self) -> None:
        name, agreed = QInputDialog.getText(self._window, theme.NAME, "Name of the new class:")
        if agreed:
            try:
                self.session.drawing_class = edits.add_class(self.session.project, name)
            except EXPECTED_ERRORS as error:
                self.session.failed.emit(explain(error))
            self.session.reload_classes()


class LabelCanvas(BoxEditor):
    def __init__(self, commands: LabelCommands, shapes: Callable[[], list[Shape]]) -> None:
        super().__init__()
        self._session = session = commands.session
        self._make_shapes = shapes
        self.picked.connect(session.select)
        self.drawn.connect(commands.draw)
        self.moved.connect(commands.move)
        commands.actions["draw"].toggled.connect(self.set_drawing)
        session.image_changed.connect(self.cancel_drag)
        for changed in (session.selection_changed, session.run_changed, session.listing_changed):
            changed.connect(self.refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def refresh(self) -> None:
        if self.isVisible():
            self.show_image(self._session.image, self._session.pictures)
            self.selected_id = self._session.selected.id if self._session.selected else None
            self.show_shapes(self._make_shapes())


class ClassChooser(QComboBox):
    """The selected box's class, or else the class of the next box drawn."""

    def __init__(self, commands: LabelCommands) -> None:
        super().__init__()
        self._session = commands.session
        self.setToolTip("The class of the selected box, and of the next one drawn (1 to 9)")
        self.setPlaceholderText("No classes yet")
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(14)
        self.activated.connect(commands.choose_class)
        self._session.classes_changed.connect(self._fill)
        self._session.selection_changed.connect(self._follow)
        self._fill()

    def _fill(self) -> None:
        self.clear()
        for number, (class_id, name) in enumerate(self._session.classes.items(), 1):
            swatch = theme.icon("square-rounded", theme.class_colour(class_id).name())
            self.addItem(swatch, f"{number}  {name}" if number < 10 else name, class_id)
        self._follow()

    def _follow(self) -> None:
        selected = self._session.selected
        self.setCurrentIndex(self.findData(selected.class_id if selected else self._session.drawing_class))
