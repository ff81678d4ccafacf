"""The sample-weighted detection losses: the paper's (Eq. 1-7), and that of the profiles `fast` and `full`."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, smooth_l1_loss
from torchvision.ops import box_area, generalized_box_iou_loss

NEGATIVES_PER_POSITIVE = 3


class Assignment(NamedTuple):
    """What a batch's anchors should learn. Indexes run over all anchors of all its images in turn."""

    positives: Tensor
    classes: Tensor  # for each positive, from 1
    boxes: Tensor  # for each positive: its object's
    offsets: Tensor  # the same, encoded
    weights: Tensor  # for each positive: its object's weight, by Eq. 8
    ignored: Tensor  # anchors that are neither positive nor background


def weighted_loss(logits: Tensor, offsets: Tensor, target: Assignment) -> Tensor:
    """Eq. 1. As in SSD, the hardest negatives of the batch count with weight 1, and both terms are per positive."""
    count = max(len(target.positives), len(logits))  # images without objects still teach background
    logits, offsets = logits.flatten(0, 1), offsets.flatten(0, 1)
    with torch.no_grad():
        hardness = logits[:, 1:].amax(dim=1) - logits[:, 0]
        hardness[target.positives] = hardness[target.ignored] = -torch.inf
        hardest, negatives = hardness.topk(min(NEGATIVES_PER_POSITIVE * count, len(hardness)), sorted=False)
    classes = torch.cat([target.classes, torch.zeros_like(negatives)])
    weights = torch.cat([target.weights, hardest.isfinite().to(target.weights.dtype)])
    classification = cross_entropy(
        logits[torch.cat([target.positives, negatives])], classes, reduction="none"
    )  # Eq. 2, 3
    regression = smooth_l1_loss(offsets[target.positives], target.offsets, reduction="none").sum(dim=1)  # Eq. 4-6
    return ((weights * classification).sum() + (target.weights * regression).sum()) / count


def quality_loss(logits: Tensor, boxes: Tensor, target: Assignment) -> Tensor:
    """Quality focal loss and GIoU. A positive learns as its score how well its box fits; `boxes` has those, decoded."""
    count = max(len(target.positives), len(logits))
    logits = logits.flatten(0, 1)
    with torch.no_grad():
        sides = boxes[:, 2:].minimum(target.boxes[:, 2:]) - boxes[:, :2].maximum(target.boxes[:, :2])
        shared = sides.relu().prod(dim=1)
        wanted, weights = torch.zeros_like(logits), logits.new_ones(len(logits))
        wanted[target.positives, target.classes - 1] = shared / (box_area(boxes) + box_area(target.boxes) - shared)
        weights[target.ignored] = 0
        weights[target.positives] = target.weights
    focal = binary_cross_entropy_with_logits(logits, wanted, reduction="none") * (logits.sigmoid() - wanted).square()
    return ((weights @ focal).sum() + target.weights @ generalized_box_iou_loss(boxes, target.boxes)) / count
