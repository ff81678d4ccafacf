"""The one training loop."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from lightning_fabric import Fabric
from numpy.random import Generator

from core import stopwatch
from core.errors import UserError
from core.models.detector import Detector
from core.training.feed import Feed
from core.training.recipes import Recipe

_LOSS_POINTS = 40  # in a round


@dataclass(frozen=True)
class Allowance:
    """A round ends with whichever runs out first. The learning rate follows the nearer end, so it always cools."""

    epochs: float
    seconds: float = float("inf")


def fit(
    fabric: Fabric,
    detector: Detector,
    feed: Feed,
    recipe: Recipe,
    allowance: Allowance,
    rng: Generator,
    on_step: Callable[[float, float | None], None],
) -> float:
    """Train `detector` in place and return the epochs done.

    `on_step` gets the share of the round that is done and, now and then, the mean loss since it last had one.
    """
    model, *optimisers = fabric.setup(detector, *recipe.optimisers(detector))
    model.train()
    started, seen, position, reported = stopwatch.now(), 0, 0.0, 0.0
    losses = []
    for inputs, targets in feed.batches(rng):
        loss = model(inputs, targets, position)
        fabric.backward(loss)
        losses.append(loss.detach())
        seen += len(inputs.tensors[0])
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = recipe.rate(position) * group.get("pace", 1)
            optimiser.step()
            optimiser.zero_grad()
        position = min(max(seen / (allowance.epochs * len(feed)), (stopwatch.now() - started) / allowance.seconds), 1)
        feed.position = position
        mean_loss = None
        if position == 1 or reported + 1 / _LOSS_POINTS <= position <= 1 - 0.5 / _LOSS_POINTS:
            mean = torch.stack(losses).mean()
            if not mean.isfinite():
                raise UserError("Training diverged: the loss is no longer a number. Try a lower learning rate.")
            mean_loss, losses, reported = mean.item(), [], position
        on_step(position, mean_loss)
        if position == 1:
            break
    return seen / len(feed)
