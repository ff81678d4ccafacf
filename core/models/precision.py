"""Running a network in bfloat16 on the CPUs that have instructions for it, where it is about twice as fast."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from lightning_utilities import apply_to_collection
from torch import Tensor


@cache
def _has_bfloat16() -> bool:
    return any(map(torch.cpu.get_capabilities().get, ("amx_bf16", "avx512_bf16")))


def _in_bfloat16() -> bool:
    exporting = torch.compiler.is_exporting() or torch.jit.is_tracing()  # ONNX Runtime has no bfloat16 on a CPU
    return not exporting and _has_bfloat16()


def quickly(network: Callable[..., Any], *inputs: Any, **options: Any) -> Any:
    """The network's outputs as float32: anchors, boxes and losses need more than bfloat16's three digits."""
    with torch.autocast("cpu", enabled=_in_bfloat16()):
        outputs = network(*inputs, **options)
    return apply_to_collection(outputs, Tensor, Tensor.float)


def quick_type(device: torch.device) -> torch.dtype:
    """What `quickly` computes in. Large inputs save a copy by coming in it."""
    return torch.bfloat16 if device.type == "cpu" and _in_bfloat16() else torch.float32
