"""Which images and objects a filter lets through."""

from dataclasses import dataclass, replace

import numpy as np

from core.boxes import Array
from core.formats.dataset import SPLITS
from core.project.index import STATES, ImageIndex, ObjectIndex, looked_up
from core.project.queue import ReviewQueue
from core.project.runs import Round, Run
from core.project.store import Project, State

EVERYTHING, UNLABELLED, UNVERIFIED, SUSPECTED, FLAGGED, NOTED, UNDETECTED = NAMED = (
    "All images",
    "Unlabelled images",
    "Unverified images",
    "Suspected labels",
    "Flagged labels",
    "With notes",
    "Undetected objects",
)


@dataclass(frozen=True, eq=False)
class Filter:
    """None lets all through. What is named is fixed when chosen, so that an edit does not pull its image away."""

    title: str = EVERYTHING
    image_ids: Array | None = None
    object_ids: Array | None = None
    ranked: bool = False  # whether the order of `image_ids` matters
    split: str | None = None
    class_id: int | None = None


def named(
    title: str,
    project: Project,
    images: ImageIndex,
    objects: ObjectIndex,
    queue: ReviewQueue,
    shown: tuple[Run, Round] | None,
) -> Filter:
    def of_objects(ids: Array) -> Filter:
        return Filter(title, looked_up(objects.image_ids, ids, 0), ids)

    if title == EVERYTHING:
        return Filter()
    if title == UNLABELLED:
        return Filter(title, images.having("unlabelled"))
    if title == UNVERIFIED:
        return Filter(title, np.concatenate([images.having("unlabelled"), images.having("labelled")]))
    if title == SUSPECTED:
        return Filter(title, queue.table.image_ids[queue.likely], queue.table.object_ids[queue.likely])
    if title == FLAGGED:
        return of_objects(np.flatnonzero(objects.states == STATES.index(State.FLAGGED)))
    if title == NOTED:
        noted = of_objects(np.array(project.noted("objects"), int))
        return replace(noted, image_ids=np.r_[noted.image_ids, np.array(project.noted("images"), int)])
    return of_objects(shown[0].roster.ids[shown[0].undetected(shown[1])] if shown else np.zeros(0, int))


def _mask(ids: Array, length: int) -> Array:
    mask = np.zeros(length, bool)
    mask[ids[(ids > 0) & (ids < length)]] = True
    return mask


class Listing:
    def __init__(self, chosen: Filter, images: ImageIndex, objects: ObjectIndex) -> None:
        passing = images.splits == SPLITS.index(chosen.split) if chosen.split else images.splits >= 0
        if chosen.image_ids is not None:
            passing &= _mask(chosen.image_ids, len(passing))
        self._class_id = chosen.class_id
        self._named = None if chosen.object_ids is None else _mask(chosen.object_ids, len(objects.image_ids))
        self._images = passing
        if chosen.class_id is not None:
            passing &= _mask(objects.image_ids[self.object_ids(objects)], len(passing))
        in_order = chosen.image_ids if chosen.ranked and chosen.image_ids is not None else np.arange(len(passing))
        self.image_ids: Array = in_order[looked_up(passing, in_order, False)]
        self._positions = np.full(len(passing), -1, np.int32)
        self._positions[self.image_ids] = np.arange(len(self.image_ids))

    def __len__(self) -> int:
        return len(self.image_ids)

    def position_of(self, image_id: int) -> int | None:
        position = int(self._positions[image_id]) if image_id < len(self._positions) else -1
        return position if position >= 0 else None

    def admits(self, object_id: int, class_id: int) -> bool:
        is_named = self._named is None or (object_id < len(self._named) and bool(self._named[object_id]))
        return is_named and self._class_id in (None, class_id)

    def object_ids(self, objects: ObjectIndex) -> Array:
        """Those that pass now, in order."""
        passing = looked_up(self._images, objects.image_ids, False)
        if self._named is not None:
            passing &= np.pad(self._named, (0, len(passing) - len(self._named)))
        if self._class_id is not None:
            passing &= objects.class_ids == self._class_id
        return np.flatnonzero(passing)
