"""A SWIPENET or UWNET with its anchors, the sample-weighted loss and OA-MIL."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

from core.models import oamil
from core.models.anchors import Anchors
from core.models.detector import Detector, Found, Seen
from core.models.precision import quickly
from core.models.published import PublishedSwipenet
from core.models.spec import Size
from core.models.swipenet import Swipenet
from core.models.targets import Targets
from core.settings import OaMil


class AnchoredDetector(Detector):
    def __init__(
        self,
        trunk: nn.Module | None,
        network: Swipenet | PublishedSwipenet,
        anchors: Callable[[Size, torch.device], Anchors],
        mil: OaMil | None,
    ) -> None:
        super().__init__(trunk, mil)
        self.network = network
        self.anchors = cache(anchors)

    def outputs(self, seen: Seen) -> tuple[Tensor, Tensor]:
        """Each anchor's logits and offsets."""
        return quickly(self.network, seen.maps)

    def loss(self, seen: Seen, targets: Targets, position: float | None) -> Tensor:
        logits, offsets = self.outputs(seen)
        anchors = self.anchors(seen.size, logits.device)
        if self.mil is None or position is None:
            return anchors.loss(logits, offsets, targets, position)
        boxes, selection = self._mine(anchors, logits, offsets, targets, position)
        return anchors.loss(logits, offsets, targets._replace(boxes=boxes), position) + selection

    def correct(self, seen: Seen, targets: Targets) -> Tensor:
        logits, offsets = self.outputs(seen)
        return self._mine(self.anchors(seen.size, logits.device), logits, offsets, targets, 1.0)[0]

    def _mine(
        self, anchors: Anchors, logits: Tensor, offsets: Tensor, targets: Targets, position: float
    ) -> tuple[Tensor, Tensor]:
        image_count, logits, offsets = len(logits), logits.flatten(0, 1), offsets.detach().flatten(0, 1)

        def instances_of(boxes: Tensor) -> oamil.Instances:
            rows, owners, positive = anchors.match(boxes, targets.images, image_count)
            chances = anchors.chances(logits.index_select(0, rows)).gather(1, targets.classes[owners, None] - 1)
            scores = chances.flatten().where(positive, oamil.ABSENT)
            return oamil.Instances(anchors.clip(anchors.decode(offsets[rows], rows)), scores, owners)

        assert self.mil
        return oamil.one_stage(instances_of, targets, self.mil, position)

    def detect(self, seen: Seen) -> list[Found]:
        logits, offsets = self.outputs(seen)
        anchors = self.anchors(seen.size, torch.device("cpu"))
        chances = anchors.chances(logits).cpu()
        return [anchors.detect(*outputs) for outputs in zip(chances, offsets.cpu(), strict=True)]

    def output_layers(self) -> list[nn.Module]:
        return list(self.network.heads)
