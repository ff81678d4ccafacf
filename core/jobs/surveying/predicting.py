"""Writing a run's detections on any images and videos."""

from collections import Counter
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from core.boxes import Boxes, Corners, to_xywh
from core.errors import UserError
from core.events import Monitor
from core.formats import coco
from core.formats.dataset import Dataset, Label, Picture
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

PLACE = ("video", "frame", "time")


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
        run, names = usable_run(project, method.run_id, trained=True), project.classes()
        found = Inputs.at(inputs, monitor)
        copies = _copies(found, annotated) if annotated else {}
        for path in (out, *copies.values()):
            found.check_spared(path)
            project.check_writable(path, overwrite)
        survey = Survey(run, found, method, monitor, _easel(run, copies, min_score, monitor) if copies else None)
        detections = Boxes.join(batch[batch.scores >= min_score] for batch in survey.detections())
        dataset = Dataset(class_source_ids(project), survey.pictures)
    monitor.progress("Writing the detections")
    rows = _rows(detections, dataset.pictures, names)
    if kind == ".json":
        for picture, name, corners, score in rows:
            picture.labels.append(Label(name, corners, score=score))
        coco.write(dataset, out)
    else:
        place = PLACE * any("video" in picture.extra for picture in dataset.pictures)
        cells = (
            (str(picture.path), name, round(score, 4), *to_xywh(corners), *map(picture.extra.get, place))
            for picture, name, corners, score in rows
        )
        write_csv(out, ("image", "class", "score", "x", "y", "width", "height", *place), cells)
    written = f"Wrote {counted(len(detections), 'detection')} on {counted(len(dataset.pictures), 'image')} to {out}"
    return written + f", and the annotated video to {annotated}" * bool(copies)


def _rows(
    found: Boxes, pictures: list[Picture], names: dict[int, str]
) -> Iterator[tuple[Picture, str, Corners, float]]:
    for image, class_id, corners, score in zip(
        found.image_ids, found.class_ids, found.xyxy.round(2), found.scores, strict=True
    ):
        yield pictures[image], names[class_id], tuple(corners.tolist()), float(score)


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
