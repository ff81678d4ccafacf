"""How many errors are left, and whether reviewing still pays."""

from typing import NamedTuple

import numpy as np

from core.analysis.calibration import logit, sigmoid
from core.boxes import Array
from core.wording import counted

_NEXT = 20  # suspects
_WORTHWHILE = 0.2  # the share of them that must be errors
_FIRMNESS = 5.0  # how firmly the scores stand against the first few verdicts


class Outlook(NamedTuple):
    errors_left: float  # among the undecided suspects
    next_share: float  # of errors among the next of them

    @property
    def pays(self) -> bool:
        return self.next_share >= _WORTHWHILE

    def __str__(self) -> str:
        left = f"About {counted(int(float(f'{self.errors_left:.2g}') + 0.5), 'error')} left."
        if not self.next_share:
            return "No suspects are left."
        if self.errors_left < 0.5 and not self.pays:
            return "The labels that are left look right."
        if not self.pays:
            return (
                f"{left} Reviewing has stopped paying: fewer than 1 in {1 / _WORTHWHILE:.0f} of the next is an error."
            )
        tenths = round(10 * self.next_share)
        return f"{left} Expect {'nearly all' if tenths == 10 else f'{tenths} in 10'} of the next suspects to be errors."


def outlook(undecided: Array, decided: Array, fixed: Array) -> Outlook:
    """From the suspects' scores. Where the decided ones were `fixed` less or more often than those said, all shift."""
    shift, logits = 0.0, logit(decided)
    for _ in range(20 if len(decided) else 0):
        chances = sigmoid(logits + shift)
        slope, bend = (fixed - chances).sum() - _FIRMNESS * shift, (chances * (1 - chances)).sum() + _FIRMNESS
        shift += float(np.clip(slope / bend, -1, 1))
    odds = undecided * np.exp(shift)
    chances = odds / (odds + 1 - undecided)
    following = np.partition(chances, -_NEXT)[-_NEXT:] if len(chances) > _NEXT else chances
    return Outlook(float(chances.sum()), float(following.mean()) if len(chances) else 0.0)
