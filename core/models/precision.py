"""Running a network in bfloat16 on the CPUs and GPUs that have instructions for it."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache
from typing import Any

import torch
from lightning_utilities import apply_to_collection
from torch import Tensor

_FIRST_GPU_WITH_BFLOAT16 = (8, 0)  # Ampere's compute capability


@cache
def _has_bfloat16() -> bool:
    return any(map(torch.cpu.get_capabilities().get, ("amx_bf16", "avx512_bf16")))


def quick_type(device: torch.device) -> torch.dtype:
    """What `quickly` computes in. Large inputs save a copy by coming in it.

    Older GPUs keep to float32: they only emulate bfloat16, and in float16 the small gradients would vanish.
    """
    if torch.compiler.is_exporting() or torch.jit.is_tracing():  # ONNX Runtime has no bfloat16 on a CPU
        return torch.float32
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= _FIRST_GPU_WITH_BFLOAT16
    else:
        native = device.type == "cpu" and _has_bfloat16()
    return torch.bfloat16 if native else torch.float32


def quickly(network: Callable[..., Any], inputs: Tensor | Sequence[Tensor], **options: Any) -> Any:
    """The network's outputs as float32: anchors, boxes and losses need more than bfloat16's three digits."""
    device = (inputs if isinstance(inputs, Tensor) else inputs[0]).device
    dtype = quick_type(device)
    with nullcontext() if dtype == torch.float32 else torch.autocast(device.type, dtype):
        outputs = network(inputs, **options)
    return apply_to_collection(outputs, Tensor, Tensor.float)
