"""Detections on images, and on the frames of videos as they are decoded."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from itertools import batched
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

from core import stopwatch
from core.boxes import Array, Boxes
from core.errors import UserError
from core.events import Monitor, Notice
from core.formats.dataset import Picture
from core.formats.video import check_rate
from core.jobs.detectors import detectors_of
from core.jobs.surveying.inputs import Inputs
from core.project.runs import Run
from core.project.store import StoredImage
from core.settings import BEST_DEVICE, TRIAL_FRAMES, TrainSettings

if TYPE_CHECKING:
    from core.training.inference import Ensemble

Painter = Callable[[Array, float, Boxes], None]  # takes a frame's pixels, time and detections
Easel = Callable[[str, float], AbstractContextManager[Painter]]  # opens one, for a video's name and rate
_FRAMES_AT_ONCE = 8


@dataclass(frozen=True)
class Method:
    run_id: int | None = None
    device: str = BEST_DEVICE
    tiles: int | None = None
    rate: float | None = None  # frames a second; None takes all

    def __post_init__(self) -> None:
        TrainSettings(tiles=self.tiles)
        check_rate(self.rate)


@dataclass(frozen=True, slots=True)
class _Still(StoredImage):
    rgb: Array = field(kw_only=True, compare=False)

    @classmethod
    def of(cls, row: int, video: Path, rgb: Array) -> _Still:
        return cls(row, str(video), video.name, rgb.shape[1], len(rgb), "test", "unlabelled", rgb=rgb)

    def pixels(self, at_least: int | None = None) -> Array:
        return self.rgb


class Survey:
    """`pictures` has those that were looked at, by the image ids of their detections, once `detections` has ended."""

    def __init__(self, run: Run, inputs: Inputs, method: Method, monitor: Monitor, easel: Easel | None = None) -> None:
        self.pictures = dict(enumerate(inputs.pictures))
        self._run, self._videos, self._method, self._monitor, self._easel = run, inputs.videos, method, monitor, easel

    def detections(self) -> Iterator[Boxes]:
        """Batch by batch."""
        images = [
            StoredImage(row, str(picture.path), picture.name, *(picture.size or (0, 0)), "test", "unlabelled")
            for row, picture in self.pictures.items()
        ]
        with detectors_of(self._run, self._method.device, self._monitor, tiles=self._method.tiles) as detectors:
            if images:
                yield from (self._run.fuse(found) for _, found in detectors.detect_each(images, self._monitor))
            unreadable = dict(sorted(detectors.extractor.unreadable.items()))
            for error in unreadable.values():
                self._monitor.emit(Notice(f"{error}; skipped"))
            for name, path in self._videos.items():
                try:
                    yield from self._on_video(name, path, detectors)
                except UserError as error:
                    if len(self._videos) == 1 and not images:
                        raise
                    self._monitor.emit(Notice(str(error)))
        for row in unreadable:  # or it would count as empty water
            del self.pictures[row]
        if not self.pictures:
            causes = map(str, list(unreadable.values())[:1])
            raise UserError("\n".join([f"None of the {'images' if images else 'videos'} could be read.", *causes]))

    def _on_video(self, name: str, path: Path, detectors: Ensemble) -> Iterator[Boxes]:
        from core.formats.footage import Footage

        footage, monitor, started = Footage(path), self._monitor, stopwatch.now()
        detectors.fit_tiles(
            [_Still.of(-1 - n, path, rgb) for n, rgb in enumerate(footage.samples(TRIAL_FRAMES))], monitor
        )
        rate = min(self._method.rate or footage.rate, footage.rate)
        with self._easel(name, rate) if self._easel else nullcontext() as paint:
            frames = footage.frames(self._method.rate or inf, (), monitor.check)
            for batch in batched(frames, _FRAMES_AT_ONCE, strict=False):
                stills = [_Still.of(row, path, frame.pixels()) for row, frame in enumerate(batch, len(self.pictures))]
                found = self._on_stills(stills, detectors)
                for frame, still in zip(batch, stills, strict=True):
                    place = {"video": name, "frame": frame.number, "time": frame.time}
                    size = still.width, still.height
                    self.pictures[still.id] = Picture(
                        path, f"{path.stem}-{frame.number:06}.jpg", size=size, extra=place
                    )
                    if paint:
                        paint(still.rgb, frame.time, found.on_images(still.id))
                yield found
                done = min((batch[-1].time + 1 / rate) / (footage.seconds or inf), 1)
                left = (stopwatch.now() - started) * (1 / done - 1) if done else None
                monitor.progress(f"Detecting in {name}", done or None, left)
        if footage.damage:
            monitor.emit(Notice(f"{path}: {footage.damage}."))

    def _on_stills(self, stills: Sequence[_Still], detectors: Ensemble) -> Boxes:
        return Boxes.join(self._run.fuse(found) for _, found in detectors.detect(stills, self._monitor))
