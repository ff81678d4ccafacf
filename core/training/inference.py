"""Running detectors on images."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from core.analysis import ensemble, tiling
from core.boxes import Boxes
from core.events import Monitor, Notice
from core.models.detector import Detector, Seen
from core.models.spec import ModelSpec, oriented
from core.project.runs import Run
from core.project.store import StoredImage
from core.settings import TRIAL_FRAMES
from core.training import checkpoints, devices
from core.training.extraction import Extractor
from core.training.views import View
from core.wording import counted

_TRIAL_TILES = 12  # of each frame
_STRANGE_ZOOM = 2  # frames so much larger than any that were learnt may show a wider view, and not just finer detail


def views_of(spec: ModelSpec, images: Iterable[StoredImage], number: int = 0, across: int | None = None) -> list[View]:
    """One for each tile of each image."""
    views = []
    for image in images:
        size = oriented(spec.input_size, image.width, image.height)
        tiles = tiling.tiles_of(image.width, image.height, size, across or spec.tiles, spec.overlap)
        views += [View(image, number, size, not spec.published, tile if len(tiles) > 1 else None) for tile in tiles]
    return views


def detections_in(spec: ModelSpec, detector: Detector, batch: list[View], seen: Seen) -> list[Boxes]:
    """On each plain view, in its image's own pixels and with the project's class ids."""
    class_ids, found = np.array(spec.class_ids), []
    for view, each in zip(batch, detector.detect(seen), strict=True):
        corners, classes, scores = (part.cpu().numpy() for part in each)
        placed = (corners / view.scale + view.origin).astype(np.float32)
        boxes = Boxes.of(placed, class_ids[classes - 1], view.image.id, scores)
        # Voting can bring two survivors together.
        found.append(ensemble.suppress(boxes[(boxes.sizes * view.scale[:2]).min(axis=1) >= 1]))
    return found


class Seams:
    """Holds one detector's detections until their image's last tile has come."""

    def __init__(self) -> None:
        self._waiting: dict[int, dict[tiling.Tile, Boxes]] = defaultdict(dict)

    def close(self, batch: list[View], found: list[Boxes]) -> Boxes:
        """On the images that this batch completes."""
        whole = []
        for view, boxes in zip(batch, found, strict=True):
            self._waiting[view.image.id][view.region] = boxes
            if view.is_last:
                tiles = self._waiting.pop(view.image.id)
                whole.append(tiling.stitch(list(tiles.values()), list(tiles)))
        return Boxes.join(whole)


class Ensemble:
    """A run's members, on their one trunk if they share it."""

    def __init__(
        self, run: Run, device_name: str, numbers: Iterable[int] | None = None, tiles: int | None = None
    ) -> None:
        """With `numbers`, those rounds in place of the members. With `tiles`, so many across every frame."""
        device = devices.fabric_on(device_name).device
        self._spec, self._tiles = ModelSpec(**run.model), tiles
        self._members = {
            n: devices.on_device(checkpoints.load_detector(run, n), device).eval() for n in numbers or run.members
        }
        light = all(run.rounds[number - 1].light for number in self._members)
        trunk = checkpoints.load_trunk(run.project, self._spec) if self._spec.shares_trunk else None
        transformer = None if light else checkpoints.load_transformer(run.project, self._spec)
        self.extractor = Extractor(trunk, device, transformer)
        self._usual_side, self._largest_side = np.percentile(run.frame_sides, (50, 100))
        self._across: dict[int, int] = {}  # by `_strangeness`

    def _strangeness(self, image: StoredImage) -> int:
        """Half octaves above the largest frame that was learnt; 0 for a frame that is like those."""
        zoom = math.sqrt(image.width * image.height) / self._largest_side
        return round(2 * math.log2(zoom)) if zoom >= _STRANGE_ZOOM and not self._tiles else 0

    def fit_tiles(self, images: Sequence[StoredImage], monitor: Monitor) -> None:
        """Size alone cannot tell a wider view from a finer one, so a few frames are tried at each scale between."""
        alike = defaultdict(list)
        for image in images:
            alike[self._strangeness(image)].append(image)
        for strangeness in sorted(alike.keys() - {0, *self._across}):
            frames = _some(alike[strangeness], TRIAL_FRAMES)
            monitor.progress("Finding the animals' size in these large frames")
            # At the widest, a tile has the pixels of a usual frame among those that were learnt.
            usual_length = self._usual_side * math.sqrt(self._spec.input_size[0] / self._spec.input_size[1])
            widest = max(frames[0].width, frames[0].height) / usual_length
            zooms = np.geomspace(1, widest, max(round(math.log2(widest)), 1) + 1) * tiling.zoom_of(self._spec.tiles)
            # Rounded up: animals that are a little too large are found better than those that are a little too small.
            choices = dict.fromkeys(math.ceil(tiling.across_for(zoom, self._spec.overlap) - 1e-6) for zoom in zooms)
            across = self._across[strangeness] = max(choices, key=lambda each: self._aptness(frames, each, monitor))
            monitor.emit(
                Notice(
                    f"Frames of {frames[0].width}×{frames[0].height} are larger than those that were learnt. The "
                    f"detectors are surest with {counted(across, 'tile')} across; --tiles chooses another number."
                )
            )

    @torch.no_grad()
    def _aptness(self, frames: Sequence[StoredImage], across: int, monitor: Monitor) -> float:
        every = [views_of(self._spec, [frame], across=across) for frame in frames]
        views = [view for tiles in every for view in _some(tiles, _TRIAL_TILES)]
        sure = []
        for batch, inputs in self.extractor.extract(views):
            monitor.check()
            for member in self._members.values():
                found = Boxes.join(detections_in(self._spec, member, batch, member.see(inputs)))
                sure.append(replace(found, xyxy=found.xyxy * batch[0].scale)[found.scores > tiling.SURE])
        learnt_side = math.sqrt(np.prod(self._spec.anchor_sizes[1][1]))
        return tiling.aptness(Boxes.join(sure), learnt_side, len(views), sum(map(len, every)))

    @torch.no_grad()
    def detect(self, images: Sequence[StoredImage], monitor: Monitor) -> Iterator[tuple[list[int], dict[int, Boxes]]]:
        """Batch by batch: the ids of the images that are done, and each round's detections on them."""
        self.fit_tiles(images, monitor)
        across = (self._tiles or self._across.get(self._strangeness(image)) for image in images)
        views = (v for image, n in zip(images, across, strict=True) for v in views_of(self._spec, [image], across=n))
        seams = {number: Seams() for number in self._members}
        for batch, inputs in self.extractor.extract(view._replace(exact=True) for view in views):
            monitor.check()
            found = {
                number: seams[number].close(batch, detections_in(self._spec, member, batch, member.see(inputs)))
                for number, member in self._members.items()
            }
            if done := [view.image.id for view in batch if view.is_last]:
                yield done, found

    def detect_each(self, images: list[StoredImage], monitor: Monitor) -> Iterator[tuple[list[int], dict[int, Boxes]]]:
        """The same, with progress."""
        self.fit_tiles(images, monitor)
        task, done = f"Detecting in {counted(len(images), 'image')}", 0
        monitor.progress(task, 0)
        for image_ids, found in self.detect(images, monitor):
            yield image_ids, found
            done += len(image_ids)
            monitor.progress(task, done / len(images))


def _some[Item](items: Sequence[Item], most: int) -> list[Item]:
    """Evenly spread."""
    count = min(len(items), most)
    return [items[(2 * place + 1) * len(items) // (2 * count)] for place in range(count)]
