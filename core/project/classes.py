"""Adding, renaming, recolouring and merging classes.

A merged class keeps its row, because runs and label files still speak of it. They are read as the class that it joined.
"""

from dataclasses import replace

from core.analysis.ensemble import suppress
from core.boxes import Boxes
from core.errors import UserError
from core.events import Monitor
from core.project.history import Edit
from core.project.store import Project


def add(project: Project, name: str) -> int:
    """Outside the history: an import or a run may come to rely on the class, so undo must not take it away."""
    with project.transaction():
        return project.insert("classes", {"name": _claimed(Edit(project), name)})


def rename(edit: Edit, class_id: int, name: str) -> None:
    edit.update("classes", class_id, name=_claimed(edit, name, class_id))


def _claimed(edit: Edit, name: str, by: int | None = None) -> str:
    name = name.strip()
    if not name:
        raise UserError("A class needs a name.")
    for class_id, taken in edit.project.classes().items():
        if class_id != by and taken.casefold() == name.casefold():
            raise UserError(f"There is already a class called {taken}.")
    if merged := edit.project.value("SELECT id FROM classes WHERE name = ? AND merged_into NOTNULL", name):
        edit.update("classes", merged, name=f"{name} ({merged})")
    return name


def recolour(edit: Edit, class_id: int, colour: str) -> None:
    edit.update("classes", class_id, colour=colour)


def colours(project: Project) -> dict[int, str]:
    """Those that people have chosen."""
    return dict(project.db.execute("SELECT id, colour FROM classes WHERE colour NOTNULL").fetchall())


def merge(edit: Edit, class_id: int, into: int, monitor: Monitor) -> None:
    if class_id == into:
        raise UserError("Choose another class to merge into.")
    db = edit.project.db
    for (joined,) in db.execute("SELECT id FROM classes WHERE ? IN (id, merged_into)", (class_id,)).fetchall():
        edit.update("classes", joined, merged_into=into)
    object_ids = [row[0] for row in db.execute("SELECT id FROM objects WHERE class_id = ?", (class_id,))]
    for object_id in monitor.through(object_ids, "Relabelling"):
        edit.update("objects", object_id, class_id=into)


def as_merged(project: Project, detections: Boxes) -> Boxes:
    """In today's classes. An animal that was detected as both of two merged classes counts once."""
    class_ids = project.surviving_classes()[detections.class_ids]
    if (class_ids == detections.class_ids).all():
        return detections
    return suppress(replace(detections, class_ids=class_ids))
