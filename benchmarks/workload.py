"""How much work training does: after label edits, and as the images grow in number."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from cells import Bench, copy_of
from copies import image_count, resized
from harness import SWIPENET, output, peak_gb

from core.project import edits, history
from core.project.store import Project

WITNESS = Path(__file__).with_name("witness.py")
EDITED_IMAGES, NEW_IMAGES = 30, 4
VALIDATION_IMAGES = 16  # few, as their fixed cost would flatter the larger dataset


def notes_of(work: Path, rank: int = 0) -> dict[str, Any]:
    return json.loads((work / f"rank-{rank}.json").read_text())


def _witnessed(bench: Bench, project: Path, *choices: object) -> dict[str, Any]:
    command = sys.executable, WITNESS, project.parent, "train", project, "--device", bench.device, *choices
    peak = peak_gb(subprocess.Popen(list(map(str, command)), stdout=sys.stderr))
    return notes_of(project.parent) | {"peak_gb": peak}


def _edit_labels(project: Project) -> None:
    images = [i for i, image in project.images().items() if image.split == "train" and project.count_on(i)]
    for turn, image_id in enumerate(images[:EDITED_IMAGES]):
        label = project.objects_on(image_id)[0]
        left, top, right, bottom = label.corners
        smaller = left, top, (left + right) / 2, (top + bottom) / 2
        with history.editing(project, "review", image_id) as edit:
            match turn % 3:
                case 0:
                    edits.move_object(edit, label.id, smaller)
                case 1:
                    edits.add_object(edit, image_id, label.class_id, smaller)
                case _:
                    edits.delete_object(edit, label.id)


def after_edits(bench: Bench, name: str, trained: str) -> dict[str, Any]:
    """One more round. A few images are new, and the passes on them show that passes are being counted."""
    project = copy_of(bench.folder / trained / "project", bench.folder / name)
    with Project(project) as opened:
        old = {image.path.name for image in opened.images().values()}
        _edit_labels(opened)
    added = resized(bench.data / "test.json", project.with_name("new"), NEW_IMAGES)
    output(SWIPENET, "import", project, added, "--split", "train")
    passes = _witnessed(bench, project, "--epochs", 1, "--necma-rounds", 1, "--nlcma-rounds", 0)["passes"]
    shutil.rmtree(project / "cache")
    on_old = sum(count for image, count in passes.items() if image in old)
    if not (on_new := sum(passes.values()) - on_old):
        raise RuntimeError("No pass on the new images was seen, so those on the old ones cannot be counted either.")
    return {"on_old": on_old, "on_new": on_new}


def scaled(bench: Bench, name: str, times: int, epochs: int) -> dict[str, Any]:
    """With `times` as many training images. The seconds are those of training alone, and the memory is the run's."""
    work = bench.folder / name
    counts = {"train": times * image_count(bench.data / "train.json"), "val": VALIDATION_IMAGES}
    shutil.rmtree(work, ignore_errors=True)
    try:
        for split, count in counts.items():
            labels = resized(bench.data / f"{split}.json", work / split, count)
            output(SWIPENET, "import", work / "project", labels, "--split", split)
        notes = _witnessed(bench, work / "project", "--transformer", "none", "--paradigm", "plain", "--epochs", epochs)
        cache_gb = sum(file.stat().st_size for file in (work / "project" / "cache").rglob("*")) / 1e9
    finally:
        shutil.rmtree(work, ignore_errors=True)
    (only,) = notes["rounds"]
    figures = {"images": only["images"], "epoch_seconds": only["seconds"] / only["epochs"]}
    return figures | {"peak_gb": notes["peak_gb"], "cache_gb": cache_gb}
