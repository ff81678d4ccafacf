"""What each idea in the default training is worth: the same run with one of them taken out.

    python benchmarks/ablations.py DATA TOOLS [--epochs 5] [--seed 7] [--only NAME ...]

DATA holds clean COCO files: train.json and val.json. TOOLS holds add_noise.py. The figures are AP50 on the clean
validation labels, which no run here makes a choice on; the test split is not touched. Epochs are fixed, so several of
these can run side by side, once one has made the cache. Each finished run is kept in benchmarks/results.
"""

import os
import shutil
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from statistics import mean
from typing import Any
from unittest.mock import patch

from cells import NOISE
from harness import kept, noisy_project, parser_for, table

from core.analysis import ensemble
from core.analysis.metrics import average_precision
from core.analysis.repairs import Repairs
from core.boxes import Boxes
from core.events import Monitor
from core.jobs.training import train
from core.models.anchors import Anchors, FittedAnchors
from core.project.past_runs import usable_run
from core.project.snapshot import Snapshot
from core.project.store import Project
from core.settings import TrainSettings
from core.training import cached, planning, repairing, trainer

ALONE, ROUNDS = {"paradigm": "plain"}, {"necma_rounds": 2, "nlcma_rounds": 1}


def without_repair(part: str) -> AbstractContextManager:
    def repairs(objects: Boxes, inquiry: Any) -> Repairs:
        made = Repairs(objects, inquiry)
        if part == "unlabelled":
            made.unlabelled = Boxes.of()
        elif part == "credibility":
            made.credibility[:] = 1
        else:
            made.objects = replace(made.objects, **{part: getattr(objects, part)})
        return made

    return patch.object(trainer, "Repairs", repairs)


RUNS: dict[str, tuple[str, dict[str, Any], AbstractContextManager]] = {
    "detector": ("clean", ALONE, nullcontext()),
    "no-transformer": ("clean", ALONE | {"transformer": "none"}, nullcontext()),
    "no-task-alignment": ("clean", ALONE, patch.object(FittedAnchors, "_GUIDED_FROM", 2)),
    "no-warps": ("clean", ALONE, patch.object(cached, "_WARP_UNTIL", 0)),
    "no-transformer-or-warps": ("clean", ALONE | {"transformer": "none"}, patch.object(cached, "_WARP_UNTIL", 0)),
    "no-mirror": ("clean", ALONE, patch.object(planning, "VIEW_COUNT", 1)),
    "repairs": ("mixed-60", ROUNDS, nullcontext()),
    "no-class-repair": ("mixed-60", ROUNDS, without_repair("class_ids")),
    "no-weights": ("mixed-60", ROUNDS, without_repair("credibility")),
    "no-sparing-of-unlabelled": ("mixed-60", ROUNDS, without_repair("unlabelled")),
    "no-boost": ("mixed-60", ROUNDS, patch.object(repairing, "_boost", lambda *_: 1)),
    "no-class-competition": ("mixed-60", ROUNDS, patch.object(FittedAnchors, "detect", Anchors.detect)),
    "box-repairs": ("box-40", ROUNDS, nullcontext()),
    "no-box-repair": ("box-40", ROUNDS, without_repair("xyxy")),
}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--epochs", type=int, default=5, help="in each round")
    parser.add_argument("--seed", type=int, default=7, help="of the noise and the training")
    parser.add_argument("--only", nargs="+", choices=RUNS, default=RUNS)
    options = parser.parse_args()
    work = options.results.resolve() / f"ablations-{options.data.name}-{options.device}-{options.epochs}-{options.seed}"
    common = {"epochs": options.epochs, "seed": options.seed, "device": options.device}
    clean = work / "shared" / "project"

    def prepare() -> int:
        noisy_project(options.data, options.tools, clean.parent)
        return train(Monitor(), clean, TrainSettings(**common | ALONE | {"epochs": 1})).run_id

    def measure(name: str) -> dict[str, list[float]]:
        noise, choices, change = RUNS[name]
        shutil.rmtree(work / name, ignore_errors=True)
        planted = (*NOISE[noise], "--seed", options.seed) if NOISE[noise] else ()
        folder = noisy_project(options.data, options.tools, work / name, *planted)
        shutil.copytree(clean / "cache", folder / "cache", copy_function=os.link)
        with change:
            train(Monitor(), folder, TrainSettings(**common | choices))
        with Project(folder) as project, Project(clean) as truth:
            run, labels = usable_run(project), Snapshot.take(truth)
            each = {number: run.detections(number, labels.images_in("val")) for number in run.members}
        wanted = labels.objects[labels.counted_in("val")]
        fused = {fusion: ensemble.fuse(each, run.members, fusion) for fusion in ("wbf", "nms")}
        return {key: [100 * ap for ap in average_precision(found, wanted).values()] for key, found in fused.items()}

    kept(work / "prepared.json", prepare)
    rows: list[list[object]] = []
    for name in options.only:
        result = kept(work / f"{name}.json", partial(measure, name))
        by_class = ", ".join(f"{ap:.0f}" for ap in result["wbf"])
        rows.append([name, RUNS[name][0], mean(result["wbf"]), by_class, mean(result["nms"])])
    print(table(["Run", "Labels", "AP50", "By class", "Fused by NMS"], rows))


if __name__ == "__main__":
    main()
