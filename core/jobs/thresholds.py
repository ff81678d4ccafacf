"""The score from which a run's detections count as animals."""

from core.analysis import counting, metrics
from core.events import Monitor, Notice
from core.project.runs import Run
from core.project.snapshot import Snapshot


def thresholds(run: Run, monitor: Monitor) -> dict[int, float]:
    """For each class, from the validation labels as they are now. Images that the run learnt from have no say."""
    monitor.progress("Choosing score thresholds on validation")
    now = Snapshot.take(run.project)
    image_ids = sorted(set(now.images_in("val").tolist()) & set(run.snapshot.images_in("val").tolist()))
    labels = now.objects[now.counted_in("val")].on_images(image_ids)
    if not len(labels) and "thresholds" in run.model:  # another project's model, which brought its own
        return {int(class_id): score for class_id, score in run.model["thresholds"].items()}
    if not len(labels):
        monitor.emit(Notice(f"Run {run.id} has no validation labels, so scores count from {counting.UNCALIBRATED}."))
    judged = metrics.judge(run.fused(image_ids), labels, now.objects[now.ignored])
    return counting.thresholds(judged, labels, run.project.classes())
