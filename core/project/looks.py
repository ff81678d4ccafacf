"""Taking the fingerprints that a very large import has left until they are needed."""

from contextlib import closing
from itertools import batched

from core.events import Monitor
from core.formats.bulk import in_parallel
from core.formats.measuring import BLANK, measure
from core.project import pieces
from core.project.store import Project

_ROWS_IN_A_TURN = 5000


def complete(project: Project, monitor: Monitor) -> None:
    """Of the labelled images. One that cannot be read counts as blank."""
    rows = project.db.execute(
        "SELECT id, path FROM images WHERE fingerprint = x'' AND status != 'unlabelled'"
    ).fetchall()
    with closing(in_parallel(measure, [(str(project.folder / path), None) for _, path in rows])) as results:
        measured = zip(monitor.through(rows, "Looking at the images"), results, strict=True)
        looks = ((BLANK if isinstance(each, str) else each[1], row["id"]) for row, each in measured)
        turns = batched(looks, _ROWS_IN_A_TURN, strict=False)
        pieces.in_turns(project, "UPDATE images SET fingerprint = ? WHERE id = ?", turns)
