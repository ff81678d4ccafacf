"""Default boxes: laying them out, matching them to objects, and turning their outputs into detections."""

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import batched_nms, box_convert, box_iou

from core.boxes import share_inside
from core.models.loss import Assignment
from core.models.spec import STRIDES, Size

LEAST_SCORE = 0.05
MOST_DETECTIONS = 200  # on one image
FLIPS = ((1, 1), (-1, 1), (1, -1), (-1, -1))  # across and down; -1 reverses

_POSITIVES_PER_OBJECT = 24
_OFF_CENTRE_PENALTY = 0.1
_IGNORED_SHARE = 0.5
_CANDIDATES = 1500
_NMS_IOU = 0.35  # tighter than SSD's, as so many positives give each animal a halo of loose boxes
_VOTING_IOU = 0.45
_CENTRE_VARIANCE, _SIZE_VARIANCE = 0.1, 0.2
_MOST_LOG_GROWTH = 4.0


class Anchors:
    """The anchors of one input shape, in the order of the network's outputs. All boxes are in input pixels."""

    def __init__(self, sizes: list[list[list[float]]], input_size: Size) -> None:
        width, height = self.input_size = input_size
        levels, grids, first = [], [], 0
        for stride, level_sizes in zip(STRIDES, sizes, strict=True):
            rows, columns = (torch.arange(stride / 2, length, stride) for length in (height, width))
            centres = torch.cartesian_prod(rows, columns).flip(1)
            pairs = torch.broadcast_tensors(centres[:, None], torch.tensor(level_sizes)[None])
            levels.append(torch.cat(pairs, dim=2).flatten(0, 1))
            grids.append(first + np.arange(len(levels[-1])).reshape(len(rows), len(columns), -1))
            first += len(levels[-1])
        self.centred = torch.cat(levels)  # centre x, centre y, width, height
        self.corners = box_convert(self.centred, "cxcywh", "xyxy")
        # For each flip, the row that every anchor lands on.
        self.flipped = {(x, y): np.concatenate([grid[::y, ::x].ravel() for grid in grids]) for x, y in FLIPS}

    def __len__(self) -> int:
        return len(self.centred)

    def encode(self, boxes: Tensor, rows: Tensor) -> Tensor:
        anchors, boxes = self.centred[rows], box_convert(boxes, "xyxy", "cxcywh")
        shift = (boxes[:, :2] - anchors[:, :2]) / anchors[:, 2:]
        growth = (boxes[:, 2:].clamp(min=1) / anchors[:, 2:]).log()
        return torch.cat([shift / _CENTRE_VARIANCE, growth / _SIZE_VARIANCE], dim=1)

    def decode(self, offsets: Tensor, rows: Tensor) -> Tensor:
        anchors = self.centred[rows]
        centres = anchors[:, :2] + offsets[:, :2] * _CENTRE_VARIANCE * anchors[:, 2:]
        halves = anchors[:, 2:] * (offsets[:, 2:] * _SIZE_VARIANCE).clamp(max=_MOST_LOG_GROWTH).exp() / 2
        return torch.cat([centres - halves, centres + halves], dim=1)

    def assign(self, boxes: Tensor, classes: Tensor, weights: Tensor, ignored_regions: Tensor) -> Assignment:
        """One image's positives: the same number of best-fitting anchors for every object.

        SSD's IoU threshold would leave long, thin or odd-sized animals a single anchor to learn from.
        """
        positives = owners = torch.zeros(0, dtype=torch.int64)
        if len(boxes):
            overlap = box_iou(boxes, self.corners)
            centres, sizes = box_convert(boxes, "xyxy", "cxcywh")[:, None].split(2, dim=2)
            off_centre = ((centres - self.centred[:, :2]) / sizes.clamp(min=1)).norm(dim=2)
            # Anchors wholly around or inside a box tie on IoU, so nearness breaks the tie.
            fit = (overlap - _OFF_CENTRE_PENALTY * off_centre).masked_fill(overlap == 0, -torch.inf)
            favourites = fit.topk(_POSITIVES_PER_OBJECT, dim=1).indices
            claims = torch.zeros_like(overlap).scatter(1, favourites, overlap.gather(1, favourites))
            claims[torch.arange(len(boxes)), favourites[:, 0]] += 1  # a neighbour cannot take the very best
            best, owner = claims.max(dim=0)
            positives = best.nonzero().flatten()
            owners = owner[positives]
        inside = share_inside(self.corners.numpy()[:, None], ignored_regions.numpy()[None]) >= _IGNORED_SHARE
        ignored = torch.from_numpy(inside).any(dim=1).nonzero().flatten()
        return Assignment(positives, classes[owners], self.encode(boxes[owners], positives), weights[owners], ignored)

    def detect(self, chances: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """One image's boxes, classes from 0 and scores, from its (anchors, classes) chances and its offsets."""
        rows, classes = (chances >= LEAST_SCORE).nonzero().unbind(dim=1)
        scores, order = chances[rows, classes].topk(min(_CANDIDATES, len(rows)))
        rows, classes = rows[order], classes[order]
        boxes = self.decode(offsets[rows], rows)
        kept = batched_nms(boxes, scores, classes, _NMS_IOU)[:MOST_DETECTIONS]
        # Each survivor becomes the mean of the boxes that agree with it, which is tighter than any one of them.
        votes = (box_iou(boxes[kept], boxes) >= _VOTING_IOU) * (classes[kept, None] == classes) * scores
        voted = (votes @ boxes / votes.sum(dim=1, keepdim=True)).clamp(min=0).minimum(torch.tensor(self.input_size * 2))
        visible = (voted[:, 2:] - voted[:, :2] >= 1).all(dim=1)
        return voted[visible], classes[kept][visible], scores[kept][visible]
