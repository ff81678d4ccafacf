"""The labels at one moment, as arrays. A run trains on a snapshot, so that editing can go on meanwhile."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from safetensors.numpy import load, save

from core.boxes import Array, Boxes
from core.formats.dataset import SPLITS
from core.project.store import Project

_OWN_ARRAYS = ("verified", "flagged", "crowd", "images", "splits")


@dataclass(frozen=True, eq=False)
class Snapshot:
    revision: int
    objects: Boxes  # in id order
    verified: Array
    flagged: Array
    crowd: Array
    images: Array  # the ids of the labelled images, in order
    splits: Array  # for each image, an index into SPLITS

    @classmethod
    def take(cls, project: Project) -> Snapshot:
        with project.transaction(writing=False):
            rows = project.db.execute(
                "SELECT x0, y0, x1, y1, class_id, image_id, id, state = 'verified', state = 'flagged', crowd"
                " FROM objects ORDER BY id"
            )
            table = np.fromiter(map(tuple, rows), (np.float64, 10))
            images = project.db.execute(
                "SELECT id, split FROM images WHERE status != 'unlabelled' ORDER BY id"
            ).fetchall()
            revision = project.revision
        return cls(
            revision,
            Boxes.of(table[:, :4].copy(), table[:, 4], table[:, 5], ids=table[:, 6]),
            verified=table[:, 7] > 0,
            flagged=table[:, 8] > 0,
            crowd=table[:, 9] > 0,
            images=np.array([image["id"] for image in images], np.int64),
            splits=np.array([SPLITS.index(image["split"]) for image in images], np.int8),
        )

    def to_bytes(self) -> bytes:
        return save(self.objects.columns() | {name: getattr(self, name) for name in _OWN_ARRAYS})

    @classmethod
    def from_bytes(cls, revision: int, data: bytes) -> Snapshot:
        arrays = load(data)
        own = {name: arrays.pop(name) for name in _OWN_ARRAYS}
        return cls(revision, Boxes(**arrays), **own)

    def without_images(self, image_ids: list[int]) -> Snapshot:
        kept, rows = ~np.isin(self.images, image_ids), ~np.isin(self.objects.image_ids, image_ids)
        marks = (self.verified[rows], self.flagged[rows], self.crowd[rows])
        return Snapshot(self.revision, self.objects[rows], *marks, self.images[kept], self.splits[kept])

    def images_in(self, split: str) -> Array:
        return self.images[self.splits == SPLITS.index(split)]

    @property
    def ignored(self) -> Array:
        """Objects that are neither animals to find nor background."""
        return self.flagged | self.crowd

    def counted_in(self, split: str) -> Array:
        """A mask of the split's objects that training and scoring use."""
        return np.isin(self.objects.image_ids, self.images_in(split)) & ~self.ignored
