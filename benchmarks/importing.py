"""`swipenet import` on large synthetic datasets, beside supervision loading the same folders.

    python benchmarks/importing.py [--images 10000 100000] [--supervision PYTHON]
    python benchmarks/importing.py --round-trip DATASET...

PYTHON is the interpreter of an environment with supervision and OpenCV. The datasets stay in benchmarks/results. Times
are of whole commands, with the files in the system's cache. Run nothing beside it. Needs Linux.

--round-trip times nothing: it sends each dataset out and back through every format, and compares the labels.
Either way, it exits with 1 if a target is missed or not measured.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from harness import SWIPENET, kept, output, table

from core.events import Monitor
from core.formats import box_table, coco, voc, yolo
from core.formats.catalogue import FORMATS
from core.formats.dataset import Dataset, Label, Picture
from core.project.datasets import to_dataset
from core.project.store import Project

HERE = Path(__file__).parent
SIZE, BOXES_AN_IMAGE = (160, 120), 10
CLASSES = ("urchin", "scallop", "sea cucumber", "starfish", "crab")
SOURCES = {"voc": "voc", "yolo": "yolo", "coco": "labels.json", "csv": "labels.csv"}
MOST_SECONDS, MOST_MEGABYTES, LEAST_SPEEDUP, MOST_GROWTH, MOST_PIXELS_OFF = 60, 2000, 2, 1.2, 0.5


def build(work: Path, images: int) -> None:
    rng, pictures = np.random.default_rng(0), []
    (work / "images").mkdir(parents=True)
    for number in range(images):
        path = work / "images" / f"frame-{number:06}.jpg"
        layers = (cv2.resize(rng.normal(0, 20, (SIZE[1] // step, SIZE[0] // step, 3)), SIZE) for step in (20, 5))
        cv2.imwrite(str(path), np.clip(sum(layers) + 110, 0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 80])
        corners = rng.integers(0, np.subtract(SIZE, 30), (BOXES_AN_IMAGE, 2))
        widths = rng.permutation(20)[:BOXES_AN_IMAGE] + 8  # all different, so that no box repeats another
        boxes = np.hstack([corners, corners + np.column_stack([widths, rng.integers(8, 30, BOXES_AN_IMAGE)])])
        labels = [Label(CLASSES[rng.integers(len(CLASSES))], tuple(box)) for box in boxes.astype(float).tolist()]
        pictures.append(Picture(path, path.name, labels, size=SIZE, split="train"))
    for name, write in (("voc", voc.write), ("yolo", yolo.write), ("coco", coco.write), ("csv", box_table.write)):
        write(Dataset(dict.fromkeys(CLASSES), pictures), work / SOURCES[name], Monitor())


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    printed: str


def cost_of(*command: object) -> Cost:
    """Memory is the sum of the peaks of the command's processes."""
    peaks: dict[int, int] = {}
    start, before = time.monotonic(), os.times()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)
    while True:
        with suppress(subprocess.TimeoutExpired):
            printed, _ = process.communicate(timeout=0.2)
            break
        with suppress(OSError, IndexError):  # one of them has just ended
            children = "".join(file.read_text() for file in Path(f"/proc/{process.pid}/task").glob("*/children"))
            peaks = {pid: peaks[pid] for pid in peaks if pid != process.pid} | {
                pid: int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
                for pid in (process.pid, *map(int, children.split()))
            }
    if process.returncode:
        sys.exit(f"{command} failed.")
    cpu_seconds = sum(os.times()[2:4]) - sum(before[2:4])
    return Cost(time.monotonic() - start, cpu_seconds, sum(peaks.values()) / 1000, printed)


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def time_imports(sizes: list[int], results: Path, supervision: Path | None) -> list[list[object]]:
    rows: list[list[object]] = []
    seconds_an_image: dict[str, float] = {}
    for images in sorted(sizes):
        work, boxes = results / f"importing-{images}", images * BOXES_AN_IMAGE
        if not (work / "built.json").exists():
            shutil.rmtree(work, ignore_errors=True)
        kept(work / "built.json", lambda work=work, images=images: build(work, images))
        for name, source in SOURCES.items():
            title = f"{FORMATS[name].title}, {images:,} images"
            for file in (work / (source if FORMATS[name].suffix is None else "images")).rglob("*.*"):
                file.read_bytes()  # so that whoever goes first does not pay for the disk
            with tempfile.TemporaryDirectory(dir=work) as project:
                ours = cost_of(SWIPENET, "import", project, work / source)
                assert json.loads(output(SWIPENET, "info", project, "--json"))["boxes"] == boxes
            rows.append([f"{title}: s", ours.seconds, MOST_SECONDS, verdict(ours.seconds <= MOST_SECONDS)])
            rows.append([f"{title}: CPU s", ours.cpu_seconds])
            rows.append([f"{title}: MB", ours.megabytes, MOST_MEGABYTES, verdict(ours.megabytes < MOST_MEGABYTES)])
            growth = ours.seconds / images / seconds_an_image.setdefault(name, ours.seconds / images)
            if images > min(sizes):
                about = f"{title}: time an image, against {min(sizes):,}"
                rows.append([about, f"{growth:.2f}", MOST_GROWTH, verdict(growth <= MOST_GROWTH)])
            if name in ("voc", "yolo"):
                rows += beside_peer(title, ours, supervision, name, work / source, boxes, images == max(sizes))
    return rows


def beside_peer(
    title: str, ours: Cost, python: Path | None, name: str, folder: Path, boxes: int, is_target: bool
) -> list[list[object]]:
    about = f"{title}: times as fast as supervision"
    if python is None:
        return [[about, "", LEAST_SPEEDUP, "not measured"]]
    with tempfile.TemporaryDirectory() as flat:  # supervision reads one folder of images at a time
        if name == "yolo":
            for part, place in (("images", "images/train"), ("labels", "labels/train"), ("data.yaml", "data.yaml")):
                Path(flat, part).symlink_to(folder / place)
        peer = cost_of(python, HERE / "peers" / "supervision_loading.py", name, flat if name == "yolo" else folder)
    assert int(peer.printed) == boxes
    speedup = peer.seconds / ours.seconds
    judged = [LEAST_SPEEDUP, verdict(speedup >= LEAST_SPEEDUP)] if is_target else []
    return [[f"{title}: supervision, s", peer.seconds], [about, speedup, *judged]]


def labels_of(project: Path, source: Path) -> Dataset:
    output(SWIPENET, "import", project, source)
    with Project(project) as opened:
        dataset = to_dataset(opened)
    dataset.pictures.sort(key=lambda picture: picture.path.name)
    return dataset


def round_trips(source: Path) -> list[list[object]]:
    def outline(dataset: Dataset) -> object:
        names = [(p.path.name, p.size, p.split, [label.class_name for label in p.labels]) for p in dataset.pictures]
        return list(dataset.classes), names

    def corners(dataset: Dataset) -> np.ndarray:
        return np.array([label.corners for picture in dataset.pictures for label in picture.labels])

    rows: list[list[object]] = []
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        before = labels_of(work / "project", source)
        for name, (title, suffix) in FORMATS.items():
            output(SWIPENET, "export", work / "project", out := work / f"{name}{suffix or ''}", "--format", name)
            after = labels_of(work / f"from-{name}", out)
            off = np.abs(corners(after) - corners(before)).max() if outline(after) == outline(before) else np.inf
            about = f"{source.name}, {len(corners(before)):,} boxes, through {title}: most pixels off"
            rows.append([about, f"{off:.4f}", MOST_PIXELS_OFF, verdict(off <= MOST_PIXELS_OFF)])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--images", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--supervision", type=Path, metavar="PYTHON")
    parser.add_argument("--round-trip", type=Path, nargs="+", metavar="DATASET")
    parser.add_argument("--results", type=Path, default=HERE / "results")
    options = parser.parse_args()
    if options.round_trip:
        rows = [row for source in options.round_trip for row in round_trips(source)]
    else:
        rows = time_imports(options.images, options.results.resolve(), options.supervision)
    print(table(["", "Measured", "Target", ""], rows))
    sys.exit(int(any(row[3:] not in ([], ["met"]) for row in rows)))


if __name__ == "__main__":
    main()
