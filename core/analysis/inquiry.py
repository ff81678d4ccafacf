"""All that some detectors have to say about a set of labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.analysis import duplicates, noise, sightings
from core.analysis.duplicates import Duplicate
from core.boxes import Array, Boxes


@dataclass(frozen=True, eq=False)
class Case:
    """The labels, with what people have said about them."""

    labels: Boxes
    verified: Array  # for each label
    image_areas: Array  # for each label
    crowds: Boxes
    dismissed: Boxes  # places where no label is missing: of that class, or of any for class 0
    complete_images: Array


class Inquiry:
    def __init__(self, case: Case, detections: Sequence[Boxes], class_ids: Array) -> None:
        """`detections` has one entry for each detector, and `class_ids` is sorted."""
        self.case, self.seen = case, sightings.merge(detections, class_ids)
        self.duplicates: list[Duplicate] = duplicates.find(case.labels, case.verified, self.seen)
        single = ~np.isin(np.arange(len(case.labels)), [each.row for each in self.duplicates])
        self.labels = case.labels[single]  # those that `beliefs` is about
        settled = noise.settled_among(self.seen, case.complete_images, case.crowds, case.dismissed)
        verdicts = noise.Verdicts(case.verified[single], settled)
        self.beliefs = noise.infer(self.labels, case.image_areas[single], self.seen, verdicts)
