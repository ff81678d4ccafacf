"""Gathering every chart of a run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from core.analysis import diagnosis
from core.errors import UserError
from core.events import Monitor, Notice
from core.jobs.analysing import accuracy, progress
from core.jobs.analysing.results import Analysis, Blunder
from core.jobs.analysing.subjects import Subject, class_groups
from core.jobs.evaluating import Evaluation, Truth, detections_by_round
from core.project.past_runs import usable_run
from core.project.runs import Run
from core.project.store import Project
from core.settings import BEST_DEVICE

_WORST_PER_CLASS = 20


def analyse(
    monitor: Monitor,
    folder: Path,
    split: str | None = None,
    run_id: int | None = None,
    against: Sequence[int] = (),
    similar: Sequence[str] = (),
    device: str = BEST_DEVICE,
) -> Analysis:
    """`against` names other runs to show beside it. Each of `similar` lists classes that look alike, with commas."""
    monitor.progress("Reading detections")
    with Project(folder) as project:
        run = usable_run(project, run_id)
        truth = Truth.of(run, split)
        groups = class_groups(similar, truth.class_names)
        subjects = [_subject(run, truth, device, monitor)]
        for other in (usable_run(project, other_id) for other_id in dict.fromkeys(against) if other_id != run.id):
            if other.covers(truth.image_ids):
                subjects.append(_subject(other, truth, device, monitor))
            else:
                monitor.emit(Notice(f"Run {other.id} is left out: it does not cover the {truth.split} split."))
        monitor.progress("Scoring")
        subject = subjects[0]
        confusion = diagnosis.confusion(subject.fused, truth.labels, np.array(list(truth.class_names)), truth.ignored)
        charts = [
            accuracy.ap_by_class(subjects),
            accuracy.precision_recall(subjects),
            accuracy.ap_by_size(subjects),
            accuracy.false_positives(subjects, groups),
            accuracy.confusion_matrix(confusion, truth.class_names),
        ]
        monitor.progress("Scoring each round")
        if not run.imported:
            charts += [progress.by_round(subjects), progress.learning_curves(run)]
        if len(run.picks) > 1:
            charts.append(progress.by_ensemble_size(subject))
        if (speed := progress.speed(subjects)).legend:
            charts.append(speed)
        return Analysis(subject.evaluation, charts, _worst(subject, groups), confusion)


def save_figures(monitor: Monitor, folder: Path, out: Path, **question: Any) -> Evaluation:
    """Draw the charts into files. `question` is as for `analyse`."""
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file. Name a folder for the figures.")
    from core.jobs.analysing.figures import draw  # matplotlib takes a second to load, which the window is spared

    analysis = analyse(monitor, folder, **question)
    with Project(folder) as project:
        draw(project, analysis, out, monitor)
    return analysis.evaluation


def _subject(run: Run, truth: Truth, device: str, monitor: Monitor) -> Subject:
    numbers = [each.number for each in run.rounds]
    return Subject(run, truth, detections_by_round(run, numbers, truth.image_ids, device, monitor))


def _worst(subject: Subject, similar: list[set[int]]) -> list[Blunder]:
    labels, (ranked, label_rows) = subject.truth.labels, subject.judged
    boxes, types, overlaps = diagnosis.top_false_positives(subject.judged, labels, similar)
    worst = []
    for class_id in np.unique(boxes.class_ids).tolist():
        hits = ranked.scores[(label_rows >= 0) & (ranked.class_ids == class_id)]
        for row in np.flatnonzero(boxes.class_ids == class_id)[:_WORST_PER_CLASS].tolist():
            score, kind = float(boxes.scores[row]), diagnosis.FALSE_TYPES[types[row]]
            outranked = 1 - float(np.sum(hits >= score) / np.sum(labels.class_ids == class_id))
            place = int(boxes.image_ids[row]), class_id, boxes.corners(row)
            worst.append(Blunder(*place, score, kind, float(overlaps[row]), outranked))
    return sorted(worst, key=lambda blunder: -blunder.score)
