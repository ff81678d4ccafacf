"""A simulated reviewer, who knows the clean labels and answers through the product's own edits."""

import json
import random
from pathlib import Path

import numpy as np

from core.analysis.suspects import Suspect
from core.boxes import Corners, iou
from core.project import edits, history, review
from core.project.history import Edit
from core.project.past_runs import usable_run
from core.project.store import Project, State


def _corners(error: dict) -> Corners:
    x, y, width, height = error["true_bbox"]
    return x, y, x + width, y + height


class Reviewer:
    """Of the train split. A label that is not among the planted errors is right."""

    def __init__(self, project: Project, labels: Path, errors: Path) -> None:
        categories, planted = json.loads(labels.read_text())["categories"], json.loads(errors.read_text())
        self._project, self.errors_fixed = project, 0
        self._images = {i: Path(image.name).name for i, image in project.images().items() if image.split == "train"}
        rows = project.db.execute("SELECT id, image_id, source_id FROM objects")
        self._labels = {row["id"]: row for row in rows if row["image_id"] in self._images}
        ids = {name: class_id for class_id, name in project.classes().items()}
        self._class_ids = {category["id"]: ids[category["name"]] for category in categories}
        self._wrong = {error["id"]: error for error in planted if error["kind"] != "missing"}
        self._unlabelled = [error for error in planted if error["kind"] == "missing"]

    def answer_suspects(self, count: int) -> None:
        ranked = [each for each in usable_run(self._project).suspects() if each.image_id in self._images]
        for suspect in ranked[:count]:
            with history.editing(self._project, "review", suspect.image_id) as edit:
                self._check_label(edit, suspect.object_id) if suspect.object_id else self._check_place(edit, suspect)

    def check_at_random(self, count: int, seed: int) -> None:
        for object_id in random.Random(seed).sample(sorted(self._labels), count):
            with history.editing(self._project, "review", self._labels[object_id]["image_id"]) as edit:
                self._check_label(edit, object_id)

    def _check_label(self, edit: Edit, object_id: int) -> None:
        if error := self._wrong.get(self._labels[object_id]["source_id"]):
            self.errors_fixed += 1
            if error["kind"] == "spurious":
                edits.delete_object(edit, object_id)
                return
            edits.relabel_object(edit, object_id, self._class_ids[error["true_category_id"]])
            edits.move_object(edit, object_id, _corners(error))
        edits.set_state(edit, object_id, State.VERIFIED)

    def _check_place(self, edit: Edit, suspect: Suspect) -> None:
        for error in self._unlabelled:
            here = error["image"] == self._images[suspect.image_id]
            if here and iou(np.array(_corners(error)), np.array(suspect.corners)) >= 0.5:
                class_id = self._class_ids[error["true_category_id"]]
                edits.add_object(edit, suspect.image_id, class_id, _corners(error), State.VERIFIED)
                self._unlabelled.remove(error)
                self.errors_fixed += 1
                return
        review.keep(edit, suspect)
