"""What a batch should learn, and the index arithmetic that every detector needs for it."""

from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import box_area

from core.models.memory import Memory

IGNORED_SHARE = 0.5


class Targets(NamedTuple):
    """The objects of a batch, image after image, in input pixels."""

    boxes: Tensor
    images: Tensor  # each object's place in the batch
    classes: Tensor  # from 1
    weights: Tensor  # by Eq. 8
    trusted: Tensor  # verified by a person, and so never corrected
    ignored: Tensor  # regions that are neither animal nor background
    ignored_images: Tensor
    memory: Memory | None = None

    def ignores(self, image: int, boxes: Tensor) -> Tensor:
        """Which of the boxes lie mostly inside an ignored region of that image."""
        regions = self.ignored[self.ignored_images == image]
        sides = torch.minimum(boxes[:, None, 2:], regions[:, 2:]) - torch.maximum(boxes[:, None, :2], regions[:, :2])
        return (sides.clamp(min=0).prod(dim=2) >= IGNORED_SHARE * box_area(boxes)[:, None]).any(dim=1)


def best_of_each(groups: Tensor, values: Tensor, group_count: int) -> Tensor:
    """For each group, the index of its largest value, and the first of equals; `len(values)` if it has none."""
    largest = values.new_full((group_count,), -torch.inf).scatter_reduce_(0, groups, values, "amax")
    places = torch.arange(len(values), device=values.device).where(values == largest[groups], len(values))
    return groups.new_full((group_count,), len(values)).scatter_reduce_(0, groups, places, "amin")
