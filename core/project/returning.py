"""Recognising the pictures of an import that the project has already, so that nothing is doubled."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from core.formats.dataset import Dataset, Picture
from core.formats.folders import name_of
from core.project import classes
from core.project.store import Project
from core.project.validation import OWN_SPLIT
from core.wording import counted

_LEAST_CONTRAST = 8  # grey levels within a fingerprint; blank frames of any two dives are alike
_MOST_PIXELS_APART = 0.51


def recognise(project: Project, dataset: Dataset) -> None:
    """A picture with a known image's name, size and looks is that image. If its file has gone, this one takes over."""
    known = defaultdict(list)
    rows = project.db.execute(f"SELECT *, {OWN_SPLIT} AS origin FROM images").fetchall()
    for row in rows:
        for likeness in filter(None, (row["fingerprint"], row["mark"])):
            known[name_of(row["path"]), (row["width"], row["height"]), likeness].append(row)
    paths, copies = {str(project.folder / row["path"]) for row in rows}, []
    relinked: set[int] = set()
    for picture in dataset.pictures if rows else ():
        key, looks = (picture.path.name, picture.size or (0, 0)), picture.fingerprint
        alike = known.get((*key, looks)) or known.get((*key, picture.mark)) or []
        twins = [row for row in alike if row["id"] not in relinked]
        if not twins or str(picture.path) in paths or (looks and max(looks) - min(looks) < _LEAST_CONTRAST):
            continue
        if moved := next((row for row in twins if not (project.folder / row["path"]).is_file()), None):
            project.db.execute("UPDATE images SET path = ? WHERE id = ?", (str(picture.path), moved["id"]))
            relinked.add(moved["id"])
        elif same := next((row for row in twins if picture.split in (None, row["origin"], row["split"])), None):
            copies.append(picture.path)
            picture.path = project.folder / same["path"]
    if copies:
        dataset.report(copies[0], f"{counted(len(copies), 'image')} like this copy the project's own; not added again")


def report_differences(project: Project, dataset: Dataset, kept: dict[int, Picture], class_ids: dict[str, int]) -> None:
    """Of the images that keep their labels, those whose file now says something else, though nobody has edited them."""
    edited = set(project.touched_since(0)[1])

    def differs(image_id: int, picture: Picture) -> bool:
        theirs = [(class_ids[label.class_name], *label.corners) for label in picture.labels]
        theirs = [box for box in theirs if box[0] != classes.DROPPED]
        ours = [(each.class_id, *each.corners) for each in project.objects_on(image_id)]
        return len(ours) != len(theirs) or not np.allclose(ours, theirs, 0, _MOST_PIXELS_APART)

    others = [
        each for image_id, each in kept.items() if each.labelled and image_id not in edited and differs(image_id, each)
    ]
    if others:
        dataset.report(
            Path(others[0].label_file),
            f"the labels of {counted(len(others), 'image')}, such as {others[0].name}, differ from the project's, "
            "which stay. To use these, import them into a new project",
        )
