"""What OA-MIL gains over plain training when every box is inaccurate, in the same time.

    python benchmarks/oa_mil.py DATA TOOLS [--minutes 5] [--seeds 1] [--detectors swipenet retinanet faster-rcnn]

DATA holds clean COCO files: train.json, val.json and test.json. TOOLS holds add_noise.py and score_detections.py.
Box noise of 40% goes into train and val. The features are cached first, outside the budget, so that both sides spend
theirs on training. Each finished run is kept in benchmarks/results. Run nothing beside it. Exits with 1 if SWIPENET
misses its target.
"""

import sys
import time
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

from harness import SWIPENET, kept, newest_run, noisy_project, output, parser_for, table, test_scores

LEAST_GAIN = 10


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1], help="each seeds the noise and the training")
    parser.add_argument("--detectors", nargs="+", default=["swipenet", "retinanet", "faster-rcnn"])
    options = parser.parse_args()

    def prepare(work: Path, seed: int) -> str:
        project = noisy_project(options.data, options.tools, work, "--box", 0.4, "--seed", seed)
        return output(SWIPENET, "train", project, "--paradigm", "plain", "--epochs", 1, "--device", options.device)

    def measure(project: Path, seed: int, *choices: object) -> dict[str, Any]:
        common = "--paradigm", "plain", "--minutes", options.minutes, "--seed", seed, "--device", options.device
        started = time.monotonic()
        output(SWIPENET, "train", project, *common, *choices)
        result = {"seconds": time.monotonic() - started, "run": newest_run(project)}
        return result | {"test": test_scores(options.data, options.tools, project, options.device)}

    rows: list[list[object]] = []
    gains: dict[str, list[float]] = {detector: [] for detector in options.detectors}
    for seed in options.seeds:
        work = options.results.resolve() / f"oa-mil-{options.data.name}-{options.device}-{seed}"
        kept(work / "prepared.json", partial(prepare, work, seed))
        for detector in options.detectors:
            without, with_it = (
                kept(
                    work / f"{detector}-{options.minutes:g}min{''.join(flag)}.json",
                    partial(measure, work / "project", seed, "--detector", detector, *flag),
                )
                for flag in ((), ("--oa-mil",))
            )
            gains[detector].append(with_it["test"]["ap50"] - without["test"]["ap50"])
            for title, result, gain in (("Plain", without, ""), ("OA-MIL", with_it, gains[detector][-1])):
                epochs, test = result["run"]["rounds"][0]["epochs"], result["test"]
                rows.append([detector, seed, title, round(result["seconds"]), epochs, test["ap"], test["ap50"], gain])
    print(table(["Detector", "Seed", "Training", "Seconds", "Epochs", "COCO AP", "AP50", "Gain in AP50"], rows))
    if gains.get("swipenet") and mean(gains["swipenet"]) < LEAST_GAIN:
        sys.exit(f"MISSED: SWIPENET should gain {LEAST_GAIN} AP50.")


if __name__ == "__main__":
    main()
