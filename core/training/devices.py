"""The devices that can train, and Fabric on the chosen one."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from lightning_fabric import Fabric

from core import allocation
from core.boxes import Array
from core.errors import OutOfMemory, UserError
from core.settings import BEST_DEVICE, Device
from core.wording import counted


def available() -> list[Device]:
    """Best first."""
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    gpus = [(index, torch.cuda.get_device_properties(index)) for index in range(count)]
    devices = [
        Device(f"cuda:{index}", f"{gpu.name}, {gpu.total_memory / 2**30:.0f} GB")
        for index, gpu in sorted(gpus, key=lambda pair: -pair[1].total_memory)
    ]
    if torch.backends.mps.is_available():
        devices.append(Device("mps", "Apple GPU"))
    return [*devices, Device("cpu", f"CPU, {counted(torch.get_num_threads(), 'thread')}")]


def fabric_on(wanted: str) -> Fabric:
    names = [device.name for device in available()]
    chosen = next((name for name in names if wanted.lower() in (BEST_DEVICE, name, name.partition(":")[0])), None)
    if chosen is None:
        raise UserError(f"There is no device {wanted} here. Choose from: {', '.join(names)}.")
    logging.getLogger("lightning_fabric").setLevel(logging.ERROR)
    allocation.hand_back_from(2**25, 2**29)  # faulting large tensors in again would cost a fifth of a CPU's time
    accelerator, _, index = chosen.partition(":")
    return Fabric(accelerator=accelerator, devices=[int(index)] if index else 1, precision="32-true")


def on_device[Module: torch.nn.Module](module: Module, device: torch.device) -> Module:
    return module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def uploaded(array: Array, device: torch.device) -> torch.Tensor:
    """From pinned memory, a copy joins a GPU's queue; from any other, the host waits until the queue is empty."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


@contextmanager
def explaining_memory_errors() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise OutOfMemory(
            "The GPU ran out of memory. Close other programs that use it, lower the batch size, or choose the CPU."
        ) from None
