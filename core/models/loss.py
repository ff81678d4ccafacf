"""The sample-weighted detection losses: the paper's (Eq. 1-7), and that of the profiles `fast` and `full`."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, smooth_l1_loss
from torchvision.ops import box_area

NEGATIVES_PER_POSITIVE = 3


class Assignment(NamedTuple):
    """What a batch's anchors should learn, as pairs of an anchor and an object that has bid for it.

    The pairs that lost stay in, masked. To drop them, the host would have to wait for a GPU to count them.
    """

    rows: Tensor  # for each pair: its anchor, counting over all anchors of all the images in turn
    positive: Tensor  # whether the object has won it
    classes: Tensor  # from 1
    boxes: Tensor  # its object's
    offsets: Tensor  # the same, encoded
    weights: Tensor  # its object's weight, by Eq. 8; 0 unless it is positive
    ignored: Tensor  # for each anchor: whether it lies in an ignored region

    def normaliser(self, image_count: int) -> Tensor:
        """The number of positives; but images without objects still teach background."""
        return self.positive.sum().clamp(min=image_count)

    def background(self) -> Tensor:
        """For each anchor: whether it is neither positive nor ignored."""
        wins = self.rows.new_zeros(len(self.ignored)).index_add_(0, self.rows, self.positive.long())
        return (wins == 0) & ~self.ignored


def weighted_loss(logits: Tensor, offsets: Tensor, target: Assignment) -> Tensor:
    """Eq. 1. As in SSD, the hardest negatives of the batch count with weight 1, and both terms are per positive."""
    count, most = target.normaliser(len(logits)), max(len(target.rows), len(logits))
    logits, offsets = logits.flatten(0, 1), offsets.flatten(0, 1)
    with torch.no_grad():
        hardness = (logits[:, 1:].amax(dim=1) - logits[:, 0]).where(target.background(), -torch.inf)
        hardest, negatives = hardness.topk(min(NEGATIVES_PER_POSITIVE * most, len(hardness)))
        mined = hardest.isfinite() & (torch.arange(len(hardest), device=logits.device) < NEGATIVES_PER_POSITIVE * count)
    classes = torch.cat([target.classes, torch.zeros_like(negatives)])
    weights = torch.cat([target.weights, mined.to(target.weights.dtype)])
    classification = cross_entropy(
        logits.index_select(0, torch.cat([target.rows, negatives])), classes, reduction="none"
    )  # Eq. 2, 3
    regression = smooth_l1_loss(offsets.index_select(0, target.rows), target.offsets, reduction="none")  # Eq. 4-6
    return ((weights * classification).sum() + (target.weights * regression.sum(dim=1)).sum()) / count


def quality_loss(logits: Tensor, boxes: Tensor, target: Assignment) -> Tensor:
    """Quality focal loss and GIoU. A positive learns as its score how well its box fits; `boxes` has each pair's."""
    count, logits = target.normaliser(len(logits)), logits.flatten(0, 1)
    iou, giou = _fits(boxes, target.boxes)
    with torch.no_grad():
        places = target.rows * logits.shape[1] + target.classes - 1
        wanted = logits.new_zeros(logits.numel()).index_add_(0, places, iou.where(target.positive, 0)).view_as(logits)
        weights = target.background().to(logits.dtype).index_add_(0, target.rows, target.weights)
    return ((weights @ focal_loss(logits, wanted)).sum() + target.weights @ (1 - giou)) / count


def focal_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    """For each logit. The nearer its chance is to the wanted one, the less it counts."""
    return binary_cross_entropy_with_logits(logits, wanted, reduction="none") * (logits.sigmoid() - wanted).square()


def _fits(boxes: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU, row by row. torchvision's picks rows by a mask, and so waits for a GPU."""
    low, high = boxes.minimum(others), boxes.maximum(others)
    shared = torch.mul(*(low[:, 2:] - high[:, :2]).relu().unbind(dim=1))
    hull = torch.mul(*(high[:, 2:] - low[:, :2]).unbind(dim=1))
    union = box_area(boxes) + box_area(others) - shared
    iou = shared / (union + 1e-7)
    return iou, iou - (hull - union) / (hull + 1e-7)
