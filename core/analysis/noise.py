"""How noisy the labels are, and what probably happened to each one.

Labels and sightings compete for one another. A label marks a sighting (rightly, with the wrong class, or loosely),
marks an animal that the detectors cannot see, or marks nothing. A sighting with no label is a false alarm or a missing
label. How often each happens is fitted to the dataset by expectation maximisation, so that the same evidence counts
for much among noisy labels and for little among clean ones.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from core.analysis import calibration
from core.analysis.matching import MATCH_IOU, Overlaps, overlaps
from core.analysis.sightings import Sightings
from core.boxes import Array, Boxes, area, share_inside

_TOUCHING_IOU = 0.05
_COVERING = 0.05  # the share of a label that a neighbour covers
_ITERATIONS = 20
_PRIOR_LABELS = 20  # the first guess at each rate counts as this many labels
_FAINT = 0.2  # of a sure sighting's score, above the least that the detectors report
_SURE_SHARE = 0.5  # as many of the surest sightings as this share of the labels are taken for animals
_CLASS_SHARPNESS = 1.5  # discounts the little score that every class gets on every animal
_UNREPORTED = 0.015  # the score of a class that was too faint to be reported, which is not 0
_STRANGERS = 2  # an image's mix of classes starts as the usual one, with the weight of this many labels
_TAILS = 12  # degrees of freedom of Student's t, for the scatter of boxes
_UNSEEN_PER_FAINT = 1.8  # times that least: the more that a detector holds back, the more it leaves unseen
# In box sizes: how far a careful person and a sure detector differ, usually and at most; and a loose box at least.
_TIGHT_SCATTER, _MOST_TIGHT_SCATTER, _LEAST_LOOSE_SCATTER = 0.085, 0.11, 0.2
_DETECTORS_PART = 0.6  # of the variance between those two
_MOST_ROUGHNESS = 2.75  # of the faintest sighting's box, against a sure one's
_PARTLY_SEEN = 0.2  # how often a right label and its sighting differ in extent, against a loose one's density
_NESTED = 0.8, 0.95  # shares of one box inside another: from where they begin to count as nested, and wholly do
_CONFIRMATIONS = 3  # a class with few more labels confirmed than this is hardly learnt


@dataclass(frozen=True)
class Rates:
    """Shares of the labels; for `missing`, of the animals."""

    spurious: float = 0.02
    wrong_class: float = 0.02
    loose: float = 0.05
    missing: float = 0.05

    def __str__(self) -> str:
        return (
            f"Estimated noise: {self.spurious:.0%} of the labels mark nothing, {self.wrong_class:.0%} have the wrong "
            f"class and {self.loose:.0%} are loose; {self.missing:.0%} of the animals have none."
        )


class Verdicts(NamedTuple):
    """What people have settled."""

    verified: Array  # for each label
    settled: Array  # for each sighting: that no label is missing there


@dataclass(frozen=True, eq=False)
class Beliefs:
    """Chances for each label, except `missing`, which has one for each sighting."""

    rates: Rates
    spurious: Array
    wrong_class: Array
    loose: Array
    seen: Array  # that it marks a sighting at all
    sighting: Array  # the row of the likeliest one, or -1
    other_class: Array  # the class that it would be, if not its own
    corners: Array  # where its animal probably is
    tightened: Array  # the same, given that the box is loose
    missing: Array


def infer(labels: Boxes, image_areas: Array, seen: Sightings, verdicts: Verdicts) -> Beliefs:
    """`image_areas` has that of each label's image."""
    model = _Model(labels, image_areas, seen, verdicts)
    for _ in range(_ITERATIONS):
        model.refit()
    return model.beliefs()


def settled_among(seen: Sightings, complete_images: Array, crowds: Boxes, dismissed: Boxes) -> Array:
    """The sightings on verified images, in crowds, or where a person said that nothing (of that class) is."""
    settled = np.isin(seen.boxes.image_ids, complete_images)
    settled[overlaps(seen.boxes, crowds, MATCH_IOU, share_inside).a] = True
    pairs = overlaps(seen.boxes, dismissed, MATCH_IOU)
    classes = dismissed.class_ids[pairs.b]
    settled[pairs.a[(classes == 0) | (classes == seen.boxes.class_ids[pairs.a])]] = True
    return settled


def pairing_chances(pairs: Overlaps, weights: Array) -> Array:
    """The chance of each pair, when no box can be in two and a box alone weighs 1: by belief propagation."""

    def rivals(rows: Array, values: Array) -> Array:
        return np.maximum(np.bincount(rows, values)[rows] - values, 0)

    free = np.ones(len(weights))  # how free each pair's sighting is of other labels
    for _ in range(12):
        free = 1 / (1 + rivals(pairs.b, weights / (1 + rivals(pairs.a, weights * free))))
    return weights * free / (1 + np.bincount(pairs.a, weights * free)[pairs.a])


def _log_sizes(boxes: Boxes) -> Array:
    return np.log(np.maximum(boxes.sizes, 1))


def _density(distances: Array, scatter: Array) -> Array:
    """Of a t distribution in four dimensions, from squared distances."""
    falling = (1 + distances / scatter**2 / _TAILS) ** (-_TAILS / 2 - 2)
    return (1 + 2 / _TAILS) / (2 * np.pi * scatter**2) ** 2 * falling


def _pulls(distances: Array, scatter: Array) -> Array:
    """Each squared distance's estimate of a t distribution's variance."""
    return (_TAILS + 4) / (_TAILS + distances / scatter**2) * distances / 4


class _Model:
    def __init__(self, labels: Boxes, image_areas: Array, seen: Sightings, verdicts: Verdicts) -> None:
        self._labels, self._seen, self._verdicts = labels, seen, verdicts
        self._pairs = pairs = overlaps(labels, seen.boxes, _TOUCHING_IOU)
        self._classes = np.searchsorted(seen.class_ids, labels.class_ids)
        self._counts = np.bincount(self._classes, minlength=len(seen.class_ids))
        self._open = ~verdicts.verified[pairs.a]

        a, b = labels[pairs.a], seen.boxes[pairs.b]
        self._growth = _log_sizes(a) - _log_sizes(b)
        shifts = (a.xyxy[:, :2] + a.sizes / 2 - b.xyxy[:, :2] - b.sizes / 2) / np.maximum(b.sizes, 1)
        self._distances = (shifts**2).sum(axis=1) + (self._growth**2).sum(axis=1)
        # Where one box lies within the other, the animal is often half hidden, and its extent a matter of opinion.
        inside = np.maximum(share_inside(a.xyxy, b.xyxy), share_inside(b.xyxy, a.xyxy))
        self._nested = np.interp(inside, _NESTED, (0, 1))
        surest = np.sort(seen.boxes.scores)[-int(_SURE_SHARE * len(labels)) - 1 :]
        sure_score = float(np.median(surest)) if len(surest) else 1.0
        self._sure = (seen.boxes.scores >= surest.min(initial=1)) & ~verdicts.settled
        self._sureness = np.minimum(b.scores / sure_score, 1)
        self._least_sureness = float(seen.boxes.scores.min(initial=sure_score)) / sure_score
        # A detector's box is rougher where it is less sure.
        self._roughness = 1 + (_MOST_ROUGHNESS - 1) * (1 - self._sureness) ** 2
        self._by_chance = self._size_density()[pairs.a] * area(b.xyxy) / image_areas[pairs.a]
        self._image_count = max(len(np.unique(labels.image_ids)), 1)

        # For each pair, by the sighting's looks and the label's company: the chance of each class, and of the label's.
        chances = np.maximum(seen.chances[pairs.b].astype(float), _UNREPORTED)
        odds = np.exp(_CLASS_SHARPNESS * calibration.logit(chances)) * self._company()[pairs.a]
        self._class_shares = 0.998 * odds / odds.sum(axis=1, keepdims=True) + 0.002 / len(self._counts)
        self._own_class = self._class_shares[np.arange(len(odds)), self._classes[pairs.a]]

        self._rates, self._tight, self._loose = Rates(), np.full(len(self._counts), _TIGHT_SCATTER), 0.25
        self._presence = calibration.Presence(seen, sure_score)
        self._spurious, self._unseen = 0.02 * self._counts + 0.1, 0.05 * self._counts + 0.1  # labels in each class

    def _company(self) -> Array:
        """For each label and class: how much commoner the class is among the image's other labels than usual.

        Animals come in groups, and a weak detector mistakes a whole group at once.
        """
        _, images = np.unique(self._labels.image_ids, return_inverse=True)
        on_image = np.zeros((self._image_count, len(self._counts)))
        np.add.at(on_image, (images, self._classes), 1)
        others = on_image[images]
        others[np.arange(len(others)), self._classes] -= 1
        return others * (self._counts + 1).sum() / (self._counts + 1) + _STRANGERS

    def _size_density(self) -> Array:
        """How usual each label's log width and height are."""
        sizes = _log_sizes(self._labels)
        centred = sizes - sizes.sum(axis=0) / max(len(sizes), 1)
        spread = centred.T @ centred / max(len(sizes), 1) + 0.03 * np.eye(2)
        distances = np.einsum("ni,ij,nj->n", centred, np.linalg.inv(spread), centred)
        return (1 + distances / _TAILS) ** (-_TAILS / 2 - 1) / (2 * np.pi * np.sqrt(np.linalg.det(spread)))

    def _scatters(self) -> tuple[Array, Array]:
        """For each pair: how far a right label would lie from the sighting, and a loose one."""
        tight = self._tight[self._classes[self._pairs.a]] * self._roughness
        return tight, np.sqrt(_DETECTORS_PART * tight**2 + self._loose**2)

    def _expect(self) -> tuple[Array, Array, Array]:
        """For each pair: its chance, and those of a wrong class and of a loose box if it holds."""
        pairs, rates = self._pairs, self._rates
        swapped = rates.wrong_class * (1 - self._own_class) / max(np.count_nonzero(self._counts) - 1, 1)
        of_class = (1 - rates.wrong_class) * self._own_class + swapped * np.where(self._open, 1, 0.1)
        tight_scatter, loose_scatter = self._scatters()
        far = _density(self._distances, loose_scatter)
        loose = rates.loose * far
        right = _density(self._distances, tight_scatter) + _PARTLY_SEEN * self._nested * far
        in_place = loose + (1 - rates.loose) * right
        labelled = (self._presence.chances * (1 - rates.missing))[pairs.b]
        alone = ((self._spurious + self._unseen) / self._image_count)[self._classes[pairs.a]] * self._by_chance
        weights = labelled / (1 - labelled) * of_class * in_place / alone
        paired = pairing_chances(pairs, np.minimum(weights, 1e9))
        return paired, self._open * swapped / of_class, self._open * loose / in_place

    def _by_label(self, values: Array) -> Array:
        return np.bincount(self._pairs.a, values, len(self._labels))

    def _by_class(self, values: Array) -> Array:
        return np.bincount(self._classes[self._pairs.a], values, len(self._counts))

    def _taken(self, paired: Array) -> Array:
        return np.minimum(np.bincount(self._pairs.b, paired, len(self._seen.boxes)), 1)

    def _missing(self, taken: Array) -> Array:
        there, rate = self._presence.chances, self._rates.missing
        # A second sighting on a labelled animal is mostly another opinion of its extent.
        overlap = np.zeros(len(there))
        np.maximum.at(overlap, self._pairs.b, self._pairs.amount)
        apart = np.interp(overlap, (0.3, 0.5), (1, 0.1))
        return apart * (1 - taken) * there * rate / (1 - there * (1 - rate)) * ~self._verdicts.settled

    def _spurious_if_unseen(self) -> Array:
        """Animals in a heap hide one another, so there it says less that no detector sees one."""
        covering = overlaps(self._labels, self._labels, _COVERING, share_inside)
        neighbours = np.bincount(covering.a[covering.a != covering.b], minlength=len(self._labels))
        spurious = self._spurious[self._classes]
        return spurious / (spurious + self._unseen[self._classes] * np.maximum(neighbours, 1) ** 2)

    def refit(self) -> None:
        paired, swapped, loose = self._expect()
        first = Rates()

        def rate(count: Array | float, among: Array | float, guess: float) -> float:
            return float((count + _PRIOR_LABELS * guess) / (among + _PRIOR_LABELS))

        # Labels with no sighting mark nothing, or animals too faint to see. Only the faint ones that were seen tell
        # how many of those there are, and in a class that is not learnt, all of them are.
        found = self._by_class(paired * (1 - swapped))
        faint = self._by_class(paired * (1 - swapped) * (self._sureness < self._least_sureness + _FAINT))
        alone = np.maximum(self._counts - self._by_class(paired), 0) + 0.2
        unseen = self._counts * (_UNSEEN_PER_FAINT * max(self._least_sureness, 0.14) * faint + 0.3) / (found + 0.3)
        self._unseen = np.minimum(unseen, 0.7 * alone)
        self._spurious = alone - self._unseen

        # A faint sighting with no label may be a false alarm, and one of another class may be the detectors' mistake.
        # So only the surest tell how often labels are missing, loose or of the wrong class.
        taken, sure = self._taken(paired), paired * self._open * self._sure[self._pairs.b]
        self._rates = Rates(
            rate(self._spurious.sum(), len(self._labels), first.spurious),
            rate(sure @ swapped, sure.sum(), first.wrong_class),
            min(rate(sure @ loose, sure.sum(), first.loose), 0.98),
            rate(self._sure @ (1 - taken), self._sure.sum(), first.missing),
        )
        self._presence.refit(taken, ~self._verdicts.settled, self._rates.missing)

        tight, wide = self._scatters()
        weights = paired * (1 - loose)
        sums = self._by_class(weights * _pulls(self._distances, tight) / self._roughness**2)
        variances = (sums + _PRIOR_LABELS * _TIGHT_SCATTER**2) / (self._by_class(weights) + _PRIOR_LABELS)
        self._tight = np.minimum(np.sqrt(variances), _MOST_TIGHT_SCATTER)
        excess = (paired * loose) @ (_pulls(self._distances, wide) - _DETECTORS_PART * tight**2)
        self._loose = max(rate(excess, paired @ loose, 0.25**2), _LEAST_LOOSE_SCATTER**2) ** 0.5

    def beliefs(self) -> Beliefs:
        pairs, labels, sightings = self._pairs, self._labels, self._seen.boxes
        paired, swapped, loose = self._expect()
        seen = np.minimum(self._by_label(paired), 1)
        confirmed = self._by_class(paired * (sightings.class_ids[pairs.b] == labels.class_ids[pairs.a]))
        # Detectors that have not learnt a class have no say about its labels, so a rare class is never erased.
        say = -np.expm1(-confirmed / _CONFIRMATIONS)[self._classes] * ~self._verdicts.verified

        order = np.argsort(-paired, kind="stable")
        rows, best = np.unique(pairs.a[order], return_index=True)
        best = order[best]
        sighting, other_class = np.full(len(labels), -1), labels.class_ids.copy()
        sighting[rows] = pairs.b[best]
        rivals = self._class_shares[best]
        rivals[np.arange(len(rows)), self._classes[rows]] = 0
        other_class[rows] = self._seen.class_ids[rivals.argmax(axis=1)]

        # Instance selection, as in OA-MIL. A box moves towards one sighting alone, never to between two, and by the
        # share of their disagreement that is not the detectors' own.
        pull = (self._loose / self._scatters()[1][best]) ** 2
        moves, chance = np.zeros_like(labels.xyxy), np.zeros(len(labels))
        # A class keeps its labels' mean size. The detectors' own bias would otherwise grow from round to round.
        sums = np.column_stack([self._by_class(paired * side) for side in np.expm1(self._growth).T])
        growth = (sums / (self._by_class(paired)[:, None] + _PRIOR_LABELS))[self._classes[rows]]
        selected = sightings[pairs.b[best]]
        margins = selected.sizes * growth / 2
        moves[rows] = pull[:, None] * (selected.xyxy + np.hstack([-margins, margins]) - labels.xyxy[rows])
        chance[rows] = (paired * loose * (loose > 0.5))[best]  # a box that is probably right stays as it is
        return Beliefs(
            self._rates if len(labels) else replace(self._rates, spurious=0),
            say * (1 - seen) * self._spurious_if_unseen(),
            say * self._by_label(paired * swapped),
            say * self._by_label(paired * loose * (1 - swapped)),
            seen,
            sighting,
            other_class,
            labels.xyxy + (say * chance)[:, None] * moves,
            labels.xyxy + moves,
            self._missing(self._taken(paired)),
        )
