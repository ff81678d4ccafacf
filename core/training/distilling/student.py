"""The student: a light detector, on a MobileNet whose later half learns with it."""

from typing import Any

from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from core.models import catalogue
from core.models.anchored import AnchoredDetector
from core.models.detector import Detector, Inputs
from core.models.loss import focal_loss
from core.models.precision import quickly
from core.models.spec import ModelSpec
from core.models.targets import Targets
from core.models.trunk import Trunk, standardised
from core.training.optimiser import WEIGHT_DECAY, Muon
from core.training.recipes import Recipe

ARCHITECTURE = "mobilenetv3_large_100"
_FROZEN_STAGES = 3  # up to stride 8. They would take half a step's time, and their edges and textures serve as they are
_TRUNK_PACE = 0.1
_SCORE_WEIGHT, _GUESS_WEIGHT = 0.22, 2.0


class FrozenHalf(nn.Module):
    """From pixels to the trunk's map at stride 8."""

    def __init__(self, trunk: Trunk) -> None:
        super().__init__()
        network: Any = trunk.network
        self.layers = nn.Sequential(trunk.normaliser, network.conv_stem, network.bn1, network.blocks[:_FROZEN_STAGES])

    def forward(self, pixels: Tensor) -> list[Tensor]:
        return [quickly(self.layers, pixels)]


class Student(Detector):
    """Trains `trunk` in place. Its inputs are the frozen half's map, and then a tutor's advice.

    Besides the labels, it learns the tutor's scores, and to guess the transformer's map from its own. Both say far more
    about a picture than a few boxes do.
    """

    def __init__(self, trunk: Trunk, spec: ModelSpec, scored: bool, transformer_channels: int) -> None:
        super().__init__(None, None)
        network: Any = trunk.network
        self.stages, self._scored = network.blocks[_FROZEN_STAGES:].requires_grad_(True), scored
        detector = catalogue.build(spec, None, light=True)
        assert isinstance(detector, AnchoredDetector)
        self.detector = detector
        self.guess = nn.Conv2d(spec.channels[1], transformer_channels, 1) if transformer_channels else None

    def forward(self, inputs: Inputs, targets: Targets, position: float) -> Tensor:
        fine, *advice = inputs.tensors
        coarse = standardised(quickly(self.stages, fine))
        logits, offsets = self.detector.outputs(self.detector.see(Inputs([standardised(fine), coarse], inputs.size)))
        loss = self.detector.anchors(inputs.size, logits.device).loss(logits, offsets, targets, position)
        if self._scored:
            loss += _SCORE_WEIGHT * focal_loss(logits, advice[0]).sum() / max(len(targets.boxes), len(logits))
        if self.guess:
            loss += _GUESS_WEIGHT * nn.functional.mse_loss(quickly(self.guess, coarse), advice[-1].float())
        return loss


class StudentRecipe(Recipe):
    def optimisers(self, detector: Detector) -> list[Optimizer]:
        assert isinstance(detector, Student)
        mixing: list[Tensor] = []
        others: list[Tensor] = []
        for parameter in detector.stages.parameters():  # Muon has nothing to offer a depthwise filter
            (mixing if parameter.ndim > 1 and parameter.shape[1] > 1 else others).append(parameter)
        groups: list[dict] = [{"params": others, "pace": _TRUNK_PACE, "weight_decay": 0}]
        groups += [{"params": list(detector.guess.parameters())}] if detector.guess else []
        gentle = Muon(mixing)
        gentle.param_groups[0]["pace"] = _TRUNK_PACE
        return [*super().optimisers(detector.detector), gentle, AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True)]
