"""The trunk's features of image views, kept on disk between rounds and runs."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from core.boxes import Array
from core.errors import UserError
from core.files import replacing
from core.models.spec import Size
from core.training.devices import uploaded
from core.training.extraction import Extractor
from core.training.shelf import Shelf
from core.training.views import View
from core.training.warps import Warp

_CACHE_GB = 40
_DISK_TO_LEAVE = 2**30


class FeatureCache:
    """A file of 16-bit floats for each view, mapped only while it is read, so memory stays flat as data grows.

    A file's name follows from its image file alone, so label edits cost nothing and a changed image is noticed.
    """

    def __init__(self, root: Path, digest: str, size: Size, maps: list[tuple[int, int]], extractor: Extractor) -> None:
        """For the network with that digest, whose `maps` each have a stride and channels."""
        self.folder = root / "{}-{}x{}".format(digest, *size)
        if self.folder.resolve().parent != root:  # the cache deletes files, so it must never be led elsewhere
            raise UserError(f"{root} leads outside the project. Remove it: it holds only a cache.")
        self.folder.mkdir(parents=True, exist_ok=True)
        self.extractor, self._maps = extractor, maps
        self.view_bytes = 2 * sum(size[0] * size[1] // stride**2 * channels for stride, channels in maps)
        self._stems: dict[int, str] = {}
        self._admitted: set[Path] | None = None  # while there is no room for all
        self._shelf = Shelf(extractor.device)

    def _file(self, view: View) -> Path:
        image = view.image
        if image.id not in self._stems:
            try:
                status = image.path.stat()
                identity = f"{image.id} {status.st_size} {status.st_mtime_ns}"
            except OSError:
                identity = "missing"  # never cached: the extractor reports it
            self._stems[image.id] = hashlib.sha256(identity.encode()).hexdigest()[:20]
        return self.folder / f"{'-'.join(map(str, (self._stems[image.id], view.number, *(view.tile or ()))))}.f16"

    def keep_only(self, views: Iterable[View], and_no_more: bool = False) -> None:
        """Drop the features of other image files, and any that a power cut left short."""
        wanted = set(map(self._file, views))
        self._admitted = wanted if and_no_more else None
        for file in self.folder.iterdir():
            if file not in wanted or file.stat().st_size != self.view_bytes:
                file.unlink()

    def missing(self, views: Iterable[View]) -> list[View]:
        files = ((view, self._file(view)) for view in views)
        return [
            view for view, file in files if (self._admitted is None or file in self._admitted) and not file.exists()
        ]

    def fill(self, views: Iterable[View]) -> Iterator[int]:
        """Compute and store the views, yielding how many are done."""
        done = 0
        for rows in self._computed(views):
            for view, row in rows.items():
                with replacing(self._file(view), durable=False) as partial:
                    partial.write_bytes(row.tobytes())
            done += len(rows)
            yield done

    def _computed(self, views: Iterable[View]) -> Iterator[dict[View, Array]]:
        for batch, (maps, _) in self.extractor.extract(views):
            rows = torch.cat([features.permute(0, 2, 3, 1).flatten(1) for features in maps], dim=1).cpu()
            yield dict(zip(batch, rows.numpy(), strict=True))

    def _rows(self, views: Sequence[View]) -> list[Tensor]:
        """From the shelf, or the disk; and made afresh for those that neither has room for."""
        rows = {view: self._shelf[view] for view in views if view in self._shelf}
        for view in (view for view in views if view not in rows):
            with suppress(FileNotFoundError):  # torch takes no read-only array, so the mapping is copy-on-write
                rows[view] = self._shelf.offer(view, np.memmap(self._file(view), np.float16, "c"))
        for computed in self._computed([view for view in views if view not in rows]):
            rows |= {view: self._shelf.offer(view, row) for view, row in computed.items()}
        for view in (view for view in views if view not in rows):
            raise self.extractor.unreadable[view.image.id]
        return [rows[view] for view in views]

    def load(self, batch: Sequence[View], warps: Sequence[Warp]) -> list[Tensor]:
        """The maps of views of one shape."""
        rows, device = self._rows(batch), self.extractor.device
        (width, height), start, maps = batch[0].size, 0, []
        for stride, channels in self._maps:
            sources = np.stack([warp.sources((width, height), stride) for warp in warps])
            stacked = rows[0].new_empty(*sources.shape, channels)
            for cells, row, own in zip(stacked, rows, uploaded(sources.clip(min=0), device), strict=True):
                torch.index_select(row[start : start + cells.numel()].view_as(cells), 0, own, out=cells)
            outside = uploaded(np.flatnonzero(sources < 0), device)
            stacked.flatten(0, 1).index_fill_(0, outside, 0)  # each channel's mean
            maps.append(stacked.unflatten(1, (height // stride, -1)).permute(0, 3, 1, 2))
            start += stacked[0].numel()
        return maps


def _limit() -> int:
    try:
        return max(int(float(os.environ.get("SWIPENET_CACHE_GB") or _CACHE_GB) * 2**30), 0)
    except ValueError, OverflowError:
        raise UserError("SWIPENET_CACHE_GB must be a number of gigabytes.") from None


def bytes_in(caches: Sequence[FeatureCache]) -> int:
    return sum(cache.view_bytes * sum(1 for _ in cache.folder.iterdir()) for cache in caches)


def room_for(caches: Sequence[FeatureCache]) -> int:
    """The bytes that these may have in all, with what they hold already."""
    return min(_limit(), bytes_in(caches) + max(shutil.disk_usage(caches[0].folder).free - _DISK_TO_LEAVE, 0))
