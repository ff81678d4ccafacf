"""A paradigm turns the rounds so far into the next round's targets, weights and starting point.

It reads nothing but the stored run, so a resumed run goes on exactly as an unbroken one would.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from core.analysis import boosting
from core.analysis.repairs import Repairs
from core.boxes import Array, Boxes
from core.project.runs import Round, Run
from core.project.snapshot import Snapshot
from core.settings import TrainSettings

NECMA, NLCMA = "NECMA", "NLCMA"


class Stage(NamedTuple):
    name: str
    effort: float = 1.0  # this round's share of the time, relative to the others'
    scout: bool = False  # a short first look, without the transformer, so that suspects come early


@dataclass(frozen=True)
class Lesson:
    """What one round learns from. A paradigm may move, relabel, drop or add targets as well as weigh them."""

    targets: Boxes  # `ids` lead back to the snapshot's objects; -1 for a target that is no label
    weights: Array  # for each target, by Eq. 8
    trusted: Array  # for each target: whether a person has verified it
    credible: Array  # for each target: whether it counts towards how rare its class is
    ignored: Boxes  # regions that are not background either
    parent: int | None = None  # the round whose detector to start from
    inherited: int | None = None  # the same, in the run that this one continues

    @classmethod
    def of(cls, snapshot: Snapshot, mask: Array) -> Lesson:
        """Some of the snapshot's objects as they are, with equal weights."""
        ignored, ones = snapshot.objects[snapshot.ignored], np.ones(int(mask.sum()))
        return cls(snapshot.objects[mask], ones, snapshot.verified[mask], ones > 0, ignored)


class Paradigm:
    """By itself `plain`: equal weights, and a fresh start in every round. The others each change a little of it."""

    stage = "Plain"
    fewest_rounds = 1

    def __init__(self, settings: TrainSettings) -> None:
        self._settings = settings
        self.stages = self._stages()

    def _stages(self) -> list[Stage]:
        return [Stage(self.stage)] * self._settings.value("rounds")

    def shortened(self, round_count: int) -> TrainSettings:
        """Settings for the best use of fewer rounds."""
        return replace(self._settings, rounds=round_count)

    def lesson(self, run: Run, repairs: Repairs | None = None) -> Lesson:
        """For the round after `run.rounds`, whose witnesses propose `repairs`."""
        trained = run.snapshot.counted_in("train")
        lesson = Lesson.of(run.snapshot, trained)
        if not run.rounds:
            return lesson
        weights = self._weights(run.rounds, trained)
        weights = lesson.weights if weights is None else boosting.sample_weights(weights)
        weights = np.where(lesson.trusted, np.maximum(weights, 1), weights)
        return replace(lesson, weights=weights, parent=self._parent(run.rounds))

    def _weights(self, rounds: Sequence[Round], trained: Array) -> Array | None:
        """Summing to 1; None for equal ones."""
        return None

    def _parent(self, rounds: Sequence[Round]) -> int | None:
        return None

    def candidates(self, rounds: Sequence[Round]) -> list[int]:
        """The rounds that the ensemble may pick from."""
        return _numbers(rounds)

    def witnesses(self, rounds: Sequence[Round]) -> list[int]:
        """The rounds whose detections count as evidence about the labels."""
        return _numbers(rounds)


def _numbers(rounds: Sequence[Round]) -> list[int]:
    return [finished.number for finished in rounds]


def _updated(update: Callable[[Array, Array, float], Array], last: Round, trained: Array) -> Array:
    return update(last.weights[trained].astype(float), last.found[trained], last.alpha)


class Ima(Paradigm):
    """Invert Multi-Class Adaboost: NECMA alone."""

    stage = NECMA

    def _weights(self, rounds: Sequence[Round], trained: Array) -> Array:
        return _updated(boosting.favour_found, rounds[-1], trained)


class Ma(Paradigm):
    """Multi-Class Adaboost."""

    stage = "MA"

    def _weights(self, rounds: Sequence[Round], trained: Array) -> Array:
        return _updated(boosting.favour_missed, rounds[-1], trained)

    def witnesses(self, rounds: Sequence[Round]) -> list[int]:
        return [1]  # Eq. 13 teaches the later rounds the very labels that are wrong, so they would vouch for them


class Curriculum(Paradigm):
    """What the first detector finds is easy. The second learns only that, and the third goes on from it with all."""

    fewest_rounds = 3

    def _stages(self) -> list[Stage]:
        return [Stage("Plain"), Stage("Easy"), Stage("Easy and hard")]

    def shortened(self, round_count: int) -> TrainSettings:
        return self._settings

    def _weights(self, rounds: Sequence[Round], trained: Array) -> Array | None:
        easy = rounds[0].found[trained]
        return easy / easy.sum() if len(rounds) == 1 and easy.any() else None

    def _parent(self, rounds: Sequence[Round]) -> int | None:
        return 2 if len(rounds) == 2 else None

    def candidates(self, rounds: Sequence[Round]) -> list[int]:
        return _numbers(rounds[-1:])


class Cma(Paradigm):
    """Curriculum Multi-Class Adaboost, Algorithm 1."""

    def _stages(self) -> list[Stage]:
        self._necma_rounds: int = self._settings.value("necma_rounds")
        self._nlcma_rounds: int = self._settings.value("nlcma_rounds")
        # With more time, the later NLCMA rounds would mostly learn more of the noise.
        learning = [Stage(NLCMA, 1.2 if index == 0 else 0.1) for index in range(self._nlcma_rounds)]
        return [Stage(NECMA)] * self._necma_rounds + learning

    def shortened(self, round_count: int) -> TrainSettings:
        nlcma = min(self._nlcma_rounds, max(round_count // 2, round_count - self._necma_rounds))
        return replace(self._settings, necma_rounds=round_count - nlcma, nlcma_rounds=nlcma)

    def _weights(self, rounds: Sequence[Round], trained: Array) -> Array | None:
        if len(rounds) == self._necma_rounds:
            return None
        return _updated(
            boosting.favour_found if rounds[-1].stage == NECMA else boosting.favour_missed, rounds[-1], trained
        )

    def _parent(self, rounds: Sequence[Round]) -> int | None:
        """The clean detector."""
        if len(rounds) < self._necma_rounds:
            return None
        return max(rounds[: self._necma_rounds], key=lambda finished: finished.ap50).number

    def candidates(self, rounds: Sequence[Round]) -> list[int]:
        return _numbers(rounds[self._necma_rounds :] or rounds)

    def witnesses(self, rounds: Sequence[Round]) -> list[int]:
        return _numbers(rounds[: self._necma_rounds + 1])  # as in `Ma`, none that Eq. 13 has taught
