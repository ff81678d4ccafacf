"""The sample-weighted detection loss (Eq. 1-7)."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, smooth_l1_loss

NEGATIVES_PER_POSITIVE = 3


class Assignment(NamedTuple):
    """What a batch's anchors should learn. Indexes run over all anchors of all its images in turn."""

    positives: Tensor
    classes: Tensor  # for each positive, from 1
    offsets: Tensor  # for each positive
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
