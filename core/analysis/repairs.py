"""The labels as the detectors think they should be, for a round to learn from or be judged by."""

import numpy as np

from core.analysis.inquiry import Inquiry
from core.boxes import Array, Boxes

_DOUBTED_BACKGROUND = 0.15  # the chance of an unlabelled animal from which a place is no longer background


class Repairs:
    """Arrays have a row for each of `objects`, which are in id order. One that the inquiry left out stays as it is."""

    def __init__(self, objects: Boxes, inquiry: Inquiry) -> None:
        beliefs, rows = inquiry.beliefs, np.searchsorted(objects.ids, inquiry.labels.ids)
        corners, class_ids = objects.xyxy.copy(), objects.class_ids.copy()
        real = 1 - beliefs.spurious
        switched = beliefs.wrong_class > real / 2
        corners[rows], class_ids[rows[switched]] = beliefs.corners, beliefs.other_class[switched]
        self.objects = Boxes(corners, class_ids, objects.image_ids, objects.scores, objects.ids)
        self.credibility: Array = np.ones(len(objects))  # the chance that the repaired label is right
        self.credibility[rows] = np.where(switched, beliefs.wrong_class, real - beliefs.wrong_class)
        self.credibility[np.isin(objects.ids, [each.object_id for each in inquiry.duplicates])] = 0
        doubted = beliefs.missing >= _DOUBTED_BACKGROUND
        places = inquiry.seen.boxes[doubted]
        self.unlabelled = Boxes.of(places.xyxy, places.class_ids, places.image_ids, beliefs.missing[doubted])
