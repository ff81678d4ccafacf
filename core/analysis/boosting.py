"""Object weights in Curriculum Multi-Class Adaboost (Eq. 8-13). Eq. 10 is `matching.found`."""

import math

import numpy as np

from core.boxes import Array

WEIGHT_BANDS = {
    "<0.01": 0,
    "0.01–0.1": 0.01,
    "0.1–0.7": 0.1,
    "0.7–1.5": 0.7,
    "1.5–4": 1.5,
    ">4": 4,
}  # and where each starts
_ERROR_MARGIN = 1e-4  # keeps Eq. 11 finite when a detector finds everything or nothing


def sample_weights(weights: Array) -> Array:
    """Eq. 8: the factor on each object's loss, 1 on average."""
    return len(weights) * weights


def error_rate(weights: Array, found: Array) -> float:
    """Eq. 9: the share of all weight that lies on undetected objects."""
    return float(weights[~found].sum() / weights.sum())


def detector_weight(error: float, class_count: int) -> float:
    """Eq. 11: alpha. Floored at 0, since a negative alpha would reverse the updates below."""
    error = min(max(error, _ERROR_MARGIN), 1 - _ERROR_MARGIN)
    return max(math.log((1 - error) / error) + math.log(max(class_count - 1, 1)), 0.0)


def favour_found(weights: Array, found: Array, alpha: float) -> Array:
    """Eq. 12, NECMA's update: undetected objects are probably noise."""
    return _normalised(weights * np.exp(alpha * found))


def favour_missed(weights: Array, found: Array, alpha: float) -> Array:
    """Eq. 13, NLCMA's update: undetected objects are what is left to learn."""
    return _normalised(weights * np.exp(alpha * ~found))


def _normalised(weights: Array) -> Array:
    return weights / weights.sum()


def weight_band(weights: Array) -> Array:
    """Each of Eq. 8's weights as an index into `WEIGHT_BANDS`; -1 for NaN."""
    return np.where(np.isnan(weights), -1, np.digitize(weights, list(WEIGHT_BANDS.values())[1:]))


def band_counts(weights: Array) -> Array:
    """How many of the weights lie in each band."""
    from_here = [np.count_nonzero(weights >= start) for start in WEIGHT_BANDS.values()]
    return -np.diff(from_here, append=0)
