"""What a GPU keeps of the inputs from epoch to epoch."""

import torch
from torch import Tensor

from core.boxes import Array
from core.training.devices import uploaded
from core.training.views import View

_SHARE_OF_FREE_MEMORY = 0.25


def _room_on(device: torch.device) -> int:
    """Other devices share the host's memory, which must stay flat as the data grows."""
    return int(_SHARE_OF_FREE_MEMORY * torch.cuda.mem_get_info(device)[0]) if device.type == "cuda" else 0


class Shelf:
    """The first to come stay. Every view comes up about once an epoch, so no other choice would be used more."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._room = device, _room_on(device)
        self._kept: dict[View, Tensor] = {}

    def __contains__(self, view: View) -> bool:
        return view in self._kept

    def __getitem__(self, view: View) -> Tensor:
        return self._kept[view]

    def offer(self, view: View, array: Array) -> Tensor:
        """The array on the device, where it stays if there is room."""
        tensor = uploaded(array, self._device)
        if view not in self._kept and array.nbytes <= self._room:
            self._kept[view], self._room = tensor, self._room - array.nbytes
        return tensor
