"""Every edit is one transaction with its before and after, which gives autosave, and undo across restarts."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from core.errors import UserError
from core.events import Monitor
from core.project.store import Project, quoted

Row = dict[str, Any]


class Step(NamedTuple):
    id: int
    title: str
    image_id: int | None  # the one to show for it; None for a change to the classes


class Edit:
    """Changes rows and notes how to change them back."""

    def __init__(self, project: Project, on_images: bool = False) -> None:
        self.project, self._on_images = project, on_images
        self.changes: list[tuple[str, int, Row | None, Row | None]] = []

    def insert(self, table: str, **values: Any) -> int:
        row_id = self.project.insert(table, values)
        self.changes.append((table, row_id, None, self._row(table, row_id)))
        _touch(self.project, table, row_id)
        return row_id

    def update(self, table: str, row_id: int, **values: Any) -> None:
        row = self._row(table, row_id)
        if row and (after := {column: value for column, value in values.items() if row[column] != value}):
            self._change(table, row_id, {column: row[column] for column in after}, after)

    def delete(self, table: str, row_id: int) -> None:
        if row := self._row(table, row_id):
            self._change(table, row_id, row, None)

    def _change(self, table: str, row_id: int, before: Row, after: Row | None) -> None:
        _apply(self.project, table, row_id, before, after, self._on_images)
        self.changes.append((table, row_id, before, after))

    def _row(self, table: str, row_id: int) -> Row | None:
        row = self.project.db.execute(f"SELECT * FROM {quoted(table)} WHERE id = ?", (row_id,)).fetchone()
        return row and dict(row)


@contextmanager
def editing(project: Project, title: str, image_id: int | None, joining: Step | None = None) -> Iterator[Edit]:
    """One undo step; or more of the step `joining`, if that is still the last. Changing nothing leaves no trace."""
    with project.transaction():
        edit = Edit(project, on_images=image_id is not None)
        yield edit
        if not edit.changes:
            return
        forget_undone(project)
        joined = joining if joining == next_undo(project) else None
        edit_id = joined.id if joined else project.insert("edits", {"title": title, "image_id": image_id})
        project.db.executemany(
            "INSERT INTO changes (edit_id, table_name, row_id, before, after) VALUES (?, ?, ?, ?, ?)",
            ((edit_id, table, row_id, _dump(old), _dump(new)) for table, row_id, old, new in edit.changes),
        )
        project.advance_revision()


def forget_undone(project: Project) -> None:
    project.db.execute("DELETE FROM edits WHERE undone")


def next_undo(project: Project) -> Step | None:
    return _step(project, "NOT undone ORDER BY id DESC")


def next_redo(project: Project) -> Step | None:
    return _step(project, "undone ORDER BY id")


def size_of(project: Project, step: Step) -> int:
    """How many rows it changes."""
    return project.value("SELECT count(*) FROM changes WHERE edit_id = ?", step.id)


def undo(project: Project, monitor: Monitor | None = None) -> Step | None:
    with project.transaction():
        return _replay(project, next_undo(project), monitor or Monitor(), backwards=True)


def redo(project: Project, monitor: Monitor | None = None) -> Step | None:
    with project.transaction():
        return _replay(project, next_redo(project), monitor or Monitor(), backwards=False)


def _step(project: Project, clause: str) -> Step | None:
    row = project.db.execute(f"SELECT id, title, image_id FROM edits WHERE {clause} LIMIT 1").fetchone()
    return Step(*row) if row else None


def _replay(project: Project, step: Step | None, monitor: Monitor, backwards: bool) -> Step | None:
    if step is None:
        return None
    changes = project.db.execute("SELECT * FROM changes WHERE edit_id = ? ORDER BY id", (step.id,)).fetchall()
    for change in monitor.through(changes[::-1] if backwards else changes, "Undoing" if backwards else "Redoing"):
        before, after = (json.loads(change[side] or "null") for side in ("before", "after"))
        table, row_id = change["table_name"], change["row_id"]
        if backwards:
            before, after = after, before
        try:
            _apply(project, table, row_id, before, after, on_images=step.image_id is not None)
        except sqlite3.IntegrityError:
            raise UserError(f"Another class has since been given the name that “{step.title}” needs.") from None
    project.db.execute("UPDATE edits SET undone = ? WHERE id = ?", (backwards, step.id))
    project.advance_revision()
    return step


def _apply(project: Project, table: str, row_id: int, before: Row | None, after: Row | None, on_images: bool) -> None:
    if on_images and before is not None:
        _touch(project, table, row_id)
    if after is None:
        project.db.execute(f"DELETE FROM {quoted(table)} WHERE id = ?", (row_id,))
    elif before is None:
        project.insert(table, after)
        _touch(project, table, row_id)
    else:
        assignments = ", ".join(f"{quoted(column)} = ?" for column in after)
        project.db.execute(f"UPDATE {quoted(table)} SET {assignments} WHERE id = ?", (*after.values(), row_id))


def _touch(project: Project, table: str, row_id: int) -> None:
    image = "id" if table == "images" else "image_id"
    source = f"{quoted(table)}, revision WHERE id = ?"
    project.db.execute(f"INSERT OR REPLACE INTO touched SELECT {image}, number + 1 FROM {source}", (row_id,))


def _dump(row: Row | None) -> str | None:
    return None if row is None else json.dumps(row)
