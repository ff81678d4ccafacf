"""Deciding about suspects. A verdict is read off the labels, so undo and edits made elsewhere count too."""

from collections import defaultdict
from dataclasses import replace
from enum import StrEnum

import numpy as np

from core.analysis.matching import MATCH_IOU
from core.analysis.outlook import Outlook, outlook
from core.analysis.suspects import LIKELY, Kind, Suspect
from core.boxes import Corners, iou
from core.project import edits
from core.project.history import Edit
from core.project.runs import Run
from core.project.store import Project, State, StoredObject, corner_columns, corners_of

_SAME_ANIMAL_IOU = 0.3  # a box drawn in answer to a missing-label suspect need not follow the proposal closely


class Verdict(StrEnum):
    OPEN = "open"
    FIXED = "fixed"
    KEPT = "kept"


class ReviewQueue:
    """Labels flagged by hand, then a run's suspects by rank, each with its verdict so far."""

    def __init__(self, project: Project, run: Run | None) -> None:
        self._project = project
        self._ranked = run.suspects() if run else []
        self._on_image: dict[int, list[Suspect]] = defaultdict(list)
        self._by_hand: dict[int, Suspect] = {}
        self.verdicts: dict[Suspect, Verdict] = {}
        self.suspects: list[Suspect] = []
        self.last_changed: list[Suspect] = []
        self._note_flags(project.flagged())
        self._rank()

    def _note_flags(self, flagged: list[StoredObject]) -> bool:
        new = {stored.id: stored for stored in flagged if stored.id not in self._by_hand}
        known = {suspect.object_id: suspect for suspect in self._ranked if suspect.object_id in new} if new else {}
        self._by_hand |= {stored.id: _flagged(stored, known.get(stored.id)) for stored in new.values()}
        return bool(new)

    def _rank(self) -> None:
        self.suspects = [*self._by_hand.values(), *(s for s in self._ranked if s.object_id not in self._by_hand)]
        self.verdicts = {s: self.verdicts.get(s) or verdict(self._project, s) for s in self.suspects}
        self._on_image.clear()
        for suspect in self.suspects:
            self._on_image[suspect.image_id].append(suspect)

    def hold(self, suspect: Suspect) -> None:
        """Put a suspect of an earlier round first, in place of this round's view of the same thing."""
        if suspect not in self.verdicts and suspect.object_id not in self._by_hand:
            self._ranked = [suspect, *(other for other in self._ranked if not _same_subject(other, suspect))]
            self._rank()

    def refresh(self, image_id: int) -> bool:
        """Take in the edits made on an image. True if suspects came or went."""
        objects = self._project.objects_on(image_id)
        unflagged = [s.id for s in objects if s.state is State.UNREVIEWED and s.id in self._by_hand]
        for object_id in unflagged:
            del self._by_hand[object_id]
        now = {suspect: verdict(self._project, suspect) for suspect in self._on_image[image_id]}
        self.last_changed = [suspect for suspect in now if now[suspect] is not self.verdicts[suspect]]
        self.verdicts |= now
        reranked = self._note_flags([s for s in objects if s.state is State.FLAGGED]) or bool(unflagged)
        if reranked:
            self._rank()
        return reranked

    def undecided(self, image_id: int | None = None) -> list[Suspect]:
        suspects = self.suspects if image_id is None else self._on_image[image_id]
        return [suspect for suspect in suspects if self.verdicts[suspect] is Verdict.OPEN]

    def likely(self, image_id: int | None = None) -> list[Suspect]:
        return [suspect for suspect in self.undecided(image_id) if suspect.score >= LIKELY]

    def outlook(self) -> Outlook:
        scores = np.array([suspect.score for suspect in self.verdicts])
        undecided, fixed = (
            np.array([v is each for v in self.verdicts.values()], bool) for each in (Verdict.OPEN, Verdict.FIXED)
        )
        return outlook(scores[undecided], scores[~undecided], fixed[~undecided])


def _same_subject(a: Suspect, b: Suspect) -> bool:
    if (a.image_id, a.object_id) != (b.image_id, b.object_id):
        return False
    return a.object_id is not None or _iou(a.corners, b.corners) >= MATCH_IOU


def _flagged(stored: StoredObject, known: Suspect | None) -> Suspect:
    if known and _untouched(stored, known):
        return replace(known, score=1.0, reason=f"Flagged by hand. {known.reason}")
    return Suspect(Kind.FLAGGED, 1.0, stored.image_id, stored.id, stored.class_id, stored.corners, "Flagged by hand.")


def _untouched(stored: StoredObject, suspect: Suspect) -> bool:
    return (stored.class_id, stored.corners) == (suspect.class_id, suspect.corners)


def verdict(project: Project, suspect: Suspect) -> Verdict:
    if suspect.kind is Kind.MISSING:
        return _verdict_on_missing(project, suspect)
    stored = project.find_object(suspect.object_id)
    if stored and stored.state is State.FLAGGED:
        return Verdict.OPEN
    if stored is None or not _untouched(stored, suspect):
        return Verdict.FIXED
    if not all(map(project.find_object, suspect.neighbours)):
        return Verdict.FIXED  # the other of two duplicates has gone
    return Verdict.KEPT if stored.state is State.VERIFIED else Verdict.OPEN


def repairs_of(project: Project, run: Run) -> list[Suspect]:
    """The run's likely errors that nobody has decided."""
    return [each for each in run.suspects() if each.score >= LIKELY and verdict(project, each) is Verdict.OPEN]


def _verdict_on_missing(project: Project, suspect: Suspect) -> Verdict:
    if answer_to(project, suspect):
        return Verdict.FIXED
    dismissed = project.db.execute("SELECT * FROM dismissals WHERE image_id = ?", (suspect.image_id,))
    if any(_iou(corners_of(row), suspect.corners) >= MATCH_IOU for row in dismissed):
        return Verdict.KEPT
    verified = project.value("SELECT status = 'verified' FROM images WHERE id = ?", suspect.image_id)
    return Verdict.KEPT if verified else Verdict.OPEN


def answer_to(project: Project, suspect: Suspect) -> StoredObject | None:
    """The label that the suspect is about: its own, or for a missing label one that has since been put there."""
    if suspect.kind is not Kind.MISSING:
        return project.find_object(suspect.object_id)
    for stored in project.objects_on(suspect.image_id):
        if stored.id not in suspect.neighbours and _iou(stored.corners, suspect.corners) >= _SAME_ANIMAL_IOU:
            return stored
    return None


def _iou(a: Corners, b: Corners) -> float:
    return float(iou(np.array(a), np.array(b)))


def accept(edit: Edit, suspect: Suspect) -> None:
    """Apply the proposed fix. A flag with no proposal is taken to mean that the label should go."""
    if suspect.object_id is None:
        if not answer_to(edit.project, suspect):
            edits.add_object(edit, suspect.image_id, suspect.class_id, suspect.corners, State.VERIFIED)
    elif suspect.fix_class_id is None or suspect.fix_corners is None:
        edits.delete_object(edit, suspect.object_id)
    else:
        edits.relabel_object(edit, suspect.object_id, suspect.fix_class_id)
        edits.move_object(edit, suspect.object_id, suspect.fix_corners)
        edits.set_state(edit, suspect.object_id, State.VERIFIED)


def keep(edit: Edit, suspect: Suspect) -> None:
    """Say that the labels are right as they stand now."""
    if stored := answer_to(edit.project, suspect):
        edits.set_state(edit, stored.id, State.VERIFIED)
    elif suspect.kind is Kind.MISSING and verdict(edit.project, suspect) is Verdict.OPEN:
        edit.insert("dismissals", image_id=suspect.image_id, **corner_columns(suspect.corners))
