"""Moving a `Dataset` into a project, and out again."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from core.analysis import splits
from core.analysis.suspects import Suspect
from core.formats.dataset import Dataset, Label, Picture, SourceId
from core.project import history
from core.project.edits import SHAPE_FIELDS
from core.project.store import Project, corner_columns, corners_of


@dataclass(frozen=True)
class Added:
    images: int
    boxes: int
    known_images: int  # already in the project, and left as they were
    held_out_images: int


def add_dataset(project: Project, dataset: Dataset) -> Added:
    """Add inspected pictures. One that the project has labels for keeps them, so importing again loses no edit."""
    images = boxes = known = 0
    with project.transaction():
        class_ids = dict(project.db.execute("SELECT name, coalesce(merged_into, id) FROM classes").fetchall())
        for name, source_id in dataset.classes.items():
            if name not in class_ids:
                class_ids[name] = project.insert("classes", {"name": name, "source_id": source_id})
        for picture in dataset.pictures:
            image_id = _add_picture(project, picture)
            if image_id is None:
                known += 1
                continue
            images += 1
            boxes += len(picture.labels)
            for label in picture.labels:
                row = {"image_id": image_id, "class_id": class_ids[label.class_name], "crowd": label.crowd}
                project.insert("objects", row | corner_columns(label.corners) | _origin(label))
        project.protect(dataset.files)
        project.db.executemany(
            "INSERT OR IGNORE INTO problems VALUES (?, ?, ?)", [(p.file, p.message, p.place) for p in dataset.problems]
        )
        if images:
            history.forget_undone(project)
            project.advance_revision()
        return Added(images, boxes, known, ensure_validation(project))


def _add_picture(project: Project, picture: Picture) -> int | None:
    inside = picture.path.is_relative_to(project.folder)
    path = picture.path.relative_to(project.folder).as_posix() if inside else str(picture.path)
    width, height = picture.size or (0, 0)
    row = {
        "path": path,
        "name": picture.name,
        "width": width,
        "height": height,
        "split": picture.split or "train",
        "status": "labelled" if picture.labelled else "unlabelled",
        "group_key": picture.group,
        "fingerprint": picture.fingerprint,
    } | _origin(picture)
    known = project.db.execute("SELECT id, status FROM images WHERE path = ?", (path,)).fetchone()
    if known is None:
        return project.insert("images", row)
    if known["status"] != "unlabelled" or not picture.labelled:
        return None
    assignments = ", ".join(f"{column} = ?" for column in row)
    project.db.execute(f"UPDATE images SET {assignments} WHERE id = ?", (*row.values(), known["id"]))
    return known["id"]


def _origin(item: Picture | Label) -> dict[str, Any]:
    return {"source_id": item.source_id, "extra": json.dumps(item.extra) if item.extra else None}


def ensure_validation(project: Project) -> int:
    """Hold out training images if no validation image has a label. Returns how many were moved just now.

    They go back when the dataset's own validation split arrives, and are drawn again when the training set has
    outgrown them. Call this inside a transaction.
    """

    def has_labels(held_out: bool) -> bool:
        return project.value(
            "SELECT EXISTS (SELECT 1 FROM images JOIN objects ON image_id = images.id"
            " WHERE split = 'val' AND held_out = ? AND NOT crowd AND state != 'flagged')",
            held_out,
        )

    has_own = has_labels(held_out=False)
    share = project.value(
        "SELECT avg(held_out) FROM images WHERE status != 'unlabelled' AND (held_out OR split = 'train')"
    )
    if not has_own and has_labels(held_out=True) and share >= splits.VALIDATION_SHARE / 2:
        return 0
    project.db.execute("UPDATE images SET split = 'train', held_out = 0 WHERE held_out")
    if has_own:
        return 0
    rows = project.db.execute(
        "SELECT id, name, group_key, fingerprint, (SELECT json_group_array(class_id) FROM objects"
        " WHERE image_id = images.id AND NOT crowd AND state != 'flagged') AS classes"
        " FROM images WHERE split = 'train' AND status != 'unlabelled' ORDER BY path"
    ).fetchall()
    if len(rows) < 2:
        return 0
    fingerprints = np.array([np.frombuffer(row["fingerprint"], np.uint8) for row in rows])
    held = splits.hold_out(
        splits.groups([row["group_key"] for row in rows], fingerprints),
        [row["name"] for row in rows],
        [set(json.loads(row["classes"])) for row in rows],
    )
    project.db.executemany(
        "UPDATE images SET split = 'val', held_out = 1 WHERE id = ?", [(rows[i]["id"],) for i in np.flatnonzero(held)]
    )
    return int(held.sum())


def to_dataset(project: Project, fixes: Sequence[Suspect] = ()) -> Dataset:
    """The labelled images, as they are now, or as they would be with those suspects' fixes."""
    about = {suspect.object_id: suspect for suspect in fixes}
    with project.transaction(writing=False):
        names = project.classes()
        pictures = {
            row["id"]: Picture(
                project.folder / row["path"],
                row["name"],
                size=(row["width"], row["height"]),
                split=row["split"],
                source_id=row["source_id"],
                extra=json.loads(row["extra"] or "{}"),
            )
            for row in project.db.execute("SELECT * FROM images WHERE status != 'unlabelled' ORDER BY id")
        }
        for row in project.db.execute("SELECT * FROM objects ORDER BY id"):
            extra = json.loads(row["extra"] or "{}")
            label = Label(
                names[row["class_id"]],
                corners_of(row),
                source_id=row["source_id"],
                crowd=bool(row["crowd"]),
                extra=extra,
            )
            pictures[row["image_id"]].labels += (
                _fixed(label, about[row["id"]], names) if row["id"] in about else [label]
            )
        for suspect in fixes:
            if suspect.object_id is None:
                pictures[suspect.image_id].labels += _fixed(Label("", suspect.corners), suspect, names)
        return Dataset(class_source_ids(project), list(pictures.values()))


def _fixed(label: Label, suspect: Suspect, names: dict[int, str]) -> list[Label]:
    if suspect.fix_class_id is None or suspect.fix_corners is None:
        return []
    moved = suspect.fix_corners != label.corners
    extra = {key: value for key, value in label.extra.items() if not (moved and key in SHAPE_FIELDS)}
    extra["repaired"] = suspect.kind.value
    return [replace(label, class_name=names[suspect.fix_class_id], corners=suspect.fix_corners, extra=extra)]


def class_source_ids(project: Project) -> dict[str, SourceId]:
    return dict(
        project.db.execute("SELECT name, source_id FROM classes WHERE merged_into ISNULL ORDER BY id").fetchall()
    )
