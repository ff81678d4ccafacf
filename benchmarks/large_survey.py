"""A synthetic project of any size, with a stored run, for timing the window. Its boxes and detections are random."""

import json
import os
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from core.analysis.ensemble import Pick
from core.analysis.suspects import Kind, Suspect
from core.boxes import Boxes
from core.formats.dataset import Dataset, Label, Picture
from core.project.datasets import add_dataset
from core.project.past_runs import usable_run
from core.project.runs import Round, Run
from core.project.snapshot import Snapshot
from core.project.store import Project
from core.settings import TrainSettings

FRAME, CROWDED_FRAME, CROWD = (1920, 1080), (3840, 2160), 1000
BOXES_AN_IMAGE, ROUNDS, SUSPECT_SHARE = 10, 6, 0.2
MOST_DETECTIONS = 200  # on one image, as for a real detector
CLASSES = ("urchin", "scallop", "sea cucumber", "starfish", "crab")
_DISTINCT_FRAMES = 40  # the other files are links to these, and are decoded like any file


def _paint(path: Path, size: tuple[int, int], rng: np.random.Generator) -> None:
    """With grain at every scale, so that it takes as long to decode as a photograph."""
    layers = (
        cv2.resize(rng.normal(0, 14, (size[1] // step, size[0] // step, 3)).astype(np.float32), size)
        for step in (120, 24, 6, 2)
    )
    cv2.imwrite(str(path), np.clip(sum(layers) + np.array([130, 120, 50]), 0, 255).astype(np.uint8))


def _picture(path: Path, size: tuple[int, int], count: int, split: str, rng: np.random.Generator) -> Picture:
    corners = rng.uniform(0, np.subtract(size, 120), (count, 2))
    boxes = np.hstack([corners, corners + rng.uniform(30, 120, (count, 2))]).round(1).tolist()
    names = [CLASSES[each] for each in rng.integers(len(CLASSES), size=count)]
    shapes = [
        {"label": name, "points": [box[:2], box[2:]], "shape_type": "rectangle", "group_id": None, "flags": {}}
        for name, box in zip(names, boxes, strict=True)
    ]
    about = {"imagePath": path.name, "imageData": None, "imageWidth": size[0], "imageHeight": size[1]}
    path.with_suffix(".json").write_text(json.dumps({"version": "5.0.0", "flags": {}, "shapes": shapes} | about))
    labels = [Label(name, tuple(box)) for name, box in zip(names, boxes, strict=True)]
    return Picture(path, path.name, labels=labels, size=size, split=split, fingerprint=rng.bytes(192))


def build(work: Path, images: int) -> None:
    """`work/images` gets the frames, with labelme's files beside them. The last is the crowded one."""
    rng, folder = np.random.default_rng(0), work / "images"
    folder.mkdir(parents=True)
    paths, pictures = [folder / f"frame-{number:06}.jpg" for number in range(images)], []
    for number, path in enumerate(paths[:-1]):
        _paint(path, FRAME, rng) if number < _DISTINCT_FRAMES else os.link(paths[number % _DISTINCT_FRAMES], path)
        pictures.append(_picture(path, FRAME, BOXES_AN_IMAGE, "val" if number % 7 == 6 else "train", rng))
    _paint(paths[-1], CROWDED_FRAME, rng)
    pictures.append(_picture(paths[-1], CROWDED_FRAME, CROWD, "train", rng))
    with Project(work / "project", create=True) as project:
        add_dataset(project, Dataset(dict.fromkeys(CLASSES), pictures))
        run = Run.start(project, TrainSettings(fusion="wbf"), {}, Snapshot.take(project))
        for number in range(1, ROUNDS + 1):
            _store_round(run, number, with_suspects=number == ROUNDS)


def store_another_run(folder: Path) -> None:
    """All the writing that training does for its first round."""
    with Project(folder) as project:
        run = Run.start(project, TrainSettings(), {}, usable_run(project).snapshot, imported="another")
        _store_round(run, 1, with_suspects=True)


def _store_round(run: Run, number: int, with_suspects: bool) -> None:
    rng, labels = np.random.default_rng(number), run.snapshot.objects
    found = rng.random(len(labels)) < 0.85
    near = replace(labels, xyxy=labels.xyxy + rng.normal(0, 4, labels.xyxy.shape), scores=rng.beta(4, 2, len(labels)))
    faint = replace(near, xyxy=labels.xyxy + 60, scores=rng.uniform(0.08, 0.33, len(labels)))
    weights = np.where(run.snapshot.counted_in("train"), rng.beta(4, 0.6, len(labels)) * 1.2, np.nan).astype("f4")
    losses = [(step / 40, 1 / (1 + step / 10)) for step in range(1, 41)]
    stage = "NECMA" if number < 5 else "NLCMA"
    finished = Round(number, stage, None, 8, 600, 0.15, 2, 0.7, losses, weights, found, image_seconds=0.01)
    picks = [Pick(each, 0.7, 0.1, 1) for each in range(min(2, number), number + 1)]
    suspects = _suspects(labels, rng) if with_suspects else None
    detections = Boxes.join([near[found], faint])
    crowded = np.flatnonzero(detections.image_ids == labels.image_ids[-1])
    detections = detections[np.delete(np.arange(len(detections)), crowded[MOST_DETECTIONS:])]
    run.add_round(finished, detections, picks, suspects, last=with_suspects)


def _suspects(labels: Boxes, rng: np.random.Generator) -> list[Suspect]:
    rows = rng.choice(len(labels), int(SUSPECT_SHARE * len(labels)), replace=False).tolist()
    suspects = []
    for row, score in zip(rows, np.linspace(0.99, 0.02, len(rows)).tolist(), strict=True):
        image_id, object_id, class_id = int(labels.image_ids[row]), int(labels.ids[row]), int(labels.class_ids[row])
        box, beside = labels.corners(row), tuple((labels.xyxy[row] * 0.95).tolist())
        kind, *rest = (
            (Kind.SPURIOUS, object_id, class_id, box, "Synthetic."),
            (Kind.CLASS, object_id, class_id, box, "Synthetic.", class_id % len(CLASSES) + 1, box),
            (Kind.LOCATION, object_id, class_id, box, "Synthetic.", class_id, beside),
            (Kind.MISSING, None, class_id, beside, "Synthetic.", class_id, beside, (object_id,)),
        )[row % 4]
        suspects.append(Suspect(kind, score, image_id, *rest))
    return suspects
