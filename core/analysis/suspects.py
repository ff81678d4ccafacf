"""Ranking the labels that are probably wrong, each with a reason and a fix.

Labels and sightings compete for one another. A label either marks a sighting (rightly, with the wrong class, or
loosely), marks an animal that the detectors cannot see, or marks nothing. A sighting with no label is a false alarm
or a missing label. Each story has a weight, and a suspect's score is the share that its errors have of the total.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from core.analysis.matching import MATCH_IOU, Overlaps, found, overlaps
from core.analysis.sightings import Sightings
from core.boxes import Array, Boxes, Corners, share_inside

LIKELY = 0.6  # above what merely going unseen earns a label in a class that the detectors often miss
_LEAST_SCORE = 0.1  # suspects below this are not listed

_ERROR = 0.05  # the weight of each kind of error, against 1 for a right label
_UNLABELLED = 0.1  # of a missing label, against 1 for a false alarm
_UNSEEN = 0.03  # of a right label that no detector sees, in a class where they find nearly all
_TOUCHING_IOU = 0.1


class Kind(StrEnum):
    SPURIOUS = "spurious"
    CLASS = "class"
    LOCATION = "location"
    MISSING = "missing"
    FLAGGED = "flagged"  # by a person, with no view from the detectors


@dataclass(frozen=True)
class Suspect:
    kind: Kind
    score: float  # 0 to 1
    image_id: int
    object_id: int | None  # None for a missing label
    class_id: int  # with `corners`: the label as it was, or the missing one as proposed
    corners: Corners
    reason: str
    fix_class_id: int | None = None  # with `fix_corners`: the label as it should be; None to delete it
    fix_corners: Corners | None = None
    neighbours: tuple[int, ...] = ()  # the labels that were already next to a missing one

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Suspect:
        """From `vars(suspect)` after a trip through JSON."""
        restored: dict[str, Any] = {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}
        restored["kind"] = Kind(fields["kind"])
        return cls(**restored)

    def fix_in_words(self, class_names: dict[int, str]) -> str:
        if self.fix_class_id is None:
            return "delete the label"
        if self.kind is Kind.LOCATION:
            return "move the box onto the animal"
        return f"{'add a label' if self.kind is Kind.MISSING else 'relabel it'} as {class_names[self.fix_class_id]}"


def rank(labels: Boxes, verified: Array, crowds: Boxes, seen: Sightings, class_names: dict[int, str]) -> list[Suspect]:
    """Most suspect first. Verified labels are never suspects, and nothing is missing inside a crowd."""
    class_ids = np.array(sorted(class_names))
    pairs = overlaps(labels, seen.boxes, _TOUCHING_IOU)
    presence = np.clip(seen.boxes.scores, 0.01, 0.99)
    odds = presence / (1 - presence)
    own_class = seen.chances[pairs.b, np.searchsorted(class_ids, labels.class_ids[pairs.a])]
    stories = odds[pairs.b, None] * _pair_stories(pairs, own_class, seen, verified)
    label_alone = _unseen(labels, seen) + _ERROR
    sighting_alone = 1 + _UNLABELLED * odds
    paired = _pairing_chances(pairs, stories.sum(axis=1) / label_alone[pairs.a] / sighting_alone[pairs.b])

    _, wrong_class, misplaced = (paired * story / stories.sum(axis=1) for story in stories.T)
    unpaired = 1 - np.bincount(pairs.a, paired, len(labels))
    errors = np.column_stack(
        [unpaired * _ERROR / label_alone, *(np.bincount(pairs.a, e, len(labels)) for e in (wrong_class, misplaced))]
    )
    errors[verified] = 0
    missing = (1 - np.bincount(pairs.b, paired, len(odds))) * (1 - 1 / sighting_alone)
    missing[overlaps(seen.boxes, crowds, MATCH_IOU, share_inside).a] = 0

    case = _Case(labels, seen, pairs, own_class, class_names)
    suspects = [
        case.about_label(row, errors[row], (wrong_class, misplaced))
        for row in np.flatnonzero(errors.sum(axis=1) >= _LEAST_SCORE).tolist()
    ]
    suspects += [case.about_sighting(row, missing[row]) for row in np.flatnonzero(missing >= _LEAST_SCORE).tolist()]
    return sorted(suspects, key=lambda suspect: -suspect.score)


def _pair_stories(pairs: Overlaps, own_class: Array, seen: Sightings, verified: Array) -> Array:
    """For each overlapping label and sighting: the weights of right, wrong class and misplaced."""
    # Squaring discounts the little score that every class gets on every animal.
    same = 0.005 + 0.99 * own_class**2 / (seen.chances**2).sum(axis=1)[pairs.b]
    same[verified[pairs.a]] = 0.995
    tight = 1 / (1 + np.exp((0.55 - pairs.amount) / 0.06))
    loose = (1 - tight) * np.minimum((pairs.amount - _TOUCHING_IOU) / 0.15, 1)
    swapped = (1 - same) * (seen.chances.max(axis=1)[pairs.b] > own_class)
    return np.column_stack([same * tight, _ERROR * swapped * tight, _ERROR * same * loose])


def _unseen(labels: Boxes, seen: Sightings) -> Array:
    """Going unseen is weak evidence in a class that the detectors often miss."""
    _, classes = np.unique(labels.class_ids, return_inverse=True)
    missed = np.bincount(classes, ~found(labels, seen.boxes, min_score=0.5)) / np.bincount(classes)
    return _UNSEEN * np.sqrt(np.maximum(missed, 0.05) / 0.3)[classes]


def _pairing_chances(pairs: Overlaps, weights: Array) -> Array:
    """The chance of each pair, when no box can be in two and a box alone weighs 1: by belief propagation."""

    def rivals(rows: Array, values: Array) -> Array:
        return np.bincount(rows, values)[rows] - values

    free = np.ones(len(weights))  # how free each pair's sighting is of other labels
    for _ in range(15):
        free = 1 / (1 + rivals(pairs.b, weights / (1 + rivals(pairs.a, weights * free))))
    return weights * free / (1 + np.bincount(pairs.a, weights * free)[pairs.a])


class _Case:
    """Puts the evidence into words and a fix."""

    def __init__(
        self, labels: Boxes, seen: Sightings, pairs: Overlaps, own_class: Array, names: dict[int, str]
    ) -> None:
        self._labels, self._seen, self._pairs, self._own_class, self._names = labels, seen, pairs, own_class, names
        self._by_sighting = np.argsort(pairs.b, kind="stable")

    def _proposal(self, row: int) -> tuple[int, Corners, float]:
        x0, y0, x1, y1 = (round(value, 1) for value in self._seen.boxes.corners(row))
        return int(self._seen.boxes.class_ids[row]), (x0, y0, x1, y1), float(self._seen.chances[row].max())

    def about_label(self, row: int, errors: Array, by_pair: tuple[Array, Array]) -> Suspect:
        labels, pairs, worst = self._labels, self._pairs, int(errors.argmax())
        class_id, corners = int(labels.class_ids[row]), labels.corners(row)
        name, own = self._names[class_id], np.arange(*np.searchsorted(pairs.a, (row, row + 1)))
        subject = float(errors.sum()), int(labels.image_ids[row]), int(labels.ids[row]), class_id, corners
        if worst == 0:
            support = self._own_class[own][pairs.amount[own] >= MATCH_IOU].max(initial=0)
            reason = (
                f"Another label already marks this {name}."
                if support >= 0.6
                else f"The detectors see no {name} here" + (f" (only {support:.0%} sure)." if support >= 0.05 else ".")
            )
            return Suspect(Kind.SPURIOUS, *subject, reason)
        pair = own[by_pair[worst - 1][own].argmax()]
        seen_class, seen_corners, sureness = self._proposal(pairs.b[pair])
        if worst == 1:
            reason = (
                f"Labelled {name}, but the detectors see {self._names[seen_class]} "
                f"({sureness:.0%} sure, against {self._own_class[pair]:.0%})."
            )
            return Suspect(Kind.CLASS, *subject, reason, seen_class, corners)
        reason = (
            f"The detectors see this {name} ({self._own_class[pair]:.0%} sure), "
            f"but their box and the label overlap by only {pairs.amount[pair]:.0%}."
        )
        return Suspect(Kind.LOCATION, *subject, reason, class_id, seen_corners)

    def about_sighting(self, row: int, score: float) -> Suspect:
        class_id, corners, sureness = self._proposal(row)
        start, end = np.searchsorted(self._pairs.b, (row, row + 1), sorter=self._by_sighting)
        neighbours = tuple(self._labels.ids[self._pairs.a[self._by_sighting[start:end]]].tolist())
        reason = f"The detectors see {self._names[class_id]} here ({sureness:.0%} sure), and it has no label."
        image_id = int(self._seen.boxes.image_ids[row])
        return Suspect(
            Kind.MISSING, float(score), image_id, None, class_id, corners, reason, class_id, corners, neighbours
        )
