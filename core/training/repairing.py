"""`cma-repair`: CMA whose rounds hand on repaired labels, and not only weights."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.analysis.repairs import Repairs
from core.boxes import Array, Boxes
from core.project.runs import Round, Run
from core.project.snapshot import Snapshot
from core.settings import TrainSettings
from core.training.paradigms import NECMA, NLCMA, Lesson, Paradigm, Stage

MOST_BOOST = 2.0
_NECMA_STRICTNESS = 3  # all but withholds doubted labels, so that the round's view of them is out of sample
_SCOUT_EFFORT = 0.3


class CmaRepair(Paradigm):
    def _stages(self) -> list[Stage]:
        self._necma_rounds: int = self._settings.value("necma_rounds")
        self._nlcma_rounds: int = self._settings.value("nlcma_rounds")
        stages = [Stage(NECMA)] * self._necma_rounds + [Stage(NLCMA)] * self._nlcma_rounds
        if self._necma_rounds > 1 and self._settings.continues is None:
            stages[0] = Stage(NECMA, _SCOUT_EFFORT, scout=True)
        return stages

    def shortened(self, round_count: int) -> TrainSettings:
        nlcma = min(self._nlcma_rounds, max(round_count // 3, round_count - self._necma_rounds))
        return replace(self._settings, necma_rounds=round_count - nlcma, nlcma_rounds=nlcma)

    def lesson(self, run: Run, repairs: Repairs | None = None) -> Lesson:
        snapshot, trained = run.snapshot, run.snapshot.counted_in("train")
        if repairs is None:
            lesson = Lesson.of(snapshot, trained)
        elif self.stages[len(run.rounds)].name == NLCMA:
            last, weights = run.rounds[-1], repairs.credibility[trained]
            lesson = _repaired_lesson(snapshot, repairs, weights * _boost(weights, last.found[trained], last.alpha))
        else:
            lesson = strict_lesson(snapshot, repairs)
        return replace(lesson, **self._start(run))

    def _start(self, run: Run) -> dict:
        done = len(run.rounds)
        if run.earlier and done < len(members := sorted(run.earlier.members, reverse=True)):
            return {"inherited": members[done]}
        if self.stages[done].name == NECMA:
            return {}
        # Each takes a clean detector of its own, the latest first: that learnt from the best repairs, whatever noisy
        # validation labels say of it.
        clean = self.candidates(run.rounds[: self._necma_rounds])
        return {"parent": clean[::-1][(done - self._necma_rounds) % len(clean)]}

    def candidates(self, rounds: Sequence[Round]) -> list[int]:
        return [each.number for each in rounds if not self.stages[each.number - 1].scout] or [1]


def strict_lesson(snapshot: Snapshot, repairs: Repairs) -> Lesson:
    return _repaired_lesson(snapshot, repairs, repairs.credibility[snapshot.counted_in("train")] ** _NECMA_STRICTNESS)


def _repaired_lesson(snapshot: Snapshot, repairs: Repairs, weights: Array) -> Lesson:
    trained = snapshot.counted_in("train")
    lesson, targets = Lesson.of(snapshot, trained), repairs.objects[trained]
    weights = _keeping_class_totals(weights, targets.class_ids)
    weights = np.where(lesson.trusted, np.maximum(weights, 1), weights)
    # With no weight, an animal that seems to lack a label teaches nothing, and is not background either.
    unlabelled = repairs.unlabelled.on_images(snapshot.images_in("train"))
    nothing = np.zeros(len(unlabelled))
    return replace(
        lesson,
        targets=Boxes.join([targets, unlabelled]),
        weights=np.concatenate([weights, nothing]),
        trusted=np.concatenate([lesson.trusted, nothing > 0]),
        credible=np.concatenate([repairs.credibility[trained] >= 0.5, nothing > 0]),
    )


def _boost(credibility: Array, found: Array, alpha: float) -> Array:
    """Eq. 13's factor, capped, and only as far as the missed object is credible."""
    return 1 + (min(math.exp(alpha), MOST_BOOST) - 1) * credibility**2 * ~found


def _keeping_class_totals(weights: Array, class_ids: Array) -> Array:
    """Weight moves between the objects of a class, but never from a hard class to an easy one."""
    _, classes = np.unique(class_ids, return_inverse=True)
    means = np.bincount(classes, weights) / np.bincount(classes)
    return np.minimum(weights / np.maximum(means, 0.5)[classes], MOST_BOOST)
