"""Every edit is one transaction with its before and after, which gives autosave, and undo across restarts."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from core.project.store import Project, quoted

Row = dict[str, Any]


class Step(NamedTuple):
    id: int
    title: str
    image_id: int


class Edit:
    """Changes rows and notes how to change them back."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.changes: list[tuple[str, int, Row | None, Row | None]] = []

    def insert(self, table: str, **values: Any) -> int:
        row_id = self.project.insert(table, values)
        self.changes.append((table, row_id, None, self._row(table, row_id)))
        return row_id

    def update(self, table: str, row_id: int, **values: Any) -> None:
        row = self._row(table, row_id)
        if row and (after := {column: value for column, value in values.items() if row[column] != value}):
            self._change(table, row_id, {column: row[column] for column in after}, after)

    def delete(self, table: str, row_id: int) -> None:
        if row := self._row(table, row_id):
            self._change(table, row_id, row, None)

    def _change(self, table: str, row_id: int, before: Row, after: Row | None) -> None:
        _apply(self.project, table, row_id, before, after)
        self.changes.append((table, row_id, before, after))

    def _row(self, table: str, row_id: int) -> Row | None:
        row = self.project.db.execute(f"SELECT * FROM {quoted(table)} WHERE id = ?", (row_id,)).fetchone()
        return row and dict(row)


@contextmanager
def editing(project: Project, title: str, image_id: int) -> Iterator[Edit]:
    """One undo step. An edit that changes nothing leaves no trace."""
    with project.transaction():
        edit = Edit(project)
        yield edit
        if not edit.changes:
            return
        forget_undone(project)
        edit_id = project.insert("edits", {"title": title, "image_id": image_id})
        project.db.executemany(
            "INSERT INTO changes (edit_id, table_name, row_id, before, after) VALUES (?, ?, ?, ?, ?)",
            [(edit_id, table, row_id, _dump(old), _dump(new)) for table, row_id, old, new in edit.changes],
        )
        project.advance_revision()


def forget_undone(project: Project) -> None:
    project.db.execute("DELETE FROM edits WHERE undone")


def next_undo(project: Project) -> Step | None:
    return _step(project, "NOT undone ORDER BY id DESC")


def next_redo(project: Project) -> Step | None:
    return _step(project, "undone ORDER BY id")


def undo(project: Project) -> Step | None:
    with project.transaction():
        return _replay(project, next_undo(project), backwards=True)


def redo(project: Project) -> Step | None:
    with project.transaction():
        return _replay(project, next_redo(project), backwards=False)


def _step(project: Project, clause: str) -> Step | None:
    row = project.db.execute(f"SELECT id, title, image_id FROM edits WHERE {clause} LIMIT 1").fetchone()
    return Step(*row) if row else None


def _replay(project: Project, step: Step | None, backwards: bool) -> Step | None:
    if step is None:
        return None
    changes = project.db.execute("SELECT * FROM changes WHERE edit_id = ? ORDER BY id", (step.id,)).fetchall()
    for change in reversed(changes) if backwards else changes:
        before, after = (json.loads(change[side] or "null") for side in ("before", "after"))
        table, row_id = change["table_name"], change["row_id"]
        if backwards:
            before, after = after, before
        _apply(project, table, row_id, before, after)
    project.db.execute("UPDATE edits SET undone = ? WHERE id = ?", (backwards, step.id))
    project.advance_revision()
    return step


def _apply(project: Project, table: str, row_id: int, before: Row | None, after: Row | None) -> None:
    if after is None:
        project.db.execute(f"DELETE FROM {quoted(table)} WHERE id = ?", (row_id,))
    elif before is None:
        project.insert(table, after)
    else:
        assignments = ", ".join(f"{quoted(column)} = ?" for column in after)
        project.db.execute(f"UPDATE {quoted(table)} SET {assignments} WHERE id = ?", (*after.values(), row_id))


def _dump(row: Row | None) -> str | None:
    return None if row is None else json.dumps(row)
