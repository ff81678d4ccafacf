"""Running detectors on features, cached or fresh."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache

import numpy as np
import torch

from core.analysis import ensemble
from core.boxes import Boxes
from core.events import Monitor
from core.models.anchors import Anchors
from core.models.spec import ModelSpec, Size, oriented
from core.models.swipenet import Swipenet
from core.project.runs import Run
from core.project.store import StoredImage
from core.training import checkpoints, devices
from core.training.features import Extractor, Maps
from core.training.views import View


class Geometry:
    """How a model sees images: their views, and the anchors of each input shape."""

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self.anchors = cache(self._anchors)

    def _anchors(self, size: Size) -> Anchors:
        return Anchors(self.spec.anchor_sizes, size)

    def view(self, image: StoredImage, number: int = 0) -> View:
        return View(image, number, oriented(self.spec.input_size, image.width, image.height))

    def views(self, images: Iterable[StoredImage], number: int = 0) -> list[View]:
        return [self.view(image, number) for image in images]

    @torch.no_grad()
    def detect(self, detector: Swipenet, batch: list[View], maps: Maps) -> Boxes:
        """Detections on plain views, in each image's own pixels and with the project's class ids."""
        logits, offsets = detector.eval()(maps)
        # With the classes before the anchors, the softmax runs along memory, and many times faster.
        chances = logits.transpose(1, 2).softmax(dim=1)[:, 1:].transpose(1, 2).cpu()
        class_ids, anchors = np.array(self.spec.class_ids), self.anchors(batch[0].size)
        found = []
        for view, image_chances, image_offsets in zip(batch, chances, offsets.cpu(), strict=True):
            boxes, classes, scores = (part.numpy() for part in anchors.detect(image_chances, image_offsets))
            found.append(Boxes.of((boxes / view.scale).astype(np.float32), class_ids[classes], view.image.id, scores))
        return ensemble.suppress(Boxes.join(found))  # voting can bring two survivors together


def on_device(detector: Swipenet, device: torch.device) -> Swipenet:
    return detector.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


class Ensemble:
    """A run's members on their one trunk."""

    def __init__(self, run: Run, device_name: str) -> None:
        device = devices.fabric_on(device_name).device
        spec = ModelSpec(**run.model)
        self._geometry, self._weights = Geometry(spec), run.members
        self.extractor = Extractor(checkpoints.load_trunk(run.project, spec), device)
        self._members: Mapping[int, Swipenet] = {
            number: on_device(checkpoints.load_detector(run, number), device) for number in run.members
        }

    def detect(self, images: list[StoredImage], monitor: Monitor) -> Iterator[Boxes]:
        done = 0
        for batch, maps in self.extractor.extract(self._geometry.views(images)):
            monitor.progress(f"Detecting in {len(images):,} images", done / len(images))
            each = {number: self._geometry.detect(member, batch, maps) for number, member in self._members.items()}
            yield ensemble.fuse(each, self._weights)
            done += len(batch)
