"""Train on noisy labels through the command line, and score the result with independent scripts.

    python benchmarks/noisy_labels.py DATA TOOLS [--minutes 10] [--seeds 1 2 3]

DATA holds clean COCO files: train.json, val.json and test.json. TOOLS holds add_noise.py, score_detections.py and
score_suspects.py. Noise goes into train and val. Each finished seed is kept in benchmarks/results, so the benchmark
can be stopped and continued. Run nothing beside it. Exits with 1 if a target is missed. Needs Linux or macOS.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

from harness import SWIPENET, kept, newest_run, noisy_project, output, parser_for, test_scores


def measure(data: Path, tools: Path, work: Path, minutes: float, seed: int, device: str) -> dict[str, Any]:
    project = noisy_project(data, tools, work, "--mixed", 0.2, "--seed", seed)

    def suspects() -> dict[str, Any]:
        output(SWIPENET, "suspects", project, "--split", "train", "--out", work / "suspects.json")
        scorer = tools / "score_suspects.py"
        return json.loads(output(sys.executable, scorer, work / "train-errors.json", work / "suspects.json"))

    result: dict[str, Any] = {}
    command = [SWIPENET, "train", project, "--minutes", minutes, "--seed", seed, "--device", device]
    started = time.monotonic()
    training = subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True)
    for line in training.stderr or ():
        print(f"{time.monotonic() - started:5.0f} s  {line}", end="", file=sys.stderr)
        if line.startswith("Round 1 ("):
            result["first_suspects_ap"] = suspects()["ap"]
            result["first_suspects_seconds"] = round(time.monotonic() - started, 1)
    _, status, usage = os.wait4(training.pid, 0)
    if status:
        sys.exit("Training failed.")
    result["seconds"] = round(time.monotonic() - started, 1)
    result["peak_gb"] = round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, 2)
    result["suspects"] = suspects()
    return result | {"test": test_scores(data, tools, project, device), "run": newest_run(project)}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1], help="each seeds the noise and the training")
    options = parser.parse_args()

    missed = False
    for seed in options.seeds:
        file = options.results / f"{options.data.name}-{options.device}-{options.minutes:g}min-seed{seed}.json"
        with tempfile.TemporaryDirectory() as work:
            measuring = partial(measure, options.data, options.tools, Path(work), options.minutes, seed, options.device)
            result = kept(file, measuring)
        print(f"Seed {seed} ({file})\n  {result['test']}\n  {result['suspects']}")
        for name, value, least, most in (
            ("seconds", result["seconds"], 0, 60 * options.minutes),
            ("seconds to the first suspects", result["first_suspects_seconds"], 0, 180),
            ("peak memory, GB", result["peak_gb"], 0, 4),
            ("test AP50", result["test"]["ap50"], 48, 100),
            ("suspects AP", result["suspects"]["ap"], 0.7, 1),
        ):
            met = least <= value <= most
            missed |= not met
            print(f"  {name}: {value} (target {least:g} to {most:g}: {'met' if met else 'MISSED'})")
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
