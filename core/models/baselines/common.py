"""What torchvision's detectors need in order to join the one loop."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import Tensor
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import FeaturePyramidNetwork

from core.models.detector import Seen
from core.models.targets import Targets


class Pyramid(FeaturePyramidNetwork):
    """Stands in for a torchvision backbone, on maps that the trunk has already made."""

    def __init__(self, channels: Sequence[int], width: int, **options: object) -> None:
        super().__init__(list(channels), width, **options)
        self.out_channels = width

    def forward(self, maps: Sequence[Tensor]) -> dict[str, Tensor]:
        return super().forward(OrderedDict((str(level), features) for level, features in enumerate(maps)))


def image_list(seen: Seen, features: Tensor) -> ImageList:
    """torchvision reads only the shapes from it."""
    shape = seen.size[::-1]
    return ImageList(features.new_empty(len(features), 0, *shape), [shape] * len(features))


def by_image(targets: Targets, count: int, first_class: int) -> list[dict[str, Tensor]]:
    """The targets in torchvision's form, with each object's weight, and its row in `targets`."""
    rows = torch.arange(len(targets.boxes), device=targets.boxes.device)
    # Its box coders take logarithms, so a sliver must have some width.
    boxes = torch.cat([targets.boxes[:, :2], targets.boxes[:, 2:].maximum(targets.boxes[:, :2] + 1)], dim=1)
    labels = targets.classes - 1 + first_class
    return [
        {"boxes": boxes[own], "labels": labels[own], "weights": targets.weights[own], "rows": own}
        for own in rows.split(targets.images.bincount(minlength=count).tolist())
    ]


def sample_weights(object_weights: Tensor, matches: Tensor, ignored: Tensor) -> Tensor:
    """For each anchor or proposal: its object's weight if it matches one, else 1, or 0 in an ignored region."""
    weights = (~ignored).to(object_weights.dtype)
    weights[matches >= 0] = object_weights[matches[matches >= 0]]
    return weights


def weighed(outputs: Tensor, weights: Tensor) -> Tensor:
    """The same values, with each sample's gradient multiplied by its weight.

    torchvision's losses are sums over samples, so they now train as their weighted forms would, unchanged.
    """
    return outputs.detach() + weights.view(*weights.shape, *[1] * (outputs.ndim - weights.ndim)) * (
        outputs - outputs.detach()
    )
