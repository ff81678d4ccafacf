"""What the editing keys and gestures do, in whichever workspace they are used."""

from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from app.actions import Actions, Handlers
from app.session import Session
from app.widgets import ask_text
from core.boxes import Corners
from core.project import classes, edits, history
from core.project.history import Edit, Step
from core.project.store import State
from core.wording import counted


def _boxes(count: int) -> str:
    return "a box" if count == 1 else counted(count, "box")


class LabelCommands(QObject):
    def __init__(self, session: Session, actions: Actions, parent: QWidget) -> None:
        super().__init__(parent)
        self.session, self.actions, self._window = session, actions, parent
        self._nudged: tuple[list[int], Step | None] = [], None
        handlers: Handlers = {
            "delete": self.delete,
            "flag": self._toggle_flag,
            "note": self._note,
            "deselect": self.deselect,
            "draw": session.select,  # nothing, so that a number is for the next box and leaves the last alone
            "select_all": self._select_all,
            "hide_boxes": session.select,
            "next_box": partial(self._select_along, 1),
            "previous_box": partial(self._select_along, -1),
            "copy_on": self._copy_on,
            "verify_image": self._verify_image,
            "add_class": self.add_class,
            "accept": self._accept_suggestions,
            **{f"class_{index + 1}": partial(self.choose_class, index) for index in range(9)},
        }
        actions.on_each(handlers)
        actions["draw"].toggled.connect(self._follow_drawing)
        actions.on("keep_drawing", self._draw_several)
        session.image_changed.connect(self._show_boxes)
        session.selection_changed.connect(self._show_selection)

    def _draw_several(self) -> None:
        self.actions["draw"].setChecked(self.actions["keep_drawing"].isChecked())
        self.session.select()

    def _follow_drawing(self, drawing: bool) -> None:
        if not drawing:
            self.actions["keep_drawing"].setChecked(False)

    def _show_selection(self) -> None:
        if self.session.selection:
            self._show_boxes()

    def _show_boxes(self) -> None:
        """Keys must not change what is out of sight."""
        for name in ("hide_boxes", "overview"):
            self.actions[name].setChecked(False)

    def _select_all(self) -> None:
        """The labels that the filter does not dim; or without any, the suggestions."""
        session = self.session
        labels = [stored.id for stored in session.objects if not session.dims(stored)]
        session.select(*labels or session.suggested)

    def deselect(self) -> None:
        self.actions["draw"].setChecked(False)
        self.session.select()

    def _select_along(self, by: int) -> None:
        session = self.session
        if ids := [stored.id for stored in session.objects] + list(session.suggested):
            here = ids.index(session.selection[0]) if session.selection else -(by > 0)
            session.select(ids[(here + by) % len(ids)])

    def draw(self, corners: Corners) -> None:
        self.actions["draw"].setChecked(self.actions["keep_drawing"].isChecked())
        if self.session.drawing_class is None:
            self.add_class()
        image, class_id = self.session.image, self.session.drawing_class
        if image and class_id is not None:
            self.session.edit("draw a box", lambda edit: [edits.add_object(edit, image.id, class_id, corners)])

    def _as_label(self, edit: Edit, box_id: int) -> int:
        """Changing a suggestion accepts it."""
        if box_id > 0:
            return box_id
        suggestion = self.session.suggested[box_id]
        return edits.add_object(edit, suggestion.image_id, suggestion.class_id, suggestion.corners)

    def move(self, corners: dict[int, Corners], nudging: bool = False) -> None:
        """Nudges in a row make one undo step."""

        def change(edit: Edit) -> list[int]:
            moved = {self._as_label(edit, box_id): place for box_id, place in corners.items()}
            for object_id, place in moved.items():
                edits.move_object(edit, object_id, place)
            return list(moved)

        if corners:
            joining = self._nudged[1] if nudging and self._nudged[0] == list(corners) else None
            if self.session.edit(f"move {_boxes(len(corners))}", change, joining):
                self._nudged = list(corners), history.next_undo(self.session.project) if nudging else None

    def choose_class(self, index: int) -> None:
        """Relabel the selected boxes, and draw with this class from now on."""
        session = self.session
        if index >= len(session.classes):
            return
        class_id = session.drawing_class = list(session.classes)[index]

        def change(edit: Edit) -> list[int]:
            object_ids = [self._as_label(edit, box_id) for box_id in session.selection]
            for object_id in object_ids:
                edits.relabel_object(edit, object_id, class_id)
            return object_ids

        if session.selection:
            session.edit(f"relabel {_boxes(len(session.selection))}", change)
        else:
            session.selection_changed.emit()

    def delete(self) -> None:
        session = self.session

        def change(edit: Edit) -> None:
            for box_id in session.selection:
                if suggestion := session.suggested.get(box_id):
                    edits.dismiss(edit, suggestion.image_id, suggestion.corners)
                else:
                    edits.delete_object(edit, box_id)

        if session.selection:
            session.edit(f"delete {_boxes(len(session.selection))}", change)

    def _accept_suggestions(self) -> None:
        """Those that are selected, or else all; but none that cannot be seen."""
        session = self.session
        if self.actions["hide_boxes"].isChecked() or self.actions["overview"].isChecked():
            return
        if ids := [box_id for box_id in session.selection if box_id < 0] or list(session.suggested):

            def change(edit: Edit) -> list[int]:
                for box_id in ids:
                    self._as_label(edit, box_id)
                return []

            session.edit(f"accept {counted(len(ids), 'suggestion')}", change)

    def _toggle_flag(self) -> None:
        chosen = self.session.selected_labels
        lifting = all(stored.state is State.FLAGGED for stored in chosen)

        def change(edit: Edit) -> None:
            for stored in chosen:
                edits.set_state(edit, stored.id, State.UNREVIEWED if lifting else State.FLAGGED)

        if chosen:
            self.session.edit(f"{'unflag' if lifting else 'flag'} {_boxes(len(chosen))}", change)

    def _note(self) -> None:
        """On the selected box, or else on the image."""
        table, kind = ("objects", "box") if self.session.selected else ("images", "image")
        if subject := self.session.selected or self.session.image:
            note = ask_text(self._window, f"Note on this {kind}:", subject.note or "")
            if note is not None:
                self.session.edit("write a note", lambda edit: edits.set_note(edit, table, subject.id, note))

    def _copy_on(self) -> None:
        session = self.session
        boxes, target = session.selected_labels or session.objects, session.neighbour(1)
        if boxes and target:
            session.go_to(target.id)
            session.edit(f"copy {_boxes(len(boxes))}", lambda edit: edits.copy_objects(edit, boxes, target.id))
        else:
            session.said.emit("This is the last image." if boxes else "There is no box to copy.")

    def _verify_image(self) -> None:
        image = self.session.image
        if image and self.session.edit("verify an image", lambda edit: edits.verify_image(edit, image.id)):
            self.session.said.emit("Verified: every label on this image is right, and none is missing.")

    def add_class(self) -> None:
        if (name := ask_text(self._window, "Name of the new class:")) is not None:

            def add() -> None:
                self.session.drawing_class = classes.add(self.session.project, name)

            if self.session.save(add):
                self.session.select()
            self.session.reload_classes()
