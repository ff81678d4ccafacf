"""Bringing a dataset, videos or the built-in sample into a project."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from core.events import Monitor, Question
from core.formats import limits
from core.formats.bulk import without_collecting
from core.formats.dataset import SPLITS, Dataset, Problem
from core.formats.discover import read_dataset
from core.formats.inspection import inspect
from core.formats.measuring import glance, measure
from core.formats.sample.survey import FRAMES, write_survey
from core.formats.text import DEFAULT_ENCODING
from core.formats.video import IMPORT_RATE, check_rate
from core.project import leaks
from core.project.class_names import near_twins
from core.project.datasets import Added, add_dataset
from core.project.store import Project, check_free, is_project
from core.wording import clock, counted, listed

if TYPE_CHECKING:
    from core.jobs.framing import Reel

_SAMPLE_FOLDER = "synthetic-sample"
_PROBLEMS_PREVIEWED = 2000


@dataclass(frozen=True)
class ImportRequest:
    path: Path
    split: str | None = None
    image_folder: Path | None = None
    encoding: str = DEFAULT_ENCODING
    rate: float | None = None  # frames a second to take from videos


@dataclass(frozen=True)
class Preview:
    """What an import would bring."""

    sentences: list[str]
    boxes_by_class: dict[str, int]
    twins: dict[str, str]
    problems: list[Problem]  # the first of them
    problem_count: int
    has_videos: bool
    brings_news: bool

    def __str__(self) -> str:
        return "\n".join([*self.sentences, f"Classes: {listed(self.boxes_by_class)}", *_about_twins(self.twins)])


@dataclass(frozen=True)
class ImportReport:
    project: Path
    added: Added
    unlabelled_images: int
    problems: list[Problem]
    twins: dict[str, str]
    leaking_images: int = 0
    previewed_problems: int = 0

    @property
    def later_problems(self) -> list[Problem]:
        return self.problems[self.previewed_problems :]

    def sentences(self) -> list[str]:
        added = self.added
        remarks = [
            (added.known_images, "already in the project, and left unchanged."),
            (self.unlabelled_images, "unlabelled, and left out of training until labelled."),
            (added.held_out_images, "held out for validation, as the dataset has no such split."),
            (self.leaking_images, "in another split than near-duplicates of theirs."),
        ]
        return [
            f"Imported {counted(added.images, 'image')} and {counted(added.boxes, 'box')}.",
            *(f"{counted(count, 'image')} {text}" for count, text in remarks if count),
            *_about_twins(self.twins),
        ]


def _about_twins(twins: dict[str, str]) -> list[str]:
    return [f"“{name}” may be the same class as “{other}”." for name, other in list(twins.items())[:5]]


class _Delivery:
    """A source, read and checked. Nothing is written before `store`."""

    def __init__(self, folder: Path, source: ImportRequest, monitor: Monitor) -> None:
        check_free(folder)
        check_rate(source.rate)
        monitor.progress("Reading labels")
        self._folder, self._source, self._monitor = folder, source, monitor
        self._dataset = dataset = read_dataset(source.path, source.image_folder, source.encoding)
        self._reels: list[tuple[Reel, float | None]] = []
        if dataset.videos or any(picture.frame is not None for picture in dataset.pictures):
            self._reels = self._plan_reels()
        for picture in dataset.pictures:
            picture.split = source.split or picture.split
        if dataset.pictures:
            inspect(dataset, monitor, glance if len(dataset.pictures) > limits.IMAGES_LOOKED_AT else measure)

    def _plan_reels(self) -> list[tuple[Reel, float | None]]:
        from core.jobs.framing import reels_of

        reels = reels_of(self._dataset)
        if self._source.rate is None and is_project(self._folder):
            with Project(self._folder) as project:  # these have their frames, at whatever rate was chosen then
                known = [reel for reel in reels if not reel.labelled and reel.name_in(project)]
            return [(reel, None if reel.labelled or reel in known else IMPORT_RATE) for reel in reels]
        return [(reel, self._source.rate or (None if reel.labelled else IMPORT_RATE)) for reel in reels]

    def preview(self) -> Preview:
        dataset, reels = self._dataset, self._reels
        pictures = [*dataset.pictures, *(picture for reel, _ in reels for picture in reel.labelled.values())]
        boxes = dict.fromkeys(dataset.classes, 0) | Counter(x.class_name for each in pictures for x in each.labels)
        splits = Counter(self._source.split or each.split or "train" for each in pictures if each.labelled)
        by_split = {name: splits[name] for name in SPLITS if splits[name]} | {
            "unlabelled": len(pictures) - splits.total()
        }
        statuses: dict[Path, bool] = {}
        theirs: dict[str, int] = {}
        if is_project(self._folder):
            with Project(self._folder) as project:
                statuses = {image.path: image.labelled for image in project.images().values()}
                theirs = project.boxes_by_name()
                new_reels = [reel for reel, rate in reels if rate or not reel.name_in(project)]
        else:
            new_reels = [reel for reel, _ in reels]
        known = sum(each.path in statuses and statuses[each.path] >= each.labelled for each in pictures)
        sentences = [
            f"Found {dataset.kind}: {counted(len(pictures), 'image')} and {counted(sum(boxes.values()), 'box')}.",
            f"Images: {listed({name: count for name, count in by_split.items() if count})}.",
        ] * bool(pictures)
        if reels:
            length, frames = sum(reel.footage.seconds for reel, _ in reels), sum(r.count_at(rate) for r, rate in reels)
            sentences += [
                f"{counted(len(reels), 'video')} of {clock(length)}: about {counted(frames, 'frame')} to take."
            ]
        sentences += [f"{counted(known, 'image')} already in the project, and left unchanged."] * bool(known)
        problems, news = dataset.problems, bool(new_reels) or known < len(dataset.pictures)
        twins = near_twins(boxes | theirs)
        return Preview(sentences, boxes, twins, problems[:_PROBLEMS_PREVIEWED], len(problems), bool(reels), news)

    def store(self) -> ImportReport:
        dataset, monitor, previewed = self._dataset, self._monitor, len(self._dataset.problems)
        with Project(self._folder, create=True) as project:
            if self._reels:
                self._take_frames(project)
            monitor.progress("Saving the project")
            # For this connection alone. Each id is looked up within the transaction, so checking it again is waste.
            project.db.executescript("PRAGMA foreign_keys = OFF; PRAGMA cache_size = -200000")
            added = add_dataset(project, dataset)
            # Comparing grows with the square of the images, so larger projects are compared only on request.
            compared = added.images and project.image_count() <= limits.IMAGES_LOOKED_AT
            leaking = len(leaks.find(project, Monitor(monitor.listener)).moves) if compared else 0
            twins = near_twins(project.boxes_by_name()) if added.images else {}
            unlabelled = project.value("SELECT count(*) FROM images WHERE status = 'unlabelled'")
        return ImportReport(project.folder, added, unlabelled, dataset.problems, twins, leaking, previewed)

    def _take_frames(self, project: Project) -> None:
        from core.jobs.framing import take_frames

        frames = Dataset(problems=self._dataset.problems, files=self._dataset.files)
        take_frames(project, self._reels, frames, self._monitor)
        for picture in frames.pictures:
            picture.split = self._source.split or picture.split
        if frames.pictures:
            inspect(frames, self._monitor)
        self._dataset.pictures += frames.pictures


def preview_import(monitor: Monitor, folder: Path, source: ImportRequest) -> Preview:
    return _Delivery(folder, source, monitor).preview()


@without_collecting()
def import_dataset(monitor: Monitor, folder: Path, source: ImportRequest, asking: bool = False) -> ImportReport:
    """The project is made or changed only once everything has been read; `asking`, once the preview is accepted."""
    delivery = _Delivery(folder, source, monitor)
    if asking:
        monitor.emit(Question(delivery.preview()))
    monitor.check()
    return delivery.store()


def create_sample(monitor: Monitor, folder: Path, frames: int = FRAMES, seed: int = 0) -> ImportReport:
    """Paint and import the sample, unless the project already holds it."""
    with Project(folder, create=True) as project:
        if is_sample(folder) and project.image_count():
            return ImportReport(project.folder, Added(0, 0, project.image_count(), 0), 0, [], {})
    survey = write_survey(folder.resolve() / _SAMPLE_FOLDER, monitor, frames, seed)
    return import_dataset(monitor, folder, ImportRequest(survey))


def is_sample(folder: Path) -> bool:
    return (folder / _SAMPLE_FOLDER).is_dir()
