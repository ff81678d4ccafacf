"""COCO JSON, in and out."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from core.boxes import Boxes, Corners, area, to_xywh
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
_OUR_OPENING = '{"info": {"description": "Written by SWIPENET Studio"}'
_DETECTION = (
    '{"id": %d, "image_id": %s, "category_id": %s, "bbox": [%.2f, %.2f, %.2f, %.2f], "area": %.2f, "iscrowd": 0, '
    '"score": %.5f}'
)
_AT_ONCE = 20_000  # annotations

Record = dict[str, Any]


def load(path: Path, encoding: str) -> Any:
    return parse_json(read_text(path, encoding))


def is_coco(document: Any) -> bool:
    """Lists of file names, as in some metadata, are not COCO."""
    images = document.get("images") if isinstance(document, dict) else None
    return isinstance(images, list) and (
        "annotations" in document or any(isinstance(image, dict) and "file_name" in image for image in images)
    )


def is_export(path: str) -> bool:
    """Whether this program wrote it."""
    with suppress(OSError), Path(path).open("rb") as file:  # reading it names the fault
        return file.read(len(_OUR_OPENING)) == _OUR_OPENING.encode()
    return False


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
    class_ids, image_ids = _ids_of(dataset)
    label_ids = iter(export_ids([label.source_id for picture in dataset.pictures for label in picture.labels]))
    pictures = (monitor or Monitor()).through(dataset.pictures, "Writing labels")
    annotations = (
        {"id": next(label_ids), "image_id": image_id, "category_id": class_ids[label.class_name], "bbox": box}
        | {"area": round(box[2] * box[3], 2), "iscrowd": int(label.crowd)}
        | label.extra
        for image_id, picture in zip(image_ids, pictures, strict=True)
        for label in picture.labels
        for box in [to_xywh(label.corners)]
    )
    _write(dataset, (json.dumps(some)[1:-1] for some in batched(annotations, _AT_ONCE, strict=False)), path)


def write_detections(dataset: Dataset, detections: Boxes, path: Path, monitor: Monitor) -> None:
    """Their image and class ids are places in `dataset`. They may be millions, so none becomes an object."""
    class_ids, image_ids = _ids_of(dataset)
    classes, images = (np.array(list(map(json.dumps, ids)), object) for ids in (class_ids.values(), image_ids))

    def annotations() -> Iterator[str]:
        for start in range(0, len(detections), _AT_ONCE):
            monitor.progress("Writing the detections", start / len(detections))
            some = detections[start : start + _AT_ONCE]
            ids = np.arange(len(some)) + start + 1, images[some.image_ids], classes[some.class_ids]
            columns = *ids, *some.xyxy[:, :2].T, *some.sizes.T, area(some.xyxy), some.scores
            yield ", ".join(map(_DETECTION.__mod__, zip(*(each.tolist() for each in columns), strict=True)))

    _write(dataset, annotations(), path)


def _ids_of(dataset: Dataset) -> tuple[dict[str, int | str], list[int | str]]:
    """Of its classes, and of its images."""
    class_ids = dict(zip(dataset.classes, export_ids(list(dataset.classes.values())), strict=True))
    return class_ids, export_ids([picture.source_id for picture in dataset.pictures])


def _write(dataset: Dataset, annotations: Iterable[str], path: Path) -> None:
    """`annotations` come as JSON, many at a time. `file_name` stays as it was imported; `path` leads to the image."""
    (class_ids, image_ids), resolved = _ids_of(dataset), path.resolve()
    images = [
        {"id": image_id, "file_name": picture.name, "path": route(picture.path, resolved)}
        | dict(zip(("width", "height"), picture.size or (0, 0), strict=True))
        | picture.extra
        | {key: value for key, value in (("split", picture.split), ("group", picture.group)) if value}
        for image_id, picture in zip(image_ids, dataset.pictures, strict=True)
    ]
    categories = [{"id": class_id, "name": name} for name, class_id in class_ids.items()]
    with replacing(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.write(f'{_OUR_OPENING}, "images": {json.dumps(images)}, "annotations": [')
        file.writelines(", " * bool(number) + text for number, text in enumerate(annotations))
        file.write(f'], "categories": {json.dumps(categories)}}}')
