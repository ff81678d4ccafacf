"""Faster R-CNN, with OA-MIL on its second stage."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models.detection.roi_heads import fastrcnn_loss
from torchvision.models.detection.rpn import concat_box_prediction_layers
from torchvision.ops import box_iou, clip_boxes_to_image

from core.models import oamil
from core.models.baselines.common import by_image, image_list, sample_weights, weighed
from core.models.detector import Detector, Found, Seen
from core.models.precision import quickly
from core.models.targets import Targets
from core.settings import OaMil

Features = dict[str, Tensor]


def _joined(
    each: list[dict[str, Tensor]], proposals: list[Tensor], matches: list[Tensor], labels: list[Tensor]
) -> tuple[Tensor, Tensor, Tensor]:
    """All the images' proposals, the image of each, and its object's row in the targets or -1."""
    owners = [torch.full_like(matched, -1) for matched in matches]
    for owner, matched, label, target in zip(owners, matches, labels, each, strict=True):
        owner[label > 0] = target["rows"][matched[label > 0]]
    images = [torch.full_like(owner, image) for image, owner in enumerate(owners)]
    return torch.cat(proposals), torch.cat(images), torch.cat(owners)


class FasterRcnn(Detector):
    def __init__(self, trunk: nn.Module | None, model: Any, mil: OaMil | None) -> None:
        super().__init__(trunk, mil)
        self.model = model

    def loss(self, seen: Seen, targets: Targets, position: float | None) -> Tensor:
        features = quickly(self.model.backbone, seen.maps)
        each = by_image(targets, len(features["0"]), first_class=1)
        proposed, loss = self._first_stage(seen, features, targets, each)
        proposals, images, owners = _joined(each, *self.model.roi_heads.select_training_samples(proposed, each)[:3])
        logits, offsets = self._second_stage(seen, features, proposals, images)

        positive, boxes = owners >= 0, targets.boxes
        if self.mil and position is not None:
            bags = proposals[positive], offsets[positive], owners[positive]
            boxes, selection = oamil.two_stage(
                self._refined(seen, features, targets, *bags), targets, self.mil, position
            )
            loss = loss + selection
        boxes = torch.cat([target["boxes"] for target in by_image(targets._replace(boxes=boxes), len(each), 1)])
        labels, wanted = torch.zeros_like(owners), torch.zeros_like(proposals)
        labels[positive] = targets.classes[owners[positive]]
        wanted[positive] = self.model.roi_heads.box_coder.encode_single(boxes[owners[positive]], proposals[positive])
        ignored = torch.cat([targets.ignores(image, proposals[images == image]) for image in range(len(each))])
        weights = sample_weights(targets.weights, owners, ignored)
        return sum(fastrcnn_loss(weighed(logits, weights), weighed(offsets, weights), [labels], [wanted]), loss)

    def _first_stage(
        self, seen: Seen, features: Features, targets: Targets, each: list[dict[str, Tensor]]
    ) -> tuple[list[Tensor], Tensor]:
        """The proposals, and the loss of the network that makes them, which always learns from the labels as given."""
        rpn, levels, images = self.model.rpn, list(features.values()), image_list(seen, features["0"])
        anchors = rpn.anchor_generator(images, levels)
        by_level = quickly(rpn.head, levels)
        objectness, offsets = concat_box_prediction_layers(*by_level)
        boxes = rpn.box_coder.decode(offsets.detach(), anchors).view(len(anchors), -1, 4)
        counts = [level[0].numel() for level in by_level[0]]
        proposals, _ = rpn.filter_proposals(boxes, objectness, images.image_sizes, counts)

        labels, matched_boxes = rpn.assign_targets_to_anchors(anchors, each)
        weights = []
        for image, target in enumerate(each):
            positive = labels[image] == 1
            matches = torch.full_like(positive, -1, dtype=torch.int64)
            if len(target["boxes"]):
                matches[positive] = box_iou(anchors[image][positive], target["boxes"]).argmax(dim=1)
            weights.append(sample_weights(target["weights"], matches, targets.ignores(image, anchors[image])))
        objectness, offsets = (weighed(outputs, torch.cat(weights)) for outputs in (objectness, offsets))
        losses = rpn.compute_loss(objectness, offsets, labels, rpn.box_coder.encode(matched_boxes, anchors))
        return proposals, losses[0] + losses[1]

    def _second_stage(self, seen: Seen, features: Features, boxes: Tensor, images: Tensor) -> tuple[Tensor, Tensor]:
        """Class logits, and offsets for every class, of boxes that come image after image."""
        heads, count = self.model.roi_heads, len(features["0"])
        each = list(boxes.split(images.bincount(minlength=count).tolist()))
        return heads.box_predictor(heads.box_head(heads.box_roi_pool(features, each, [seen.size[::-1]] * count)))

    def _refined(
        self, seen: Seen, features: Features, targets: Targets, boxes: Tensor, offsets: Tensor, owners: Tensor
    ) -> Iterator[oamil.Instances]:
        """Again and again: move the boxes by their offsets, then pool and score them where they land."""
        rows, classes = torch.arange(len(boxes), device=boxes.device), targets.classes[owners]
        while True:
            own = offsets.detach().unflatten(1, (-1, 4))[rows, classes]
            boxes = clip_boxes_to_image(self.model.roi_heads.box_coder.decode_single(own, boxes), seen.size[::-1])
            logits, offsets = self._second_stage(seen, features, boxes, targets.images[owners])
            yield oamil.Instances(boxes, logits.softmax(dim=1)[rows, classes], owners)

    def correct(self, seen: Seen, targets: Targets) -> Tensor:
        features = quickly(self.model.backbone, seen.maps)
        heads, each = self.model.roi_heads, by_image(targets, len(features["0"]), first_class=1)
        boxes, labels = ([target[field] for target in each] for field in ("boxes", "labels"))
        # Nothing is sampled here, so that every object gets a bag, in a clump too.
        proposed = heads.add_gt_proposals(self.model.rpn(image_list(seen, features["0"]), features)[0], boxes)
        joined = _joined(each, proposed, *heads.assign_targets_to_proposals(proposed, boxes, labels))
        proposals, images, owners = (column[joined[2] >= 0] for column in joined)
        _, offsets = self._second_stage(seen, features, proposals, images)
        instances = next(self._refined(seen, features, targets, proposals, offsets, owners))
        assert self.mil
        return oamil.select(instances, targets, self.mil)

    def detect(self, seen: Seen) -> list[Found]:
        features = quickly(self.model.backbone, seen.maps)
        images = image_list(seen, features["0"])
        found, _ = self.model.roi_heads(features, self.model.rpn(images, features)[0], images.image_sizes)
        return [Found(each["boxes"], each["labels"], each["scores"]) for each in found]

    def output_layers(self) -> list[nn.Module]:
        return [self.model.rpn.head.cls_logits, self.model.rpn.head.bbox_pred, self.model.roi_heads.box_predictor]
