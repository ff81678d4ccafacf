"""Working out which of the project's images and classes another detector's predictions mean."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from pathlib import PurePosixPath
from sqlite3 import Row
from typing import NamedTuple

import numpy as np

from core.boxes import Boxes
from core.errors import UserError
from core.formats.predictions import Predictions
from core.project.store import Project
from core.project.validation import OWN_SPLIT

Index = dict[str, list[Row]]


class Linked(NamedTuple):
    detections: Boxes
    image_ids: list[int]  # those that the detector was run on
    remarks: list[str]


def link(project: Project, predictions: Predictions, split: str | None) -> Linked:
    # Other programs know an image by the split that it came in with.
    query = f"SELECT *, {OWN_SPLIT} AS origin FROM images WHERE status != 'unlabelled'"
    images = project.db.execute(query).fetchall()
    keys = {row.image for row in predictions.rows} | predictions.image_names.keys()
    image_of, class_of = _images(predictions, keys, images, split), _classes(project, predictions)
    rows = [row for row in predictions.rows if row.image in image_of and row.category in class_of]
    if not rows:
        what = "class" if image_of else f"labelled {split} image" if split else "labelled image"
        raise UserError(
            f"No prediction is about a {what} of this project. Name the dataset file whose ids they use (--labels)."
        )
    corners = np.array([row.corners for row in rows])
    if predictions.is_yolo:
        corners *= [(image_of[row.image]["width"], image_of[row.image]["height"]) * 2 for row in rows]
    detections = Boxes.of(
        corners,
        [class_of[row.category] for row in rows],
        [image_of[row.image]["id"] for row in rows],
        [row.score for row in rows],
    )
    # Both formats leave out an image without detections, so a split that is mentioned counts as covered.
    mentioned = {image["split"] for image in image_of.values()}
    covered = image_of.values() if predictions.lists_images else [row for row in images if row["split"] in mentioned]
    strangers = {
        "images": keys - image_of.keys(),
        "classes": {
            predictions.class_names.get(r.category, r.category) for r in predictions.rows if r.category not in class_of
        },
    }
    remarks = [
        f"Left out, as the project has no such {what}: {_some(names)}." for what, names in strangers.items() if names
    ]
    return Linked(detections, sorted({row["id"] for row in covered}), remarks)


def _some(names: Iterable[str]) -> str:
    listed = sorted(names)
    return ", ".join(listed[:3]) + f" and {len(listed) - 3:,} more" * (len(listed) > 3)


def _index(images: Sequence[Row], keys: Iterable[object]) -> Index:
    index = defaultdict(list)
    for image, key in zip(images, keys, strict=True):
        index[str(key)].append(image)
    return index


def _path(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/").lower())


def _images(predictions: Predictions, keys: set[str], images: Sequence[Row], split: str | None) -> dict[str, Row]:
    stems = [_path(image["path"]).stem for image in images]
    in_folder: dict[tuple[str, str], set[int]] = defaultdict(set)  # the folder "" holds every namesake
    for row, (image, stem) in enumerate(zip(images, stems, strict=True)):
        for folder in ("", *_path(image["path"]).parent.parts):
            in_folder[stem, folder].add(row)

    def named(path: PurePosixPath, stem: str) -> list[Row]:
        """Namesakes are told apart by the folders in `path`, the most telling first."""
        groups = [rows for folder in ("", *path.parent.parts) if (rows := in_folder.get((stem, folder)))]
        groups.sort(key=len)
        likeliest = reduce(lambda a, b: a & b or a, groups) if groups else set()
        return [images[row] for row in sorted(likeliest)]

    if predictions.is_yolo:
        found = {key: named(_path(key), _path(key).name) for key in keys}
    elif predictions.image_names:
        found = {key: named(_path(name), _path(name).stem) for key, name in predictions.image_names.items()}
    else:
        # An id is the label file's, or else the file's stem, which Ultralytics turns into a number where it can.
        by_number = _index(images, (int(stem) if stem.isdecimal() else stem for stem in stems))
        schemes = _index(images, (image["source_id"] for image in images)), by_number
        readings = [{key: index.get(key) or index.get(key.lower(), []) for key in keys} for index in schemes]
        found = max(readings, key=lambda reading: sum(map(bool, reading.values())))
    found = {key: [row for row in rows if split in (None, row["origin"], row["split"])] for key, rows in found.items()}
    keys_of: dict[int, str] = {}
    for key, candidates in sorted(found.items()):
        if len(candidates) > 1:
            raise UserError(
                f"The image {key} could be {candidates[0]['path']} or {candidates[1]['path']}. "
                "Say which split the predictions are for (--split), or which dataset file they follow (--labels)."
            )
        if candidates and keys_of.setdefault(candidates[0]["id"], key) != key:
            raise UserError(f"Both {keys_of[candidates[0]['id']]} and {key} seem to mean {candidates[0]['path']}.")
    return {key: candidates[0] for key, candidates in found.items() if candidates}


def _classes(project: Project, predictions: Predictions) -> dict[str, int]:
    classes = project.db.execute("SELECT * FROM classes ORDER BY id").fetchall()
    if predictions.class_names:
        by_name = {row["name"].casefold(): row["id"] for row in classes} | {row["name"]: row["id"] for row in classes}
        ids = {key: by_name.get(name) or by_name.get(name.casefold()) for key, name in predictions.class_names.items()}
        return {key: class_id for key, class_id in ids.items() if class_id}
    if predictions.is_yolo:
        return {str(number): row["id"] for number, row in enumerate(classes)}
    # As in an export, classes that came without ids are numbered from 1.
    numbered = {str(number): row["id"] for number, row in enumerate(classes, 1) if row["source_id"] is None}
    return numbered | {str(row["source_id"]): row["id"] for row in reversed(classes) if row["source_id"] is not None}
