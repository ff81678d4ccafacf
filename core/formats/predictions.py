"""Another detector's predictions: COCO results, or a folder of YOLO text files."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from core.boxes import Corners
from core.errors import UserError
from core.formats import coco, yolo
from core.formats.dataset import Problem
from core.formats.documents import BAD_RECORD, cause_of
from core.formats.images import files_under
from core.formats.sheets import CLASS_LISTS
from core.formats.text import read_text


class Prediction(NamedTuple):
    image: str  # an id, or a YOLO file's path without its suffix
    category: str  # an id, or a YOLO class number
    corners: Corners
    score: float


@dataclass
class Predictions:
    is_yolo: bool  # and so the corners are fractions of the image's size
    rows: list[Prediction] = field(default_factory=list)
    image_names: dict[str, str] = field(default_factory=dict)  # where the files say what the ids mean
    class_names: dict[str, str] = field(default_factory=dict)
    lists_images: bool = False  # whether `image_names` has those without predictions too
    files: list[Path] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def add(self, image: object, category: object, corners: Corners, score: Any) -> None:
        if score is None:
            raise ValueError("it has no score" + " (Ultralytics writes one with save_conf=True)" * self.is_yolo)
        if not 0 <= float(score) <= 1:
            raise ValueError(f"its score, {score}, is not from 0 to 1")
        if not (all(map(math.isfinite, corners)) and corners[0] < corners[2] and corners[1] < corners[3]):
            raise ValueError("its box has no area")
        self.rows.append(Prediction(str(image), str(category), corners, float(score)))


def read_predictions(source: Path, labels: Path | None, encoding: str) -> Predictions:
    """`labels` is the dataset file that gives the ids their meaning."""
    if not source.exists():
        raise UserError(f"{source} does not exist.")
    predictions = Predictions(source.is_dir() or source.suffix.lower() == ".txt")
    if predictions.is_yolo:
        _read_yolo(source, predictions, encoding)
    else:
        with _naming(source):
            _read_coco(source, predictions, encoding)
    if labels:
        with _naming(labels):
            _read_meanings(labels, predictions, encoding)
    if not predictions.rows:
        raise UserError("\n".join([f"No predictions could be read in {source}.", *map(str, predictions.problems[:3])]))
    return predictions


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{path}: {error}.") from None


def _read_coco(path: Path, predictions: Predictions, encoding: str) -> None:
    records = coco.load(path, encoding)
    if coco.is_coco(records):
        _note_meanings(records, predictions)
        records = coco.records_in(records, "annotations")
    if not isinstance(records, list):
        raise UserError("this is neither a list of COCO results nor a COCO dataset with scores")
    for number, record in enumerate(records, 1):
        try:
            predictions.add(record["image_id"], record["category_id"], coco.corners_in(record), record.get("score"))
            if "file_name" in record:
                predictions.image_names[str(record["image_id"])] = str(record["file_name"])
        except BAD_RECORD as error:
            predictions.problems.append(Problem(str(path), f"{cause_of(error)}; skipped", f"prediction {number}"))
    predictions.files.append(path)


def _read_yolo(source: Path, predictions: Predictions, encoding: str) -> None:
    root, files = (source, files_under(source)) if source.is_dir() else (source.parent, [source])
    for path in files:
        if path.name.lower() in CLASS_LISTS:
            with _naming(path):
                _read_meanings(path, predictions, encoding)
        elif path.suffix.lower() == ".txt":
            image = path.relative_to(root).with_suffix("").as_posix()
            with _naming(path):
                lines = read_text(path, encoding).splitlines()
            for line_number, line in yolo.rows_of(lines):
                try:
                    predictions.add(image, *yolo.parse(line))
                except ValueError as error:
                    predictions.problems.append(Problem(str(path), f"{error}; skipped", f"line {line_number}"))


def _read_meanings(path: Path, predictions: Predictions, encoding: str) -> None:
    predictions.files.append(path)
    if predictions.is_yolo and path.suffix.lower() != ".json":
        predictions.class_names = {str(number): name for number, name in yolo.read_names(path, encoding).items()}
        return
    document: Any = None if predictions.is_yolo or path.suffix.lower() != ".json" else coco.load(path, encoding)
    if not coco.is_coco(document):
        raise UserError("this should be a COCO dataset for COCO results, or a data.yaml or classes.txt for YOLO text")
    _note_meanings(document, predictions)


def _note_meanings(document: coco.Record, predictions: Predictions) -> None:
    def named(key: str, name: str) -> dict[str, str]:
        records = (record for record in coco.records_in(document, key) if isinstance(record, dict))
        return {str(record["id"]): str(record[name]).strip() for record in records if {"id", name} <= record.keys()}

    predictions.image_names, predictions.class_names = named("images", "file_name"), named("categories", "name")
    predictions.lists_images = True
