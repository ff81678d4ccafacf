"""Running a round's detector on the plain views of the labelled images."""

from collections.abc import Callable

import numpy as np
import torch

from core import stopwatch
from core.boxes import Array, Boxes
from core.models.detector import Detector
from core.models.spec import ModelSpec
from core.project.snapshot import Snapshot
from core.training.feed import Examples, Supply
from core.training.inference import Seams, detections_in
from core.training.paradigms import Lesson
from core.training.views import View

_VALIDATION_IMAGES = 32  # enough for the shape of a learning curve


class Examiner:
    def __init__(self, spec: ModelSpec, supply: Supply, snapshot: Snapshot, plain: list[View]) -> None:
        self._spec, self._supply, self._snapshot = spec, supply, snapshot
        known = ~snapshot.ignored & np.isin(snapshot.objects.class_ids, spec.class_ids)
        self._rows, self._examples = np.flatnonzero(known), Examples(Lesson.of(snapshot, known), spec.class_ids)
        validation = np.flatnonzero(np.isin([view.image.id for view in plain], snapshot.images_in("val")))
        self._validation = [plain[i] for i in validation[:: -(-len(validation) // _VALIDATION_IMAGES)]]

    @torch.no_grad()
    def validation_loss(self, detector: Detector) -> float:
        """With equal weights and without OA-MIL, so that all rounds' curves can be compared."""
        was_training, total = detector.training, 0.0
        for batch, inputs in self._supply.read(self._validation):
            targets = self._examples.targets(list(map(self._examples.in_view, batch)), self._supply.extractor.device)
            total += len(batch) * detector.loss(detector.eval().see(inputs), targets, None).item()
        detector.train(was_training)
        return total / len(self._validation)

    @torch.no_grad()
    def examine(
        self, detector: Detector, views: list[View], on_batch: Callable[[], None]
    ) -> tuple[Boxes, Array, float]:
        """The detections, how far OA-MIL moves the corners of each of the snapshot's objects, and the seconds taken."""
        found, seconds, seams, objects = [], 0.0, Seams(), self._snapshot.objects
        moved, showings = np.zeros((len(objects), 4)), np.zeros((len(objects), 1))  # tiles overlap
        for batch, inputs in self._supply.read(views):
            on_batch()
            started = stopwatch.now()
            seen = detector.eval().see(inputs)
            found.append(seams.close(batch, detections_in(self._spec, detector, batch, seen)))
            seconds += stopwatch.now() - started
            if detector.mil:
                placed = list(map(self._examples.in_view, batch))
                targets = self._examples.targets(placed, self._supply.extractor.device)
                moves = (detector.correct(seen, targets) - targets.boxes).cpu().numpy()
                scales = np.array([view.scale for view in batch])[targets.images.cpu().numpy()]
                rows = self._rows[np.concatenate([each.rows for each in placed])]
                np.add.at(moved, rows, moves / scales)
                np.add.at(showings, rows, 1)
        return Boxes.join(found), moved / np.maximum(showings, 1), seconds
