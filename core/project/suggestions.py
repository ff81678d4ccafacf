"""The ensemble's detections as suggestions: those that no label covers, and that nobody has turned down."""

from typing import NamedTuple

import numpy as np

from core.analysis.ensemble import suppress
from core.analysis.matching import MATCH_IOU, overlaps
from core.boxes import Boxes, Corners, share_inside
from core.project.store import Project, StoredImage, StoredObject

_COVERED_IOU = 0.3  # a suggestion that was accepted and then adjusted must not come back


class Suggestion(NamedTuple):
    image_id: int
    class_id: int
    corners: Corners
    score: float


def suggestions(project: Project, found: Boxes, image: StoredImage, labels: list[StoredObject]) -> list[Suggestion]:
    """Surest first, from what was `found` on the image."""
    if image.status == "verified":
        return []
    # An animal gets one suggestion, of its likeliest class.
    found = found[suppress(Boxes.of(found.xyxy, 0, image.id, found.scores, np.arange(len(found))), MATCH_IOU).ids]

    def here(corners: list) -> Boxes:
        return Boxes.of(corners, image_ids=image.id)

    settled = np.concatenate(
        [
            overlaps(found, here([each.corners for each in labels if not each.crowd]), _COVERED_IOU).a,
            overlaps(found, here([each.corners for each in labels if each.crowd]), MATCH_IOU, share_inside).a,
            overlaps(found, here(project.dismissed_on(image.id)), MATCH_IOU).a,
        ]
    )
    return [
        Suggestion(
            image.id, int(found.class_ids[row]), tuple(found.xyxy[row].round(1).tolist()), float(found.scores[row])
        )
        for row in np.setdiff1d(np.arange(len(found)), settled).tolist()
    ]
