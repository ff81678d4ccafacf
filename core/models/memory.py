"""What OA-MIL has selected for each object so far in a round, whichever way it was flipped and zoomed."""

from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import box_convert


class Memory(NamedTuple):
    """One batch's window on a round's sums. A box is kept as its offsets from the label, in label sizes."""

    sums: Tensor  # for each of the round's objects: four offsets times the score, and the score
    rows: Tensor  # in `sums`, for each of the batch's objects
    signs: Tensor  # across and down: -1 where the view mirrors, and 0 where it may have cut the label

    def _units(self, labels: Tensor) -> Tensor:
        sizes = (labels[:, 2:] - labels[:, :2]).clamp(min=1)
        return torch.cat([sizes * self.signs, sizes * self.signs.abs()], dim=1)

    def add(self, labels: Tensor, boxes: Tensor, scores: Tensor) -> None:
        """A box and its score for each label. A score of 0 adds nothing."""
        units = self._units(labels)
        offsets = box_convert(boxes - labels, "xyxy", "cxcywh") / units
        terms = torch.cat([offsets * scores[:, None], scores[:, None]], dim=1)
        self.sums.index_add_(0, self.rows, terms.where(units[:, :1] != 0, 0))

    def recall(self, labels: Tensor) -> tuple[Tensor, Tensor]:
        """For each label: the score-weighted mean of its boxes, and the sum of their scores."""
        offsets, scores = self.sums[self.rows].split(4, dim=1)
        offsets = offsets / scores.clamp(min=1e-12) * self._units(labels)
        return labels + box_convert(offsets, "cxcywh", "xyxy"), scores.flatten()
