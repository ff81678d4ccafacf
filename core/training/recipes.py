"""How each profile optimises a detector, and for how long at most."""

from dataclasses import replace

from torch import Tensor
from torch.optim import Adam, AdamW, Optimizer

from core.models.detector import Detector
from core.settings import MOST_EPOCHS, TrainSettings
from core.training.optimiser import WEIGHT_DECAY, Muon

_WARM_UP, _COOL_DOWN = 0.05, 0.7  # shares of a round
_CONTINUED_PACE = 0.4
_SCOUT_SHARE = 0.5
_TRUNK_PACE = 0.05  # a pretrained trunk's learning rate, against that of the layers on it


class Recipe:
    """Of the profiles `fast` and `full`. A parameter group's `pace` multiplies the rate."""

    def __init__(self, settings: TrainSettings) -> None:
        self._settings = settings
        self._rate: float = settings.value("learning_rate")
        self.batch_size: int = settings.value("batch_size")

    def optimisers(self, detector: Detector) -> list[Optimizer]:
        trunk = [] if detector.trunk is None else list(detector.trunk.parameters())
        taken, outputs = set(trunk), {p for layer in detector.output_layers() for p in layer.parameters()}
        hidden: list[Tensor] = []
        others: list[Tensor] = []
        for parameter in detector.parameters():
            if parameter not in taken:
                (hidden if parameter.ndim > 1 and parameter not in outputs else others).append(parameter)
        groups: list[dict] = [{"params": others}, {"params": trunk, "pace": _TRUNK_PACE}]
        return [Muon(hidden), AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True)]

    def continued(self) -> Recipe:
        """For a detector that an earlier run has trained."""
        return type(self)(replace(self._settings, learning_rate=self._rate * _CONTINUED_PACE))

    def rate(self, position: float) -> float:
        return self._rate * min(0.1 + position / _WARM_UP, 1, (1 - position) / _COOL_DOWN)

    def most_epochs(self, image_count: int, scout: bool = False) -> float:
        """Where a round stops, however long the budget: longer ones learn the wrong labels by heart, and score worse.

        That is about 1,000 steps, within 8 to 24 epochs; but the smallest datasets need 200 steps to learn at all.
        Real augmentation puts it off. `plain` is the control for the others at equal time, so it spends all of that.
        """
        if self._settings.paradigm == "plain":
            return MOST_EPOCHS
        steps = image_count / self.batch_size
        epochs = max(max(8, min(1000 / steps, 24)) * (_SCOUT_SHARE if scout else 1), 200 / max(steps, 1))
        return epochs * (4 if self._settings.profile == "full" else 1)


class PublishedRecipe(Recipe):
    _LATE_RATE, _LATE_FROM, _EPOCHS = 1e-4, 80 / 120, 120

    def optimisers(self, detector: Detector) -> list[Optimizer]:
        return [Adam(detector.parameters(), fused=True)]

    def rate(self, position: float) -> float:
        """The paper holds 1e-4 on one dataset, and on two others falls to it from 1e-3."""
        return self._rate if position < self._LATE_FROM else min(self._rate, self._LATE_RATE)

    def most_epochs(self, image_count: int, scout: bool = False) -> float:
        return self._EPOCHS


def recipe_for(settings: TrainSettings) -> Recipe:
    return (PublishedRecipe if settings.profile == "paper" else Recipe)(settings)
