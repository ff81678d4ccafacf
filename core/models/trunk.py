"""The frozen, pretrained trunk that all members share."""

import hashlib
import logging
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import save
from torch import Tensor, nn

from core.errors import UserError
from core.models.spec import STRIDES

_TAPPED_STRIDES = STRIDES[:2]  # later stages cost time and cache, and are too coarse for small animals


class Trunk(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        logging.getLogger("timm").setLevel(logging.ERROR)
        network: Any = timm.create_model(name, pretrained=pretrained)
        stages = list(getattr(network, "feature_info", []))
        strides = [stage["reduction"] for stage in stages]
        if not set(_TAPPED_STRIDES) <= set(strides) or not hasattr(network, "prune_intermediate_layers"):
            raise UserError(f"{name} cannot be a trunk: it offers no feature maps at strides 8 and 16.")
        self._taps = [len(strides) - 1 - strides[::-1].index(stride) for stride in _TAPPED_STRIDES]
        network.prune_intermediate_layers(self._taps)
        self.network = network
        self.architecture: str = network.pretrained_cfg["architecture"]
        self.channels: list[int] = [stages[tap]["num_chs"] for tap in self._taps]
        for statistic in ("mean", "std"):
            self.register_buffer(statistic, 255 * torch.tensor(network.pretrained_cfg[statistic]).view(3, 1, 1))
        self.requires_grad_(False).eval()

    def forward(self, pixels: Tensor) -> list[Tensor]:
        """(batch, height, width, 3) RGB bytes to a (batch, channels, height, width) map for each tapped stride."""
        images = (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std
        maps = self.network.forward_intermediates(images, indices=self._taps, stop_early=True, intermediates_only=True)
        # Standardising each image's channels takes out much of what the water adds.
        return [(m - m.mean((2, 3), keepdim=True)) / (m.std((2, 3), keepdim=True) + 0.01) for m in maps]

    def serialised(self) -> tuple[bytes, str]:
        """The weights as safetensors, and their digest."""
        data = save({key: value.contiguous() for key, value in self.state_dict().items()})
        return data, hashlib.sha256(data).hexdigest()[:16]


def load_pretrained(name: str) -> Trunk:
    """By timm's name, downloading if need be, or from a folder with timm's `config.json` and weights."""
    is_folder = Path(name).is_dir()
    if not is_folder and not timm.is_model(name):
        raise UserError(f"The trunk {name} is neither a timm model nor a folder.")
    try:
        return Trunk(f"local-dir:{name}" if is_folder else name, pretrained=True)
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
