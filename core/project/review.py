"""Deciding about suspects. A verdict is read off the labels, so undo and edits made elsewhere count too."""

from enum import IntEnum

import numpy as np

from core.analysis.matching import MATCH_IOU
from core.analysis.suspects import Kind, Suspect
from core.boxes import Corners, iou
from core.project import edits
from core.project.history import Edit
from core.project.store import Project, State, StoredObject

_SAME_ANIMAL_IOU = 0.3  # a box drawn in answer to a missing-label suspect need not follow the proposal closely


class Verdict(IntEnum):
    OPEN = 0
    FIXED = 1
    KEPT = 2


def untouched(stored: StoredObject, suspect: Suspect) -> bool:
    return (stored.class_id, stored.corners) == (suspect.class_id, suspect.corners)


def verdict(project: Project, suspect: Suspect) -> Verdict:
    if suspect.kind is Kind.MISSING:
        return _verdict_on_missing(project, suspect)
    stored = project.find_object(suspect.object_id)
    if stored and stored.state is State.FLAGGED:
        return Verdict.OPEN
    if stored is None or not untouched(stored, suspect):
        return Verdict.FIXED
    if not all(map(project.find_object, suspect.neighbours)):
        return Verdict.FIXED  # the other of two duplicates has gone
    return Verdict.KEPT if stored.state is State.VERIFIED else Verdict.OPEN


def _verdict_on_missing(project: Project, suspect: Suspect) -> Verdict:
    if answer_to(project, suspect):
        return Verdict.FIXED
    if _overlapping(project.dismissed_on(suspect.image_id), suspect.corners, MATCH_IOU):
        return Verdict.KEPT
    verified = project.value("SELECT status = 'verified' FROM images WHERE id = ?", suspect.image_id)
    return Verdict.KEPT if verified else Verdict.OPEN


def answer_to(project: Project, suspect: Suspect) -> StoredObject | None:
    """The label that the suspect is about: its own, or for a missing label one that has since been put there."""
    if suspect.kind is not Kind.MISSING:
        return project.find_object(suspect.object_id)
    near = project.objects_touching(suspect.image_id, suspect.corners)
    new = [each for each in near if not (each.crowd or each.id in suspect.neighbours)]
    rows = _overlapping([each.corners for each in new], suspect.corners, _SAME_ANIMAL_IOU)
    return new[rows[0]] if rows else None


def _overlapping(boxes: list[Corners], other: Corners, least_iou: float) -> list[int]:
    return np.flatnonzero(iou(np.array(boxes), np.array(other)) >= least_iou).tolist() if boxes else []


def accept(edit: Edit, suspect: Suspect) -> None:
    """Apply the proposed fix. A flag with no proposal is taken to mean that the label should go."""
    if verdict(edit.project, suspect) is not Verdict.OPEN:
        return  # among many, it must not undo what a person has decided, nor delete both of two duplicates
    if suspect.object_id is None:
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
        edits.dismiss(edit, suspect.image_id, suspect.corners)


def relabel(edit: Edit, suspect: Suspect, class_id: int) -> None:
    """Say that the box is right, and holds an animal of that class."""
    if stored := answer_to(edit.project, suspect):
        edits.relabel_object(edit, stored.id, class_id)
        edits.set_state(edit, stored.id, State.VERIFIED)
    elif suspect.kind is Kind.MISSING:
        edits.add_object(edit, suspect.image_id, class_id, suspect.corners, State.VERIFIED)


def delete(edit: Edit, suspect: Suspect) -> None:
    """Say that no label belongs there."""
    if stored := answer_to(edit.project, suspect):
        edits.delete_object(edit, stored.id)
    keep(edit, suspect)
