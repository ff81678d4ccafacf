"""Taking frames from videos into a project, as JPEG files in its folder."""

import hashlib
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from PIL import Image

from core.errors import UserError
from core.events import Monitor
from core.files import replacing
from core.formats.bulk import collecting
from core.formats.dataset import Dataset, Picture
from core.formats.footage import Footage, Frame
from core.project.store import Project

_FOLDER = "frames"
_QUALITY = 95
_BYTES_THAT_IDENTIFY = 2**22


@dataclass
class Reel:
    """A video that is to be imported."""

    footage: Footage
    labelled: dict[int, Picture]  # by frame

    @cached_property
    def folder(self) -> str:
        """By content, so that a video is known again after it has been moved or renamed."""
        with self.footage.path.open("rb") as file:
            digest = hashlib.sha256(file.read(_BYTES_THAT_IDENTIFY) + str(self.footage.path.stat().st_size).encode())
        return f"{_FOLDER}/{digest.hexdigest()[:12]}"

    def count_at(self, rate: float | None) -> int:
        return max(len(self.labelled), self.footage.count_at(rate) if rate else 0)

    def name_in(self, project: Project) -> str | None:
        return project.value("SELECT extra ->> 'video' FROM images WHERE path GLOB ?", f"{self.folder}/*")


def reels_of(dataset: Dataset) -> list[Reel]:
    """Takes the videos, and the pictures that are frames of them, out of `dataset`."""
    labelled: dict[Path, dict[int, Picture]] = defaultdict(dict, {path: {} for path in dataset.videos})
    for picture in dataset.pictures:
        if picture.frame is not None:
            labelled[picture.path][picture.frame] = picture
    dataset.pictures = [picture for picture in dataset.pictures if picture.frame is None]
    reels = []
    for path, pictures in labelled.items():
        try:
            reels.append(Reel(Footage(path), pictures))
        except UserError as error:
            if len(labelled) == 1 and not dataset.pictures:
                raise
            dataset.report(path, str(error).removeprefix(f"{path} ").removesuffix("."))
    if not (reels or dataset.pictures):
        raise UserError(f"None of the videos could be read.\n{dataset.problems[-1]}")
    return reels


@collecting(True)  # decoded frames are large, and may be in cycles
def take_frames(project: Project, reels: list[tuple[Reel, float | None]], dataset: Dataset, monitor: Monitor) -> None:
    """Each one's labelled frames, and others at its rate if it has one, go into `dataset`."""
    names = {row[0] for row in project.db.execute("SELECT DISTINCT extra ->> 'video' FROM images")}
    folders = set()
    for reel, rate in reels:
        path = reel.footage.path
        if reel.folder in folders and not reel.labelled:
            dataset.report(path, "the same video as another; skipped")
            continue
        # Cameras number their files alike on every dive.
        choices = path.name, f"{path.parent.name}/{path.name}", f"{path.name} {Path(reel.folder).name}"
        name = reel.name_in(project) or next(each for each in choices if each not in names)
        names.add(name)
        folders.add(reel.folder)
        try:
            _take(reel, rate, name, project.folder / reel.folder, dataset, monitor)
        except UserError as error:
            dataset.report(path, str(error).removeprefix(f"{path} ").removesuffix("."))
        dataset.files.append(path)


def _take(reel: Reel, rate: float | None, name: str, folder: Path, dataset: Dataset, monitor: Monitor) -> None:
    footage, waiting = reel.footage, dict(reel.labelled)
    if not (rate or waiting):  # the project has its frames already
        return
    stem = Path(name).stem
    saving: list[Future[None]] = []
    with ThreadPoolExecutor() as pool:
        for frame in footage.frames(rate, waiting.keys(), monitor.check):
            monitor.progress(f"Taking frames from {name}", min(frame.time / (footage.seconds or 1e9), 1))
            file = folder / f"{stem}-{frame.number:06}.jpg"
            saving.append(pool.submit(_save, frame, file))
            if len(saving) > 4:  # or decoded frames would pile up
                saving.pop(0).result()
            picture = waiting.pop(frame.number, None) or Picture(file, "", labelled=False)
            extra = picture.extra | {"video": name, "frame": frame.number, "time": frame.time}
            dataset.pictures.append(
                replace(picture, path=file, name=file.name, frame=None, group=f"video {name}", extra=extra)
            )
            if not (rate or waiting):
                break
    for future in saving:
        future.result()
    if footage.damage:
        dataset.report(footage.path, footage.damage)
    for number, picture in waiting.items():
        dataset.report(picture.label_file, f"{name} has no frame {number}; its boxes are skipped")


def _save(frame: Frame, file: Path) -> None:
    if not file.exists():
        with replacing(file) as partial:
            Image.fromarray(frame.pixels()).save(partial, "JPEG", quality=_QUALITY)
