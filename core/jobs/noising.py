"""A copy of a project with inaccurate boxes, for testing how well training copes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from core.analysis import box_noise
from core.boxes import iou
from core.errors import UserError
from core.events import Monitor
from core.project.copying import copy_labels
from core.project.snapshot import Snapshot
from core.project.store import Project, check_free, is_project
from core.wording import counted


@dataclass(frozen=True)
class NoiseReport:
    project: Path
    boxes: int
    mean_iou: float
    clean_split: str

    def __str__(self) -> str:
        return (
            f"Moved {counted(self.boxes, 'box')} in the copy {self.project}, to a mean IoU of {self.mean_iou:.2f} with "
            f"the originals. The {self.clean_split} split is unchanged, so score on that."
        )


def copy_with_noise(monitor: Monitor, folder: Path, copy: Path, level: float, seed: int = 0) -> NoiseReport:
    """Validation gets noise too, as in life, unless it is the only split left to score on."""
    if not 0 < level <= box_noise.MOST_LEVEL:
        raise UserError(
            f"The box noise must be above 0, and {box_noise.MOST_LEVEL} at most. The paper uses 0.1 to 0.4."
        )
    if is_project(copy):
        raise UserError(f"{copy} is a project already. Name a new or empty folder for the copy.")
    check_free(copy)
    monitor.progress("Copying the labels")
    with Project(folder) as project:
        now, images = Snapshot.take(project), project.images()
        has_test = bool(now.counted_in("test").any())
        labels = now.objects[now.counted_in("train") | (now.counted_in("val") & has_test)]
        if not len(labels):
            raise UserError("The train split has no boxes to move.")
        if not (has_test or now.counted_in("val").any()):
            raise UserError(
                "There is no validation split yet to keep clean. Import one, or train once to hold one out."
            )
        sizes = np.array([(images[i].width, images[i].height) for i in labels.image_ids.tolist()])
        corners = box_noise.jitter(labels.xyxy, sizes, level, np.random.default_rng(seed)).round(2)
        copy_labels(project, copy, dict(zip(labels.ids.tolist(), corners.tolist(), strict=True)))
    return NoiseReport(copy, len(labels), float(iou(labels.xyxy, corners).mean()), "test" if has_test else "val")
