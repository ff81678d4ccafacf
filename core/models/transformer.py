"""A frozen vision transformer beside the trunk. Self-supervised ones know camouflaged animals far better."""

from typing import Any

import timm
from timm.models import VisionTransformer
from torch import Tensor, nn

from core.errors import UserError
from core.models.precision import quickly
from core.models.spec import STRIDES
from core.models.trunk import Normaliser, standardised


class Transformer(nn.Module):
    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        try:
            network: Any = timm.create_model(name, pretrained=pretrained, dynamic_img_size=True)
        except TypeError:
            network = None
        if not isinstance(network, VisionTransformer):
            raise UserError(f"{name} cannot be the transformer: it is not one of timm's plain vision transformers.")
        self._patch: int = network.patch_embed.patch_size[0]
        self.network: Any = network
        published: Any = network.pretrained_cfg
        self.architecture: str = published["architecture"]
        self.channels: list[int] = [network.embed_dim]
        self.normaliser = Normaliser(published)
        # The middle block serves small animals as well as the last, at half the cost.
        network.prune_intermediate_layers([len(network.blocks) // 2 - 1])
        self.requires_grad_(False).eval()

    def forward(self, pixels: Tensor) -> list[Tensor]:
        """(batch, height, width, 3) RGB bytes to one map, with a patch for each cell of the trunk's coarser one."""
        size = [length // STRIDES[1] * self._patch for length in pixels.shape[1:3]]
        images = nn.functional.interpolate(self.normaliser(pixels), size, mode="bilinear", antialias=True)
        maps = quickly(self.network.forward_intermediates, images, indices=1, norm=True, intermediates_only=True)
        return list(map(standardised, maps))
