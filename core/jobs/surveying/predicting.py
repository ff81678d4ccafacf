"""Writing a run's detections on any images and videos."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from core.boxes import Boxes
from core.errors import UserError
from core.events import Monitor
from core.formats import coco
from core.formats.dataset import FRAME_FIELDS, Dataset
from core.formats.tables import write_csv
from core.jobs.exporting import output_kind
from core.jobs.surveying.detecting import Easel, Method, Survey
from core.jobs.surveying.inputs import Inputs
from core.jobs.thresholds import thresholds
from core.project.datasets import class_source_ids
from core.project.past_runs import usable_run
from core.project.runs import Run
from core.project.store import Project
from core.wording import counted


def predict(
    monitor: Monitor,
    folder: Path,
    inputs: list[Path],
    out: Path,
    method: Method,
    min_score: float = 0.0,
    annotated: Path | None = None,
    overwrite: bool = False,
) -> str:
    """`annotated` is an .mp4 file for the copy of one video, or a folder for those of any number."""
    kind = output_kind(out)
    with Project(folder) as project:
        run = usable_run(project, method.run_id, trained=True)
        found = Inputs.at(inputs, monitor)
        copies = _copies(found, annotated) if annotated else {}
        for path in (out, *copies.values()):
            found.check_spared(path)
            project.check_writable(path, overwrite)
        survey = Survey(run, found, method, monitor, _easel(run, copies, min_score, monitor) if copies else None)
        detections = Boxes.join(batch[batch.scores >= min_score] for batch in survey.detections())
        dataset, names = Dataset(class_source_ids(project), list(survey.pictures.values())), project.classes()
    # A frame may have failed in only some of its tiles, and the window may have dropped a class meanwhile.
    detections = detections[np.isin(detections.class_ids, list(names))].on_images(list(survey.pictures))
    detections = detections[np.argsort(detections.image_ids, kind="stable")]
    placed = replace(
        detections,
        xyxy=detections.xyxy.round(2),
        image_ids=np.searchsorted(list(survey.pictures), detections.image_ids),
        class_ids=np.searchsorted(list(names), detections.class_ids),
    )
    (coco.write_detections if kind == ".json" else _write_table)(dataset, placed, out, monitor)
    written = f"Wrote {counted(len(detections), 'detection')} on {counted(len(dataset.pictures), 'image')} to {out}"
    return written + f", and the annotated video to {annotated}" * bool(copies)


def _write_table(dataset: Dataset, detections: Boxes, out: Path, monitor: Monitor) -> None:
    """The detections' image and class ids are places in `dataset`."""
    names, place = list(dataset.classes), FRAME_FIELDS * any("video" in each.extra for each in dataset.pictures)
    numbers = np.column_stack([detections.scores.round(4), detections.xyxy[:, :2], detections.sizes.round(2)])

    def cells() -> Iterator[tuple[object, ...]]:
        for image, rows in monitor.through(list(detections.rows_by_image()), "Writing the detections"):
            picture = dataset.pictures[image]
            path, origin = str(picture.path), list(map(picture.extra.get, place))
            for class_place, own in zip(detections.class_ids[rows].tolist(), numbers[rows].tolist(), strict=True):
                yield path, names[class_place], *own, *origin

    write_csv(out, ("image", "class", "score", "x", "y", "width", "height", *place), cells())


def _copies(inputs: Inputs, annotated: Path) -> dict[str, Path]:
    if not inputs.videos:
        raise UserError("An annotated copy is made of videos, and there is none among the inputs.")
    if annotated.suffix.lower() == ".mp4" and len(inputs.videos) == 1:
        return dict.fromkeys(inputs.videos, annotated)
    if annotated.suffix and not annotated.is_dir():
        raise UserError("For the annotated copy, name an .mp4 file; or a folder, if there are several videos.")
    stems = Counter(path.stem.casefold() for path in inputs.videos.values())
    copies: dict[str, Path] = {}
    for name, path in inputs.videos.items():
        stem = f"{path.parent.name}-{path.stem}" if stems[path.stem.casefold()] > 1 else path.stem
        choices = (annotated / f"{stem}{f'-{number}' * (number > 1)}-annotated.mp4" for number in count(1))
        copies[name] = next(each for each in choices if each not in copies.values())
    return copies


def _easel(run: Run, copies: dict[str, Path], min_score: float, monitor: Monitor) -> Easel:
    from core.jobs.surveying.annotating import annotated_copy

    least = {class_id: min_score or score for class_id, score in thresholds(run, monitor).items()}
    return lambda name, rate: annotated_copy(copies[name], rate, run.project.classes(), least)
