"""The changes that a person can make to labels. Several can share one `Edit`, and so one undo step."""

import json

from core.boxes import Corners
from core.errors import UserError
from core.project.history import Edit
from core.project.store import Project, State, corner_columns

SHAPE_FIELDS = ("segmentation", "area")  # imported with a box, and untrue once it has moved


def add_class(project: Project, name: str) -> int:
    """Outside the history: an import or a run may come to rely on the class, so undo must not take it away."""
    name = name.strip()
    if not name:
        raise UserError("A class needs a name.")
    if name in project.classes().values():
        raise UserError(f"There is already a class called {name}.")
    return project.insert("classes", {"name": name})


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
    edit.delete("objects", object_id)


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
