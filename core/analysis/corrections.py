"""Turning OA-MIL's corrected boxes into proposed fixes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.analysis.matching import MATCH_IOU, overlaps
from core.analysis.suspects import Kind, Suspect
from core.boxes import Array, Boxes, iou

_CLOSE_ENOUGH_IOU = 0.7  # two careful people's boxes differ by about this much


def propose(
    ranked: list[Suspect], labels: Boxes, opinions: Sequence[tuple[Array, Array]], class_names: dict[int, str]
) -> list[Suspect]:
    """`ranked`, with a fix for each label that OA-MIL moved onto an animal, if it had none better.

    An opinion is one round's corrected corners for each label, and whether it found the object there.
    """
    votes = np.sum([found for _, found in opinions], axis=0)
    corners = (
        np.sum([corrected * found[:, None] for corrected, found in opinions], axis=0) / np.maximum(votes, 1)[:, None]
    )
    overlap = iou(labels.xyxy, corners)
    rows = np.flatnonzero((2 * votes >= len(opinions)) & (overlap < _CLOSE_ENOUGH_IOU))
    moved = replace(labels, xyxy=corners.round(1))[rows]

    about = {suspect.object_id: suspect for suspect in ranked if suspect.object_id is not None}
    for index, row in enumerate(rows.tolist()):
        object_id, class_id = int(labels.ids[row]), int(labels.class_ids[row])
        known = about.get(object_id)
        if known and known.kind in (Kind.CLASS, Kind.LOCATION):
            continue  # its fix says more: another class, or the detectors' own box, which theta does not hold back
        reason = (
            f"OA-MIL corrects this {class_names[class_id]} to a box that overlaps the label by only {overlap[row]:.0%}."
        )
        score = max(1 - float(overlap[row]), known.score if known else 0)
        subject = int(labels.image_ids[row]), object_id, class_id, labels.corners(row)
        about[object_id] = Suspect(Kind.LOCATION, score, *subject, reason, class_id, moved.corners(index))

    # An animal that a corrected box covers is not also unlabelled.
    missing = [suspect for suspect in ranked if suspect.object_id is None]
    places = Boxes.of([suspect.corners for suspect in missing], image_ids=[suspect.image_id for suspect in missing])
    covered = set(overlaps(places, moved, MATCH_IOU).a.tolist())
    remaining = [suspect for index, suspect in enumerate(missing) if index not in covered]
    return sorted([*about.values(), *remaining], key=lambda suspect: -suspect.score)
