"""A simulated reviewer, who knows the clean labels and answers through the product's own edits."""

import json
import random
from pathlib import Path

import numpy as np

from core.analysis.suspects import Suspect
from core.boxes import Corners, iou
from core.project import edits, history, review
from core.project.history import Edit
from core.project.runs import usable_run
from core.project.store import Project, State


def _corners(label: dict) -> Corners:
    x, y, width, height = label["bbox"]
    return x, y, x + width, y + height


class Reviewer:
    """Of the train split, whose noisy labels kept the clean file's annotation ids."""

    def __init__(self, project: Project, clean: Path, errors: Path) -> None:
        document, planted = json.loads(clean.read_text()), json.loads(errors.read_text())
        self._project, self.errors_fixed = project, 0
        self._images = {i: Path(image.name).name for i, image in project.images().items() if image.split == "train"}
        rows = project.db.execute("SELECT id, image_id, source_id FROM objects")
        self._labels = {row["id"]: row for row in rows if row["image_id"] in self._images}
        ids = {name: class_id for class_id, name in project.classes().items()}
        self._class_ids = {category["id"]: ids[category["name"]] for category in document["categories"]}
        self._truth = {label["id"]: label for label in document["annotations"]}
        self._wrong = {error["id"]: error["kind"] for error in planted if error["kind"] != "missing"}
        names = {image["id"]: Path(image["file_name"]).name for image in document["images"]}
        present = {row["source_id"] for row in self._labels.values()}
        self._unlabelled = [(names[each["image_id"]], each) for key, each in self._truth.items() if key not in present]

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
        source_id = self._labels[object_id]["source_id"]
        self.errors_fixed += source_id in self._wrong
        if self._wrong.get(source_id) == "spurious":
            edits.delete_object(edit, object_id)
        else:
            edits.relabel_object(edit, object_id, self._class_ids[self._truth[source_id]["category_id"]])
            edits.move_object(edit, object_id, _corners(self._truth[source_id]))
            edits.set_state(edit, object_id, State.VERIFIED)

    def _check_place(self, edit: Edit, suspect: Suspect) -> None:
        for name, true in self._unlabelled:
            if (
                name == self._images[suspect.image_id]
                and iou(np.array(_corners(true)), np.array(suspect.corners)) >= 0.5
            ):
                edits.add_object(
                    edit, suspect.image_id, self._class_ids[true["category_id"]], _corners(true), State.VERIFIED
                )
                self._unlabelled.remove((name, true))
                self.errors_fixed += 1
                return
        review.keep(edit, suspect)
