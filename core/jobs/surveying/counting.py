"""Counting animals in a project's images, or in any images and videos."""

from pathlib import Path
from typing import Any

import numpy as np

from core.analysis.counting import counted_among, tally
from core.boxes import Boxes
from core.errors import UserError
from core.events import Monitor, Notice
from core.formats.tables import write_csv
from core.jobs.evaluating import detections_by_round
from core.jobs.surveying.census import Census, Spot
from core.jobs.surveying.detecting import Method, Survey
from core.jobs.surveying.inputs import Inputs
from core.jobs.thresholds import detectable, thresholds
from core.project.past_runs import usable_run
from core.project.runs import Run
from core.project.snapshot import Snapshot
from core.project.store import Project
from core.wording import counted

DETECTIONS, LABELS = "detections", "labels"
_IMAGES_AT_ONCE = 5000


def count(
    monitor: Monitor,
    folder: Path,
    inputs: list[Path],
    out: Path,
    method: Method,
    from_labels: bool = False,
    min_score: float | None = None,
    overwrite: bool = False,
) -> Census:
    """With no `inputs`, on the project's own images. Writes `out`, and the files beside it that `files_for` names."""
    if from_labels and (inputs or min_score is not None):
        raise UserError("--labels counts the project's own labels, so it takes no input and no score.")
    if not inputs and (method.tiles or method.rate):
        raise UserError("--tiles and --rate are for other images and videos than the project's own. Name some.")
    with Project(folder) as project:
        found = Inputs.at(inputs, monitor) if inputs else Inputs([], {}, [])
        for path in files_for(out):
            found.check_spared(path)
            project.check_writable(path, overwrite)
        run = None if from_labels else usable_run(project, method.run_id, trained=bool(inputs))
        least = {} if run is None else thresholds(run, monitor)
        least = least if min_score is None else dict.fromkeys(least, min_score)
        if run and inputs:
            survey = Survey(run, found, method, monitor)
            animals = Boxes.join(counted_among(batch, least) for batch in survey.detections())
            spots = {row: _spot(each.path, each.extra, DETECTIONS) for row, each in survey.pictures.items()}
        else:
            spots, animals = _on_own_images(project, run, least, method, monitor)
        names = project.classes()
        if run and (unlearnt := [name for class_id, name in names.items() if class_id not in detectable(run)]):
            monitor.emit(
                Notice(f"Run {run.id} cannot detect {', '.join(unlearnt)}, so that is left out of the counts.")
            )
            names = {class_id: name for class_id, name in names.items() if name not in unlearnt}
        if not names:
            raise UserError("There is no class to count.")
    animals = animals[np.isin(animals.class_ids, list(names))].on_images(list(spots))
    counts = tally(animals, np.array(list(spots)), np.array(list(names)))
    census = Census(
        list(names.values()), [least[class_id] for class_id in names if least], list(spots.values()), counts
    )
    _write(census, out, monitor)
    return census


def files_for(out: Path) -> tuple[Path, Path, Path]:
    """The counts, MaxN and the plot."""
    if out.suffix.lower() != ".csv":
        raise UserError(f"{out} must end in .csv.")
    return out, out.with_stem(f"{out.stem}-maxn"), out.with_stem(f"{out.stem}-plot").with_suffix(".png")


def written(census: Census, out: Path) -> str:
    counts, max_n, plot = files_for(out)
    return f"Wrote {counts}{f', {max_n.name}' * bool(census.videos)} and {plot.name}"


def _spot(path: Path, extra: dict[str, Any], counted_from: str, image_id: int | None = None) -> Spot:
    video, frame, time = extra.get("video"), extra.get("frame"), extra.get("time")
    if not (isinstance(video, str) and isinstance(frame, int) and isinstance(time, int | float)):
        return Spot(str(path), counted_from, image_id=image_id)
    return Spot(str(path), counted_from, video, frame, time, image_id)


def _on_own_images(
    project: Project, run: Run | None, least: dict[int, float], method: Method, monitor: Monitor
) -> tuple[dict[int, Spot], Boxes]:
    """Where a person has verified an image, its labels count, whatever the detectors see."""
    now, pictures = Snapshot.take(project), project.pictures()
    by_labels = now.images[now.complete] if run else now.images
    parts, to_detect = [now.objects[~now.crowd].on_images(by_labels)], np.zeros(0, int)
    if run:
        to_detect = np.setdiff1d(list(pictures), by_labels)
        if run.imported and len(unseen := np.setdiff1d(to_detect, run.seen_among(to_detect, run.members))):
            monitor.emit(Notice(f"{counted(len(unseen), 'image')} that run {run.id} has not seen cannot be counted."))
            to_detect = np.setdiff1d(to_detect, unseen)
        for start in range(0, len(to_detect), _IMAGES_AT_ONCE):
            monitor.progress("Counting", start / len(to_detect))
            some = to_detect[start : start + _IMAGES_AT_ONCE]
            each = detections_by_round(run, run.members, some, method.device, monitor)
            parts.append(counted_among(run.fuse(each), least))
    sources = dict.fromkeys(by_labels.tolist(), LABELS) | dict.fromkeys(to_detect.tolist(), DETECTIONS)
    if not (sources and project.classes()):
        raise UserError("There are no labels to count.")
    spots = {n: _spot(pictures[n].path, pictures[n].extra, sources[n], n) for n in sorted(sources)}
    return spots, Boxes.join(parts)


def _write(census: Census, out: Path, monitor: Monitor) -> None:
    from core.jobs.analysing.figures import save_chart

    monitor.progress("Writing the counts")
    _, max_n_file, plot_file = files_for(out)
    place = Spot._fields[: 5 if census.videos else 2]
    rows = ((*spot[: len(place)], *row.tolist()) for spot, row in zip(census.spots, census.counts, strict=True))
    write_csv(out, (*place, *census.class_names), rows)
    if census.videos:
        least = dict(zip(census.class_names, census.thresholds, strict=False))
        peaks = (
            (video, name, most, spot and spot.frame, spot and spot.time, len(census.videos[video]), least.get(name))
            for video, name, most, spot in census.max_n()
        )
        write_csv(max_n_file, ("video", "class", "maxn", "frame", "time", "frames_counted", "min_score"), peaks)
    else:
        max_n_file.unlink(missing_ok=True)  # an earlier count's would pass for this one's
    save_chart(census.chart(), out.stem, plot_file)
