"""The open project, with the image, selection and filter that all workspaces share."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from app.pictures import Pictures
from core.boxes import Array, Boxes
from core.errors import EXPECTED_ERRORS, explain
from core.project import history
from core.project.history import Edit, Step
from core.project.review import ReviewQueue
from core.project.runs import Round, Run, run_titles
from core.project.store import Project, StoredImage, StoredObject

EVERYTHING, UNDETECTED, SUSPECTED, FLAGGED, UNLABELLED = FILTERS = (
    "All images",
    "Undetected objects",
    "Suspected labels",
    "Flagged labels",
    "Unlabelled images",
)


@dataclass(frozen=True)
class Filter:
    title: str = EVERYTHING
    image_ids: frozenset[int] | None = None  # None lets all through
    object_ids: frozenset[int] | None = None

    @classmethod
    def of(cls, title: str, boxes: Boxes) -> Filter:
        return cls(title, frozenset(boxes.image_ids.tolist()), frozenset(boxes.ids[boxes.ids >= 0].tolist()))


class Session(QObject):
    image_changed = Signal()
    selection_changed = Signal()
    labels_changed = Signal()
    classes_changed = Signal()
    listing_changed = Signal()
    queue_changed = Signal()  # the suspects themselves, not just their verdicts
    run_changed = Signal()  # a new round, or another one chosen for display
    rivals_changed = Signal()
    history_replayed = Signal()
    workspace_wanted = Signal(str)
    said = Signal(str)
    failed = Signal(str)

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.project = Project(folder)
        self.pictures = Pictures(self)
        self.images = self.project.images()
        self.classes = self.project.classes()
        self.drawing_class: int | None = next(iter(self.classes), None)
        self.image: StoredImage | None = None
        self.objects: list[StoredObject] = []  # on the current image
        self.selected: StoredObject | None = None
        self.filter = Filter()
        self.split: str | None = None
        self.listing: list[int] = []  # the images that pass the filter
        self.run: Run | None = None
        self.round: Round | None = None  # whose weights and misses are shown
        self.rivals: list[Run] = []  # the runs that it is compared with
        self._wanted_run: int | None = None
        self.reload_run()
        self._relist()

    def close(self) -> None:
        self.pictures.close()
        self.project.close()

    def reload_images(self) -> None:
        self.images = self.project.images()
        self.reload_classes()
        self._relist()

    def reload_classes(self) -> None:
        self.classes = self.project.classes()
        self.drawing_class = self.drawing_class or next(iter(self.classes), None)
        self.classes_changed.emit()

    def reload_run(self) -> None:
        self.run_titles = run_titles(self.project)
        shown = self._wanted_run if self._wanted_run in self.run_titles else max(self.run_titles, default=None)
        self.run = None if shown is None else Run(self.project, shown)
        self.rivals = [Run(self.project, rival.id) for rival in self.rivals if rival.id != shown]
        self.queue = ReviewQueue(self.project, self.run)
        self.queue_changed.emit()
        self.show_round(self.run.most_telling_round().number if self.run else 0, move=False)

    def choose_run(self, run_id: int) -> None:
        """Show this run in every workspace: now, or as soon as it has a round."""
        self._wanted_run = run_id
        if run_id in run_titles(self.project):
            self.reload_run()

    def compare_with(self, run_ids: list[int]) -> None:
        self.rivals = [Run(self.project, run_id) for run_id in run_ids]
        self.rivals_changed.emit()

    def show_round(self, number: int, move: bool = True) -> None:
        self.round = self.run.rounds[number - 1] if self.run else None
        self.run_changed.emit()
        if self.filter.title in (UNDETECTED, SUSPECTED):
            self.filter = self._named_filter(self.filter.title)
            self._relist(move)

    def weight_of(self, object_id: int) -> float | None:
        row = self.run.row_of(object_id) if self.run else None
        weight = math.nan if row is None or self.round is None else float(self.round.weights[row])
        return None if math.isnan(weight) else weight

    def filter_by(self, title: str, split: str | None) -> None:
        if title in FILTERS:
            self.filter = self._named_filter(title)
        self.split = split
        self._relist()

    def show_objects(self, title: str, mask: Array) -> None:
        """Browse the objects behind a number. `mask` is over the run's snapshot."""
        assert self.run
        self.show_boxes(title, self.run.snapshot.objects[mask])

    def show_boxes(self, title: str, boxes: Boxes) -> None:
        self.filter, self.split = Filter.of(title, boxes), None
        self._relist()
        self.workspace_wanted.emit("Label")

    def _named_filter(self, title: str) -> Filter:
        if title == EVERYTHING:
            return Filter()
        if title == UNLABELLED:
            return Filter(title, frozenset(image.id for image in self.images.values() if not image.labelled))
        if title == UNDETECTED and self.run and self.round:
            return Filter.of(title, self.run.snapshot.objects[self.run.undetected(self.round)])
        pairs: list[tuple[int, int | None]] = []
        if title == SUSPECTED:
            pairs = [(suspect.image_id, suspect.object_id) for suspect in self.queue.likely()]
        elif title == FLAGGED:
            pairs = [(stored.image_id, stored.id) for stored in self.project.flagged()]
        return Filter(title, frozenset(image for image, _ in pairs), frozenset(i for _, i in pairs if i is not None))

    def _relist(self, move: bool = True) -> None:
        wanted = self.filter.image_ids
        self.listing = [
            image.id
            for image in self.images.values()
            if (wanted is None or image.id in wanted) and self.split in (None, image.split)
        ]
        self._positions = {image_id: position for position, image_id in enumerate(self.listing)}
        self.listing_changed.emit()
        if move and self.listing and self.position is None:
            self.go_to(self.listing[0])

    @property
    def position(self) -> int | None:
        """Where the current image is in the listing."""
        return self._positions.get(self.image.id) if self.image else None

    def step(self, by: int) -> None:
        position = 0 if self.position is None else self.position + by
        if 0 <= position < len(self.listing):
            self.go_to(self.listing[position])
        if 0 <= position + by < len(self.listing):
            self.pictures.prefetch(self.images[self.listing[position + by]])

    def go_to(self, image_id: int) -> None:
        if self.image is None or self.image.id != image_id:
            self.image, self.objects = self.images[image_id], self.project.objects_on(image_id)
            self.selected = None
            self.image_changed.emit()
            self.selection_changed.emit()

    def select(self, object_id: int | None) -> None:
        self.selected = next((stored for stored in self.objects if stored.id == object_id), None)
        self.selection_changed.emit()

    def edit(self, title: str, change: Callable[[Edit], object]) -> bool:
        """Make one saved, undoable change to the current image. If it returns an object's id, that is selected."""
        if self.image is None:
            return False
        try:
            with history.editing(self.project, title, self.image.id) as edit:
                made = change(edit)
        except EXPECTED_ERRORS as error:
            self.failed.emit(explain(error))
            self.selection_changed.emit()  # puts a dragged box back
            return False
        self._refresh_labels()
        if isinstance(made, int):
            self.select(made)
        return True

    def undo(self) -> None:
        self._replay("Undone", history.undo)

    def redo(self) -> None:
        self._replay("Redone", history.redo)

    def _replay(self, done: str, replay: Callable[[Project], Step | None]) -> None:
        try:
            step = replay(self.project)
        except EXPECTED_ERRORS as error:
            self.failed.emit(explain(error))
            return
        if step:
            if step.image_id not in self.images:  # imported from the command line meanwhile
                self.reload_images()
            self.go_to(step.image_id)
            self._refresh_labels()
            self.said.emit(f"{done}: {step.title}")
            self.history_replayed.emit()

    def _refresh_labels(self) -> None:
        assert self.image
        self.image = self.images[self.image.id] = self.project.image(self.image.id)
        self.objects = self.project.objects_on(self.image.id)
        if self.queue.refresh(self.image.id):
            self.queue_changed.emit()
        self.labels_changed.emit()
        self.select(self.selected.id if self.selected else None)
