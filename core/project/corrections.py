"""What people have corrected, read off the edit history: each label as it first was, and as it is now."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from core.boxes import Corners
from core.project.history import Row
from core.project.store import Project, corners_of

# Merging or dropping a class changes labels too, but says nothing about whether they were right.
_CHANGES = """
    SELECT row_id, before, made_at FROM changes JOIN edits ON edits.id = edit_id
    WHERE table_name = 'objects' AND NOT undone
        AND edit_id NOT IN (SELECT edit_id FROM changes WHERE table_name = 'classes')
    ORDER BY changes.id DESC
"""
_FIRST_LABELLING = """
    SELECT row_id, (SELECT coalesce(min(started_at), '9999') FROM runs WHERE started_at >= made_at)
    FROM changes JOIN edits ON edits.id = edit_id
    WHERE table_name = 'images' AND NOT undone AND before ->> 'status' = 'unlabelled' ORDER BY changes.id
"""


class Action(StrEnum):
    RELABELLED = "relabelled"  # and perhaps moved as well
    MOVED = "moved"
    ADDED = "added"
    DELETED = "deleted"


class Mark(NamedTuple):
    class_id: int
    corners: Corners


@dataclass(frozen=True, slots=True)
class Correction:
    action: Action
    object_id: int
    image_id: int
    before: Mark | None
    after: Mark | None
    note: str | None


def corrections(project: Project) -> Iterator[Correction]:
    """Newest first, one for each label however often it was edited.

    Work on an image that came without labels is no correction, until a run has started with it.
    """
    with project.transaction(writing=False):
        being_labelled_until = dict(project.db.execute(_FIRST_LABELLING).fetchall())
        latest: dict[int, Row | None] = {}
        earliest: dict[int, Row | None] = {}
        for object_id, before, made_at in project.db.execute(_CHANGES):
            if object_id not in latest:
                now = project.db.execute("SELECT * FROM objects WHERE id = ?", (object_id,)).fetchone()
                latest[object_id] = earliest[object_id] = now and dict(now)
            row = (earliest[object_id] or {}) | json.loads(before or "{}")
            # A label that went with its class has no row to go back from.
            if "image_id" in row and made_at > being_labelled_until.get(row["image_id"], ""):
                earliest[object_id] = row if before else None
        survivors = project.surviving_classes().tolist()
    for object_id, last in latest.items():
        first = earliest[object_id]
        if (known := last or first) and (action := _action(first, last, survivors)):
            yield Correction(action, object_id, known["image_id"], _mark(first), _mark(last), known.get("note"))


def _action(first: Any, last: Any, survivors: list[int]) -> Action | None:
    if first is None or last is None:
        return Action.DELETED if first else Action.ADDED
    if survivors[first["class_id"]] != last["class_id"]:
        return Action.RELABELLED
    return Action.MOVED if corners_of(first) != corners_of(last) else None


def _mark(row: Any) -> Mark | None:
    return row and Mark(row["class_id"], corners_of(row))
