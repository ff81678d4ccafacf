"""Storing a run's bulk in short transactions, so that a person's edit never waits long for the project."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence

from safetensors.numpy import load, save

from core.boxes import Array
from core.project.store import Project

PIECE_BYTES = 2**20
_UNDER = "run_id = ? AND name GLOB ?"


def in_turns(project: Project, statement: str, batches: Iterable[Sequence[tuple]]) -> None:
    """A transaction for each batch of parameters. SQLite has no queue for writers, so gaps are left for the others."""
    gap = 0.0
    for batch in batches:
        time.sleep(gap)
        started = time.monotonic()
        with project.transaction():
            project.db.executemany(statement, batch)
        gap = min(2 * (time.monotonic() - started), 0.05)


def write(project: Project, run_id: int, name: str, arrays: Mapping[str, Array]) -> None:
    """Each array apart, so that it can be read alone. Not atomic: whatever points to the name must come afterwards."""
    remove(project, run_id, name)
    documents = ((f"{name}/{key}", save({key: array})) for key, array in arrays.items())
    rows = (
        [(run_id, part, start, data[start : start + PIECE_BYTES])]
        for part, data in documents
        for start in range(0, len(data), PIECE_BYTES)
    )
    in_turns(project, "INSERT INTO pieces VALUES (?, ?, ?, ?)", rows)


def read(project: Project, run_id: int, name: str, only: Collection[str] | None = None) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    for (part,) in project.db.execute(
        f"SELECT DISTINCT name FROM pieces WHERE {_UNDER}", (run_id, f"{name}/*")
    ).fetchall():
        key = part.partition("/")[2]  # empty where a migration left all arrays in one document
        if only is None or key in (*only, ""):
            rows = project.db.execute(
                "SELECT data FROM pieces WHERE run_id = ? AND name = ? ORDER BY start", (run_id, part)
            )
            arrays |= load(b"".join(row[0] for row in rows))
    return arrays


def remove(project: Project, run_id: int, name: str) -> None:
    rows = project.db.execute(f"SELECT rowid FROM pieces WHERE {_UNDER}", (run_id, f"{name}/*")).fetchall()
    in_turns(project, "DELETE FROM pieces WHERE rowid = ?", ([tuple(row)] for row in rows))
