"""Holding out validation images for a dataset that has none."""

import json

import numpy as np

from core.analysis import splits
from core.project.store import Project

# SQL for the split that an image came in with: those that are held out for validation came as training images.
OWN_SPLIT = "iif(held_out, 'train', split)"


def has_validation_labels(project: Project, held_out: bool) -> bool:
    return project.value(
        "SELECT EXISTS (SELECT 1 FROM images WHERE split = 'val' AND held_out = ? AND EXISTS"
        " (SELECT 1 FROM objects WHERE image_id = images.id AND NOT crowd AND state != 'flagged'))",
        held_out,
    )


def ensure_validation(project: Project) -> int:
    """Hold out training images if no validation image has a label. Returns how many were moved just now.

    They go back when the dataset's own validation split arrives, and are drawn again when the training set has
    outgrown them. None are drawn until every fingerprint has been taken. Call this inside a transaction.
    """
    has_own = has_validation_labels(project, held_out=False)
    if not has_own and project.value("SELECT 1 FROM images WHERE fingerprint = x'' AND status != 'unlabelled'"):
        return 0
    share = project.value(
        "SELECT avg(held_out) FROM images WHERE status != 'unlabelled' AND (held_out OR split = 'train')"
    )
    if not has_own and has_validation_labels(project, held_out=True) and share >= splits.VALIDATION_SHARE / 2:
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
