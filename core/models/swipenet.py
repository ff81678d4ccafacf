"""The thin SWIPENET of the profiles `fast` and `full`, and its ablations."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from core.models.precision import quick_type, quickly

_WIDTHS = (32, 64, 64)  # of the hyper feature maps, finest first
_INITIAL_OBJECT_CHANCE = 0.01
_CHANNEL_DROPOUT = 0.1
DILATED_LAYERS = 4


def anchor_rows(heads: Sequence[Tensor], outputs: int) -> tuple[Tensor, Tensor]:
    """Class logits (batch, anchors, classes) and box offsets (batch, anchors, 4)."""
    rows = torch.cat([head.permute(0, 2, 3, 1).reshape(len(head), -1, outputs) for head in heads], dim=1)
    return rows[..., :-4], rows[..., -4:]


def _activated(convolution: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return nn.Sequential(convolution, nn.BatchNorm2d(convolution.out_channels), nn.ReLU(inplace=True))


def _convolution(inputs: int, outputs: int, kernel: int, dilation: int = 1) -> nn.Sequential:
    return _activated(
        nn.Conv2d(inputs, outputs, kernel, padding=dilation * (kernel // 2), dilation=dilation, bias=False)
    )


class Stem(nn.Module):
    """From the cached maps at strides 8 and 16, thin ones at 8, 16 and 32."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self._map_count, self.channels = len(channels), [channels[0], *_WIDTHS[1:]]
        self.dropout, self.reduction = nn.Dropout2d(_CHANNEL_DROPOUT), _convolution(sum(channels[1:]), _WIDTHS[1], 1)

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        """A light detector leaves out the transformer's map, which comes last."""
        coarse = torch.cat(list(maps[1 : self._map_count]), dim=1).to(quick_type(maps[0].device))
        reduced = quickly(self.reduction, self.dropout(coarse))
        return [self.dropout(maps[0].float()), reduced, nn.functional.max_pool2d(reduced, 2)]


class DilatedBlock(nn.Module):
    """Widens the receptive field without losing more resolution."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(*(_convolution(width, width, 3, dilation) for _ in range(DILATED_LAYERS)))
        self.merge = _convolution(2 * width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.merge(torch.cat([features, self.layers(features)], dim=1))


class DeconvolutionBlock(nn.Module):
    """Doubles the resolution, and takes the lost detail from a skip connection if it has one."""

    def __init__(self, inputs: int, width: int, skip_channels: int | None) -> None:
        super().__init__()
        self.up = _activated(nn.ConvTranspose2d(inputs, width, 2, stride=2, bias=False))
        self.skip = _convolution(skip_channels, width, 1) if skip_channels else None
        self.merge = _convolution(2 * width if self.skip else width, width, 3)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.merge(torch.cat([self.skip(fine), self.up(coarse)], dim=1) if self.skip else self.up(coarse))


class Swipenet(nn.Module):
    def __init__(
        self, channels: Sequence[int], class_count: int, skips: bool = True, dilation: int = 2, widening: int = 1
    ) -> None:
        super().__init__()
        self._outputs = class_count + 4
        widths = [widening * width for width in _WIDTHS]
        self.dilated = nn.Sequential(_convolution(channels[2], widths[2], 1), DilatedBlock(widths[2], dilation))
        self.deconvolutions = nn.ModuleList(
            DeconvolutionBlock(widths[i + 1], widths[i], channels[i] if skips else None) for i in (1, 0)
        )
        heads = [nn.Conv2d(width, self._outputs, 1) for width in widths]
        prior = torch.zeros(self._outputs)
        prior[:class_count] = math.log(_INITIAL_OBJECT_CHANCE)  # nearly every anchor is background
        for head in heads:
            nn.init.normal_(head.weight, std=0.01)
            head.bias = nn.Parameter(prior.clone())
        self.heads = nn.ModuleList(heads)

    def hyper_maps(self, trunk_maps: Sequence[Tensor]) -> list[Tensor]:
        """From the trunk's maps at strides 8, 16 and 32, the hyper feature maps at the same."""
        maps = [self.dilated(trunk_maps[-1])]
        for deconvolve, fine in zip(self.deconvolutions, reversed(trunk_maps[:-1]), strict=True):
            maps.insert(0, deconvolve(maps[0], fine))
        return maps

    def forward(self, trunk_maps: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        maps = self.hyper_maps(trunk_maps)
        return anchor_rows([head(hyper) for head, hyper in zip(self.heads, maps, strict=True)], self._outputs)
