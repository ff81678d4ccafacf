"""What the training loop, and prediction, ask of every detector."""

from typing import Any, NamedTuple

from torch import Tensor, nn

from core.models.spec import Size
from core.models.targets import Targets
from core.settings import OaMil

MOST_DETECTIONS = 200  # on one image


class Inputs(NamedTuple):
    tensors: list[Tensor]  # the shared maps, in float16; or the pixels alone, for a detector with a trunk of its own
    size: Size


class Seen(NamedTuple):
    """A batch as the trunk saw it."""

    maps: Any
    size: Size


class Found(NamedTuple):
    """On one image, in input pixels."""

    boxes: Tensor
    classes: Tensor  # from 1
    scores: Tensor


class Detector(nn.Module):
    def __init__(self, trunk: nn.Module | None, mil: OaMil | None) -> None:
        super().__init__()
        self.trunk, self.mil = trunk, mil
        self.stem: nn.Module = nn.Identity()  # makes three strides' maps from a shared trunk's

    def see(self, inputs: Inputs) -> Seen:
        if self.trunk is not None:
            return Seen(self.trunk(*inputs.tensors), inputs.size)
        return Seen(self.stem(inputs.tensors), inputs.size)

    def forward(self, inputs: Inputs, targets: Targets, position: float) -> Tensor:
        return self.loss(self.see(inputs), targets, position)

    def loss(self, seen: Seen, targets: Targets, position: float | None) -> Tensor:
        """`position` is the share of the round that is done, which OA-MIL's schedule follows. None leaves it out."""
        raise NotImplementedError

    def detect(self, seen: Seen) -> list[Found]:
        raise NotImplementedError

    def correct(self, seen: Seen, targets: Targets) -> Tensor:
        """OA-MIL's corrected box for each target."""
        raise NotImplementedError

    def output_layers(self) -> list[nn.Module]:
        raise NotImplementedError
