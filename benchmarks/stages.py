"""The projects that `commands.py` works on. Each chore finds its project as it was built."""

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import large_survey
import numpy as np
from harness import SWIPENET, kept, output

from core.events import Monitor
from core.formats import coco
from core.formats.dataset import Dataset
from core.formats.measuring import BLANK
from core.project.datasets import class_source_ids
from core.project.past_runs import usable_run
from core.project.store import FILE_NAME, Project

SHORTEST_RUN = "--epochs", 1, "--necma-rounds", 1, "--nlcma-rounds", 1, "--transformer", "none", "--device", "cpu"


def trained_on(source: Path, project: Path) -> None:
    output(SWIPENET, "import", project, source)
    output(SWIPENET, "train", project, *SHORTEST_RUN)
    shutil.rmtree(project / "cache")


def copied_from(original: Path, project: Path) -> None:
    shutil.copytree(original, project, ignore=shutil.ignore_patterns("backups"))


def large_survey_in(work: Path, project: Path) -> None:
    """`work` is where `window.py` keeps the same survey."""
    if not (work / "built.json").exists():
        shutil.rmtree(work, ignore_errors=True)
    kept(work / "built.json", lambda: large_survey.build(work, 100_000))
    copied_from(work / "project", project)
    with Project(project) as survey:  # these two are filler there, and `duplicates` and `report` read them
        survey.db.execute("UPDATE images SET fingerprint = substr(fingerprint, 1, ?)", (len(BLANK),))
        survey.db.execute("UPDATE runs SET model = json_set(model, '$.input_size', json('[512, 288]'))")


class Stage:
    def __init__(self, work: Path, make: Callable[[Path], None]) -> None:
        """`make` builds a project with a run in the folder that it is given."""
        self.work, self.project, self.out, self._as_built = work, work / "project", work / "out", work / "as-built"
        self.predictions = work / "predictions.json"
        kept(work / "built.json", lambda: self._build(make))
        self.reset()

    def _build(self, make: Callable[[Path], None]) -> None:
        shutil.rmtree(self.work, ignore_errors=True)
        make(self.project)
        with Project(self.project) as project:
            snapshot, pictures = usable_run(project).snapshot, project.pictures()
            image_ids = snapshot.images_in("val")
            labels = snapshot.objects.on_images(image_ids)
            placed = replace(
                labels,
                image_ids=np.searchsorted(image_ids, labels.image_ids),
                class_ids=np.searchsorted(list(project.classes()), labels.class_ids),
            )
            validation = Dataset(class_source_ids(project), [pictures[each] for each in image_ids.tolist()])
        coco.write_detections(validation, placed, self.predictions, Monitor())
        copied_from(self.project, self._as_built)

    def reset(self) -> None:
        shutil.rmtree(self.out, ignore_errors=True)
        now, as_built = self.project / FILE_NAME, self._as_built / FILE_NAME
        if not now.exists() or now.stat().st_mtime_ns != as_built.stat().st_mtime_ns:
            shutil.rmtree(self.project, ignore_errors=True)
            copied_from(self._as_built, self.project)
            with now.open("r+b") as file:  # or the chore's first commit would wait for the whole copy to be written
                os.fsync(file.fileno())

    def lose_images(self) -> None:
        with Project(self.project) as project:
            project.db.execute("UPDATE images SET path = 'moved' || path")

    def every_tenth_image(self) -> list[int]:
        with Project(self.project) as project:
            return list(project.images())[::10]

    def unlabel_some(self) -> None:
        """Every tenth image becomes one that has no labels, and that the run has not seen."""
        chosen, image_ids = "IN (SELECT value FROM json_each(?))", (json.dumps(self.every_tenth_image()),)
        with Project(self.project) as project:
            for table in ("objects", "predictions"):
                project.db.execute(f"DELETE FROM {table} WHERE image_id {chosen}", image_ids)
            project.db.execute(f"UPDATE images SET status = 'unlabelled' WHERE id {chosen}", image_ids)
