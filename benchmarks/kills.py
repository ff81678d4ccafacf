"""Kills the window while it edits, and the command line while it imports or exports, and looks for anything lost.

    python benchmarks/kills.py [--kills 200] [--seed 0]

Each kill is a SIGKILL at a random moment of the work, on synthetic data. Exits with 1 on any loss.
Needs Linux or macOS.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import count, cycle
from pathlib import Path

from PIL import Image

from core.formats.catalogue import FORMATS
from core.formats.discover import read_dataset
from core.project.store import Project, is_project

IMAGES, BOXES = 150, 40  # of a batch, and on each image
READY = "ready"
EDITING_SECONDS = 0.6


def edit_for_ever(folder: str, first: str) -> None:
    """Draws, relabels, deletes and undoes. Each box that the window has called saved, and will keep, is printed."""
    from app.main import started
    from core.project import edits

    window = started([])
    window.documents.open(Path(folder))
    session = window.studio.session
    print(READY, flush=True)
    for mark in count(int(first)):
        image_id, corners = session.image.id, (1.0, 1.0, 9 + mark / 1e6, 9.0)
        session.edit("add", lambda edit, a=image_id, b=corners: [edits.add_object(edit, a, 1, b)])
        session.edit("relabel", lambda edit: edits.relabel_object(edit, session.selected.id, 2))
        if window.statusBar().currentMessage() == "Saved: relabel":
            print(corners[2], flush=True)
        session.edit("delete", lambda edit: edits.delete_object(edit, session.objects[0].id))
        session.undo()
        session.step(1 if session.neighbour(1) else -IMAGES // 2)


def command(*arguments: str) -> None:
    import core.jobs.exporting  # so that kills fall in the work, and not in starting up
    import core.jobs.importing  # noqa: F401
    from core.cli.main import cli

    print(READY, flush=True)
    cli(arguments)


class Trial:
    def __init__(self, work: Path, seed: int) -> None:
        self.work, self.random, self.project = work, random.Random(seed), work / "project"
        self.confirmed: set[float] = set()
        self.tally: Counter[str] = Counter()
        self._formats, self._seconds, self._batches = cycle(FORMATS), {}, count()
        self._seconds["import"] = self._run("command", "import", self.project, self._batch())[1]

    def _batch(self) -> Path:
        folder = self.work / f"batch-{next(self._batches)}"
        folder.mkdir()
        for image in range(IMAGES):
            Image.frombytes("L", (64, 48), self.random.randbytes(64 * 48)).save(folder / f"{image}.png")
        document = {
            "images": [{"id": image, "file_name": f"{image}.png"} for image in range(IMAGES)],
            "categories": [{"id": 1, "name": "crab"}, {"id": 2, "name": "urchin"}],
            "annotations": [
                {"image_id": image, "category_id": 1, "bbox": [10 + box, 10, 8, 8]}
                for image in range(IMAGES)
                for box in range(BOXES)
            ],
        }
        (folder / "labels.json").write_text(json.dumps(document))
        return folder

    def _run(self, *arguments: object, within: float | None = None) -> tuple[list[str], float]:
        """The whole lines that it printed, and its seconds."""
        settings = {"QT_QPA_PLATFORM": "offscreen", "SWIPENET_PROJECTS": str(self.work / "settings")}
        line = [sys.executable, __file__, "--victim", *map(str, arguments)]
        with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, env=os.environ | settings) as victim:
            assert victim.stdout.readline().strip() == READY
            began = time.monotonic()
            if within:
                time.sleep(self.random.uniform(0, within))
                victim.kill()
            lines = victim.stdout.read().split("\n")[:-1]
        assert victim.returncode in (0, -9), f"{arguments} failed by itself"
        self.tally["kills"] += victim.returncode == -9
        return lines, time.monotonic() - began

    def _sound(self, folder: Path) -> dict:
        with Project(folder) as project:
            assert project.value("PRAGMA integrity_check") == "ok"
            assert project.value("PRAGMA foreign_key_check") is None
            kept = {row[0] for row in project.db.execute("SELECT x1 FROM objects WHERE class_id = 2")}
            assert folder != self.project or self.confirmed <= kept, "a confirmed edit is lost"
            return project.summary()

    def editing(self) -> None:
        first = 10_000 * self.tally["kills"]
        self.confirmed.update(map(float, self._run("edit", self.project, first, within=EDITING_SECONDS)[0]))
        self._sound(self.project)

    def importing(self) -> None:
        """Into a new project, or into a copy of the one that is being edited."""
        target, batch = self.work / "target", self._batch()
        before = self._sound(shutil.copytree(self.project, target)) if self.random.random() < 0.5 else Counter()
        self._run("command", "import", target, batch, within=self._seconds["import"])
        after = self._sound(target) if is_project(target) else Counter()
        gained = tuple(after[name] - before[name] for name in ("images", "boxes"))
        assert gained in ((0, 0), (IMAGES, IMAGES * BOXES)), "half an import"
        assert is_project(target) or not any(target.glob("*")), "a folder that is no project is left in the way"
        for folder in (target, batch):
            shutil.rmtree(folder, ignore_errors=True)

    def exporting(self) -> None:
        """To a new name, or over an earlier export."""
        name = next(self._formats)
        out = self.work / f"out-{name}{FORMATS[name].suffix or ''}"
        line = "command", "export", self.project, out, "--format", name, "--overwrite"
        seconds = self._run(*line)[1]
        whole = _boxes_in(out)
        if fresh := self.random.random() < 0.5:
            shutil.rmtree(out) if out.is_dir() else out.unlink()
        self._run(*line, within=seconds)
        assert (fresh and not out.exists()) or _boxes_in(out) == whole, "half an export"
        self._sound(self.project)


def _boxes_in(export: Path) -> int:
    return sum(len(picture.labels) for picture in read_dataset(export).pictures)


def main() -> None:
    if sys.argv[1:2] == ["--victim"]:
        {"edit": edit_for_ever, "command": command}[sys.argv[2]](*sys.argv[3:])
        return
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        trial, kinds = Trial(Path(work), options.seed), Counter()
        for step in cycle((trial.editing, trial.importing, trial.exporting)):
            if (before := trial.tally["kills"]) == options.kills:
                break
            step()
            kinds[step.__name__] += trial.tally["kills"] - before
    during = ", ".join(f"{kills} while {kind}" for kind, kills in kinds.items())
    print(f"{options.kills} kills ({during}): none of {len(trial.confirmed):,} confirmed edits lost, nothing half done")


if __name__ == "__main__":
    main()
