"""What follows from a round's detections: found and missed objects, the ensemble so far, and the suspects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from core.analysis import boosting, corrections, ensemble, matching, sightings, suspects
from core.analysis.ensemble import Pick
from core.analysis.metrics import mean_ap
from core.analysis.suspects import Suspect
from core.boxes import Array, Boxes
from core.project.runs import Round
from core.project.snapshot import Snapshot
from core.training.paradigms import Lesson


def outcomes(
    snapshot: Snapshot, lesson: Lesson, detections: Boxes, corrected: Array | None, class_count: int
) -> tuple[Array, Array, float, float]:
    """The weight and found-or-missed of each of the snapshot's objects, then E and alpha.

    An object that was trained on counts as found by its target, which a paradigm may have changed. With OA-MIL, every
    object counts as found by its `corrected` corners.
    """
    objects, targets, labelled = snapshot.objects, lesson.targets, lesson.targets.ids >= 0
    rows = np.searchsorted(objects.ids, targets.ids[labelled])
    if corrected is not None:
        objects, targets = replace(objects, xyxy=corrected), replace(targets, xyxy=targets.xyxy.copy())
        targets.xyxy[labelled] = corrected[rows]
    found = np.zeros(len(objects), bool)
    found[~snapshot.ignored] = matching.found(objects[~snapshot.ignored], detections)
    targets_found = matching.found(targets, detections)
    weights = np.full(len(snapshot.objects), np.nan)
    found[rows], weights[rows] = targets_found[labelled], lesson.weights[labelled]
    error = boosting.error_rate(lesson.weights, targets_found)
    return weights, found, error, boosting.detector_weight(error, class_count)


def validation_ap50(snapshot: Snapshot, detections: Boxes) -> float:
    return mean_ap(
        detections.on_images(snapshot.images_in("val")),
        snapshot.objects[snapshot.counted_in("val")],
        snapshot.objects[snapshot.ignored],
    )


def pick_ensemble(snapshot: Snapshot, rounds: list[Round], detections: Mapping[int, Boxes]) -> list[Pick]:
    """`detections` holds the candidates', on validation."""
    counted = snapshot.counted_in("val")
    return ensemble.select(
        detections,
        {finished.number: finished.found[counted] for finished in rounds},
        {finished.number: finished.alpha for finished in rounds},
        lambda fused: validation_ap50(snapshot, fused),
    )


def rank_suspects(
    snapshot: Snapshot, witnesses: Sequence[Round], detections: list[Boxes], class_names: dict[int, str]
) -> list[Suspect]:
    """`detections` holds the witnesses', on every image."""
    seen = sightings.merge(detections, np.array(sorted(class_names)))
    labels, verified = snapshot.objects[~snapshot.crowd], snapshot.verified[~snapshot.crowd]
    ranked = suspects.rank(labels, verified, snapshot.objects[snapshot.crowd], seen, class_names)
    opinions = [(each.corrected, each.found) for each in witnesses if each.corrected is not None]
    return corrections.propose(ranked, snapshot.objects, opinions, class_names) if opinions else ranked
