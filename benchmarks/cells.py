"""The measurements behind `noisy_labels.py`, on which `speed.py` builds: timed runs, peers and simulated reviewers."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import SWIPENET, newest_run, noisy_project, output, peak_gb, scored, test_scores
from reviewer import Reviewer

from core.project.store import Project

NOISE = {"clean": (), "mixed-20": ("--mixed", 0.2), "mixed-60": ("--mixed", 0.6), "box-40": ("--box", 0.4)}
REVIEWED, MINUTES_AFTER_REVIEW = 300, 2
# Each peer goes into a folder of its own, and shares only torch and the like, so that both sides run on the same build.
PEERS = {
    "yolo": (
        "ultralytics==8.4.*",
        "ultralytics-thop",
        "polars",
        "polars-runtime-32",
        "psutil",
        "requests",
        "urllib3",
        "charset-normalizer",
        "onnxslim",
    ),
    "objectlab": ("cleanlab==2.9.*", "pandas", "termcolor"),
}


def _link(source: Path, copy: Path) -> None:
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(source, copy, copy_function=os.link)


def copy_of(project: Path, work: Path) -> Path:
    """In `work`, which is emptied first. The cached features are linked."""
    shutil.rmtree(work, ignore_errors=True)
    copy = shutil.copytree(project, work / "project", ignore=shutil.ignore_patterns("cache"))
    _link(project / "cache", copy / "cache")
    return copy


@dataclass(frozen=True)
class Bench:
    data: Path
    tools: Path
    folder: Path
    minutes: float
    device: str
    share_cache: bool = False

    def project(self, name: str, noise: str, seed: int) -> Path:
        shutil.rmtree(self.folder / name, ignore_errors=True)
        options = (*NOISE[noise], "--seed", seed) if NOISE[noise] else ()
        return noisy_project(self.data, self.tools, self.folder / name, *options)

    @property
    def _shared(self) -> Path:
        return self.folder / f"features-{self.data.name}"

    def _lend_cache(self, project: Path) -> float:
        """Returns what the run is charged for it: all the seconds that the first run spent outside its rounds."""
        if not (self.share_cache and (self._shared / "seconds").exists()):
            return 0.0
        _link(self._shared / "cache", project / "cache")
        return float((self._shared / "seconds").read_text())

    def suspects(self, project: Path) -> dict[str, Any]:
        file = project.with_name("suspects.json")
        output(SWIPENET, "suspects", project, "--split", "train", "--out", file, "--overwrite")
        return scored(self.tools, "suspects", project.with_name("train-errors.json"), file)

    def run(self, name: str, noise: str, seed: int, *choices: object) -> dict[str, Any]:
        """The seed is that of the noise and of the training."""
        project = self.project(name, noise, seed)
        result: dict[str, Any] = {"charged": self._lend_cache(project)}
        minutes = self.minutes - result["charged"] / 60
        command = SWIPENET, "train", project, "--minutes", minutes, "--seed", seed, "--device", self.device
        started = time.monotonic()
        training = subprocess.Popen(list(map(str, (*command, *choices))), stderr=subprocess.PIPE, text=True)
        for line in training.stderr or ():
            print(f"{name} {time.monotonic() - started:5.0f} s  {line}", end="", file=sys.stderr)
            if line.startswith("Round 1 (") and noise == "mixed-20":
                result["first_suspects"] = self.suspects(project) | {"seconds": time.monotonic() - started}
        result["peak_gb"] = peak_gb(training)
        result |= {"seconds": time.monotonic() - started + result["charged"], "run": newest_run(project)}
        if self.share_cache and not result["charged"]:
            _link(project / "cache", self._shared / "cache")
            outside_rounds = result["seconds"] - sum(each["seconds"] for each in result["run"]["rounds"])
            (self._shared / "seconds").write_text(str(outside_rounds))
        if noise.startswith("mixed"):
            result["suspects"] = self.suspects(project)
        if noise == "box-40":
            file = project.with_name("repaired.json")
            output(SWIPENET, "export", project, file, "--split", "train", "--repaired")
            result["repairs"] = scored(self.tools, "repairs", project.with_name("train-errors.json"), file)
        if name != "mixed-60":  # which the reviewers go on from
            shutil.rmtree(project / "cache", ignore_errors=True)
        return result | {"test": test_scores(self.data, self.tools, project, self.device)}

    def review(self, name: str, at_random: bool) -> dict[str, Any]:
        source = self.folder / "mixed-60"
        project = copy_of(source / "project", self.folder / name)
        with Project(project) as opened:
            reviewer = Reviewer(opened, self.data / "train.json", source / "train-errors.json")
            reviewer.check_at_random(REVIEWED, seed=1) if at_random else reviewer.answer_suspects(REVIEWED)
        output(SWIPENET, "train", project, "--minutes", MINUTES_AFTER_REVIEW, "--seed", 1, "--device", self.device)
        test = test_scores(self.data, self.tools, project, self.device)
        return {"errors_fixed": reviewer.errors_fixed, "test": test, "run": newest_run(project)}

    def peer(self, peer: str, *arguments: object, script: str | None = None) -> None:
        site, wanted = self.folder.parent / "peers" / peer, " ".join((sys.implementation.cache_tag, *PEERS[peer]))
        if not (installed := site / "installed.txt").exists() or installed.read_text() != wanted:
            shutil.rmtree(site, ignore_errors=True)
            output(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, *PEERS[peer])
            installed.write_text(wanted)
        command = sys.executable, Path(__file__).with_name("peers") / f"{script or peer}.py", *arguments
        subprocess.run(
            list(map(str, command)), check=True, stdout=sys.stderr, env=os.environ | {"PYTHONPATH": str(site)}
        )

    def yolo(self, name: str, noise: str) -> dict[str, Any]:
        work = self.project(name, noise, 1).parent
        labels = [(work if NOISE[noise] else self.data) / f"{split}.json" for split in ("train", "val")]
        self.peer("yolo", *labels, self.data / "test.json", work, self.minutes)
        return {"test": scored(self.tools, "detections", self.data / "test.json", work / "found.json")}

    def cleanlab(self) -> dict[str, Any]:
        """On our own ensemble's predictions, at the best of several thresholds."""
        work, results = self.folder / "mixed-20", []
        labels, found, suspects = work / "train.json", work / "on-train.json", work / "cleanlab.json"
        output(
            SWIPENET,
            "predict",
            work / "project",
            labels,
            "--out",
            found,
            "--overwrite",
            "--min-score",
            0.1,
            "--device",
            self.device,
        )
        for threshold in (0.2, 0.3, 0.4, 0.5, 0.6):
            self.peer("objectlab", labels, found, threshold, suspects)
            results.append(
                scored(self.tools, "suspects", work / "train-errors.json", suspects) | {"threshold": threshold}
            )
        return {"suspects": max(results, key=lambda result: result["ap"])}
