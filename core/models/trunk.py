"""The pretrained trunk: frozen and shared by all members, or fine-tuned by each."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import timm
import torch
from safetensors.torch import save
from torch import Tensor, nn

from core.errors import UserError
from core.models.precision import quickly
from core.models.spec import tapped_strides
from core.settings import TrainSettings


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
        if not self._standardised:
            return maps
        # Standardising each image's channels takes out much of what the water adds.
        return [(m - m.mean((2, 3), keepdim=True)) / (m.std((2, 3), keepdim=True) + 0.01) for m in maps]

    def serialised(self) -> tuple[bytes, str]:
        """The weights as safetensors, and their digest."""
        data = save({key: value.contiguous() for key, value in self.state_dict().items()})
        return data, hashlib.sha256(data).hexdigest()[:16]


def load_pretrained(settings: TrainSettings) -> Trunk:
    """By timm's name, downloading if need be, or from a folder with timm's `config.json` and weights."""
    name = settings.value("trunk")
    is_folder = Path(name).is_dir()
    if not is_folder and not timm.is_model(name):
        raise UserError(f"The trunk {name} is neither a timm model nor a folder.")
    try:
        trunk = Trunk(f"local-dir:{name}" if is_folder else name, settings.profile, settings.detector, pretrained=True)
    except UserError:
        raise
    except Exception as error:  # timm and the hub's client raise many unrelated types
        cause = str(error).strip().partition("\n")[0]
        if is_folder:
            raise UserError(f"The trunk in {name} could not be loaded: {cause}") from None
        raise UserError(
            f"The pretrained weights of {name} could not be downloaded from Hugging Face. Check the connection, or "
            f"give as the trunk a folder with that model's config.json and model.safetensors. ({cause})"
        ) from None
    if settings.on_vgg and trunk.architecture != "vgg16":
        raise UserError(f"The detector {settings.detector} in the profile paper is built on VGG16, not on {name}.")
    return trunk
