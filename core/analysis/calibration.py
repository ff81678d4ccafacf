"""Turning scores into chances."""

import numpy as np

from core.analysis.sightings import Sightings
from core.boxes import Array

_BENDS = np.array([-1.2, -0.6])  # in logits, from a sure score: the chance rises ever faster towards it


def logit(chances: Array) -> Array:
    chances = np.clip(chances, 1e-3, 1 - 1e-3)
    return np.log(chances / (1 - chances))


def sigmoid(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(logits / 2)


class Presence:
    """The chance that a sighting is an animal: logistic in its score, with an offset for each class."""

    def __init__(self, seen: Sightings, sure_score: float) -> None:
        classes = np.searchsorted(seen.class_ids, seen.boxes.class_ids)
        # Fitted on cells of like sightings, so that the cost does not grow with their number.
        steps = np.round((logit(seen.boxes.scores) - logit(np.array(sure_score))) * 10).astype(np.int64)
        cells, self._cell = np.unique(classes * 1000 + steps + 500, return_inverse=True)
        scores, of_class = (cells % 1000 - 500) / 10, np.eye(len(seen.class_ids))[cells // 1000]
        self._terms = np.column_stack([scores, np.ones(len(cells)), np.maximum(scores[:, None] - _BENDS, 0), of_class])
        self._guess = np.concatenate([[2.5, 3], np.ones(len(_BENDS)), np.zeros(len(seen.class_ids))])
        self._firmness = np.concatenate([[1, 0.5], np.ones(len(_BENDS)), np.full(len(seen.class_ids), 2)])
        self._fitted = self._guess

    @property
    def chances(self) -> Array:
        return sigmoid(self._terms @ self._fitted)[self._cell]

    def refit(self, labelled: Array, counted: Array, missing: float) -> None:
        """From each sighting's chance of having a label, when that share of the animals have none."""
        totals, hits = (np.bincount(self._cell, counted * each, len(self._terms)) for each in (1.0, labelled))
        for _ in range(5):
            there = sigmoid(self._terms @ self._fitted)
            animals = hits + (totals - hits) * there * missing / (1 - there * (1 - missing))
            slope = self._terms.T @ (animals - totals * there) - self._firmness * (self._fitted - self._guess)
            bend = (self._terms.T * (totals * there * (1 - there))) @ self._terms + np.diag(self._firmness)
            step = np.linalg.solve(bend, slope)
            self._fitted = self._fitted + step / max(np.abs(step).max(), 1)  # Newton's, kept from overshooting
