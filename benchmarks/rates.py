"""Images a second from files to detections, for our models and for YOLO11n."""

import json
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cells import Bench, copy_of
from copies import image_count, resized
from harness import SWIPENET, kept, newest_run, output, scored

FEW, TIMES_MORE = 8, 5
LONG_SECONDS = 20  # against which the changes in a command's start-up time are small


def _rates(bench: Bench, work: Path, detect: Callable[[Path, Path], object]) -> dict[str, Any]:
    """`detect` runs a command on a folder, and writes a file. That of the test images is left as found.json.

    The steady rate comes from the difference between two numbers of files, which takes out the start-up.
    """

    def seconds(count: int, found: Path) -> float:
        images = resized(bench.data / "test.json", work / "files", count).with_name("images")
        started = time.monotonic()
        detect(images, found)
        taken = time.monotonic() - started
        if len(json.loads(found.read_text())["images"]) != count:
            raise RuntimeError(f"{found} does not have all {count} images.")
        shutil.rmtree(work / "files")
        return taken

    count = image_count(bench.data / "test.json")
    seconds(1, work / "other.json")  # brings the program and its model into the system's file cache
    whole = seconds(count, work / "found.json")
    other = FEW if whole > LONG_SECONDS else TIMES_MORE * count
    steady = (other - count) / (seconds(other, work / "other.json") - whole)
    return {"images": count, "seconds": whole, "whole": count / whole, "steady": steady, "steady_against": other}


def distil(bench: Bench, name: str, trained: str, *choices: object) -> dict[str, Any]:
    project = copy_of(bench.folder / trained / "project", bench.folder / name)
    started = time.monotonic()
    output(SWIPENET, "distil", project, "--run", 1, "--device", bench.device, *choices)
    return {"seconds": time.monotonic() - started, "run": newest_run(project)}


def ours(bench: Bench, trained: str) -> dict[str, Any]:
    """Of the newest run in that cell's project. The detections that are timed are those that are scored."""
    work = bench.folder / trained
    choices = "--run", newest_run(work / "project")["id"], "--device", bench.device, "--overwrite"

    def detect(images: Path, found: Path) -> None:
        output(SWIPENET, "predict", work / "project", images, "--out", found, *choices)

    rates = _rates(bench, work, detect)
    return rates | {"test": scored(bench.tools, "detections", bench.data / "test.json", work / "found.json")}


def yolo(bench: Bench, way: str, size: list[int]) -> dict[str, Any]:
    """Kept by the input's size, so that distilling again does not time the peer again."""
    work = bench.folder / "yolo11n-{}x{}".format(*size)

    def peer(*arguments: object) -> None:
        bench.peer("yolo", work, *size, *arguments, script="yolo11n")

    def measure() -> dict[str, Any]:
        if not (work / "yolo11n.onnx").exists():
            work.mkdir(parents=True, exist_ok=True)
            peer("make", len(json.loads((bench.data / "test.json").read_text())["categories"]))
        return _rates(bench, work, lambda images, found: peer(way, images, found))

    return kept(work / f"{way}.json", measure)
