"""Changing the colours of a batch, each picture by numbers of its own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from core.training.devices import uploaded

_LUMA = np.array([0.2989, 0.587, 0.114], np.float32)


class Tint(NamedTuple):
    """In the order in which they are applied. The factors are torchvision's."""

    brightness: float = 1
    contrast: float = 1
    saturation: float = 1
    hue: float = 0  # a share of the colour circle
    late_contrast: float = 1
    channels: Sequence[int] = (0, 1, 2)

    @classmethod
    def drawn(cls, rng: Generator, published: bool) -> Tint:
        if not published:
            return cls(*(1 + rng.uniform(-1, 1, 3) * (0.25, 0.25, 0.3)))
        # SSD's: each change with a chance of a half, and the contrast either early or late.
        brightness, contrast, saturation, hue = rng.uniform(-1, 1, 4) * (0.125, 0.5, 0.5, 0.05) * (rng.random(4) < 0.5)
        early, late = rng.permutation([1 + contrast, 1])
        channels = rng.permutation(3).tolist() if rng.random() < 0.5 else (0, 1, 2)
        return cls(1 + brightness, early, 1 + saturation, hue, late, channels)


def tinted(planes: Tensor, shown: Tensor, tints: Sequence[Tint]) -> Tensor:
    """`planes` is (batch, 3, height, width), from 0 to 255. Contrast is about the mean grey of the `shown` pixels."""
    numbers = uploaded(np.array([tint[:-1] for tint in tints], np.float32), planes.device)
    brightness, contrast, saturation, hue, late_contrast = numbers.T[..., None, None, None]
    luma, pixels = uploaded(_LUMA, planes.device)[:, None, None], shown.sum((2, 3), keepdim=True)

    def grey(planes: Tensor) -> Tensor:
        return (planes * luma).sum(dim=1, keepdim=True)

    def contrasted(planes: Tensor, factors: Tensor) -> Tensor:
        return (grey((planes * shown).sum((2, 3), keepdim=True)) / pixels).lerp(planes, factors).clamp_(0, 255)

    planes = contrasted((planes * brightness).clamp_(0, 255), contrast)
    planes = grey(planes).lerp(planes, saturation).clamp_(0, 255)
    if all(tint == Tint(*tint[:3]) for tint in tints):  # the rest would double the cost
        return planes
    planes = contrasted(_turned(planes, hue), late_contrast)
    channels = uploaded(np.array([tint.channels for tint in tints]), planes.device)
    return planes.gather(1, channels[..., None, None].expand_as(planes))


def _turned(planes: Tensor, turns: Tensor) -> Tensor:
    """With HSV's hue turned. It is counted here in sixths of the circle."""
    (red, green, blue), value = planes.split(1, dim=1), planes.amax(dim=1, keepdim=True)
    chroma = value - planes.amin(dim=1, keepdim=True)
    not_red = torch.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    hue = torch.where(value == red, green - blue, not_red) / chroma.clamp(min=1e-6) + 6 * turns
    angles = (hue + torch.arange(5, 0, -2, device=planes.device)[:, None, None]) % 6
    return value - chroma * angles.minimum(4 - angles).clamp(0, 1)
