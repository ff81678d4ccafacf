"""Fitting a run to its time budget, from measured speeds."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from core import stopwatch
from core.errors import UserError
from core.events import Monitor
from core.wording import counted

_LEAST_EPOCHS = 1.0  # a run that cannot manage this is refused
USEFUL_EPOCHS = 4.0  # a round with fewer misses so many objects that the next weights mean little
USEFUL_EPOCHS_WHEN_WARM = 1.5
_AMPLE_SHARE = 0.7  # of the epochs that a round has without a budget
_SLOW_TO_LEARN = 0.3  # the scout's E
MOST_SHARE_FOR_TRANSFORMER = 0.4  # on the plain views
_MOST_SHARE_FOR_VIEWS = 0.25
_MOST_SHARE_IN_RESERVE = 0.2
_SECONDS_TO_FINISH = 4.0  # to report, and for Python and torch to shut down
_SECONDS_BETWEEN_REPORTS = 0.2


@dataclass(frozen=True)
class Costs:
    """Seconds."""

    views: list[float]  # to cache what is missing of each view; the first is needed, and the rest help
    epoch: float
    assessment: float  # to run a round's detector on every image, rank the suspects and store it all
    guessed: bool = False  # `assessment` was timed on a barely trained detector, which finds less
    useful_epochs: float = USEFUL_EPOCHS


@dataclass(frozen=True)
class Plan:
    view_count: int
    round_count: int
    warning: str = ""


def plan(costs: Costs, seconds: float, minutes_given: float, wanted: int, fewest: int = 1) -> Plan:
    """As many of the rounds as can be useful in the `seconds` that are left, or a refusal that says what is needed."""
    overhead = 60 * minutes_given - seconds + costs.views[0] + _SECONDS_TO_FINISH
    spare = 60 * minutes_given - overhead

    def needed(round_count: int) -> float:
        return round_count * (costs.assessment + costs.useful_epochs * costs.epoch)

    def minutes(for_rounds: float) -> str:
        return f"{math.ceil((overhead + for_rounds) * 1.15 / 6) / 10:.1f} minutes"

    whole = f"all {wanted} rounds need" if wanted > 1 else "a useful one needs"
    whole += f" about {minutes(needed(wanted) + sum(costs.views[1:2]))}"
    least = fewest * (costs.assessment + _LEAST_EPOCHS * costs.epoch)
    if spare < least:
        raise UserError(
            f"A {minutes_given:g}-minute budget is too little for this data on this device. "
            f"The roughest run needs about {minutes(least)}, and {whole}."
        )
    round_count = max((count for count in range(fewest, wanted + 1) if needed(count) <= spare), default=fewest)
    for_views = min(_MOST_SHARE_FOR_VIEWS * 60 * minutes_given, spare - needed(round_count))
    view_count = 1 + sum(sum(costs.views[1 : n + 1]) <= max(for_views, 0) for n in range(1, len(costs.views)))
    if needed(wanted) <= spare:
        return Plan(view_count, round_count)
    rounds = counted(round_count, "round" if needed(round_count) <= spare else "rough round")
    return Plan(view_count, round_count, f"A {minutes_given:g}-minute budget allows only {rounds} here; {whole}.")


def rounds_that_fit(seconds: float, costs: Costs) -> int:
    """Of the roughest kind."""
    return int((seconds - _SECONDS_TO_FINISH) // (costs.assessment + _LEAST_EPOCHS * costs.epoch))


def rounds_after_scout(seconds: float, costs: Costs, most_epochs: float, scout_error: float, planned: int) -> int:
    """Fewer and longer ones for data that is slow to learn. On other data, long rounds only learn errors by heart."""
    if scout_error < _SLOW_TO_LEARN:
        return planned
    ample = int((seconds - _SECONDS_TO_FINISH) // (costs.assessment + _AMPLE_SHARE * most_epochs * costs.epoch))
    return min(max(ample, 2), planned)  # one of each stage


def round_seconds(seconds: float, efforts: Sequence[float], costs: Costs) -> float:
    """The training time of the first of the remaining rounds. Each gets a useful least, and effort shares the rest."""
    for_training = seconds - _SECONDS_TO_FINISH - len(efforts) * costs.assessment
    least = min(costs.useful_epochs * costs.epoch, for_training / len(efforts))
    share = least + (for_training - len(efforts) * least) * efforts[0] / sum(efforts)
    if costs.guessed and len(efforts) == 1:  # no later round can make up for a wrong guess
        share -= min(costs.assessment, _MOST_SHARE_IN_RESERVE * share)
    return max(share, 0.01)


class Clock:
    """Knows the time left, and reports it."""

    def __init__(self, monitor: Monitor, started: float, minutes: float | None) -> None:
        self._monitor, self.minutes = monitor, minutes
        self._origin = time.monotonic() - (time.time() - started)
        self._reported = -math.inf
        self._task = ""

    def excuse(self, seconds: float) -> None:
        self._origin += seconds

    @property
    def elapsed(self) -> float:
        return stopwatch.now() - self._origin

    @property
    def left(self) -> float:
        return math.inf if self.minutes is None else 60 * self.minutes - self.elapsed

    def report(self, task: str, work_left: float | None = None) -> None:
        """`work_left` is the seconds that the run would still take without a budget."""
        self._monitor.check()
        if task != self._task or self.elapsed - self._reported >= _SECONDS_BETWEEN_REPORTS:
            self._task, self._reported = task, self.elapsed
            if work_left is None:
                self._monitor.progress(task)
            else:
                left = max(min(self.left, work_left), 0)
                self._monitor.progress(task, self.elapsed / (self.elapsed + left), left)
