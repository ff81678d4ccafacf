"""Questions about any set of a run's rounds, answered from their stored detections."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from core.analysis import ensemble, metrics
from core.analysis.disagreement import disagreement
from core.boxes import Array, Boxes
from core.errors import UserError
from core.events import Monitor
from core.project.runs import Run

_IMAGES_AT_ONCE = 200  # keeps memory flat


@dataclass(frozen=True)
class Trial:
    members: dict[int, float]  # rounds and their lambdas
    ap50: float  # on validation, as the run knew it


def _in_parts(
    run: Run, numbers: Sequence[int], image_ids: Array, monitor: Monitor, task: str
) -> Iterator[tuple[Array, dict[int, Boxes]]]:
    for start in range(0, len(image_ids), _IMAGES_AT_ONCE):
        monitor.progress(task, start / len(image_ids))
        part = image_ids[start : start + _IMAGES_AT_ONCE]
        yield part, {number: run.detections(number, part) for number in numbers}


def try_out(run: Run, numbers: Sequence[int], monitor: Monitor) -> Trial:
    if not numbers or not set(numbers) <= {each.number for each in run.rounds}:
        raise UserError(f"The members must be among rounds 1 to {len(run.rounds)}.")
    snapshot, members = run.snapshot, run.lambdas_of(numbers)
    labels, ignored = snapshot.objects[run.roster.validation], snapshot.objects[snapshot.ignored]
    scores, classes, hits = [], [], []
    for part, each in _in_parts(run, list(members), snapshot.images_in("val"), monitor, "Scoring the members"):
        fused = ensemble.fuse(each, members, run.settings.value("fusion"))
        judged, label_rows = metrics.judge(fused, labels.on_images(part), ignored)
        scores.append(judged.scores)
        classes.append(judged.class_ids)
        hits.append(label_rows >= 0)
    order = np.argsort(-np.concatenate(scores), kind="stable")
    of_class, hit = np.concatenate(classes)[order], np.concatenate(hits)[order]
    by_class = Counter(labels.class_ids.tolist()).items()
    return Trial(members, float(np.mean([metrics.precision_at(hit[of_class == c], count) for c, count in by_class])))


def choose(run: Run, trial: Trial | None) -> None:
    """Make these the run's ensemble; with None, the automatic picks again."""
    chosen = trial and json.dumps({"members": list(trial.members.items()), "ap50": trial.ap50})
    run.project.db.execute("UPDATE runs SET chosen = ? WHERE id = ?", (chosen, run.id))


def by_disagreement(run: Run, numbers: Sequence[int], image_ids: Array, monitor: Monitor) -> tuple[Array, Array]:
    """Those of the images that the rounds have seen, most disputed first, and their amounts of disagreement."""
    image_ids = run.seen_among(image_ids, numbers)
    parts = _in_parts(run, numbers, image_ids, monitor, "Comparing the detectors")
    amounts = np.concatenate([np.zeros(0), *(disagreement(list(each.values()), part) for part, each in parts)])
    order = np.argsort(-amounts, kind="stable")
    return image_ids[order], amounts[order]
