"""Which class a label file means by a name that has passed from one class to another, as when two swap names.

A file from before the change means the earlier class, and one from after it, such as an export, means today's.
"""

from collections import Counter

import numpy as np

from core.analysis.matching import MATCH_IOU
from core.boxes import iou
from core.formats.dataset import Dataset, Picture
from core.project import classes
from core.project.store import Project

_MOST_IMAGES_ASKED = 200


def meanings(project: Project, dataset: Dataset, known: dict[int, Picture]) -> dict[str, int]:
    """For each such name in `dataset`; `known` has its pictures that the project has labelled, by id.

    Without a sign of the file's age it is today's class. The user is told either way.
    """
    survivors, names, meant = project.surviving_classes().tolist(), project.classes(), {}
    source_ids = dict(project.db.execute("SELECT id, source_id FROM classes WHERE source_id NOTNULL").fetchall())
    for name, bearers in classes.bearers(project).items():
        candidates, today = {survivors[each] for each in bearers} - {classes.DROPPED}, survivors[bearers[-1]]
        if name not in dataset.classes or today == classes.DROPPED or len(candidates) < 2:
            continue
        by_boxes = (each for each, _ in _classes_of_same_boxes(project, name, known).most_common())
        by_id = (survivors[each] for each in bearers if source_ids.get(each, "") == dataset.classes[name])
        meant[name] = next((each for each in (*by_boxes, *by_id) if each in candidates), today)
        if file := next((each.label_file for each in dataset.pictures if _has(each, name)), None):
            others = " or ".join(f"“{names[each]}”" for each in sorted(candidates - {meant[name]}))
            dataset.report(
                file,
                f"several classes have been called “{name}”. It was read as today's "
                f"“{names[meant[name]]}”, and not {others}",
            )
    return meant


def _has(picture: Picture, name: str) -> bool:
    return any(label.class_name == name for label in picture.labels)


def _classes_of_same_boxes(project: Project, name: str, known: dict[int, Picture]) -> Counter[int]:
    """What the project calls the boxes that the file calls `name`."""
    asked = [image_id for image_id, picture in known.items() if _has(picture, name)][:_MOST_IMAGES_ASKED]
    votes = Counter[int]()
    for image_id in asked:
        theirs = np.array([label.corners for label in known[image_id].labels if label.class_name == name])
        ours = project.objects_on(image_id)
        votes.update(each.class_id for each in ours if iou(theirs, np.array(each.corners)).max() >= MATCH_IOU)
    return votes
