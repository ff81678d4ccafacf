"""The images and videos that a user points at."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from core.errors import UserError
from core.events import Monitor, Notice
from core.formats.dataset import Dataset, Picture
from core.formats.discover import read_images
from core.formats.images import files_under, is_image
from core.formats.inspection import inspect
from core.formats.measuring import skim
from core.formats.video import is_video
from core.project.store import Project, is_project


@dataclass(frozen=True)
class Inputs:
    pictures: list[Picture]
    videos: dict[str, Path]  # by names that tell them apart
    label_files: list[Path]

    @classmethod
    def at(cls, paths: list[Path], monitor: Monitor) -> Inputs:
        """A folder means every image and video under it, and a project its images. No pixel is decoded yet."""
        dataset, videos = Dataset(), list[Path]()
        for path in map(Path.resolve, paths):
            if not path.exists():
                raise UserError(f"{path} does not exist.")
            if is_project(path):
                with Project(path) as project:
                    dataset.pictures += project.pictures().values()
                continue
            files = list(files_under(path)) if path.is_dir() else [path]
            videos += filter(is_video, files)
            if any(map(is_image, files)) or not any(map(is_video, files)):
                found = read_images([path])
                dataset.pictures += found.pictures
                dataset.files += found.files
        if dataset.pictures:
            inspect(dataset, monitor, skim)
        elif not videos:
            raise UserError(f"No images or videos were found in {', '.join(map(str, paths))}.")
        for problem in dataset.problems:
            monitor.emit(Notice(str(problem)))
        namesakes = Counter(path.name for path in set(videos))
        names = {str(path) if namesakes[path.name] > 1 else path.name: path for path in videos}
        return cls(dataset.pictures, names, dataset.files)

    def check_spared(self, out: Path) -> None:
        if out.resolve() in {*self.label_files, *self.videos.values(), *(each.path for each in self.pictures)}:
            raise UserError(f"{out} is one of the inputs, which are never changed. Name another file.")
