"""Ranking the labels that are probably wrong, each with a reason and a fix."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from core.analysis.calibration import sigmoid
from core.analysis.inquiry import Inquiry
from core.analysis.matching import MATCH_IOU, overlaps
from core.boxes import Array, Boxes, Corners, iou

LIKELY = 0.5
_LEAST_SCORE = 0.02  # suspects below this are not listed
_CLOSE_ENOUGH_IOU = 0.7  # a loose box that lies this near its animal by luck is no error
_TOUCHING_IOU = 0.1


class Kind(StrEnum):
    SPURIOUS = "spurious"
    CLASS = "class"
    LOCATION = "location"
    MISSING = "missing"
    DUPLICATE = "duplicate"
    FLAGGED = "flagged"  # by a person, with no view from the detectors


TITLES = {
    Kind.SPURIOUS: "Nothing there",
    Kind.CLASS: "Wrong class",
    Kind.LOCATION: "Misplaced box",
    Kind.MISSING: "Missing label",
    Kind.DUPLICATE: "Labelled twice",
    Kind.FLAGGED: "Flagged by hand",
}


@dataclass(frozen=True)
class Suspect:
    kind: Kind
    score: float  # the chance that something is wrong
    image_id: int
    object_id: int | None  # None for a missing label
    class_id: int  # with `corners`: the label as it was, or the missing one as proposed
    corners: Corners
    reason: str
    fix_class_id: int | None = None  # with `fix_corners`: the label as it should be; None to delete it
    fix_corners: Corners | None = None
    neighbours: tuple[int, ...] = ()  # the labels that were already next to a missing one; or a duplicate's original

    def fix_in_words(self, class_names: dict[int, str]) -> str:
        if self.fix_class_id is None:
            return "delete the label"
        if self.kind is Kind.LOCATION:
            return "move the box onto the animal"
        return f"{'add a label' if self.kind is Kind.MISSING else 'relabel it'} as {class_names[self.fix_class_id]}"


def rank(inquiry: Inquiry, class_names: dict[int, str]) -> list[Suspect]:
    """Most suspect first."""
    found = (each(inquiry, class_names) for each in (_duplicates, _wrong_labels, _missing_labels))
    return sorted((suspect for part in found for suspect in part), key=lambda suspect: -suspect.score)


def _subject(labels: Boxes, row: int) -> tuple[int, int, int, Corners]:
    return int(labels.image_ids[row]), int(labels.ids[row]), int(labels.class_ids[row]), labels.corners(row)


def _rounded(corners: Array) -> Corners:
    return tuple(corners.round(1).tolist())


def _who_sees(inquiry: Inquiry, sighting: int) -> str:
    votes, detectors = int(inquiry.seen.votes[sighting]), inquiry.seen.detectors
    if detectors == 1 or not votes:
        return f"the detector{'s' * (detectors > 1)} {'faintly ' * (not votes)}see{'s' * (detectors == 1)}"
    if votes < detectors:
        return f"{votes} of {detectors} detectors see{'s' * (votes == 1)}"
    return "both detectors see" if votes == 2 else f"all {votes} detectors see"


def _duplicates(inquiry: Inquiry, names: dict[int, str]) -> Iterator[Suspect]:
    labels = inquiry.case.labels
    for each in inquiry.duplicates:
        other = names[int(labels.class_ids[each.original])]
        reason = f"Another label, {other}, already marks this animal: the boxes overlap by {each.overlap:.0%}."
        yield Suspect(
            Kind.DUPLICATE,
            each.chance,
            *_subject(labels, each.row),
            reason,
            neighbours=(int(labels.ids[each.original]),),
        )


def _wrong_labels(inquiry: Inquiry, names: dict[int, str]) -> Iterator[Suspect]:
    labels, beliefs = inquiry.labels, inquiry.beliefs
    fit = iou(labels.xyxy, beliefs.tightened)
    errors = np.column_stack(
        [beliefs.spurious, beliefs.wrong_class, beliefs.loose * sigmoid((_CLOSE_ENOUGH_IOU - fit) / 0.05)]
    )
    for row in np.flatnonzero(errors.sum(axis=1) >= _LEAST_SCORE).tolist():
        _, _, class_id, corners = subject = _subject(labels, row)
        score, name, sighting = min(float(errors[row].sum()), 1), names[class_id], int(beliefs.sighting[row])
        kind = (Kind.SPURIOUS, Kind.CLASS, Kind.LOCATION)[errors[row].argmax()]
        if kind is Kind.SPURIOUS:
            yield Suspect(kind, score, *subject, _why_spurious(inquiry, row, name))
        elif kind is Kind.CLASS:
            other = int(beliefs.other_class[row])
            reason = f"Labelled {name}, but {_who_sees(inquiry, sighting)} {names[other]} here."
            if inquiry.seen.boxes.class_ids[sighting] != other:
                reason = f"Labelled {name}, but it looks nearly as much like {names[other]}."
            yield Suspect(kind, score, *subject, reason, other, corners)
        else:
            reason = (
                f"The box is off: {_who_sees(inquiry, sighting)} the animal in one that overlaps it by {fit[row]:.0%}."
            )
            yield Suspect(kind, score, *subject, reason, class_id, _rounded(beliefs.tightened[row]))


def _why_spurious(inquiry: Inquiry, row: int, name: str) -> str:
    sighting, seen = inquiry.beliefs.sighting[row], inquiry.seen
    if sighting < 0 or iou(inquiry.labels.xyxy[row], seen.boxes.xyxy[sighting]) < MATCH_IOU:
        return f"The detectors see no {name} here."
    if seen.votes[sighting]:
        return "Another label fits the animal here better."
    return f"The detectors see only a faint trace of {name} here."


def _missing_labels(inquiry: Inquiry, names: dict[int, str]) -> Iterator[Suspect]:
    rows = np.flatnonzero(inquiry.beliefs.missing >= _LEAST_SCORE)
    places, labels = inquiry.seen.boxes[rows], inquiry.case.labels
    near = overlaps(places, labels, _TOUCHING_IOU)
    neighbours = np.split(labels.ids[near.b], np.searchsorted(near.a, np.arange(1, len(rows))))
    for index, row in enumerate(rows.tolist()):
        image_id, class_id = int(places.image_ids[index]), int(places.class_ids[index])
        reason = f"There is no label here, but {_who_sees(inquiry, row)} {names[class_id]}."
        box = class_id, _rounded(places.xyxy[index])
        score = float(inquiry.beliefs.missing[row])
        yield Suspect(Kind.MISSING, score, image_id, None, *box, reason, *box, tuple(neighbours[index].tolist()))
