"""The one training loop."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from numpy.random import Generator

from core import stopwatch
from core.errors import Cancelled, UserError
from core.models.detector import Detector
from core.training.bookmarks import Bookmark
from core.training.crew import Crew
from core.training.feed import Feed
from core.training.recipes import Recipe

_LOSS_POINTS = 40  # in a round
SECONDS_BETWEEN_BOOKMARKS = 30


@dataclass(frozen=True)
class Allowance:
    """A round ends with whichever runs out first. The learning rate follows the nearer end, so it always cools."""

    epochs: float
    seconds: float = math.inf  # for what is left of the round


@dataclass(frozen=True)
class Watcher:
    """`on_step` gets the share of the round that is done and, now and then, the mean loss since it last had one."""

    on_step: Callable[[float, float | None], None] = lambda position, loss: None
    bookmark_file: Path | None = None


def fit(
    crew: Crew,
    detector: Detector,
    feed: Feed,
    recipe: Recipe,
    allowance: Allowance,
    rng: Generator,
    place: Bookmark,
    watcher: Watcher,
) -> float:
    """Train `detector` from `place` on, which moves along, and return the epochs done.

    The host waits for a GPU only to report the loss or to keep its place. Otherwise it runs ahead to the next step.
    """
    unwrapped = recipe.optimisers(detector)
    if place.tensors:
        place.restore(detector, unwrapped, feed.memory, leading=crew.rank == 0)
    model, *optimisers = crew.fabric.setup(detector, *unwrapped)
    model.train()
    # cuDNN takes seconds to try its kernels on each shape, which only a whole trunk's convolutions repay.
    torch.backends.cudnn.benchmark = detector.trunk is not None
    first = reported = feed.position = place.position
    started = kept = stopwatch.now()
    seconds_before, losses = place.seconds, []

    def keep() -> None:
        if watcher.bookmark_file:
            place.take(detector, unwrapped, feed.memory)
            place.save(watcher.bookmark_file)

    for inputs, targets in feed.batches(rng, crew, place.steps) if first < 1 else ():
        loss = model(inputs, targets, place.position)
        crew.fabric.backward(loss)
        losses.append(loss.detach())
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = recipe.rate(place.position) * group.get("pace", 1)
            optimiser.step()
            optimiser.zero_grad()
        spent = stopwatch.now() - started
        place.steps, place.seen, place.seconds = place.steps + 1, place.seen + feed.last_batch, seconds_before + spent
        by_time = first + (1 - first) * spent / allowance.seconds if allowance.seconds < math.inf else 0
        position = crew.agree(min(max(place.seen / (allowance.epochs * len(feed)), by_time, first), 1))
        feed.position = place.position = position
        mean_loss = None
        if position == 1 or reported + 1 / _LOSS_POINTS <= position <= 1 - 0.5 / _LOSS_POINTS:
            mean = crew.sum(torch.stack(losses).mean()) / crew.size
            if not mean.isfinite():
                raise UserError("Training diverged: the loss is no longer a number. Try a lower learning rate.")
            mean_loss, losses, reported = mean.item(), [], position
        try:
            watcher.on_step(position, mean_loss)
        except Cancelled:
            keep()
            raise
        if position == 1 or stopwatch.now() - kept >= SECONDS_BETWEEN_BOOKMARKS:
            keep()
            kept = stopwatch.now()
        if position == 1:
            break
    return place.seen / len(feed)
