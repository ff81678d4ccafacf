"""The pretrained trunk: frozen and shared by all members, or fine-tuned by each."""

import logging
from collections.abc import Sequence
from typing import Any, Self

import timm
import torch
from torch import Tensor, nn

from core.errors import UserError
from core.models.precision import quickly
from core.models.spec import tapped_strides


class Normaliser(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, statistics: dict[str, Sequence[float]]) -> None:
        super().__init__()
        for name in ("mean", "std"):
            self.register_buffer(name, 255 * torch.tensor(statistics[name]).view(3, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std


class Trunk(nn.Module):
    def __init__(self, name: str, profile: str, detector: str, pretrained: bool) -> None:
        super().__init__()
        logging.getLogger("timm").setLevel(logging.ERROR)
        network: Any = timm.create_model(name, pretrained=pretrained)
        stages, wanted = list(getattr(network, "feature_info", [])), tapped_strides(profile, detector)
        strides = [stage["reduction"] for stage in stages]
        if not set(wanted) <= set(strides) or not hasattr(network, "prune_intermediate_layers"):
            raise UserError(f"{name} cannot be a trunk: it offers no feature maps at strides {str(wanted)[1:-1]}.")
        self._taps = [len(strides) - 1 - strides[::-1].index(stride) for stride in wanted]
        self.architecture: str = network.pretrained_cfg["architecture"]
        self.channels: list[int] = [stages[tap]["num_chs"] for tap in self._taps]
        self.normaliser = Normaliser(network.pretrained_cfg)
        network.prune_intermediate_layers(self._taps)
        self.network = network
        self._standardised = profile != "paper"
        self.requires_grad_(profile != "fast").eval()

    def train(self, mode: bool = True) -> Self:
        """Batch norm keeps its pretrained statistics, which a detector's small batches would spoil."""
        return super().train(False)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        """(batch, height, width, 3) RGB bytes to a (batch, channels, height, width) map for each tapped stride."""
        images = self.normaliser(pixels)
        maps = quickly(
            self.network.forward_intermediates, images, indices=self._taps, stop_early=True, intermediates_only=True
        )
        return list(map(standardised, maps)) if self._standardised else maps


def standardised(features: Tensor) -> Tensor:
    """Standardising each image's channels takes out much of what the water adds."""
    return (features - features.mean((2, 3), keepdim=True)) / (features.std((2, 3), keepdim=True) + 0.01)
