"""The thin SWIPENET that each round trains on the trunk's maps."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from core.models.spec import ANCHORS_PER_CELL

_WIDTHS = (32, 64, 64)  # of the hyper feature maps, finest first
_DILATED_LAYERS = 4
_CHANNEL_DROPOUT = 0.1
_INITIAL_OBJECT_CHANCE = 0.05


def _activated(convolution: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return nn.Sequential(convolution, nn.BatchNorm2d(convolution.out_channels), nn.ReLU(inplace=True))


def _convolution(inputs: int, outputs: int, kernel: int, dilation: int = 1) -> nn.Sequential:
    return _activated(
        nn.Conv2d(inputs, outputs, kernel, padding=dilation * (kernel // 2), dilation=dilation, bias=False)
    )


class DilatedBlock(nn.Module):
    """Widens the receptive field without losing more resolution."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(*(_convolution(width, width, 3, dilation=2) for _ in range(_DILATED_LAYERS)))
        self.merge = _convolution(2 * width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.merge(torch.cat([features, self.layers(features)], dim=1))


class DeconvolutionBlock(nn.Module):
    """Doubles the resolution, and takes the lost detail from a skip connection."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.up = _activated(nn.ConvTranspose2d(inputs, width, 2, stride=2, bias=False))
        self.merge = _convolution(2 * width, width, 3)

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        return self.merge(torch.cat([skip, self.up(coarse)], dim=1))


class Swipenet(nn.Module):
    def __init__(self, trunk_channels: Sequence[int], class_count: int) -> None:
        super().__init__()
        self._outputs = 1 + class_count + 4
        self.dropout = nn.Dropout2d(_CHANNEL_DROPOUT)
        inputs = [*trunk_channels, trunk_channels[-1]]
        self.reductions = nn.ModuleList(_convolution(i, width, 1) for i, width in zip(inputs, _WIDTHS, strict=True))
        self.dilated = DilatedBlock(_WIDTHS[2])
        self.deconvolutions = nn.ModuleList(DeconvolutionBlock(_WIDTHS[i + 1], _WIDTHS[i]) for i in (1, 0))
        heads = [nn.Conv2d(width, ANCHORS_PER_CELL * self._outputs, 1) for width in _WIDTHS]
        prior = torch.zeros(ANCHORS_PER_CELL, self._outputs)
        prior[:, 0] = math.log(class_count / _INITIAL_OBJECT_CHANCE)  # nearly every anchor is background
        for head in heads:
            nn.init.normal_(head.weight, std=0.01)
            head.bias = nn.Parameter(prior.flatten().clone())
        self.heads = nn.ModuleList(heads)

    def hyper_maps(self, trunk_maps: Sequence[Tensor]) -> list[Tensor]:
        """The maps at strides 8, 16 and 32, from the trunk's at 8 and 16."""
        inputs = [*trunk_maps, nn.functional.max_pool2d(trunk_maps[-1], 2)]
        *skips, coarsest = (reduce(self.dropout(x)) for reduce, x in zip(self.reductions, inputs, strict=True))
        maps = [self.dilated(coarsest)]
        for deconvolve, skip in zip(self.deconvolutions, reversed(skips), strict=True):
            maps.insert(0, deconvolve(maps[0], skip))
        return maps

    def forward(self, trunk_maps: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Class logits (batch, anchors, 1 + classes), background first, and box offsets (batch, anchors, 4)."""
        outputs = torch.cat(
            [
                head(hyper).permute(0, 2, 3, 1).reshape(len(hyper), -1, self._outputs)
                for head, hyper in zip(self.heads, self.hyper_maps(trunk_maps), strict=True)
            ],
            dim=1,
        )
        return outputs[..., :-4], outputs[..., -4:]
