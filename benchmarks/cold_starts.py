"""How soon a fresh project has an accurate detector, and useful suspects."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from cells import Bench
from harness import SWIPENET, kept, output, test_scores

from core.project.runs import RunHeading
from core.project.store import Project

USEFUL_AP = 0.7


class Refused(Exception):
    """The time is too short for a run."""


def _rounds_stored(bench: Bench, project: Path, *choices: object) -> Iterator[float]:
    """Trains, and yields the seconds from the process's start to each round. Closing it stops the training."""
    command = list(map(str, (SWIPENET, "train", project, "--device", bench.device, *choices)))
    started = time.monotonic()
    with subprocess.Popen(command, stdout=sys.stderr, stderr=subprocess.PIPE, text=True) as training:
        try:
            for line in training.stderr or ():
                seconds = time.monotonic() - started
                print(f"{seconds:5.0f} s  {line}", end="", file=sys.stderr)
                if re.match(r"Round \d+ \(", line):
                    yield seconds
                elif line.startswith("Error:") and "budget is too little" in line:
                    raise Refused(line.removeprefix("Error:").strip())
            if training.wait():
                raise subprocess.CalledProcessError(training.returncode, command)
        finally:
            training.kill()


def timed_run(bench: Bench, name: str, minutes: float) -> dict[str, Any]:
    """On clean labels. It is scored afterwards, so that nothing runs beside it."""
    project = bench.project(name, "clean", 1)
    try:
        stored = list(_rounds_stored(bench, project, "--minutes", minutes))
    except Refused as refusal:
        return {"rounds": [], "refusal": str(refusal)}
    with Project(project) as opened:
        ensembles = [[number for number, _ in each["members"]] for each in RunHeading(opened, 1).summaries]
    return {"rounds": [{"seconds": at, "members": members} for at, members in zip(stored, ensembles, strict=True)]}


def catch_up(bench: Bench, name: str, run: dict[str, Any], ap50: float) -> dict[str, Any]:
    """Scores the ensemble as it stood after each of a timed run's rounds, until it has that test AP50."""
    project, rounds = bench.folder / name / "project", []

    def scores(members: str) -> dict[str, Any]:
        output(SWIPENET, "run", project, 1, "--members", members)
        try:
            return test_scores(bench.data, bench.tools, project, bench.device)
        finally:
            output(SWIPENET, "run", project, 1, "--members", "auto")

    for each in run["rounds"]:
        members = ",".join(map(str, sorted(each["members"])))
        rounds.append(each | kept(project.with_name(f"members-{members}.json"), partial(scores, members)))
        if rounds[-1]["ap50"] >= ap50:
            break
    return run | {"rounds": rounds}


def first_suspects(bench: Bench, name: str) -> dict[str, Any]:
    """Scoring a round that falls short takes a little from the next one, which counts against us."""
    project, rounds = bench.project(name, "mixed-20", 1), []
    with closing(_rounds_stored(bench, project)) as stored:
        for seconds in stored:
            rounds.append({"seconds": seconds} | bench.suspects(project))
            if rounds[-1]["ap"] >= USEFUL_AP:
                break
    return {"rounds": rounds}
