"""The labels at one moment, as arrays. A run trains on a snapshot, so that editing can go on meanwhile."""

from dataclasses import dataclass

import numpy as np

from core.analysis.inquiry import Case
from core.boxes import Array, Boxes
from core.formats.dataset import SPLITS
from core.project.store import Project

_OWN_ARRAYS = ("verified", "flagged", "crowd", "images", "splits", "areas", "complete", "dismissed")
# Deleting a label says the same as dismissing a proposal, but only of its own class.
_DISMISSED = (
    "SELECT x0, y0, x1, y1, 0, image_id FROM dismissals UNION ALL SELECT "
    + ", ".join(f"json_extract(before, '$.{name}')" for name in ("x0", "y0", "x1", "y1", "class_id", "image_id"))
    + " FROM changes JOIN edits ON edits.id = edit_id WHERE table_name = 'objects' AND after ISNULL AND NOT undone"
)


@dataclass(frozen=True, eq=False)
class Snapshot:
    revision: int
    objects: Boxes  # in id order
    verified: Array
    flagged: Array
    crowd: Array
    images: Array  # the ids of the labelled images, in order
    splits: Array  # for each image, an index into SPLITS
    areas: Array  # for each image, in pixels
    complete: Array  # for each image: whether a person has said that no label is missing
    dismissed: Array  # rows of corners, class id or 0, and image id: where a person said that no such label belongs

    @classmethod
    def take(cls, project: Project) -> Snapshot:
        with project.transaction(writing=False):
            rows = project.db.execute(
                "SELECT x0, y0, x1, y1, class_id, image_id, id, state = 'verified', state = 'flagged', crowd"
                " FROM objects ORDER BY id"
            )
            table = np.fromiter(map(tuple, rows), (np.float64, 10))
            images = project.db.execute(
                "SELECT id, split, width * height AS area, status FROM images WHERE status != 'unlabelled' ORDER BY id"
            ).fetchall()
            dismissed = np.fromiter(map(tuple, project.db.execute(_DISMISSED)), (np.float64, 6))
            dismissed[:, 4] = project.surviving_classes()[dismissed[:, 4].astype(int)]
            revision = project.revision
        return cls(
            revision,
            Boxes.of(table[:, :4].copy(), table[:, 4], table[:, 5], ids=table[:, 6]),
            verified=table[:, 7] > 0,
            flagged=table[:, 8] > 0,
            crowd=table[:, 9] > 0,
            images=np.array([image["id"] for image in images], np.int64),
            splits=np.array([SPLITS.index(image["split"]) for image in images], np.int8),
            areas=np.array([image["area"] for image in images], np.int64),
            complete=np.array([image["status"] == "verified" for image in images], bool),
            dismissed=dismissed,
        )

    def arrays(self) -> dict[str, Array]:
        return self.objects.columns() | {name: getattr(self, name) for name in _OWN_ARRAYS}

    @classmethod
    def from_arrays(cls, revision: int, arrays: dict[str, Array]) -> Snapshot:
        own = {name: arrays.pop(name) for name in _OWN_ARRAYS}
        return cls(revision, Boxes(**arrays), **own)

    def without_images(self, image_ids: list[int]) -> Snapshot:
        kept, rows = ~np.isin(self.images, image_ids), ~np.isin(self.objects.image_ids, image_ids)
        marks = (self.verified[rows], self.flagged[rows], self.crowd[rows])
        by_image = (self.images[kept], self.splits[kept], self.areas[kept], self.complete[kept])
        return Snapshot(self.revision, self.objects[rows], *marks, *by_image, self.dismissed)

    def case(self) -> Case:
        labels = self.objects[~self.crowd]
        return Case(
            labels,
            self.verified[~self.crowd],
            self.areas[np.searchsorted(self.images, labels.image_ids)],
            self.objects[self.crowd],
            Boxes.of(self.dismissed[:, :4], self.dismissed[:, 4], self.dismissed[:, 5]),
            self.images[self.complete],
        )

    def images_in(self, split: str) -> Array:
        return self.images[self.splits == SPLITS.index(split)]

    @property
    def ignored(self) -> Array:
        """Objects that are neither animals to find nor background."""
        return self.flagged | self.crowd

    def counted_in(self, split: str) -> Array:
        """A mask of the split's objects that training and scoring use."""
        return np.isin(self.objects.image_ids, self.images_in(split)) & ~self.ignored


class Roster:
    """Who is in a snapshot, at a fifth of its size. All but `rows_by_id` have a row for each of its objects."""

    READS = ("ids", "image_ids", "flagged", "crowd", "images", "splits")

    def __init__(self, arrays: dict[str, Array]) -> None:
        self.ids, self.image_ids = arrays["ids"].astype(np.int32), arrays["image_ids"].astype(np.int32)
        self.ignored: Array = arrays["flagged"] | arrays["crowd"]
        held_out = arrays["images"][arrays["splits"] == SPLITS.index("val")]
        self.validation: Array = np.isin(self.image_ids, held_out) & ~self.ignored
        self.rows_by_id = np.full(self.ids.max(initial=0) + 1, -1, np.int32)  # -1 for one that is not in it
        self.rows_by_id[self.ids] = np.arange(len(self.ids), dtype=np.int32)
