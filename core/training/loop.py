"""The one training loop."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from lightning_fabric import Fabric
from numpy.random import Generator

from core.errors import UserError
from core.models.loss import weighted_loss
from core.models.swipenet import Swipenet
from core.training.feed import Feed
from core.training.optimiser import optimisers_for

_LEARNING_RATE = 1e-2
_WARM_UP, _COOL_DOWN = 0.05, 0.7  # shares of a round
_FLIP_UNTIL = 0.75  # the end of a round sees features as prediction will
_LOSS_POINTS = 40  # in a round


@dataclass(frozen=True)
class Allowance:
    """A round ends with whichever runs out first. The learning rate follows the nearer end, so it always cools."""

    epochs: float
    seconds: float = float("inf")


def fit(
    fabric: Fabric,
    detector: Swipenet,
    feed: Feed,
    allowance: Allowance,
    rng: Generator,
    on_step: Callable[[float, float | None], None],
) -> float:
    """Train `detector` in place and return the epochs done.

    `on_step` gets the share of the round that is done and, now and then, the mean loss since it last had one.
    """
    model, *optimisers = fabric.setup(detector, *optimisers_for(detector))
    model.train()
    started, seen, position, reported = time.monotonic(), 0, 0.0, 0.0
    losses = []
    for maps, assignment in feed.batches(rng):
        logits, offsets = model(maps)
        loss = weighted_loss(logits, offsets, assignment)
        fabric.backward(loss)
        losses.append(loss.detach())
        seen += len(maps[0])
        rate = _LEARNING_RATE * min(0.1 + position / _WARM_UP, 1, (1 - position) / _COOL_DOWN)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
        position = min(max(seen / (allowance.epochs * len(feed)), (time.monotonic() - started) / allowance.seconds), 1)
        feed.flipping = position < _FLIP_UNTIL
        mean_loss = None
        if position == 1 or reported + 1 / _LOSS_POINTS <= position <= 1 - 0.5 / _LOSS_POINTS:
            mean = torch.stack(losses).mean()
            if not mean.isfinite():
                raise UserError("Training diverged: the loss is no longer a number. Try another seed or trunk.")
            mean_loss, losses, reported = mean.item(), [], position
        on_step(position, mean_loss)
        if position == 1:
            break
    return seen / len(feed)
