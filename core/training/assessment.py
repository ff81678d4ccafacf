"""What follows from a round's detections: found and missed objects, the ensemble so far, and the suspects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from core.analysis import boosting, corrections, ensemble, matching, suspects
from core.analysis.ensemble import Pick
from core.analysis.inquiry import Inquiry
from core.analysis.metrics import mean_ap
from core.analysis.repairs import Repairs
from core.analysis.suspect_table import placeholders
from core.analysis.suspects import Suspect
from core.boxes import Array, Boxes
from core.project.runs import Round
from core.project.snapshot import Snapshot
from core.project.store import Project
from core.training.paradigms import Lesson


def outcomes(
    snapshot: Snapshot,
    lesson: Lesson,
    detections: Boxes,
    corrected: Array | None,
    class_count: int,
    repairs: Repairs | None = None,
) -> tuple[Array, Array, float, float]:
    """The weight and found-or-missed of each of the snapshot's objects, then E and alpha.

    An object that was trained on counts as found by its target, which a paradigm may have changed. With OA-MIL, every
    object counts as found by its `corrected` corners. With `repairs`, the others count as repaired too.
    """
    objects, targets, labelled = (
        repairs.objects if repairs else snapshot.objects,
        lesson.targets,
        lesson.targets.ids >= 0,
    )
    rows = np.searchsorted(objects.ids, targets.ids[labelled])
    if corrected is not None:
        objects, targets = replace(objects, xyxy=corrected), replace(targets, xyxy=targets.xyxy.copy())
        targets.xyxy[labelled] = corrected[rows]
    found = np.zeros(len(objects), bool)
    found[~snapshot.ignored] = matching.found(objects[~snapshot.ignored], detections)
    targets_found = np.zeros(len(targets), bool)
    targets_found[labelled] = matching.found(targets[labelled], detections)
    weights = np.full(len(snapshot.objects), np.nan, np.float32)
    found[rows], weights[rows] = targets_found[labelled], lesson.weights[labelled]
    error = boosting.error_rate(lesson.weights, targets_found)
    return weights, found, error, boosting.detector_weight(error, class_count)


def validation_ap50(snapshot: Snapshot, detections: Boxes) -> float:
    return mean_ap(
        detections.on_images(snapshot.images_in("val")),
        snapshot.objects[snapshot.counted_in("val")],
        snapshot.objects[snapshot.ignored],
    )


def repaired_ap50(snapshot: Snapshot, repairs: Repairs, detections: Boxes) -> float:
    """On validation, against the repaired labels. What is in doubt counts neither way."""
    credible, images = repairs.credibility >= 0.5, snapshot.images_in("val")
    doubted = Boxes.join([repairs.objects[snapshot.ignored | ~credible], repairs.unlabelled]).on_images(images)
    return mean_ap(detections.on_images(images), repairs.objects[snapshot.counted_in("val") & credible], doubted)


def pick_ensemble(
    snapshot: Snapshot, rounds: list[Round], detections: Mapping[int, Boxes], fusion: str, repairs: Repairs | None
) -> list[Pick]:
    """`detections` holds the candidates', on validation."""
    counted = snapshot.counted_in("val")
    return ensemble.select(
        detections,
        {finished.number: finished.found[counted] for finished in rounds},
        {finished.number: finished.alpha for finished in rounds},
        partial(validation_ap50, snapshot),
        fusion,
        partial(repaired_ap50, snapshot, repairs) if repairs else None,
    )


def inquire(snapshot: Snapshot, detections: list[Boxes], project: Project) -> Inquiry:
    """`detections` holds the witnesses', on every image."""
    return Inquiry(snapshot.case(), detections, np.array(sorted(project.class_names())))


def rank_suspects(snapshot: Snapshot, witnesses: Sequence[Round], inquiry: Inquiry) -> list[Suspect]:
    class_names = placeholders(inquiry.seen.class_ids.tolist())
    ranked = suspects.rank(inquiry, class_names)
    opinions = [(each.corrected, each.found) for each in witnesses if each.corrected is not None]
    return corrections.propose(ranked, snapshot.objects, opinions, class_names) if opinions else ranked
