"""Scoring a run's ensemble against the labels as they are now."""

from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import numpy as np

from core.analysis.metrics import COCO_IOUS, average_precision, mean_ap
from core.boxes import Boxes
from core.errors import UserError
from core.events import Monitor
from core.project.runs import Run, usable_run
from core.project.snapshot import Snapshot
from core.project.store import Project
from core.settings import BEST_DEVICE
from core.wording import counted


@dataclass(frozen=True)
class Evaluation:
    """Figures are percentages."""

    run: int
    split: str
    images: int
    boxes: int
    ap50: float
    ap: float
    ap50_by_class: dict[str, float]

    def __str__(self) -> str:
        return "\n".join(
            [
                f"Run {self.run} on {self.split}: {counted(self.images, 'image')}, {counted(self.boxes, 'box')}",
                f"AP50 {self.ap50:.1f}, AP {self.ap:.1f}",
                *(f"  {name}: AP50 {value:.1f}" for name, value in self.ap50_by_class.items()),
            ]
        )


def evaluate(
    monitor: Monitor, folder: Path, split: str | None = None, run_id: int | None = None, device: str = BEST_DEVICE
) -> Evaluation:
    """With no `split`, on test, or on validation if there is no test split."""
    monitor.progress("Scoring the ensemble")
    with Project(folder) as project:
        run, now, names = usable_run(project, run_id), Snapshot.take(project), project.classes()
        split = split or ("test" if now.counted_in("test").any() else "val")
        labels, ignored, image_ids = now.objects[now.counted_in(split)], now.objects[now.ignored], now.images_in(split)
        if not len(labels):
            raise UserError(f"The {split} split has no labels to score against.")
        detections = _detections(run, image_ids, device, monitor)
    by_class = average_precision(detections, labels, ignored)
    return Evaluation(
        run.id,
        split,
        len(image_ids),
        len(labels),
        100 * mean(by_class.values()),
        100 * mean(mean_ap(detections, labels, ignored, min_iou) for min_iou in COCO_IOUS),
        {names[class_id]: 100 * value for class_id, value in by_class.items()},
    )


def _detections(run: Run, image_ids: np.ndarray, device: str, monitor: Monitor) -> Boxes:
    """Stored ones where the run knew the image, and fresh ones for images that came later."""
    found = [run.fused(image_ids.tolist())]
    if later := np.setdiff1d(image_ids, run.snapshot.images).tolist():
        from core.training.inference import Ensemble

        ensemble = Ensemble(run, device)
        found += ensemble.detect([run.project.image(image_id) for image_id in later], monitor)
        for error in ensemble.extractor.unreadable.values():
            raise error
    return Boxes.join(found)
