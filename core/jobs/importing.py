"""Bringing a dataset, or the built-in sample, into a project."""

from dataclasses import dataclass
from pathlib import Path

from core.events import Monitor
from core.formats.dataset import Problem
from core.formats.discover import read_dataset
from core.formats.inspection import inspect
from core.formats.sample.survey import FRAMES, write_survey
from core.formats.text import DEFAULT_ENCODING
from core.project.datasets import Added, add_dataset
from core.project.store import Project, check_free
from core.wording import counted

_SAMPLE_FOLDER = "synthetic-sample"


@dataclass(frozen=True)
class ImportReport:
    project: Path
    added: Added
    unlabelled_images: int
    problems: list[Problem]

    def sentences(self) -> list[str]:
        added = self.added
        remarks = [
            (added.known_images, "already in the project, and left unchanged."),
            (self.unlabelled_images, "unlabelled, and left out of training until labelled."),
            (added.held_out_images, "held out for validation, as the dataset has no such split."),
        ]
        return [
            f"Imported {counted(added.images, 'image')} and {counted(added.boxes, 'box')}.",
            *(f"{counted(count, 'image')} {text}" for count, text in remarks if count),
        ]


def import_dataset(
    monitor: Monitor,
    folder: Path,
    source: Path,
    split: str | None = None,
    image_folder: Path | None = None,
    encoding: str = DEFAULT_ENCODING,
) -> ImportReport:
    """The project is made or changed only once everything has been read."""
    check_free(folder)
    monitor.progress("Reading labels")
    dataset = read_dataset(source, image_folder, encoding)
    for picture in dataset.pictures:
        picture.split = split or picture.split
    inspect(dataset, monitor)
    monitor.progress("Saving the project")
    with Project(folder, create=True) as project:
        added = add_dataset(project, dataset)
    unlabelled = sum(not picture.labelled for picture in dataset.pictures)
    return ImportReport(project.folder, added, unlabelled, dataset.problems)


def create_sample(monitor: Monitor, folder: Path, frames: int = FRAMES, seed: int = 0) -> ImportReport:
    """Paint and import the sample, unless the project already holds it."""
    with Project(folder, create=True) as project:
        if is_sample(folder) and project.images():
            return ImportReport(project.folder, Added(0, 0, len(project.images()), 0), 0, [])
    return import_dataset(monitor, folder, write_survey(folder.resolve() / _SAMPLE_FOLDER, monitor, frames, seed))


def is_sample(folder: Path) -> bool:
    return (folder / _SAMPLE_FOLDER).is_dir()
