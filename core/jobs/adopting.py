"""Taking in another detector's predictions as a run of one round."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from core.analysis import matching
from core.analysis.ensemble import Pick
from core.boxes import Boxes
from core.errors import UserError
from core.events import Monitor
from core.formats.predictions import read_predictions
from core.formats.text import DEFAULT_ENCODING
from core.project.classes import as_merged
from core.project.linking import link
from core.project.runs import Round, Run
from core.project.snapshot import Snapshot
from core.project.store import Project
from core.settings import TrainSettings
from core.training import assessment
from core.wording import counted

_ENOUGH_TO_TELL = 30  # sure predictions
_SURE = 0.5
_LEAST_ON_LABELS, _LEAST_AGREEING = 0.15, 0.5
_PROBLEMS_SHOWN = 5


@dataclass(frozen=True)
class Adopted:
    run_id: int
    sentences: list[str]

    def __str__(self) -> str:
        return "\n".join(self.sentences)


def adopt_predictions(
    monitor: Monitor,
    folder: Path,
    source: Path,
    name: str | None = None,
    split: str | None = None,
    labels: Path | None = None,
    images_per_second: float | None = None,
    encoding: str = DEFAULT_ENCODING,
) -> Adopted:
    if images_per_second is not None and not 0 < images_per_second < np.inf:
        raise UserError("The images a second must be above 0.")
    with Project(folder) as project:
        monitor.progress("Reading predictions")
        predictions = read_predictions(source, labels, encoding)
        detections, image_ids, remarks = link(project, predictions, split)
        _check_sense(
            as_merged(project, detections),
            Snapshot.take(project).objects,
            images_named=bool(predictions.is_yolo or predictions.image_names),
            classes_named=bool(predictions.class_names),
        )
        name = (name or "").strip() or source.resolve().stem or "other"
        run = store_as_run(project, detections, image_ids, name, images_per_second, monitor, {})
        project.protect(predictions.files)

    problems = predictions.problems
    silent = len(image_ids) - len(np.unique(detections.image_ids))
    return Adopted(
        run.id,
        [
            f"{run.title}, with {counted(len(detections), 'prediction')} on {counted(len(image_ids), 'image')}.",
            *[f"{counted(silent, 'image')} of these had none, and their labels count as missed."] * bool(silent),
            *remarks,
            *map(str, problems[:_PROBLEMS_SHOWN]),
            *[f"{len(problems):,} problems in all."] * (len(problems) > _PROBLEMS_SHOWN),
        ],
    )


def store_as_run(
    project: Project,
    detections: Boxes,
    image_ids: list[int],
    name: str,
    images_per_second: float | None,
    monitor: Monitor,
    model: dict[str, Any],
) -> Run:
    """`image_ids` are those that the detector was run on."""
    monitor.progress("Ranking suspects")
    detections, snapshot = as_merged(project, detections), Snapshot.take(project)
    snapshot = snapshot.without_images(np.setdiff1d(snapshot.images, image_ids).tolist())
    judged = detections.on_images(snapshot.images)
    found, ap50 = matching.found(snapshot.objects, judged), assessment.validation_ap50(snapshot, judged)
    only = Round(
        number=1,
        stage="Imported",
        parent=None,
        epochs=0,
        seconds=0,
        error=0,
        alpha=1,
        ap50=ap50,
        losses=[],
        weights=np.full(len(found), np.nan),
        found=found,
        image_seconds=images_per_second and 1 / images_per_second,
    )
    suspects = []
    if len(snapshot.objects):
        suspects = assessment.rank_suspects(snapshot, [only], assessment.inquire(snapshot, [judged], project))
    monitor.check()
    run = Run.start(project, TrainSettings(), model, snapshot, name)
    run.add_detections(1, np.setdiff1d(image_ids, snapshot.images).tolist(), detections)
    run.add_round(only, judged, [Pick(1, ap50, 0.0, 1.0)], suspects, last=True)
    return run


def _check_sense(detections: Boxes, labels: Boxes, images_named: bool, classes_named: bool) -> None:
    """Bare ids can fit this project's by chance and mean something else, which would make every label a suspect."""
    sure = detections[detections.scores >= _SURE]
    pairs = matching.overlaps(sure, labels, matching.MATCH_IOU)
    on_labels = len(np.unique(pairs.a))
    agreeing = len(np.unique(pairs.a[sure.class_ids[pairs.a] == labels.class_ids[pairs.b]]))
    remedy = "Name the dataset file that the detector used (--labels)."
    if not images_named and len(sure) >= _ENOUGH_TO_TELL and on_labels < _LEAST_ON_LABELS * len(sure):
        raise UserError(
            f"Only {on_labels:,} of {len(sure):,} sure predictions lie on a label, so the image ids seem to mean "
            f"other images. {remedy}"
        )
    if not classes_named and on_labels >= _ENOUGH_TO_TELL and agreeing < _LEAST_AGREEING * on_labels:
        raise UserError(
            f"Only {agreeing:,} of {on_labels:,} sure predictions on a label have its class, so the class numbers "
            f"seem to mean other classes. {remedy}"
        )
