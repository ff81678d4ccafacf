"""The changes that a person can make to labels. Several can share one `Edit`, and so one undo step."""

import json

from core.boxes import Corners
from core.errors import UserError
from core.project.history import Edit
from core.project.store import State, StoredObject, corner_columns

SHAPE_FIELDS = ("segmentation", "area")  # imported with a box, and untrue once it has moved


def add_object(edit: Edit, image_id: int, class_id: int, corners: Corners, state: State = State.UNREVIEWED) -> int:
    if not edit.project.image(image_id).labelled:
        edit.update("images", image_id, status="labelled")
    columns = corner_columns(_fitted(edit, image_id, corners))
    return edit.insert("objects", image_id=image_id, class_id=class_id, state=state, **columns)


def move_object(edit: Edit, object_id: int, corners: Corners) -> None:
    current = edit.project.find_object(object_id)
    if current is None or current.corners == corners:
        return
    extra = json.loads(edit.project.value("SELECT extra FROM objects WHERE id = ?", object_id) or "{}")
    extra = {key: value for key, value in extra.items() if key not in SHAPE_FIELDS}
    columns = corner_columns(_fitted(edit, current.image_id, corners))
    edit.update("objects", object_id, extra=json.dumps(extra) if extra else None, **columns)


def relabel_object(edit: Edit, object_id: int, class_id: int) -> None:
    edit.update("objects", object_id, class_id=class_id)


def set_state(edit: Edit, object_id: int, state: State) -> None:
    edit.update("objects", object_id, state=state)


def delete_object(edit: Edit, object_id: int) -> None:
    """An image that came without labels is unlabelled again once its last box has gone, and not background."""
    project, stored = edit.project, edit.project.find_object(object_id)
    edit.delete("objects", object_id)
    if stored and not project.count_on(stored.image_id) and project.image(stored.image_id).status == "labelled":
        query = (
            "SELECT 1 FROM changes WHERE table_name = 'images' AND row_id = ? AND before ->> 'status' = 'unlabelled'"
        )
        if project.value(query, stored.image_id):
            edit.update("images", stored.image_id, status="unlabelled")


def set_note(edit: Edit, table: str, row_id: int, note: str) -> None:
    """On one of the images or the objects."""
    edit.update(table, row_id, note=note.strip() or None)


def dismiss(edit: Edit, image_id: int, corners: Corners) -> None:
    """Say that no label belongs there."""
    edit.insert("dismissals", image_id=image_id, **corner_columns(corners))


def copy_objects(edit: Edit, objects: list[StoredObject], to_image: int) -> list[int]:
    """To the same places, as shares of the image's size. A box that is there already is not doubled."""
    target, there = edit.project.image(to_image), edit.project.objects_on(to_image)
    known, copies = {(stored.class_id, stored.corners): stored.id for stored in there}, []
    for stored in objects:
        source = edit.project.image(stored.image_id)
        x0, x1 = (x * (target.width / source.width) for x in stored.corners[::2])
        y0, y1 = (y * (target.height / source.height) for y in stored.corners[1::2])
        corners = _fitted(edit, to_image, (x0, y0, x1, y1))
        if (copy := known.get((stored.class_id, corners))) is None:
            copy = add_object(edit, to_image, stored.class_id, corners)
            edit.update("objects", copy, crowd=stored.crowd)
        copies.append(copy)
    return copies


def verify_image(edit: Edit, image_id: int) -> None:
    """Say that every label on the image is right, and that none is missing."""
    edit.update("images", image_id, status="verified")
    for stored in edit.project.objects_on(image_id):
        set_state(edit, stored.id, State.VERIFIED)


def _fitted(edit: Edit, image_id: int, corners: Corners) -> Corners:
    image = edit.project.image(image_id)
    x0, x1 = sorted(min(max(x, 0), image.width) for x in corners[::2])
    y0, y1 = sorted(min(max(y, 0), image.height) for y in corners[1::2])
    if not (x0 < x1 and y0 < y1):
        raise UserError("A box must have some area inside the image.")
    return x0, y0, x1, y1
