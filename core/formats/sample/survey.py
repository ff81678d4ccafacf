"""Writing the sample survey as a COCO dataset, with some labels made wrong on purpose."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from PIL import Image

from core.boxes import Corners, iou, to_xywh
from core.events import Monitor
from core.formats import coco
from core.formats.dataset import Dataset, Label, Picture
from core.formats.sample.painting import ANIMALS, HEIGHT, WIDTH, paint_frame

FRAMES = 200
PLANTED_FILE = "planted-errors.json"
_FRAMES_PER_DIVE = 10
_ERROR_CHANCE = 0.035  # of each of the four kinds, for each animal


def write_survey(folder: Path, monitor: Monitor, frames: int = FRAMES, seed: int = 0) -> Path:
    """Write the images, their labels and the list of planted errors. Returns the label file."""
    folder.mkdir(parents=True, exist_ok=True)
    dataset, planted = Dataset(dict.fromkeys(ANIMALS)), []
    pool = ThreadPoolExecutor(4)
    try:
        for picture, errors in pool.map(lambda number: _write_frame(folder, seed, number), range(frames)):
            monitor.progress("Painting a synthetic survey", len(dataset.pictures) / frames)
            dataset.pictures.append(picture)
            planted += errors
    finally:
        pool.shutdown(cancel_futures=True)
    (folder / PLANTED_FILE).write_text(json.dumps(planted), "utf-8")
    coco.write(dataset, folder / "synthetic-labels.json")
    return folder / "synthetic-labels.json"


def _write_frame(folder: Path, seed: int, number: int) -> tuple[Picture, list[dict[str, Any]]]:
    dive, frame = divmod(number, _FRAMES_PER_DIVE)
    conditions = np.random.default_rng([seed, 0, dive])
    water = conditions.uniform(35, 70), conditions.uniform(115, 150), conditions.uniform(85, 135)
    rng = np.random.default_rng([seed, 1, number])
    pixels, animals = paint_frame(rng, water, murk=conditions.uniform(0.55, 1.15))
    name = f"synthetic-dive{dive + 1:02}-{frame + 1:02}.jpg"
    Image.fromarray(pixels).save(folder / name, quality=88)
    labels, errors = _label_carelessly(animals, rng)
    picture = Picture(folder / name, name, labels, size=(WIDTH, HEIGHT), extra={"scene": dive, "synthetic": True})
    return picture, [{"image": name, "kind": kind, "bbox": to_xywh(corners)} for kind, corners in errors]


def _label_carelessly(
    animals: list[tuple[str, Corners]], rng: Generator
) -> tuple[list[Label], list[tuple[str, Corners]]]:
    labels, errors = [], []
    true_boxes = np.array([corners for _, corners in animals])
    for name, corners in animals:
        kind = rng.choice(
            ["missing", "class", "location", "spurious", ""], p=[_ERROR_CHANCE] * 4 + [1 - 4 * _ERROR_CHANCE]
        )
        size = np.subtract(corners[2:], corners[:2])
        if kind == "class":
            name = str(rng.choice([other for other in ANIMALS if other != name]))
        elif kind == "location":
            corners = _box_at(corners[:2] + size * rng.choice([-1, 1], 2) * rng.uniform(0.25, 0.4, 2), size)
        elif kind == "spurious":
            empty = _box_at(rng.random(2) * ((WIDTH, HEIGHT) - size), size)
            if not iou(np.array(empty), true_boxes).any():
                labels.append(Label(name, empty))
                errors.append(("spurious", empty))
        if kind in ("missing", "class", "location"):
            errors.append((str(kind), corners))
        if kind != "missing":
            labels.append(Label(name, corners))
    return labels, errors


def _box_at(top_left: np.ndarray, size: np.ndarray) -> Corners:
    return tuple(np.clip([top_left, top_left + size], 0, (WIDTH, HEIGHT)).round().ravel().tolist())
