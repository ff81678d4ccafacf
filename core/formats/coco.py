"""COCO JSON, in and out."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from core.boxes import Corners, to_xywh
from core.errors import UserError
from core.events import Monitor
from core.files import replacing
from core.formats.dataset import Dataset, Label, Picture, SourceId, export_ids, split_called
from core.formats.documents import BAD_RECORD, cause_of, parse_json
from core.formats.folders import route
from core.formats.sheets import size_stated
from core.formats.source import Source
from core.formats.text import read_text, tidy

_GROUP_FIELDS = ("scene", "video_id", "video", "seq_id", "sequence")
_IMAGE_FIELDS = {"id", "file_name", "path", "width", "height", "split", "group"}
_ANNOTATION_FIELDS = {"id", "image_id", "category_id", "bbox", "iscrowd", "score"}

Record = dict[str, Any]


def load(path: Path, encoding: str) -> Any:
    return parse_json(read_text(path, encoding))


def is_coco(document: Any) -> bool:
    """Lists of file names, as in some metadata, are not COCO."""
    images = document.get("images") if isinstance(document, dict) else None
    return isinstance(images, list) and (
        "annotations" in document or any(isinstance(image, dict) and "file_name" in image for image in images)
    )


def has_scores(document: Record) -> bool:
    return any(isinstance(record, dict) and "score" in record for record in records_in(document, "annotations"))


def read(document: Record, path: Path, source: Source, dataset: Dataset) -> None:
    """Add one COCO file to `dataset`, using up `document`. Ids are compared as text, since files mix 7 and "7"."""
    pictures = _pictures(document, path, source, dataset)
    categories = [c for c in records_in(document, "categories") if isinstance(c, dict) and "id" in c]
    names = {str(c["id"]): tidy(str(c.get("name") or "")) or tidy(str(c["id"])) or "unnamed" for c in categories}
    used, records = set(), records_in(document, "annotations")
    for index, record in enumerate(records):
        records[index] = None  # so that a large file is not held twice
        place = f"annotation {index + 1}"
        try:
            image_id, category_id = str(record["image_id"]), str(record["category_id"])
            if image_id not in pictures:
                raise ValueError(f"there is no image with the id {image_id}")
            if category_id not in names:
                raise ValueError(f"there is no category with the id {category_id}")
            pictures[image_id].labels.append(_label(record, names[category_id], place))
            used.add(category_id)
        except BAD_RECORD as error:
            dataset.report(path, f"{cause_of(error)}; skipped", place)

    children = defaultdict(set)
    for category in categories:
        children[str(category.get("supercategory"))].add(str(category["id"]))
    for category in categories:
        key = str(category["id"])
        is_parent = "supercategory" in category and len(children[names[key]]) > (key in children[names[key]])
        if key in used or not is_parent:  # Roboflow adds an empty parent category
            dataset.classes.setdefault(names[key], _source_id(category))
    for picture in pictures.values():
        picture.labelled = "annotations" in document
    dataset.pictures += pictures.values()
    dataset.files.append(path)


def _pictures(document: Record, path: Path, source: Source, dataset: Dataset) -> dict[str, Picture]:
    pictures: dict[str, Picture] = {}
    ambiguous, split = set(), source.split_of_file(path)
    for number, record in enumerate(document["images"], 1):
        try:
            if str(record["id"]) in pictures:
                ambiguous.add(str(record["id"]))
            pictures[str(record["id"])] = _picture(record, path, source, split)
        except BAD_RECORD as error:
            dataset.report(path, f"{cause_of(error)}; skipped", f"image {number}")
    for image_id in sorted(ambiguous):
        dataset.report(path, f"several images have the id {image_id}, so their boxes cannot be told apart; skipped")
        del pictures[image_id]
    return pictures


def records_in(document: Record, key: str) -> list[Any]:
    records = document.get(key) or []
    if not isinstance(records, list):
        raise UserError(f'"{key}" is not a list')
    return records


def _source_id(record: Record) -> SourceId:
    value = record.get("id")
    if isinstance(value, str):
        return tidy(value)
    return value if isinstance(value, int) and abs(value) < 2**63 else None


def _picture(record: Record, path: Path, source: Source, split: str | None) -> Picture:
    name, exported = str(record["file_name"]), record.get("path")
    if isinstance(exported, str) and not source.image_folder and (image := path.parent / exported).is_file():
        picture = Picture(image, tidy(name), label_file=str(path))
    else:
        picture = source.named_picture(name, path, split)
    group = next((f"{key} {record[key]}" for key in _GROUP_FIELDS if record.get(key) not in (None, "")), "")
    picture.group = tidy(group if record.get("group") in (None, "") else str(record["group"])) or None
    picture.size = size_stated(record.get("width"), record.get("height"))
    picture.split = split_called(str(record.get("split"))) or split
    picture.source_id = _source_id(record)
    picture.extra = {key: value for key, value in record.items() if key not in _IMAGE_FIELDS}
    return picture


def _label(record: Record, class_name: str, place: str) -> Label:
    return Label(
        class_name,
        corners_in(record),
        place,
        _source_id(record),
        crowd=record.get("iscrowd") in (1, "1"),
        extra={key: value for key, value in record.items() if key not in _ANNOTATION_FIELDS},
    )


def corners_in(record: Record) -> Corners:
    box, polygons = record.get("bbox"), record.get("segmentation")
    if not box and polygons and isinstance(polygons, list):
        points = np.hstack(polygons).astype(float).reshape(-1, 2)
        return (*points.min(axis=0).tolist(), *points.max(axis=0).tolist())
    if not isinstance(box, list) or len(box) != 4:
        raise ValueError("its bbox is not four numbers")
    x, y, width, height = map(float, box)
    return x, y, x + width, y + height


def write(dataset: Dataset, path: Path, monitor: Monitor | None = None) -> None:
    """`file_name` stays as it was imported; `path` leads from the written file to the image."""
    class_ids = dict(zip(dataset.classes, export_ids(list(dataset.classes.values())), strict=True))
    image_ids = export_ids([picture.source_id for picture in dataset.pictures])
    label_ids = iter(export_ids([label.source_id for picture in dataset.pictures for label in picture.labels]))
    resolved, pictures = path.resolve(), (monitor or Monitor()).through(dataset.pictures, "Writing labels")
    images, annotations = [], []
    for image_id, picture in zip(image_ids, pictures, strict=True):
        width, height = picture.size or (0, 0)
        images.append(
            {"id": image_id, "file_name": picture.name, "path": route(picture.path, resolved)}
            | {"width": width, "height": height}
            | picture.extra
            | {key: value for key, value in (("split", picture.split), ("group", picture.group)) if value}
        )
        for label in picture.labels:
            box = to_xywh(label.corners)
            annotations.append(
                {"id": next(label_ids), "image_id": image_id, "category_id": class_ids[label.class_name], "bbox": box}
                | {"area": round(box[2] * box[3], 2), "iscrowd": int(label.crowd)}
                | label.extra
                | ({} if label.score is None else {"score": round(label.score, 5)})
            )
    document = {
        "info": {"description": "Written by SWIPENET Studio"},
        "images": images,
        "annotations": annotations,
        "categories": [{"id": class_id, "name": name} for name, class_id in class_ids.items()],
    }
    with replacing(path) as partial:
        partial.write_text(json.dumps(document), "utf-8")
