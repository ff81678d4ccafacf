"""Muon for the hidden convolutions, which learns more from a few hundred steps than Adam does."""

from collections.abc import Iterable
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
        for parameter in group["params"]:
            state = self.state[parameter]
            if not state:
                state["momentum"] = torch.zeros_like(parameter)
            state["momentum"].lerp_(parameter.grad, 1 - _MOMENTUM)
            update = orthogonalised(parameter.grad.lerp(state["momentum"], _MOMENTUM).flatten(1))
            size = 0.2 * max(update.shape) ** 0.5  # as large as Adam's steps, so that both share a learning rate
            parameter.mul_(1 - group["lr"] * WEIGHT_DECAY).sub_(update.view(parameter.shape), alpha=group["lr"] * size)


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T.contiguous()
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix
