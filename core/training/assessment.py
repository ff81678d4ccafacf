"""What follows from a round's detections: found and missed objects, the ensemble so far, and the suspects."""

from collections.abc import Mapping

import numpy as np

from core.analysis import boosting, ensemble, matching, sightings, suspects
from core.analysis.ensemble import Pick
from core.analysis.metrics import mean_ap
from core.analysis.suspects import Suspect
from core.boxes import Array, Boxes
from core.project.runs import Round
from core.project.snapshot import Snapshot
from core.training.paradigms import Lesson


def outcomes(
    snapshot: Snapshot, lesson: Lesson, detections: Boxes, class_count: int
) -> tuple[Array, Array, float, float]:
    """The weight and found-or-missed of each of the snapshot's objects, then E and alpha.

    An object that was trained on counts as found by its target, which a paradigm may have corrected.
    """
    found = np.zeros(len(snapshot.objects), bool)
    found[~snapshot.ignored] = matching.found(snapshot.objects[~snapshot.ignored], detections)
    targets_found = matching.found(lesson.targets, detections)
    labelled = lesson.targets.ids >= 0
    rows = np.searchsorted(snapshot.objects.ids, lesson.targets.ids[labelled])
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


def rank_suspects(snapshot: Snapshot, detections: list[Boxes], class_names: dict[int, str]) -> list[Suspect]:
    """`detections` holds the witnesses', on every image."""
    seen = sightings.merge(detections, np.array(sorted(class_names)))
    labels = snapshot.objects[~snapshot.crowd]
    return suspects.rank(
        labels, snapshot.verified[~snapshot.crowd], snapshot.objects[snapshot.crowd], seen, class_names
    )
