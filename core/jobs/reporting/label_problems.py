"""What the report says about wrong labels: counts of them all, and pictures of a few."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from core.analysis.suspect_table import KINDS
from core.analysis.suspects import Kind, Suspect
from core.boxes import Array
from core.events import Monitor
from core.jobs.reporting.crops import Crop, Focus, cut_out
from core.project.corrections import Action, Correction, corrections
from core.project.queue import ReviewQueue
from core.project.review import Verdict
from core.project.runs import Run

MOST_PICTURED = 12  # of the corrections, and again of the undecided suspects


class Tally(NamedTuple):
    suspected: int
    fixed: int
    kept: int
    undecided: int
    likely: int  # of the undecided


class Doubt(NamedTuple):
    suspect: Suspect
    note: str | None
    crop: Crop


@dataclass(frozen=True)
class LabelProblems:
    by_kind: dict[Kind, Tally]  # of the run's suspects
    total: Tally
    likely_image_ids: Array  # one for each undecided likely error
    outlook: str
    worst: list[Doubt]
    corrected: dict[Action, int]  # in the whole history of the project
    examples: list[tuple[Correction, Crop]]

    @classmethod
    def of(cls, run: Run, monitor: Monitor) -> LabelProblems:
        project, queue = run.project, ReviewQueue(run.project, run.suspects(), monitor)
        kinds = queue.table.kinds[queue.order]
        rows_by_kind = {KINDS[index]: queue.order[kinds == index] for index in np.unique(kinds)}
        wanted = queue.likely if queue.likely.any() else queue.open
        rows = _some_of_each(rows[wanted[rows]] for rows in rows_by_kind.values())
        worst = sorted((queue.table[row] for row in rows), key=lambda suspect: -suspect.score)

        monitor.progress("Reading the edit history")
        by_action: dict[Action, list[Correction]] = {action: [] for action in Action}
        for each in corrections(project):
            by_action[each.action].append(each)
        examples = _some_of_each(by_action.values())

        foci = [Focus(s.image_id, s.object_id, [s.corners, s.fix_corners or s.corners]) for s in worst]
        foci += [Focus(c.image_id, c.object_id, [m.corners for m in (c.before, c.after) if m]) for c in examples]
        crops = cut_out(project, foci, monitor)
        notes = [stored.note if stored else None for stored in (project.find_object(each.object_id) for each in worst)]
        return cls(
            {kind: _tally(queue, rows) for kind, rows in rows_by_kind.items()},
            _tally(queue, queue.order),
            queue.table.image_ids[queue.likely],
            run.caveat or str(queue.outlook()),
            list(map(Doubt, worst, notes, crops[: len(worst)], strict=True)),
            {action: len(each) for action, each in by_action.items() if each},
            list(zip(examples, crops[len(worst) :], strict=True)),
        )


def _tally(queue: ReviewQueue, rows: Array) -> Tally:
    counts = (int(np.sum(queue.verdicts[rows] == each)) for each in (Verdict.FIXED, Verdict.KEPT, Verdict.OPEN))
    return Tally._make([len(rows), *counts, int(queue.likely[rows].sum())])


def _some_of_each[Item](groups: Iterable[list[Item] | Array]) -> list[Item]:
    """The first of each group, then the second and so on, so that a common kind does not hide the others."""
    turns = zip_longest(*(group[:MOST_PICTURED] for group in groups))
    return [item for item in chain.from_iterable(turns) if item is not None][:MOST_PICTURED]
