"""The open project, with the image, selection, filter and run that all workspaces share."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QColor

from app import theme
from app.actions import LABEL
from app.pictures import Pictures
from app.saving import saved
from app.worker import Errand, Errands
from core.boxes import Array, Boxes
from core.errors import UserError
from core.events import Monitor
from core.project import classes, filters, history, members, past_runs
from core.project.facts import Facts
from core.project.filters import Filter, Listing
from core.project.history import Edit, Step
from core.project.index import ImageIndex, ObjectIndex
from core.project.queue import ReviewQueue, read_runs
from core.project.runs import Round, Run
from core.project.store import Project, StoredImage, StoredObject
from core.project.suggestions import Suggestion, suggestions

MOST_CHANGES_AT_ONCE = 100  # more are made behind a progress bar


class Session(QObject):
    image_changed = Signal()
    selection_changed = Signal()  # also follows every change of image, labels or suggestions
    labels_changed = Signal()
    classes_changed = Signal()
    listing_changed = Signal()
    filter_applied = Signal()  # after that, and after any move to an image that passes
    queue_changed = Signal()  # the suspects themselves, not just their verdicts
    run_changed = Signal()  # a new round, another run, or another round chosen for display
    history_replayed = Signal()
    workspace_wanted = Signal(str)
    wait_wanted = Signal(object, object)  # an Errand for the user to wait for, and what to call with its result
    said = Signal(str)
    failed = Signal(str)

    def __init__(self, folder: Path) -> None:
        """The images are listed at once. The objects and the run follow in the background."""
        super().__init__()
        self.project = Project(folder)
        self.pictures, self.errands = Pictures(self), Errands(self.project.folder, self)
        self.errands.failed.connect(self.failed)
        self.images, self.index = ImageIndex(self.project), ObjectIndex()
        self.drawing_class: int | None = None
        self.image: StoredImage | None = None
        self.objects: list[StoredObject] = []  # on the current image
        self.selection: list[int] = []  # of labels, and by negative ids of suggestions
        self.suggested: dict[int, Suggestion] = {}
        self.least_suggested: float | None = None  # None while suggestions are not shown
        self.filter = Filter()
        self.runs = past_runs.headings(self.project)
        self.run: Run | None = None
        self.round: Round | None = None  # whose weights and misses are shown
        self.rivals: list[Run] = []  # the runs that it is compared with
        self.queue = ReviewQueue(self.project)
        self._detected: Boxes | None = None  # on the current image
        self._wanted_run: int | None = None
        self._wanted_rivals: list[int] = []
        self._wanted_round: int | None = None
        self.reload_classes()
        self._relist()

    def close(self) -> None:
        self.pictures.close()
        self.project.close()

    def reload_classes(self) -> None:
        self.classes, self._names = self.project.classes(), self.project.class_names()
        chosen, survivors = classes.colours(self.project), self.project.surviving_classes().tolist()
        self._colours = [QColor(chosen[each]) if each in chosen else theme.nth_colour(each) for each in survivors]
        self.drawing_class = survivors[self.drawing_class or 0] or next(iter(self.classes), None)
        self.classes_changed.emit()

    def class_name(self, class_id: int) -> str:
        if class_id not in self._names:  # imported from the command line meanwhile
            self.reload_classes()
        return self._names[class_id]

    def class_colour(self, class_id: int) -> QColor:
        return self._colours[class_id] if class_id < len(self._colours) else theme.nth_colour(class_id)

    def reload(self) -> None:
        """After more has changed than an edit on a few images."""
        self.reload_classes()
        self.suggest()
        self.labels_changed.emit()
        self.reload_labels()
        self.reload_run()

    def reload_labels(self) -> None:
        def take(indexes: tuple[ImageIndex, ObjectIndex]) -> None:
            self.images, self.index = indexes
            self.images.catch_up(self.project)
            self.index.catch_up(self.project)
            self.reload_classes()
            self._refilter(move=self.image is None)

        self.errands.start("labels", lambda project, _: (ImageIndex(project), ObjectIndex(project)), take)

    def reload_run(self) -> None:
        errand = partial(read_runs, self._wanted_run, self._wanted_rivals, {r.id: r for r in self._opened})
        self.errands.start("run", errand, self._take_runs)

    @property
    def _opened(self) -> list[Run]:
        return [self.run, *self.rivals] if self.run else []

    def _take_runs(self, read: tuple[dict, list[Run], ReviewQueue]) -> None:
        self.runs, opened, self.queue = read
        before, runs = self.run, [each.through(self.project) for each in opened]
        self.run, self.rivals = next(iter(runs), None), runs[1:]
        if not (self.run and before and (before.id, len(before.rounds)) == (self.run.id, len(self.run.rounds))):
            self._wanted_round = None
        self.queue.catch_up(self.project)
        self.round = self.run.rounds[(self._wanted_round or self.run.most_telling_round) - 1] if self.run else None
        self.queue_changed.emit()
        self._announce_round()
        self.suggest()

    def choose_run(self, run_id: int | None) -> None:
        """Show this run in every workspace: now, or as soon as it has a round. Until then, the newest."""
        self._wanted_run = run_id
        self.reload_run()

    def compare_with(self, run_ids: list[int]) -> None:
        self._wanted_rivals = run_ids
        self.reload_run()

    def show_round(self, number: int) -> None:
        if self.run:
            self.round, self._wanted_round = self.run.rounds[number - 1], number
            self._announce_round()

    def _announce_round(self) -> None:
        self.run_changed.emit()
        if self.filter.title in (filters.UNDETECTED, filters.SUSPECTED):
            self._refilter(move=False)

    @property
    def facts(self) -> Facts:
        return Facts(self.index, self.queue, self.run, self.round)

    def filter_by(self, **changes: Any) -> None:
        """Any of a named filter's title, the split and the class."""
        self.filter = replace(self.filter, **changes)
        self._refilter()

    def _refilter(self, move: bool = True) -> None:
        old = self.filter
        if old.title in filters.NAMED:
            shown = (self.run, self.round) if self.run and self.round else None
            fresh = filters.named(old.title, self.project, self.images, self.index, self.queue, shown)
            self.filter = replace(fresh, split=old.split, class_id=old.class_id)
        if old.class_id not in self.classes:
            self.filter = replace(self.filter, class_id=None)
        self._relist(move)

    def show_rows(self, title: str, rows: Array) -> None:
        """Browse the objects behind a number, by their rows in the run."""
        assert self.run
        self.show_filter(Filter(title, self.run.roster.image_ids[rows], self.run.roster.ids[rows]))

    def show_boxes(self, title: str, boxes: Boxes) -> None:
        self.show_filter(Filter(title, boxes.image_ids, boxes.ids))

    def show_filter(self, chosen: Filter) -> None:
        self.filter = chosen
        self._refilter()
        self.workspace_wanted.emit(LABEL)

    def rank_images(self, title: str, rounds: list[int], image_ids: Array) -> None:
        """List those of the images that these rounds have seen, most disputed first, and go to the first."""
        run = self.run
        assert run

        def take(ranked: tuple[Array, Array]) -> None:
            self.filter = Filter(title, ranked[0], ranked=True)
            self._relist()
            if len(self.listing):
                self.go_to(int(self.listing.image_ids[0]))

        self.wait_wanted.emit(
            lambda project, monitor: members.by_disagreement(run.through(project), rounds, image_ids, monitor), take
        )

    def _relist(self, move: bool = True) -> None:
        self.listing = Listing(self.filter, self.images, self.index)
        self.listing_changed.emit()
        if move and len(self.listing) and self.position is None:
            self.go_to(int(self.listing.image_ids[0]))
        self.filter_applied.emit()

    @property
    def position(self) -> int | None:
        """Where the current image is in the listing."""
        return self.listing.position_of(self.image.id) if self.image else None

    def neighbour(self, by: int) -> StoredImage | None:
        position = 0 if self.position is None else self.position + by
        return self.project.image(int(self.listing.image_ids[position])) if 0 <= position < len(self.listing) else None

    def step(self, by: int) -> None:
        if image := self.neighbour(by):
            self.go_to(image.id)

    def go_to(self, image_id: int, *selection: int) -> None:
        if self.image is None or self.image.id != image_id:
            self._read_image(image_id)
            self.selection = []
            self.image_changed.emit()
            self.select(*selection)
        elif selection:
            self.select(*selection)

    def _read_image(self, image_id: int, detections_too: bool = True) -> None:
        self._detected = None if detections_too else self._detected
        self.image, self.objects = self.project.image(image_id), self.project.objects_on(image_id)
        self.suggested = {}
        if self.run and self.least_suggested is not None:
            detected = self._detected = self.run.fused([image_id]) if self._detected is None else self._detected
            found = suggestions(
                self.project, detected[detected.scores >= self.least_suggested], self.image, self.objects
            )
            self.suggested = {-number: each for number, each in enumerate(found, 1)}

    def suggest(self) -> None:
        """Look again at what is suggested here. What was selected stays so, if it is still among them."""
        if self.image:
            chosen = [self.suggested[each] for each in self.selection if each < 0]
            self._read_image(self.image.id)
            again = [number for number, each in self.suggested.items() if each in chosen]
            self.select(*(each for each in self.selection if each > 0), *again)

    def select(self, *ids: int) -> None:
        here = {stored.id for stored in self.objects} | self.suggested.keys()
        self.selection = [each for each in ids if each in here]
        self.selection_changed.emit()

    def dims(self, stored: StoredObject) -> bool:
        """Whether the filter has chosen the current image for other objects than this."""
        return self.position is not None and not self.listing.admits(stored.id, stored.class_id)

    @property
    def selected_labels(self) -> list[StoredObject]:
        ids = set(self.selection)
        return [stored for stored in self.objects if stored.id in ids]

    @property
    def selected(self) -> StoredObject | None:
        """The label that is selected alone."""
        return next(iter(self.selected_labels), None) if len(self.selection) == 1 else None

    def edit(self, title: str, change: Callable[[Edit], list[int] | None], joining: Step | None = None) -> bool:
        """Make one saved, undoable change, which undo will show on the current image. It may return ids to select."""
        if self.image is None:
            return False
        image_id, made, changed = self.image.id, None, False

        def write() -> None:
            nonlocal made, changed
            with history.editing(self.project, title, image_id, joining) as edit:
                made, changed = change(edit), bool(edit.changes)

        if not self.save(write):
            self.selection_changed.emit()  # puts a dragged box back
            return False
        self._take_edits(made)
        self.said.emit(f"Saved: {title}" if changed else "")
        return True

    def save(self, write: Callable[[], object]) -> bool:
        try:
            return saved(self.project, write)
        except UserError as error:
            self.failed.emit(str(error))
            return False

    def edit_at_length(self, title: str, change: Callable[[Edit, Monitor], object], on_images: bool) -> None:
        """The same for a change to many images, or to the classes. Cancelling leaves nothing changed."""
        image_id = self.image.id if self.image and on_images else None

        def errand(project: Project, monitor: Monitor) -> None:
            with history.editing(project, title, image_id) as edit:
                change(edit, monitor)

        self._change_much(errand, f"Saved: {title}")

    def _change_much(self, errand: Errand, message: str) -> None:
        def take(_: object) -> None:
            self.reload()
            self.said.emit(message)

        self.wait_wanted.emit(errand, take)

    def undo(self) -> None:
        self._replay("Undone", history.next_undo(self.project), history.undo)

    def redo(self) -> None:
        self._replay("Redone", history.next_redo(self.project), history.redo)

    def _replay(self, done: str, step: Step | None, replay: Callable[..., object]) -> None:
        if step is None:
            return
        if step.image_id is None or history.size_of(self.project, step) > 3 * MOST_CHANGES_AT_ONCE:
            self._change_much(replay, f"{done}: {step.title}")
            return
        if not self.save(partial(replay, self.project)):
            return
        self.go_to(step.image_id)
        self._take_edits(None)
        self.said.emit(f"{done}: {step.title}")
        self.history_replayed.emit()

    def _take_edits(self, selection: list[int] | None) -> None:
        assert self.image
        self._read_image(self.image.id, detections_too=False)
        self.selection = [each for each in self.selection if each > 0] if selection is None else selection
        if self.project.revision > self.images.revision + 1 and not self.errands.busy():  # another program has written
            self.reload()
        # One that is being read afresh catches up when it arrives, and may be very far behind until then.
        if not self.errands.busy("labels"):
            self.images.catch_up(self.project)
            self.index.catch_up(self.project)
        if self.queue.catch_up(self.project, only=self.image.id if self.errands.busy("run") else None):
            self.queue_changed.emit()
        self.labels_changed.emit()
        self.select(*self.selection)
