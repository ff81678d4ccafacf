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
from core.training.devices import on_device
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

    def __init__(self, trunk: nn.Module | None, device: torch.device) -> None:
        self._trunk = None if trunk is None else on_device(trunk, device)
        self.device = device
        self.unreadable: dict[int, UnreadableImage] = {}  # by image id

    def extract(self, views: Iterable[View]) -> Iterator[tuple[list[View], Inputs]]:
        """In batches. The next is decoded meanwhile; unreadable images are noted and left out."""
        batches = in_batches(
            views, 4 if self.device.type == "cpu" or self._trunk is None else 32
        )  # or a heavy detector follows
        with ThreadPoolExecutor(2 if self.device.type == "cpu" else None) as pool:
            decoding = ([(view, pool.submit(self._pixels, view)) for view in batch] for batch in [*batches, []])
            for batch, _ in pairwise(decoding):
                readable = {view: pixels for view, future in batch if (pixels := future.result()) is not None}
                if readable:
                    tensors = [torch.from_numpy(np.stack(list(readable.values()))).to(self.device)]
                    if self._trunk is not None:
                        # Rounded as the cache stores them, so that prediction sees what training saw.
                        tensors = [features.half() for features in self._trunk(*tensors)]
                    yield list(readable), Inputs(tensors, batch[0][0].size)

    def _pixels(self, view: View) -> Array | None:
        try:
            return view.pixels()
        except UnreadableImage as error:
            self.unreadable[view.image.id] = error
            return None
