"""The one-stage detectors: SSD, RetinaNet and FCOS."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.ops import Conv2dNormActivation, box_iou, clip_boxes_to_image

from core.models import oamil
from core.models.baselines.common import by_image, image_list, sample_weights, weighed
from core.models.detector import Detector, Found, Seen
from core.models.precision import quickly
from core.models.targets import Targets
from core.settings import OaMil

Outputs = dict[str, Tensor]
_SURE_LOGIT = 100.0


class Reductions(nn.ModuleList):
    """SSD's neck on a light trunk: each map is narrowed by itself, with no path from the coarser ones."""

    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__(
            nn.Sequential(Conv2dNormActivation(inputs, width, 1), Conv2dNormActivation(width, width, 3))
            for inputs in channels
        )
        self.out_channels = [width] * len(channels)

    def forward(self, maps: Sequence[Tensor]) -> dict[int, Tensor]:
        return {level: reduce(features) for level, (reduce, features) in enumerate(zip(self, maps, strict=True))}


def _total(losses: dict[str, Tensor]) -> Tensor:
    return torch.stack(list(losses.values())).sum()


def _weighed(outputs: Outputs, targets: list[dict[str, Tensor]], matches: list[Tensor]) -> Outputs:
    weights = [sample_weights(t["weights"], matched, t["ignored"]) for t, matched in zip(targets, matches, strict=True)]
    return {name: weighed(values, torch.stack(weights)) for name, values in outputs.items()}


class _WeighingHead(nn.Module):
    """RetinaNet and FCOS match their anchors and then ask their head for the loss, so the weights go in here."""

    def __init__(self, head: Any) -> None:
        super().__init__()
        self.head = head

    def forward(self, features: list[Tensor]) -> Outputs:
        return self.head(features)

    def compute_loss(self, targets: list[Any], outputs: Outputs, anchors: list[Tensor], matches: list[Tensor]) -> Any:
        return self.head.compute_loss(targets, _weighed(outputs, targets, matches), anchors, matches)


class _Dense(Detector):
    _FIRST_CLASS: int

    def __init__(self, trunk: nn.Module | None, model: Any, mil: OaMil | None = None) -> None:
        super().__init__(trunk, mil)
        self.model = model

    def _run(self, seen: Seen) -> tuple[Outputs, list[Tensor], list[int]]:
        """The head's outputs, each image's anchors, and how many cells each level has."""
        features = list(quickly(self.model.backbone, seen.maps).values())
        anchors = self.model.anchor_generator(image_list(seen, features[0]), features)
        return quickly(self.model.head, features), anchors, [level.shape[2] * level.shape[3] for level in features]

    def _by_image(self, targets: Targets, anchors: list[Tensor]) -> list[dict[str, Tensor]]:
        each = by_image(targets, len(anchors), self._FIRST_CLASS)
        return [target | {"ignored": targets.ignores(image, anchors[image])} for image, target in enumerate(each)]

    def _matches(self, targets: list[dict[str, Tensor]], anchors: Tensor) -> list[Tensor]:
        nothing = torch.full((len(anchors),), -1, device=anchors.device)
        return [
            self.model.proposal_matcher(box_iou(t["boxes"], anchors)) if len(t["boxes"]) else nothing for t in targets
        ]

    def _found(self, seen: Seen, outputs: Any, anchors: list[Any]) -> list[Found]:
        found = self.model.postprocess_detections(outputs, anchors, [seen.size[::-1]] * len(anchors))
        return [Found(each["boxes"], each["labels"] + 1 - self._FIRST_CLASS, each["scores"]) for each in found]


class Ssd(_Dense):
    _FIRST_CLASS = 1

    def loss(self, seen: Seen, targets: Targets, position: float | None) -> Tensor:
        outputs, anchors, _ = self._run(seen)
        each = self._by_image(targets, anchors)
        matches = self._matches(each, anchors[0])
        # Ignored anchors must look like sure background, or they would use up the quota of hard negatives.
        ignored = torch.stack([target["ignored"] for target in each]) & (torch.stack(matches) < 0)
        outputs["cls_logits"] = outputs["cls_logits"].clone()
        outputs["cls_logits"][..., 0].masked_fill_(ignored, _SURE_LOGIT)
        return _total(self.model.compute_loss(each, _weighed(outputs, each, matches), anchors, matches))

    def detect(self, seen: Seen) -> list[Found]:
        return self._found(seen, *self._run(seen)[:2])

    def output_layers(self) -> list[nn.Module]:
        return [self.model.head]


class _OnPyramid(_Dense):
    _FIRST_CLASS = 0

    def __init__(self, trunk: nn.Module | None, model: Any, mil: OaMil | None = None) -> None:
        model.head = _WeighingHead(model.head)
        super().__init__(trunk, model, mil)

    def detect(self, seen: Seen) -> list[Found]:
        outputs, anchors, cells = self._run(seen)
        counts = [count * len(anchors[0]) // sum(cells) for count in cells]
        by_level = {name: values.split(counts, dim=1) for name, values in outputs.items()}
        return self._found(seen, by_level, [each.split(counts) for each in anchors])

    def output_layers(self) -> list[nn.Module]:
        names = ("cls_logits", "bbox_reg", "bbox_ctrness")
        return [layer for name, layer in self.model.head.named_modules() if name.endswith(names)]


class Fcos(_OnPyramid):
    def loss(self, seen: Seen, targets: Targets, position: float | None) -> Tensor:
        outputs, anchors, cells = self._run(seen)
        return _total(self.model.compute_loss(self._by_image(targets, anchors), outputs, anchors, cells))


class Retinanet(_OnPyramid):
    def loss(self, seen: Seen, targets: Targets, position: float | None) -> Tensor:
        outputs, anchors, _ = self._run(seen)
        selection: Tensor | float = 0.0
        if self.mil and position is not None:
            boxes, selection = self._mine(seen, outputs, anchors[0], targets, position)
            targets = targets._replace(boxes=boxes)
        return _total(self.model.compute_loss(self._by_image(targets, anchors), outputs, anchors)) + selection

    def correct(self, seen: Seen, targets: Targets) -> Tensor:
        outputs, anchors, _ = self._run(seen)
        return self._mine(seen, outputs, anchors[0], targets, 1.0)[0]

    def _mine(
        self, seen: Seen, outputs: Outputs, anchors: Tensor, targets: Targets, position: float
    ) -> tuple[Tensor, Tensor]:
        logits, offsets = outputs["cls_logits"], outputs["bbox_regression"].detach()

        def instances_of(boxes: Tensor) -> oamil.Instances:
            each = by_image(targets._replace(boxes=boxes), len(logits), self._FIRST_CLASS)
            matches = torch.stack(self._matches(each, anchors))
            images, places = (matches >= 0).nonzero().unbind(dim=1)
            owners = torch.searchsorted(targets.images, images) + matches[images, places]
            decoded = self.model.box_coder.decode_single(offsets[images, places], anchors[places])
            scores = logits[images, places, targets.classes[owners] - 1].sigmoid()
            return oamil.Instances(clip_boxes_to_image(decoded, seen.size[::-1]), scores, owners)

        assert self.mil
        return oamil.one_stage(instances_of, targets, self.mil, position)
