"""The trunk's features of image views: computing them, and keeping them on disk between rounds and runs."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, repeat
from pathlib import Path

import numpy as np
import torch

from core.boxes import Array
from core.errors import UserError
from core.files import replacing
from core.formats.images import UnreadableImage
from core.models.detector import Inputs
from core.models.spec import STRIDES, ModelSpec
from core.models.trunk import Trunk
from core.training.devices import on_device
from core.training.views import View

CACHE_LIMIT = 40 * 2**30
_DISK_TO_LEAVE = 2**30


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

    def __init__(self, trunk: Trunk | None, device: torch.device) -> None:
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
                        tensors = [features.half().float() for features in self._trunk(*tensors)]
                    yield list(readable), Inputs(tensors, batch[0][0].size)

    def _pixels(self, view: View) -> Array | None:
        try:
            return view.pixels()
        except UnreadableImage as error:
            self.unreadable[view.image.id] = error
            return None


class FeatureCache:
    """A file of 16-bit floats for each view, mapped only while it is read, so memory stays flat as data grows.

    A file's name follows from its image file alone, so label edits cost nothing and a changed image is noticed.
    """

    def __init__(self, root: Path, spec: ModelSpec, extractor: Extractor) -> None:
        self._folder = root / "{}-{}x{}".format(spec.trunk_digest, *spec.input_size)
        if self._folder.resolve().parent != root:  # the cache deletes files, so it must never be led elsewhere
            raise UserError(f"{root} leads outside the project. Remove it: it holds only a cache.")
        self._folder.mkdir(parents=True, exist_ok=True)
        self.extractor = extractor
        cells = [spec.input_size[0] * spec.input_size[1] // stride**2 for stride in STRIDES]
        self._lengths = [channels * count for channels, count in zip(spec.channels, cells, strict=False)]
        self.view_bytes = 2 * sum(self._lengths)
        self._stems: dict[int, str] = {}

    def _file(self, view: View) -> Path:
        image = view.image
        if image.id not in self._stems:
            try:
                status = image.path.stat()
                identity = f"{image.id} {status.st_size} {status.st_mtime_ns}"
            except OSError:
                identity = "missing"  # never cached: the extractor reports it
            self._stems[image.id] = hashlib.sha256(identity.encode()).hexdigest()[:20]
        return self._folder / f"{self._stems[image.id]}-{view.number}.f16"

    def keep_only(self, views: Iterable[View]) -> None:
        """Drop the features of other trunks, sizes and image files, and any that a power cut left short."""
        for folder in self._folder.parent.iterdir():
            if folder != self._folder and folder.is_dir() and not folder.is_symlink():
                shutil.rmtree(folder)
        wanted = set(map(self._file, views))
        for file in self._folder.iterdir():
            if file not in wanted or file.stat().st_size != self.view_bytes:
                file.unlink()

    def room(self) -> int:
        """How many views fit, those already there included."""
        used = self.view_bytes * sum(1 for _ in self._folder.iterdir())
        free = max(shutil.disk_usage(self._folder).free - _DISK_TO_LEAVE, 0)
        return min(CACHE_LIMIT, used + free) // self.view_bytes

    def missing(self, views: Iterable[View]) -> list[View]:
        return [view for view in views if not self._file(view).exists()]

    def fill(self, views: Iterable[View]) -> Iterator[int]:
        """Compute and store the views, yielding how many are done."""
        done = 0
        for batch, (maps, _) in self.extractor.extract(views):
            rows = torch.cat([features.permute(0, 2, 3, 1).flatten(1) for features in maps], dim=1).half().cpu()
            for view, row in zip(batch, rows.numpy(), strict=True):
                with replacing(self._file(view)) as partial:
                    partial.write_bytes(row.tobytes())
            done += len(batch)
            yield done

    def load(self, batch: Sequence[View], flips: Sequence[tuple[int, int]] | None = None) -> Inputs:
        """The maps of views of one shape, each reversed across or down where its flip has a -1."""
        rows = [np.memmap(self._file(view), np.float16, "r") for view in batch]
        (width, height), start, maps = batch[0].size, 0, []
        for length, stride in zip(self._lengths, STRIDES, strict=False):
            grids = (row[start : start + length].reshape(height // stride, width // stride, -1) for row in rows)
            stacked = np.stack([grid[::y, ::x] for grid, (x, y) in zip(grids, flips or repeat((1, 1)), strict=False)])
            maps.append(torch.from_numpy(stacked).to(self.extractor.device).float().permute(0, 3, 1, 2))
            start += length
        return Inputs(maps, batch[0].size)
