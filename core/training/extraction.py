"""Reading views in batches, and running the shared trunk on them."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from core.boxes import Array
from core.formats.images import UnreadableImage
from core.models.detector import Inputs
from core.models.trunk import Trunk
from core.training.devices import on_device
from core.training.runtime import quickest
from core.training.views import View


def in_batches(views: Iterable[View], size: int) -> list[list[View]]:
    """Batches of one shape each, otherwise in the order given."""
    batches: list[list[View]] = []
    filling: dict[tuple[int, int], list[View]] = {}
    for view in views:
        if view.size not in filling or len(filling[view.size]) == size:
            filling[view.size] = []
            batches.append(filling[view.size])
        filling[view.size].append(view)
    return batches


class Extractor:
    """Reads views, and runs the shared trunk on them. Without one, it hands on their pixels."""

    def __init__(self, trunk: nn.Module | None, device: torch.device, transformer: nn.Module | None = None) -> None:
        # A transformer is all matrix products, which torch does as fast, and faster with bfloat16.
        self._networks = [
            (quickest if isinstance(network, Trunk) else on_device)(network, device)
            for network in (trunk, transformer)
            if network is not None
        ]
        self.device = device
        self._batch_size = 4  # for a heavy detector to follow, or a transformer on a CPU
        if self._networks and device.type != "cpu":
            self._batch_size = 32
        elif isinstance(trunk, Trunk):
            self._batch_size = max(8, torch.get_num_threads())
        self.unreadable: dict[int, UnreadableImage] = {}  # by image id

    def extract(self, views: Iterable[View]) -> Iterator[tuple[list[View], Inputs]]:
        """In batches. The next is decoded meanwhile; unreadable images are noted and left out."""
        on_cpu, batches = self.device.type == "cpu", in_batches(views, self._batch_size)
        with ThreadPoolExecutor(max(2, torch.get_num_threads() // 2) if on_cpu else None) as pool:
            decoding = ([(view, pool.submit(self._pixels, view)) for view in batch] for batch in [*batches, []])
            for batch, _ in pairwise(decoding):
                readable = {view: pixels for view, future in batch if (pixels := future.result()) is not None}
                if readable:
                    tensors = [torch.from_numpy(np.stack(list(readable.values()))).to(self.device)]
                    if self._networks:
                        # Rounded as the cache stores them, so that prediction sees what training saw.
                        tensors = [features.half() for network in self._networks for features in network(*tensors)]
                    yield list(readable), Inputs(tensors, batch[0][0].size)

    def _pixels(self, view: View) -> Array | None:
        try:
            return view.pixels()
        except UnreadableImage as error:
            self.unreadable[view.image.id] = error
            return None
