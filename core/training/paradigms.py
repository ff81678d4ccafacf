"""A paradigm turns the rounds so far into the next round's targets, weights and starting point.

It reads nothing but the stored run, so a resumed run goes on exactly as an unbroken one would.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from core.analysis import boosting
from core.boxes import Array, Boxes
from core.project.runs import Round, Run
from core.settings import TrainSettings

NECMA, NLCMA = "NECMA", "NLCMA"


class Stage(NamedTuple):
    name: str
    effort: float  # this round's share of the time, relative to the others'


@dataclass(frozen=True)
class Lesson:
    """What one round learns from. A paradigm may move, relabel, drop or add targets as well as weigh them."""

    targets: Boxes  # `ids` lead back to the snapshot's objects; -1 for a target that is no label
    weights: Array  # for each target, by Eq. 8
    ignored: Boxes  # regions that are not background either
    parent: int | None  # the round whose detector to start from


class Paradigm(Protocol):
    stages: list[Stage]

    def shortened(self, round_count: int) -> TrainSettings:
        """Settings for the best use of fewer rounds."""

    def lesson(self, run: Run) -> Lesson:
        """For the round after `run.rounds`."""

    def candidates(self, rounds: Sequence[Round]) -> list[int]:
        """The rounds that the ensemble may pick from."""

    def witnesses(self, rounds: Sequence[Round]) -> list[int]:
        """The rounds whose detections count as evidence about the labels."""


class Cma:
    """Curriculum Multi-Class Adaboost, Algorithm 1."""

    def __init__(self, settings: TrainSettings) -> None:
        self._settings, self._necma_rounds = settings, settings.necma_rounds
        # With more time, the later NLCMA rounds would mostly learn more of the noise.
        self.stages = [Stage(NECMA, 1.0)] * settings.necma_rounds + [
            Stage(NLCMA, 1.2 if index == 0 else 0.1) for index in range(settings.nlcma_rounds)
        ]

    def shortened(self, round_count: int) -> TrainSettings:
        nlcma = min(self._settings.nlcma_rounds, max(round_count // 2, round_count - self._necma_rounds))
        return replace(self._settings, necma_rounds=round_count - nlcma, nlcma_rounds=nlcma)

    def lesson(self, run: Run) -> Lesson:
        snapshot, done = run.snapshot, len(run.rounds)
        trained = snapshot.counted_in("train")
        if done in (0, self._necma_rounds):
            weights = boosting.equal_weights(int(trained.sum()))
        else:
            last = run.rounds[-1]
            update = boosting.favour_found if last.stage == NECMA else boosting.favour_missed
            weights = update(last.weights[trained], last.found[trained], last.alpha)
        weights = boosting.sample_weights(weights)
        weights = np.where(snapshot.verified[trained], np.maximum(weights, 1), weights)
        parent = self._clean(run.rounds) if done >= self._necma_rounds else None
        return Lesson(snapshot.objects[trained], weights, snapshot.objects[snapshot.ignored], parent)

    def _clean(self, rounds: Sequence[Round]) -> int:
        return max(rounds[: self._necma_rounds], key=lambda finished: finished.ap50).number

    def candidates(self, rounds: Sequence[Round]) -> list[int]:
        if len(rounds) <= self._necma_rounds:
            return [finished.number for finished in rounds]
        return [self._clean(rounds), *(finished.number for finished in rounds[self._necma_rounds :])]

    def witnesses(self, rounds: Sequence[Round]) -> list[int]:
        # Eq. 13 teaches the later rounds the very labels that are wrong, so they would vouch for them.
        return [finished.number for finished in rounds[: self._necma_rounds + 1]]


PARADIGMS: dict[str, Callable[[TrainSettings], Paradigm]] = {"cma": Cma}
