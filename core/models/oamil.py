"""Object-aware multiple instance learning: each labelled box is a bag of candidates, and the best one corrects it."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from core.models.memory import Memory
from core.models.targets import Targets, best_of_each
from core.settings import OaMil

_SELECTING_FROM, _EXTENDING_FROM = 1 / 12, 8 / 12  # shares of a round: the 2nd and the 9th of 12 epochs
ABSENT = -1.0  # the score of a row that is no instance, and only keeps a shape fixed


class Instances(NamedTuple):
    boxes: Tensor
    scores: Tensor  # the chance of its object's class
    bags: Tensor  # its object's row in the targets, so that equal boxes on two images are two bags


def _best(instances: Instances, targets: Targets) -> tuple[Tensor, Tensor]:
    """For each bag: its best instance's row, and its score, which is `ABSENT` if the bag is empty."""
    best = best_of_each(instances.bags, instances.scores.detach(), len(targets.boxes))
    return best, pad(instances.scores, (0, 1), value=ABSENT).index_select(0, best)


def selection_loss(instances: Instances, targets: Targets) -> Tensor:
    """1 - S: each bag's shortfall from a score of 1, times its weight, averaged within and then over classes."""
    _, scores = _best(instances, targets)
    filled = scores != ABSENT
    classes = targets.classes * filled
    ordered = classes.sort().values
    shares = filled / (torch.searchsorted(ordered, classes, right=True) - torch.searchsorted(ordered, classes))
    return (targets.weights * shares) @ (1 - scores) / shares.sum().clamp(min=1)  # each class's shares add up to 1


def _blend(labels: Tensor, boxes: Tensor, scores: Tensor, fixed: Tensor, mil: OaMil) -> Tensor:
    return labels.lerp(boxes, scores.pow(mil.gamma).clamp(max=mil.theta).masked_fill(fixed, 0)[:, None])


@torch.no_grad()
def select(instances: Instances, targets: Targets, mil: OaMil) -> Tensor:
    """Instance selection: each label moves towards its bag's best instance, the further the surer that is."""
    best, scores = _best(instances, targets)
    return _blend(targets.boxes, pad(instances.boxes, (0, 0, 0, 1))[best], scores, targets.trusted | (scores < 0), mil)


@torch.no_grad()
def _select_with(memory: Memory, instances: Instances, targets: Targets, mil: OaMil) -> Tensor:
    """The same, towards the mean of its bags in the round so far. The earlier ones have not learnt the noise."""
    votes = (instances.scores.square() + 1e-12).where(instances.scores != ABSENT, 0)[:, None]
    terms = torch.cat([instances.boxes * votes, votes], dim=1)
    boxes, total = terms.new_zeros(len(targets.boxes), 5).index_add_(0, instances.bags, terms).split(4, dim=1)
    memory.add(targets.boxes, boxes / total.clamp(min=1e-12), _best(instances, targets)[1].relu())
    return _blend(targets.boxes, *memory.recall(targets.boxes), targets.trusted, mil)


def _total(losses: list[Tensor], mil: OaMil) -> Tensor:
    first, *extended = losses
    return mil.loss_weight * (first + sum(extended) / max(len(extended), 1))


def _extensions(mil: OaMil, position: float) -> int:
    return mil.extensions if position >= _EXTENDING_FROM else 0


def two_stage(refined: Iterator[Instances], targets: Targets, mil: OaMil, position: float) -> tuple[Tensor, Tensor]:
    """The corrected boxes, and lambda times the selection loss. Extension refines the same instances again."""
    stages = list(islice(refined, 1 + _extensions(mil, position)))
    boxes = select(stages[0], targets, mil) if position >= _SELECTING_FROM else targets.boxes
    return boxes, _total([selection_loss(instances, targets) for instances in stages], mil)


def one_stage(
    instances_of: Callable[[Tensor], Instances], targets: Targets, mil: OaMil, position: float
) -> tuple[Tensor, Tensor]:
    """The same without a second stage. Extension makes new bags, from the anchors of the boxes as corrected so far."""
    boxes, losses = targets.boxes, []
    for _ in range(1 + _extensions(mil, position)):
        instances = instances_of(boxes)
        losses.append(selection_loss(instances, targets))
        if position >= _SELECTING_FROM:
            # Always from the label: from the box before, it would creep onto a neighbour, or shrink.
            boxes = select(instances, targets, mil)
    if targets.memory is not None and position >= _SELECTING_FROM:
        boxes = _select_with(targets.memory, instances, targets, mil)
    return boxes, _total(losses, mil)
