"""Storing a run's bulk in short transactions, so that a person's edit never waits long for the project."""

import time
from collections.abc import Iterable, Sequence

from core.project.store import Project

PIECE_BYTES = 2**20


def in_turns(project: Project, statement: str, batches: Iterable[Sequence[tuple]]) -> None:
    """A transaction for each batch of parameters. SQLite has no queue for writers, so gaps are left for the others."""
    gap = 0.0
    for batch in batches:
        time.sleep(gap)
        started = time.monotonic()
        with project.transaction():
            project.db.executemany(statement, batch)
        gap = min(2 * (time.monotonic() - started), 0.05)


def write(project: Project, run_id: int, name: str, data: bytes) -> None:
    """Not atomic: whatever points to the name must be written afterwards."""
    remove(project, run_id, name)
    starts = range(0, len(data), PIECE_BYTES)
    rows = ([(run_id, name, start, data[start : start + PIECE_BYTES])] for start in starts)
    in_turns(project, "INSERT INTO pieces VALUES (?, ?, ?, ?)", rows)


def read(project: Project, run_id: int, name: str) -> bytes:
    rows = project.db.execute("SELECT data FROM pieces WHERE run_id = ? AND name = ? ORDER BY start", (run_id, name))
    return b"".join(row[0] for row in rows)


def remove(project: Project, run_id: int, name: str) -> None:
    rows = project.db.execute("SELECT rowid FROM pieces WHERE run_id = ? AND name = ?", (run_id, name)).fetchall()
    in_turns(project, "DELETE FROM pieces WHERE rowid = ?", ([tuple(row)] for row in rows))
