"""Muon for the hidden convolutions, which learns more from a few hundred steps than Adam does."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

WEIGHT_DECAY = 0.05
_MOMENTUM = 0.9


class Muon(Optimizer):
    """torch's own takes no convolutions and works in bfloat16, which most CPUs emulate slowly."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        super().__init__(parameters, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        parameters = group["params"]
        for parameter in parameters:
            if not self.state[parameter]:
                self.state[parameter]["momentum"] = torch.zeros_like(parameter)
        momenta, gradients = [self.state[p]["momentum"] for p in parameters], [p.grad for p in parameters]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        updates = orthogonalised([each.flatten(1) for each in torch._foreach_lerp(gradients, momenta, _MOMENTUM)])
        torch._foreach_mul_(parameters, 1 - group["lr"] * WEIGHT_DECAY)
        for parameter, update in zip(parameters, updates, strict=True):
            size = 0.2 * max(update.shape) ** 0.5  # as large as Adam's steps, so that both share a learning rate
            parameter.sub_(update.view(parameter.shape), alpha=group["lr"] * size)


def orthogonalised(matrices: Sequence[Tensor]) -> list[Tensor]:
    """Each with its singular values brought near 1. Those with the same shorter side are worked on together."""
    grams = [each @ each.T if len(each) <= each.shape[1] else each.T @ each for each in matrices]
    sides = {len(gram) for gram in grams}
    factors = {side: iter(_whitening(torch.stack([gram for gram in grams if len(gram) == side]))) for side in sides}
    paired = ((each, next(factors[min(each.shape)])) for each in matrices)
    return [factor @ each if len(factor) == len(each) else each @ factor.T for each, factor in paired]


def _whitening(grams: Tensor) -> Tensor:
    """From each X @ X.T, what Newton-Schulz iteration would multiply X by in all. It needs all of float32's digits."""
    identity = torch.eye(grams.shape[1], device=grams.device)
    scales = 1 / (grams.diagonal(dim1=1, dim2=2).sum(dim=1).sqrt()[:, None, None] + 1e-7)
    grams, factors = grams * scales.square(), identity * scales
    for remaining in reversed(range(4)):
        step = torch.baddbmm(grams, grams, grams, beta=-4.775, alpha=2.0315).add_(identity, alpha=3.4445)
        factors = step @ factors
        if remaining:
            grams = step @ grams @ step
    return factors
