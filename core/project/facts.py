"""What is known about each object, a column at a time, and putting objects in the order of a column."""

from dataclasses import dataclass

import numpy as np

from core.boxes import Array
from core.project.index import STATES, ObjectIndex, looked_up
from core.project.queue import ReviewQueue
from core.project.review import Verdict
from core.project.runs import Round, Run
from core.project.store import State

VERDICTS = ("", "verified", "kept", "fixed", "undecided", "flagged")


@dataclass(frozen=True)
class Facts:
    """Each method takes object ids, and gives NaN where it has nothing to say."""

    objects: ObjectIndex
    queue: ReviewQueue
    run: Run | None
    round: Round | None

    def image(self, ids: Array) -> Array:
        return self.objects.image_ids[ids]

    def class_place(self, ids: Array, class_names: dict[int, str]) -> Array:
        """In the alphabet."""
        places = np.zeros(max(class_names, default=0) + 1, np.float32)
        places[sorted(class_names, key=lambda class_id: class_names[class_id].casefold())] = range(len(class_names))
        return looked_up(places, self.objects.class_ids[ids], np.nan)

    def area(self, ids: Array) -> Array:
        return self.objects.areas[ids]

    def _rows(self, ids: Array) -> Array:
        return looked_up(self.run.roster.rows_by_id, ids, -1) if self.run else np.full(len(ids), -1)

    def weight(self, ids: Array) -> Array:
        return _picked(self.round.weights if self.round else np.zeros(0), self._rows(ids))

    def rounds_missed(self, ids: Array) -> Array:
        rows, rounds = self._rows(ids), self.run.rounds if self.run else []
        missed = sum((~each.found.take(rows)).view(np.int8) for each in rounds)
        return np.where(rows >= 0, missed, np.float32("nan"))

    def suspicion(self, ids: Array) -> Array:
        return _picked(self.queue.table.scores, looked_up(self.queue.row_of_object, ids, -1))

    def verdict(self, ids: Array) -> Array:
        """An index into VERDICTS."""
        names = {Verdict.OPEN: "undecided", Verdict.FIXED: "fixed", Verdict.KEPT: "kept"}
        of_suspects = np.array([VERDICTS.index(names[each]) for each in Verdict])
        of_states = np.array([0 if each is State.UNREVIEWED else VERDICTS.index(each) for each in STATES], np.int8)
        verdicts, rows = of_states[self.objects.states[ids]], looked_up(self.queue.row_of_object, ids, -1)
        suspected = np.flatnonzero(rows >= 0)
        verdicts[suspected] = np.maximum(verdicts[suspected], of_suspects[self.queue.verdicts[rows[suspected]]])
        return verdicts


def _picked(values: Array, rows: Array) -> Array:
    return np.where(rows >= 0, values.take(rows), np.nan) if len(values) else np.full(len(rows), np.nan)


def in_order_of(values: Array, ids: Array, descending: bool) -> Array:
    """For values of 0 or more. NaN comes last either way, and ties go by id."""
    # The bits of such floats sort as they do, and sorting plain integers is several times faster than `argsort`.
    keys = np.abs(values.astype(np.float32)).view(np.uint32)
    if descending:
        keys = np.where(np.isnan(values), keys, np.float32("inf").view(np.uint32) - keys)
    packed = keys.astype(np.int64) << 32
    packed |= ids
    packed.sort()
    return packed.astype(np.int32)
