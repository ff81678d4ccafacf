"""Adding, renaming, recolouring, merging and dropping classes.

A merged class keeps its row, because runs and label files still speak of it. They are read as the class that it joined.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain

import numpy as np

from core.analysis.ensemble import suppress
from core.boxes import Boxes
from core.errors import UserError
from core.events import Monitor
from core.project.history import Edit
from core.project.store import Project

DROPPED = 0  # what a dropped class is merged into


def add(project: Project, name: str) -> int:
    """Outside the history: an import or a run may come to rely on the class, so undo must not take it away."""
    with project.transaction():
        return project.insert("classes", {"name": _claimed(Edit(project), name)})


def bearers(project: Project) -> dict[str, list[int]]:
    """For each name that a class has or had, the classes that have borne it, the latest last."""
    renamed = (
        "SELECT before ->> 'name', row_id FROM changes JOIN edits ON edits.id = edit_id"
        " WHERE table_name = 'classes' AND NOT undone AND before ->> 'name' NOTNULL ORDER BY changes.id"
    )
    found: dict[str, list[int]] = {}
    for name, class_id in chain(project.db.execute(renamed), project.db.execute("SELECT name, id FROM classes")):
        found.setdefault(name, []).append(class_id)
    return found


def ids_by_name(project: Project) -> dict[str, int]:
    """Today's class for each of those names; DROPPED for one that was dropped."""
    survivors = project.surviving_classes().tolist()
    return {name: survivors[class_ids[-1]] for name, class_ids in bearers(project).items()}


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
    """Merged into DROPPED, it loses its boxes."""
    if class_id == into:
        raise UserError("Choose another class to merge into.")
    db = edit.project.db
    for (joined,) in db.execute("SELECT id FROM classes WHERE ? IN (id, merged_into)", (class_id,)).fetchall():
        edit.update("classes", joined, merged_into=into)
    object_ids = [row[0] for row in db.execute("SELECT id FROM objects WHERE class_id = ?", (class_id,))]
    for object_id in monitor.through(object_ids, "Changing the boxes"):
        edit.delete("objects", object_id) if into == DROPPED else edit.update("objects", object_id, class_id=into)


def tidy(edit: Edit, names: Mapping[int, str | None], monitor: Monitor) -> None:
    """Give classes new names all at once. Those that end with one name are merged, and None drops a class."""
    before = edit.project.classes()
    wanted = {class_id: name and name.strip() for class_id, name in (before | dict(names)).items()}
    if "" in wanted.values():
        raise UserError("A class needs a name.")
    keepers: dict[str | None, int] = {None: DROPPED}
    for class_id in sorted(wanted, key=lambda class_id: wanted[class_id] != before[class_id]):
        if keepers.setdefault(wanted[class_id], class_id) != class_id:
            merge(edit, class_id, keepers[wanted[class_id]], monitor)
    renamed = {class_id: name for name, class_id in keepers.items() if name and name != before[class_id]}
    for class_id in renamed:  # out of one another's way, so that two can swap names
        edit.update("classes", class_id, name=f" {class_id}")
    for class_id, name in renamed.items():
        rename(edit, class_id, name)


def as_merged(project: Project, detections: Boxes) -> Boxes:
    """In today's classes. An animal that was detected as both of two merged classes counts once."""
    today = replace(detections, class_ids=project.surviving_classes()[detections.class_ids])
    # Image by image, so that what becomes of one does not depend on those that come with it.
    changed = np.isin(today.image_ids, today.image_ids[today.class_ids != detections.class_ids])
    if not changed.any():
        return detections
    return Boxes.join([today[~changed], suppress(today[changed & (today.class_ids != DROPPED)])])
