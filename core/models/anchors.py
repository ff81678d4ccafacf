"""Default boxes: laying them out, matching them to objects, and turning their outputs into detections."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import batched_nms, box_area, box_convert

from core.models.detector import MOST_DETECTIONS, Found
from core.models.loss import Assignment, quality_loss, weighted_loss
from core.models.spec import Size
from core.models.targets import IGNORED_SHARE, Targets, best_of_each

_PAIRS_AT_ONCE_ON_CPU, _PAIRS_AT_ONCE_ON_GPU = 2**21, 2**24  # the one has small caches, the other slow starts
_CENTRE_VARIANCE, _SIZE_VARIANCE = 0.1, 0.2
_MOST_LOG_GROWTH = 4.0

Guide = Callable[[slice], Tensor]  # for some of a batch's objects, how well each anchor suits each


class Matches(NamedTuple):
    """Pairs of an anchor and a box. Every box has equally many, so no shape depends on what a GPU has computed."""

    rows: Tensor
    owners: Tensor
    positive: Tensor  # whether the box wants that anchor, and no other wants it more


def _shared(boxes: Tensor, columns: Tensor) -> Tensor:
    """The area in common with the boxes whose four sides are the rows of `columns`, a much faster layout."""
    (x0, y0, x1, y1), (left, top, right, bottom) = boxes.T[..., None], columns
    return x1.minimum(right).sub_(x0.maximum(left)).relu_().mul_(y1.minimum(bottom).sub_(y0.maximum(top)).relu_())


def _overlaps(boxes: Tensor, columns: Tensor) -> Tensor:
    """The same as IoU."""
    (x0, y0, x1, y1), (left, top, right, bottom) = boxes.T[..., None], columns
    shared = _shared(boxes, columns)
    return shared.div_(((x1 - x0) * (y1 - y0) + (right - left) * (bottom - top)).sub_(shared))


class Anchors:
    """The anchors of one input shape, in the order of the network's outputs, under SSD's rules as in the paper.

    All boxes are in input pixels. A row counts over all anchors of all the batch's images in turn.
    """

    least_score, candidates, nms_iou = 0.01, 5000, 0.45
    _POSITIVE_IOU = 0.5

    def __init__(
        self, strides: Sequence[int], sizes: list[list[list[float]]], input_size: Size, device: torch.device
    ) -> None:
        width, height = input_size
        levels = []
        for stride, level_sizes in zip(strides, sizes, strict=True):
            rows, columns = (torch.arange(stride / 2, length, stride) for length in (height, width))
            centres = torch.cartesian_prod(rows, columns).flip(1)
            pairs = torch.broadcast_tensors(centres[:, None], torch.tensor(level_sizes)[None])
            levels.append(torch.cat(pairs, dim=2).flatten(0, 1))
        self.centred = torch.cat(levels).to(device)  # centre x, centre y, width, height
        self.corners = box_convert(self.centred, "cxcywh", "xyxy")
        self.limits = torch.tensor(input_size * 2, device=device)
        self._sides, self._centres = self.corners.T.contiguous(), self.centred[:, :2].T.contiguous()
        self._ignored_areas = IGNORED_SHARE * box_area(self.corners)
        # An anchor with an IoU of a half holds the box's centre, and only so many anchors hold any one point.
        self._most_positives = sum(
            int(across // stride + 1) * int(down // stride + 1)
            for stride, level_sizes in zip(strides, sizes, strict=True)
            for across, down in level_sizes
        )

    def __len__(self) -> int:
        return len(self.centred)

    def encode(self, boxes: Tensor, rows: Tensor) -> Tensor:
        anchors, boxes = self.centred[rows % len(self)], box_convert(boxes, "xyxy", "cxcywh")
        shift = (boxes[:, :2] - anchors[:, :2]) / anchors[:, 2:]
        growth = (boxes[:, 2:].clamp(min=1) / anchors[:, 2:]).log()
        return torch.cat([shift / _CENTRE_VARIANCE, growth / _SIZE_VARIANCE], dim=1)

    def decode(self, offsets: Tensor, rows: Tensor) -> Tensor:
        anchors = self.centred[rows % len(self)]
        centres = anchors[:, :2] + offsets[:, :2] * _CENTRE_VARIANCE * anchors[:, 2:]
        halves = anchors[:, 2:] * (offsets[:, 2:] * _SIZE_VARIANCE).clamp(max=_MOST_LOG_GROWTH).exp() / 2
        return torch.cat([centres - halves, centres + halves], dim=1)

    def clip(self, boxes: Tensor) -> Tensor:
        return boxes.clamp(min=0).minimum(self.limits)

    def _claims(self, boxes: Tensor, merit: Tensor | None) -> tuple[Tensor, Tensor]:
        """For each box, some anchors, and how strongly it wants each. No neighbour can outbid it for its best."""
        overlap = _overlaps(boxes, self._sides)
        best = overlap.argmax(dim=1, keepdim=True)  # the first of equals, which `topk` does not promise
        overlap.scatter_(1, best, overlap.gather(1, best) + 1)
        claims, favourites = overlap.topk(min(self._most_positives, len(self)), dim=1, sorted=False)
        return favourites, claims.where(claims >= self._POSITIVE_IOU, 0)

    def _in_parts(self, box_count: int) -> list[slice]:
        at_once = max((_PAIRS_AT_ONCE_ON_CPU if self.centred.is_cpu else _PAIRS_AT_ONCE_ON_GPU) // len(self), 1)
        return [slice(start, start + at_once) for start in range(0, max(box_count, 1), at_once)]

    def match(self, boxes: Tensor, images: Tensor, image_count: int, guide: Guide | None = None) -> Matches:
        parts = [self._claims(boxes[some], guide(some) if guide else None) for some in self._in_parts(len(boxes))]
        favourites, claims = (torch.cat(column) for column in zip(*parts, strict=True))
        rows, claims = (images[:, None] * len(self) + favourites).flatten(), claims.flatten()
        pairs = torch.arange(len(rows), device=rows.device)
        won = best_of_each(rows, claims, image_count * len(self))[rows] == pairs
        return Matches(rows, pairs // favourites.shape[1], won & (claims > 0))

    def _ignored(self, targets: Targets, image_count: int) -> Tensor:
        """For each row: whether it lies mostly inside an ignored region."""
        regions = self.centred.new_zeros(image_count, len(self))
        for some in self._in_parts(len(targets.ignored)):
            inside = _shared(targets.ignored[some], self._sides).ge_(self._ignored_areas)
            regions.index_add_(0, targets.ignored_images[some], inside)
        return regions.flatten() > 0

    def assign(self, targets: Targets, image_count: int, guide: Guide | None = None) -> Assignment:
        rows, owners, positive = self.match(targets.boxes, targets.images, image_count, guide)
        boxes, weights = targets.boxes[owners], targets.weights[owners] * positive
        ignored = self._ignored(targets, image_count)
        return Assignment(rows, positive, targets.classes[owners], boxes, self.encode(boxes, rows), weights, ignored)

    def loss(self, logits: Tensor, offsets: Tensor, targets: Targets, position: float | None = None) -> Tensor:
        return weighted_loss(logits, offsets, self.assign(targets, len(logits)))

    def chances(self, logits: Tensor) -> Tensor:
        """Of each class, along the last axis, without the background."""
        # With the classes before the anchors, the softmax runs along memory, and many times faster.
        return logits.transpose(-1, -2).softmax(dim=-2).transpose(-1, -2)[..., 1:]

    def detect(self, chances: Tensor, offsets: Tensor) -> Found:
        """From one image's (anchors, classes) chances and its offsets."""
        found = self.likeliest(chances, offsets)
        kept = batched_nms(found.boxes, found.scores, found.classes - 1, self.nms_iou)
        return self.chosen(found, kept[:MOST_DETECTIONS])

    def likeliest(self, chances: Tensor, offsets: Tensor) -> Found:
        """What goes into suppression. Here and below, `len` would fix a count that an exported graph must vary."""
        rows, classes = (chances >= self.least_score).nonzero().unbind(dim=1)
        scores, order = chances[rows, classes].topk(min(self.candidates, rows.shape[0]))
        rows, classes = rows[order], classes[order]
        return Found(self.decode(offsets[rows], rows), classes + 1, scores)

    def chosen(self, found: Found, kept: Tensor) -> Found:
        """What comes out of it, from the rows that it kept."""
        boxes, scores = self._survivors(found, kept)
        return Found(self.clip(boxes), found.classes[kept], scores)

    def _survivors(self, found: Found, kept: Tensor) -> tuple[Tensor, Tensor]:
        return found.boxes[kept], found.scores[kept]


class FittedAnchors(Anchors):
    """The rules of the other profiles, with one anchor a cell, sized from the data, and a sigmoid for each class."""

    # Suppression is tighter than SSD's, as so many positives give each animal a halo of loose boxes.
    least_score, candidates, nms_iou = 0.08, 600, 0.35
    _POSITIVES_PER_OBJECT = 9
    _GUIDED_FROM = 0.1  # of a round
    _OFF_CENTRE_PENALTY = 0.1
    _VOTING_IOU, _VOTES = 0.45, 5

    def loss(self, logits: Tensor, offsets: Tensor, targets: Targets, position: float | None = None) -> Tensor:
        guided = position is not None and position >= self._GUIDED_FROM
        target = self.assign(targets, len(logits), self._guide(logits, offsets, targets) if guided else None)
        return quality_loss(
            logits, self.decode(offsets.flatten(0, 1).index_select(0, target.rows), target.rows), target
        )

    @torch.no_grad()
    def _guide(self, logits: Tensor, offsets: Tensor, targets: Targets) -> Guide:
        """Task-aligned matching: an object picks the anchors that already find it best.

        A box around a long or half-hidden animal is largely seabed, which its nearest anchors would learn as animal.
        """
        boxes = self.decode(offsets.flatten(0, 1), torch.arange(offsets[..., 0].numel(), device=offsets.device))
        sides = boxes.unflatten(0, (len(offsets), -1)).permute(2, 0, 1).contiguous()
        sureness = logits.transpose(1, 2).contiguous().sigmoid().sqrt()

        def merit(some: slice) -> Tensor:
            images = targets.images[some]
            return _overlaps(targets.boxes[some], sides[:, images]) * sureness[images, targets.classes[some] - 1]

        return merit

    def chances(self, logits: Tensor) -> Tensor:
        return logits.sigmoid()

    def _claims(self, boxes: Tensor, merit: Tensor | None) -> tuple[Tensor, Tensor]:
        """As many for every object: an IoU threshold leaves thin or odd-sized animals one anchor to learn from."""
        overlap = _overlaps(boxes, self._sides)
        x, y, width, height = box_convert(boxes, "xyxy", "cxcywh").T[..., None]
        across, down = (x - self._centres[0]).div_(width.clamp(min=1)), (y - self._centres[1]).div_(height.clamp(min=1))
        # Anchors wholly around or inside a box tie on IoU, so nearness breaks the tie.
        fit = (
            (overlap if merit is None else merit)
            .sub(across.hypot_(down), alpha=self._OFF_CENTRE_PENALTY)
            .masked_fill_(overlap == 0, -torch.inf)
        )
        favourites = fit.topk(self._POSITIVES_PER_OBJECT, dim=1).indices
        claims = overlap.gather(1, favourites)
        claims[:, 0] += 1
        return favourites, claims

    def likeliest(self, chances: Tensor, offsets: Tensor) -> Found:
        """Classes compete: wrong labels teach a common animal a score as a rare one, above faint real ones."""
        lead = (chances / chances.amax(dim=1, keepdim=True).clamp(min=1e-6)).square()
        return super().likeliest(chances * lead, offsets)

    def _survivors(self, found: Found, kept: Tensor) -> tuple[Tensor, Tensor]:
        """Each takes the mean of the boxes that agree with it, and of their best scores: steadier than any one."""
        boxes, classes, scores = found
        agreeing = _overlaps(boxes[kept], boxes.T.contiguous()) >= self._VOTING_IOU
        votes = (agreeing & (classes[kept, None] == classes)) * scores
        best = votes.topk(min(self._VOTES, scores.shape[0]), dim=1).values
        return votes @ boxes / votes.sum(dim=1, keepdim=True), best.sum(dim=1) / self._VOTES
