"""Scoring a run's ensemble against the labels as they are now."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import numpy as np

from core.analysis.matching import MATCH_IOU
from core.analysis.metrics import COCO_IOUS, COCO_RECALLS, VOC_RECALLS, average_precision
from core.boxes import Array, Boxes
from core.errors import UserError
from core.events import Monitor
from core.formats.dataset import SPLITS
from core.jobs.detectors import detectors_of
from core.project.past_runs import usable_run
from core.project.runs import Run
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
    voc_ap50: float
    ap50_by_class: dict[str, float]
    ap_by_class: dict[str, float]
    voc_ap50_by_class: dict[str, float]

    def __str__(self) -> str:
        return "\n".join(
            [
                f"Run {self.run} on {self.split}: {counted(self.images, 'image')}, {counted(self.boxes, 'box')}",
                f"AP50 {self.ap50:.1f}, AP {self.ap:.1f}, VOC AP50 {self.voc_ap50:.1f}",
                *(
                    f"  {name}: AP50 {ap50:.1f}, AP {self.ap_by_class[name]:.1f}, "
                    f"VOC AP50 {self.voc_ap50_by_class[name]:.1f}"
                    for name, ap50 in self.ap50_by_class.items()
                ),
            ]
        )


@dataclass(frozen=True)
class Truth:
    """One split's labels as they are now."""

    split: str
    image_ids: Array
    labels: Boxes
    ignored: Boxes
    class_names: dict[int, str]

    @classmethod
    def of(cls, run: Run, split: str | None) -> Truth:
        """With no `split`, the last of train, val and test that has labels and that the run can be scored on."""
        now = Snapshot.take(run.project)
        usable = [name for name in SPLITS if now.counted_in(name).any() and run.covers(now.images_in(name))]
        split = split or next(reversed(usable), "val")
        if not now.counted_in(split).any():
            raise UserError(f"The {split} split has no labels to score against.")
        if split not in usable:
            raise UserError(f"The predictions imported as run {run.id} do not cover the {split} split.")
        labels, ignored = now.objects[now.counted_in(split)], now.objects[now.ignored]
        return cls(split, now.images_in(split), labels, ignored, run.project.classes())

    def by_class(
        self, detections: Boxes, min_iou: float = MATCH_IOU, recalls: Array = COCO_RECALLS
    ) -> dict[str, float]:
        ap = average_precision(detections, self.labels, self.ignored, min_iou, recalls)
        return {self.class_names[class_id]: 100 * value for class_id, value in ap.items()}

    def voc_ap50(self, detections: Boxes) -> float:
        return mean(self.by_class(detections, recalls=VOC_RECALLS).values())

    def score(self, run: Run, detections: Boxes) -> Evaluation:
        by_iou = [self.by_class(detections, min_iou=min_iou) for min_iou in COCO_IOUS]
        coco = {name: mean(each[name] for each in by_iou) for name in by_iou[0]}
        tables = by_iou[0], coco, self.by_class(detections, recalls=VOC_RECALLS)
        ap50, ap, voc = (mean(table.values()) for table in tables)
        return Evaluation(run.id, self.split, len(self.image_ids), len(self.labels), ap50, ap, voc, *tables)


def evaluate(
    monitor: Monitor, folder: Path, split: str | None = None, run_id: int | None = None, device: str = BEST_DEVICE
) -> Evaluation:
    monitor.progress("Scoring the ensemble")
    with Project(folder) as project:
        run = usable_run(project, run_id)
        truth = Truth.of(run, split)
        each = detections_by_round(run, run.members, truth.image_ids, device, monitor)
        return truth.score(run, run.fuse(each))


def detections_by_round(
    run: Run, numbers: Collection[int], image_ids: Array, device: str, monitor: Monitor
) -> dict[int, Boxes]:
    """Stored ones where the run knew the image, and fresh ones for images that came later."""
    parts = [{number: run.detections(number, image_ids) for number in numbers}]
    if later := np.setdiff1d(image_ids, run.seen_among(image_ids, numbers)).tolist():
        with detectors_of(run, device, monitor, numbers) as detectors:
            parts += (found for _, found in detectors.detect_each(list(map(run.project.image, later)), monitor))
        for error in detectors.extractor.unreadable.values():
            raise error
    return {number: Boxes.join(part[number] for part in parts) for number in numbers}
