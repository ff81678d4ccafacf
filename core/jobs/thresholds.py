"""The score from which a run's detections count as animals."""

import numpy as np

from core.analysis import counting, metrics
from core.events import Monitor, Notice
from core.project.runs import Run
from core.project.snapshot import Snapshot
from core.wording import counted


def thresholds(run: Run, monitor: Monitor) -> dict[int, float]:
    """For each class, from the validation labels as they are now. Images that the run learnt from have no say."""
    monitor.progress("Choosing score thresholds on validation")
    now = Snapshot.take(run.project)
    image_ids = sorted(set(now.images_in("val").tolist()) & set(run.snapshot.images_in("val").tolist()))
    labels = now.objects[now.counted_in("val")].on_images(image_ids)
    judged = metrics.judge(run.fused(image_ids), labels, now.objects[now.ignored])
    chosen = counting.thresholds(judged, labels, run.project.classes())
    # Another project's model brings its own, which stand until there are enough labels here.
    brought = {int(class_id): score for class_id, score in run.model.get("thresholds", {}).items()}
    chosen |= {n: brought[n] for n in chosen.keys() & brought if np.sum(labels.class_ids == n) < counting.FEWEST_LABELS}
    if not brought and len(labels) < counting.FEWEST_LABELS:
        few = counted(len(labels), "validation label")
        monitor.emit(Notice(f"With {few}, the score from which run {run.id}'s detections count is a rough guess."))
    return chosen


def detectable(run: Run) -> set[int]:
    """Today's classes that the run can detect at all. Predictions from a file do not say, so for those it is all."""
    known = run.model.get("class_ids") or list(map(int, run.model.get("thresholds", run.project.classes())))
    return set(run.project.surviving_classes()[known].tolist())
