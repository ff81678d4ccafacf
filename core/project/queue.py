"""The list that Review works through."""

from dataclasses import replace

import numpy as np

from core.analysis.matching import MATCH_IOU
from core.analysis.outlook import Outlook, outlook
from core.analysis.suspect_table import SuspectTable
from core.analysis.suspects import LIKELY, Kind, Suspect
from core.boxes import Array, iou
from core.events import Monitor
from core.project import past_runs
from core.project.review import Verdict, untouched, verdict
from core.project.runs import Run
from core.project.store import Project, State, StoredObject

_BY_HAND = "Flagged by hand."


class ReviewQueue:
    """Labels flagged by hand, then a run's suspects by rank, each with its verdict so far.

    A suspect is known by its row in `table`, which only grows. `order` has the rows that are listed.
    """

    def __init__(self, project: Project, ranked: SuspectTable | None = None, monitor: Monitor | None = None) -> None:
        self.table = ranked or SuspectTable.of([])
        self.verdicts = np.zeros(len(self.table), np.int8)
        self.last_changed: list[int] = []
        self._ranked_count = len(self.table)
        self._by_hand: dict[int, int] = {}  # rows by object id
        self._held: list[int] = []
        self._displaced: list[int] = []  # by those that are held
        # Only an edit can decide a suspect, so those on the other images need no look.
        self._revision, touched = project.touched_since(0)
        self._judge(project, np.flatnonzero(np.isin(self.table.image_ids, touched)), monitor)
        self._note_flags(project.flagged())
        self._rank()

    def _judge(self, project: Project, rows: Array, monitor: Monitor | None = None) -> None:
        each = (monitor or Monitor()).through(rows.tolist(), "Reading verdicts")
        now = np.array([verdict(project, self.table[row]) for row in each], np.int8)
        self.last_changed = rows[now != self.verdicts[rows]].tolist()
        self.verdicts[rows] = now

    def _append(self, suspects: list[Suspect]) -> range:
        self.table = self.table.followed_by(SuspectTable.of(suspects))
        self.verdicts = np.pad(self.verdicts, (0, len(suspects)))
        return range(len(self.table) - len(suspects), len(self.table))

    def _note_flags(self, flagged: list[StoredObject]) -> bool:
        new = {stored.id: stored for stored in flagged if stored.id not in self._by_hand}
        if new:
            rows = np.flatnonzero(np.isin(self.table.object_ids[: self._ranked_count], list(new)))
            known = {suspect.object_id: suspect for suspect in map(self.table.__getitem__, rows.tolist())}
            suspects = [_flagged(stored, known.get(stored.id)) for stored in new.values()]
            self._by_hand |= zip(new, self._append(suspects), strict=True)
        return bool(new)

    def _rank(self) -> None:
        by_hand = list(self._by_hand.values())
        self._listed = ~self.table.moot
        self._listed[self._ranked_count :] = False
        self._listed[self._held] = True
        self._listed[self._displaced] = False
        self._listed[np.isin(self.table.object_ids, list(self._by_hand))] = False
        held = [row for row in self._held if self._listed[row]]
        self.order: Array = np.r_[np.array(by_hand + held, int), np.flatnonzero(self._listed[: self._ranked_count])]
        self._listed[by_hand] = True
        self.row_of_object = np.full(self.table.object_ids.max(initial=0) + 1, -1, np.int32)
        self.row_of_object[self.table.object_ids[self.order]] = self.order

    def row_about(self, suspect: Suspect) -> int | None:
        """That of whatever is listed about the same label or place."""
        rows = self.rows_on(suspect.image_id).tolist()
        return next((row for row in rows if _same_subject(self.table[row], suspect)), None)

    def hold(self, project: Project, suspect: Suspect) -> int:
        """The row of a suspect of an earlier round. If need be it is put first, in place of this round's view of it."""
        if (row := self.row_about(suspect)) is not None:
            if self.table[row] == suspect or suspect.object_id in self._by_hand:
                return row
            self._displaced.append(row)
        self._held += self._append([suspect])
        self._judge(project, np.array(self._held[-1:]))
        self._rank()
        return self._held[-1]

    def catch_up(self, project: Project, only: int | None = None) -> bool:
        """Take in the edits made since, or those on `only` one image. True if suspects came or went."""
        self._revision, touched = (self._revision, [only]) if only else project.touched_since(self._revision)
        objects = [stored for image_id in touched for stored in project.objects_on(image_id)]
        unflagged = [s.id for s in objects if s.state is State.UNREVIEWED and s.id in self._by_hand]
        for object_id in unflagged:
            del self._by_hand[object_id]
        self._judge(project, np.flatnonzero(np.isin(self.table.image_ids, touched)))
        reranked = self._note_flags([s for s in objects if s.state is State.FLAGGED]) or bool(unflagged)
        if reranked:
            self._rank()
        return reranked

    def rows_on(self, image_id: int) -> Array:
        rows = np.flatnonzero(self.table.image_ids == image_id)
        return rows[self._listed[rows]]

    def undecided(self, image_id: int | None = None) -> list[Suspect]:
        rows = self.order if image_id is None else self.rows_on(image_id)
        return [self.table[row] for row in rows[self.verdicts[rows] == Verdict.OPEN].tolist()]

    @property
    def open(self) -> Array:
        """A mask of the rows that are listed and undecided."""
        return self._listed & (self.verdicts == Verdict.OPEN.value)

    @property
    def likely(self) -> Array:
        """A mask of the undecided likely errors."""
        return self.open & (self.table.scores >= LIKELY)

    def outlook(self) -> Outlook:
        undecided = self.open
        decided = self._listed & ~undecided
        return outlook(
            self.table.scores[undecided], self.table.scores[decided], self.verdicts[decided] == Verdict.FIXED
        )


def _same_subject(a: Suspect, b: Suspect) -> bool:
    if a.object_id != b.object_id:
        return False
    return a.object_id is not None or float(iou(np.array(a.corners), np.array(b.corners))) >= MATCH_IOU


def _flagged(stored: StoredObject, known: Suspect | None) -> Suspect:
    if known and untouched(stored, known):
        return replace(known, score=1.0, reason=f"{_BY_HAND} {known.reason}")
    return Suspect(Kind.FLAGGED, 1.0, stored.image_id, stored.id, stored.class_id, stored.corners, _BY_HAND)


def repairs_of(project: Project, suspects: SuspectTable) -> list[Suspect]:
    """The likely errors that nobody has decided."""
    likely = map(suspects.__getitem__, np.flatnonzero((suspects.scores >= LIKELY) & ~suspects.moot).tolist())
    return [each for each in likely if verdict(project, each) is Verdict.OPEN]


def read_runs(
    wanted: int | None, rivals: list[int], before: dict[int, Run], project: Project, monitor: Monitor
) -> tuple[dict, list[Run], ReviewQueue]:
    """Every run's heading; the run to show, followed by its rivals; and its suspects."""
    headings = past_runs.headings(project)
    shown = wanted if wanted in headings else max(headings, default=None)
    ids = [each for each in dict.fromkeys([shown, *rivals]) if each in headings]
    runs = [Run(project, each, before.get(each)) for each in ids]
    if runs:
        _ = runs[0].roster, runs[0].most_telling_round  # worked out here, where nobody waits
    monitor.check()
    return headings, runs, ReviewQueue(project, runs[0].suspects() if runs else None, monitor)
