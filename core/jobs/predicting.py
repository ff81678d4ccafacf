"""Running a run's ensemble on any images."""

from pathlib import Path

from core.boxes import Boxes, to_xywh
from core.errors import UserError
from core.events import Monitor, Notice
from core.formats import coco
from core.formats.dataset import Dataset, Label
from core.formats.discover import read_images
from core.formats.inspection import inspect
from core.formats.tables import write_csv
from core.jobs.exporting import ExportReport, output_kind
from core.project.datasets import class_source_ids
from core.project.past_runs import usable_run
from core.project.store import Project, StoredImage
from core.settings import BEST_DEVICE
lazy from core.training.devices import explaining_memory_errors
lazy from core.training.inference import Ensemble


def predict(
    monitor: Monitor,
    folder: Path,
    inputs: list[Path],
    out: Path,
    min_score: float = 0.0,
    run_id: int | None = None,
    device: str = BEST_DEVICE,
) -> ExportReport:
    kind = output_kind(out)
    with Project(folder) as project:
        run, names = usable_run(project, run_id, trained=True), project.classes()
        project.check_writable(out)
        dataset = read_images(inputs)
        if out.resolve() in dataset.files:
            raise UserError(f"{out} is one of the inputs, which are never changed. Name another file.")
        inspect(dataset, monitor)
        for problem in dataset.problems:
            monitor.emit(Notice(str(problem)))
        dataset.classes = class_source_ids(project)
        images = [
            StoredImage(row, str(picture.path), picture.name, *(picture.size or (0, 0)), "test", "unlabelled")
            for row, picture in enumerate(dataset.pictures)
        ]
        with explaining_memory_errors():
            batches = (run.fuse(found) for _, found in Ensemble(run, device).detect_each(images, monitor))
            detections = Boxes.join(batch[batch.scores >= min_score] for batch in batches)
    for row, (image_row, class_id, score) in enumerate(
        zip(detections.image_ids.tolist(), detections.class_ids.tolist(), detections.scores.tolist(), strict=True)
    ):
        x0, y0, x1, y1 = (round(value, 2) for value in detections.corners(row))
        dataset.pictures[image_row].labels.append(Label(names[class_id], (x0, y0, x1, y1), score=score))
    (coco.write if kind == ".json" else _write_table)(dataset, out)
    return ExportReport([out], len(images), len(detections))


def _write_table(dataset: Dataset, path: Path) -> None:
    rows = (
        (str(picture.path), label.class_name, round(label.score or 0, 4), *to_xywh(label.corners))
        for picture in dataset.pictures
        for label in picture.labels
    )
    write_csv(path, ("image", "class", "score", "x", "y", "width", "height"), rows)
