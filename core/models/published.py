"""SWIPENET as published, on VGG16, and its ablations."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from core.models.swipenet import DILATED_LAYERS, anchor_rows

STRIDES = (4, 8, 16)  # of P3, P2 and P1
_SCALES = (0.04, 0.07, 0.15, 0.3)  # of the input's side; the first only closes the list
_RATIOS = (1, 2, 1 / 2, 3, 1 / 3)
_WIDTH = 512


def anchor_sizes(side: int) -> list[list[list[float]]]:
    """For each of `STRIDES`: five shapes at its scale, and a square between that scale and the next smaller."""
    return [
        [[side * scale * math.sqrt(ratio), side * scale / math.sqrt(ratio)] for ratio in _RATIOS]
        + [[side * math.sqrt(scale * smaller)] * 2]
        for smaller, scale in pairwise(_SCALES)
    ]


def _deconvolutions(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.ConvTranspose2d(inputs, _WIDTH, 3, stride=2, padding=1, output_padding=1),
        nn.ReLU(inplace=True),
        nn.ConvTranspose2d(_WIDTH, outputs, 3, padding=1),
        nn.ReLU(inplace=True),
    )


class PublishedSwipenet(nn.Module):
    def __init__(self, channels: Sequence[int], class_count: int, skips: bool = True, dilation: int = 2) -> None:
        """`channels` are those of conv3_3, conv4_3, conv5_3 and pool5."""
        super().__init__()
        self._outputs, self._skips = 1 + class_count + 4, skips
        self.dilated = nn.Sequential()
        for _ in range(DILATED_LAYERS):
            self.dilated.append(nn.Conv2d(_WIDTH, _WIDTH, 3, padding=dilation, dilation=dilation))
            self.dilated.append(nn.ReLU(inplace=True))
        self.deconvolutions, self.heads = nn.ModuleList(), nn.ModuleList()
        width = _WIDTH + channels[-1]
        for fine in reversed(channels[:-1]):
            self.deconvolutions.append(_deconvolutions(width, fine))
            width = 2 * fine if skips else fine
            # The class head and the box head, as one convolution.
            self.heads.insert(0, nn.Conv2d(width, (len(_RATIOS) + 1) * self._outputs, 3, padding=1))
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d) and layer.bias is not None:
                nn.init.normal_(layer.weight, std=math.sqrt(2 / (9 * layer.in_channels)))  # He-normal
                nn.init.zeros_(layer.bias)

    def hyper_maps(self, trunk_maps: Sequence[Tensor]) -> list[Tensor]:
        """P3, P2 and P1."""
        maps = [torch.cat([trunk_maps[-1], self.dilated(trunk_maps[-1])], dim=1)]
        for deconvolve, fine in zip(self.deconvolutions, reversed(trunk_maps[:-1]), strict=True):
            doubled = deconvolve(maps[0])
            # Joined in float32, the largest maps would be widened only to be narrowed again.
            maps.insert(0, torch.cat([fine.to(doubled.dtype), doubled], dim=1) if self._skips else doubled)
        return maps[:-1]

    def forward(self, trunk_maps: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        maps = self.hyper_maps(trunk_maps)
        return anchor_rows([head(hyper) for head, hyper in zip(self.heads, maps, strict=True)], self._outputs)
