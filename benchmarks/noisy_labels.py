"""Train on noisy labels through the command line, and score the result with independent scripts.

    python benchmarks/noisy_labels.py DATA TOOLS [--minutes 10] [--seeds 1 2 3]

DATA holds clean COCO files: train.json, val.json and test.json. TOOLS holds add_noise.py, score_detections.py and
score_suspects.py. Noise goes into train and val. Each finished seed is kept in benchmarks/results, so the benchmark
can be stopped and continued. Run nothing beside it. Exits with 1 if a target is missed. Needs Linux or macOS.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

SWIPENET = Path(sys.executable).with_name("swipenet")


def output(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def measure(data: Path, tools: Path, work: Path, minutes: float, seed: int, device: str) -> dict[str, Any]:
    project = work / "project"
    for split in ("train", "val"):
        noise = "--mixed", 0.2, "--seed", seed, "--errors", work / f"{split}-errors.json"
        output(sys.executable, tools / "add_noise.py", data / f"{split}.json", work / f"{split}.json", *noise)
        output(SWIPENET, "import", project, work / f"{split}.json", "--split", split)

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
    output(SWIPENET, "predict", project, data / "test.json", "--out", work / "found.json", "--device", device)
    scorer = tools / "score_detections.py"
    result["test"] = json.loads(output(sys.executable, scorer, data / "test.json", work / "found.json"))
    result["run"] = json.loads(output(SWIPENET, "info", project, "--json"))["runs"][-1]
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("tools", type=Path)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1], help="each seeds the noise and the training")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--results", type=Path, default=Path(__file__).with_name("results"))
    options = parser.parse_args()
    data, tools = options.data.resolve(), options.tools.resolve()
    options.results.mkdir(parents=True, exist_ok=True)

    missed = False
    for seed in options.seeds:
        kept = options.results / f"{data.name}-{options.device}-{options.minutes:g}min-seed{seed}.json"
        if not kept.exists():
            with tempfile.TemporaryDirectory() as work:
                kept.write_text(json.dumps(measure(data, tools, Path(work), options.minutes, seed, options.device)))
        result = json.loads(kept.read_text())
        print(f"Seed {seed} ({kept})\n  {result['test']}\n  {result['suspects']}")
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
