"""Running detectors on images."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch

from core.analysis import ensemble
from core.boxes import Boxes
from core.events import Monitor
from core.models.detector import Detector, Seen
from core.models.pretrained import SideBySide
from core.models.spec import ModelSpec, oriented
from core.project.runs import Run
from core.project.store import StoredImage
from core.training import checkpoints, devices
from core.training.features import Extractor
from core.training.views import View


def views_of(spec: ModelSpec, images: Iterable[StoredImage], number: int = 0) -> list[View]:
    return [
        View(image, number, oriented(spec.input_size, image.width, image.height), levelled=not spec.published)
        for image in images
    ]


def detections_in(spec: ModelSpec, detector: Detector, batch: list[View], seen: Seen) -> Boxes:
    """On plain views, in each image's own pixels and with the project's class ids."""
    class_ids, found = np.array(spec.class_ids), []
    for view, each in zip(batch, detector.detect(seen), strict=True):
        corners, classes, scores = (part.cpu().numpy() for part in each)
        boxes = Boxes.of((corners / view.scale).astype(np.float32), class_ids[classes - 1], view.image.id, scores)
        found.append(boxes[(boxes.sizes * view.scale[:2]).min(axis=1) >= 1])
    return ensemble.suppress(Boxes.join(found))  # voting can bring two survivors together


class Ensemble:
    """A run's members, on their one trunk if they share it."""

    def __init__(self, run: Run, device_name: str, numbers: Iterable[int] | None = None) -> None:
        """With `numbers`, those rounds in place of the members."""
        device = devices.fabric_on(device_name).device
        self._spec = ModelSpec(**run.model)
        self._members = {
            n: devices.on_device(checkpoints.load_detector(run, n), device).eval() for n in numbers or run.members
        }
        light = all(run.rounds[number - 1].light for number in self._members)
        trunk = checkpoints.load_trunk(run.project, self._spec) if self._spec.shares_trunk else None
        transformer = None if light else checkpoints.load_transformer(run.project, self._spec)
        self.extractor = Extractor(SideBySide([trunk, transformer]) if trunk and transformer else trunk, device)

    @torch.no_grad()
    def detect_each(self, images: list[StoredImage], monitor: Monitor) -> Iterator[tuple[list[int], dict[int, Boxes]]]:
        """Batch by batch: the images' ids, and each round's detections."""
        done = 0
        for batch, inputs in self.extractor.extract(views_of(self._spec, images)):
            monitor.progress(f"Detecting in {len(images):,} images", done / len(images))
            found = {n: detections_in(self._spec, m, batch, m.see(inputs)) for n, m in self._members.items()}
            yield [view.image.id for view in batch], found
            done += len(batch)
