"""COCO JSON, in and out."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from core.boxes import Corners, to_xywh
from core.errors import UserError
from core.files import replacing
from core.formats.dataset import SPLITS, Dataset, Label, Picture, SourceId
from core.formats.images import images_under
from core.formats.text import read_text

_GROUP_FIELDS = ("group", "scene", "video_id", "video", "seq_id", "sequence")
_IMAGE_FIELDS = {"id", "file_name", "path", "width", "height", "split"}
_ANNOTATION_FIELDS = {"id", "image_id", "category_id", "bbox", "iscrowd"}

Record = dict[str, Any]


def load(path: Path, encoding: str) -> Any:
    try:
        return json.loads(read_text(path, encoding))
    except json.JSONDecodeError as error:
        raise UserError(f"the file is not valid JSON: {error.msg} (line {error.lineno})") from None
    except RecursionError:
        raise UserError("the JSON is nested too deeply") from None


def is_coco(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("images"), list)


def has_scores(document: Record) -> bool:
    return any(isinstance(record, dict) and "score" in record for record in records_in(document, "annotations"))


def read(document: Record, path: Path, dataset: Dataset, split: str | None, image_folder: Path | None) -> None:
    """Add one COCO file to `dataset`. Ids are compared as text, since files mix 7 and "7"."""
    finder = _ImageFinder(path, image_folder)
    pictures: dict[str, Picture] = {}
    ambiguous = set()
    for number, record in enumerate(document["images"], 1):
        try:
            if str(record["id"]) in pictures:
                ambiguous.add(str(record["id"]))
            pictures[str(record["id"])] = _picture(record, finder, split)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            dataset.report(path, f"{cause_of(error)}; skipped", f"image {number}")
    for image_id in sorted(ambiguous):
        dataset.report(path, f"several images have the id {image_id}, so their boxes cannot be told apart; skipped")
        del pictures[image_id]

    categories = [c for c in records_in(document, "categories") if isinstance(c, dict) and "id" in c]
    names = {str(c["id"]): str(c.get("name") or c["id"]).strip() for c in categories}
    used = set()
    for number, record in enumerate(records_in(document, "annotations"), 1):
        place = f"annotation {number}"
        try:
            image_id, category_id = str(record["image_id"]), str(record["category_id"])
            if image_id not in pictures:
                raise ValueError(f"there is no image with the id {image_id}")
            if category_id not in names:
                raise ValueError(f"there is no category with the id {category_id}")
            pictures[image_id].labels.append(_label(record, names[category_id], place))
            used.add(category_id)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            dataset.report(path, f"{cause_of(error)}; skipped", place)

    for category in categories:
        name = names[str(category["id"])]
        is_parent = any(other is not category and other.get("supercategory") == name for other in categories)
        if str(category["id"]) in used or not is_parent:  # Roboflow adds an empty parent category
            dataset.classes.setdefault(name, _source_id(category))
    for picture in pictures.values():
        picture.labelled = "annotations" in document
    dataset.pictures += pictures.values()
    dataset.files.append(path)


def records_in(document: Record, key: str) -> list[Any]:
    records = document.get(key) or []
    if not isinstance(records, list):
        raise UserError(f'"{key}" is not a list')
    return records


def cause_of(error: Exception) -> str:
    return f'it has no "{error.args[0]}"' if isinstance(error, KeyError) else str(error)


def _source_id(record: Record) -> SourceId:
    value = record.get("id")
    return value if isinstance(value, str) or (isinstance(value, int) and abs(value) < 2**63) else None


def _picture(record: Record, finder: _ImageFinder, split: str | None) -> Picture:
    name = str(record["file_name"])
    width, height = (int(float(record.get(side) or 0)) for side in ("width", "height"))
    group = next((f"{key} {record[key]}" for key in _GROUP_FIELDS if record.get(key) not in (None, "")), None)
    return Picture(
        finder.find(name, record.get("path")),
        name,
        label_file=str(finder.label_file),
        size=(width, height) if width and height else None,
        split=record["split"] if record.get("split") in SPLITS else split,
        group=group,
        source_id=_source_id(record),
        extra={key: value for key, value in record.items() if key not in _IMAGE_FIELDS},
    )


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


class _ImageFinder:
    """Looks where COCO datasets keep their images."""

    def __init__(self, label_file: Path, image_folder: Path | None) -> None:
        self.label_file = label_file
        self._given = image_folder
        here, subset = label_file.parent, label_file.stem.removeprefix("instances_")
        usual = [top / below for top in (here, here.parent) for below in (subset, f"images/{subset}", "", "images")]
        self._folders = [image_folder] if image_folder else [folder for folder in usual if folder.is_dir()]

    def find(self, file_name: str, exported_path: object) -> Path:
        name = file_name.replace("\\", "/")
        candidates = [folder / name for folder in self._folders]
        if isinstance(exported_path, str) and not self._given:
            candidates.insert(0, self.label_file.parent / exported_path)
        for candidate in candidates:
            if candidate.is_file():
                return candidate
        namesakes = self._by_name.get(Path(name).name.lower(), [])
        return namesakes[0] if len(namesakes) == 1 else (self._given or self.label_file.parent) / name

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in images_under(self._given or self.label_file.parent):
            index[path.name.lower()].append(path)
        return index


def write(dataset: Dataset, path: Path) -> None:
    """`file_name` stays as it was imported; `path` leads from the written file to the image."""
    class_ids = dict(zip(dataset.classes, _export_ids(list(dataset.classes.values())), strict=True))
    image_ids = _export_ids([picture.source_id for picture in dataset.pictures])
    label_ids = iter(_export_ids([label.source_id for picture in dataset.pictures for label in picture.labels]))
    folder = path.resolve().parent
    images, annotations = [], []
    for image_id, picture in zip(image_ids, dataset.pictures, strict=True):
        width, height = picture.size or (0, 0)
        same_drive = picture.path.anchor == folder.anchor
        route = Path(os.path.relpath(picture.path, folder)) if same_drive else picture.path
        images.append(
            {"id": image_id, "file_name": picture.name, "path": route.as_posix(), "width": width, "height": height}
            | ({"split": picture.split} if picture.split else {})
            | picture.extra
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


def _export_ids(source_ids: Sequence[SourceId]) -> list[int | str]:
    """Each imported id where it is first used; otherwise a new one, past all of them."""
    fresh = count(max((int(i) for i in source_ids if str(i).isdecimal() and i is not None), default=0) + 1)
    seen: set[str] = set()
    ids = []
    for source_id in source_ids:
        ids.append(next(fresh) if source_id is None or str(source_id) in seen else source_id)
        seen.add(str(ids[-1]))
    return ids
