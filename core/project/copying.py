"""A new project with another's images and labels, but none of its history or runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from core.project.edits import SHAPE_FIELDS
from core.project.store import FILE_NAME, Project


def copy_labels(project: Project, folder: Path, moved: Mapping[int, Sequence[float]]) -> None:
    """The objects in `moved` get those corners, and nobody vouches for them or their images any more."""
    stale = ", ".join(f"'$.{field}'" for field in SHAPE_FIELDS)
    with Project(folder, create=True) as copy:
        copy.db.execute("ATTACH ? AS original", (str(project.folder / FILE_NAME),))
        with copy.transaction(writing=False):  # a writer's lock would take in the original too
            for table in ("sources", "classes", "images", "objects"):
                copy.db.execute(f"INSERT INTO {table} SELECT * FROM original.{table}")
            copy.db.executemany(
                "UPDATE main.images SET path = ? WHERE id = ?",
                [(image.location, image.id) for image in project.images().values()],
            )
            copy.db.executemany(
                "UPDATE main.objects SET x0 = ?, y0 = ?, x1 = ?, y1 = ?, state = 'unreviewed',"
                f" extra = json_remove(extra, {stale}) WHERE id = ?",
                [(*corners, object_id) for object_id, corners in moved.items()],
            )
            copy.db.executemany(
                "UPDATE main.images SET status = 'labelled'"
                " WHERE id = (SELECT image_id FROM main.objects WHERE id = ?)",
                [(object_id,) for object_id in moved],
            )
