"""LabelMe JSON, in and out."""

import base64
import json
import math
from pathlib import Path
from typing import Any

from core.boxes import Corners
from core.errors import UserError
from core.events import Monitor
from core.formats import sheets
from core.formats.copies import copied
from core.formats.dataset import FRAME_FIELDS, Dataset
from core.formats.documents import BAD_RECORD, cause_of, parse_json
from core.formats.sheets import Sheet
from core.formats.source import Source
from core.formats.text import read_text, tidy

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


def is_labelme(document: Any) -> bool:
    return isinstance(document, dict) and "shapes" in document


def read(source: Source, dataset: Dataset) -> None:
    pictures = sheets.read_sheets(source.pair(".json", source.images), _parse, source, dataset, _embedded_image)
    sheets.add_pictures(pictures.values(), source, dataset)


def _parse(text: str) -> Sheet | None:
    if '"shapes"' not in text and '"images"' in text:
        return None  # a COCO file, too large to parse twice
    if not is_labelme(document := parse_json(text)):
        return None
    if not isinstance(document["shapes"], list):
        raise UserError('"shapes" is not a list')
    boxes, faults = [], []
    for number, shape in enumerate(document["shapes"], 1):
        try:
            if shape["label"] is None or not (name := tidy(str(shape["label"]))):
                raise ValueError("it has no label")
            flags = shape.get("flags")
            crowd = shape.get("difficult") is True or (isinstance(flags, dict) and flags.get("crowd") is True)
            boxes.append((name, _corners(shape), f"shape {number}", None, crowd))
        except BAD_RECORD as error:
            faults.append((f"{cause_of(error)}; skipped", f"shape {number}"))
    return Sheet(
        boxes,
        faults,
        str(document.get("imagePath") or ""),
        sheets.size_stated(document.get("imageWidth"), document.get("imageHeight")),
        {key: document[key] for key in ("group", *FRAME_FIELDS) if key in document},
        embeds_image=bool(document.get("imageData")),
    )


def _corners(shape: dict[str, Any]) -> Corners:
    kind, points = str(shape.get("shape_type")).lower(), [(float(x), float(y)) for x, y in shape["points"]]
    if kind in _WITHOUT_AREA:
        raise ValueError(f"a {kind} is not a box")
    if len(points) < 2 or not all(math.isfinite(x + y) for x, y in points):
        raise ValueError("its points are not two or more pairs of numbers")
    if kind == "circle":  # its centre, and a point on it
        (x, y), radius = points[0], math.dist(points[0], points[1])
        return x - radius, y - radius, x + radius, y + radius
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def _embedded_image(file: str, encoding: str) -> bytes:
    return base64.b64decode(str(parse_json(read_text(file, encoding))["imageData"]))


def write(dataset: Dataset, folder: Path, monitor: Monitor) -> None:
    for picture in copied(dataset, folder, "{split}", monitor):
        shapes = [
            {
                "label": label.class_name,
                "points": [[round(float(x), 6) for x in point] for point in (label.corners[:2], label.corners[2:])],
                "group_id": None,
                "shape_type": "rectangle",
                "flags": {"crowd": True} if label.crowd else {},
            }
            for label in picture.labels
        ]
        width, height = picture.size or (0, 0)
        image = {"imagePath": picture.name, "imageData": None, "imageHeight": height, "imageWidth": width}
        document = {"version": "5.0.0", "flags": {}, "shapes": shapes} | image | picture.origin()
        sheets.write_lines(picture.path.with_suffix(".json"), [json.dumps(document, indent=2)])
    sheets.write_class_list(dataset, folder)
