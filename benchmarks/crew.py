"""Two processes under torchrun beside one, with the same batch in all, on noisy labels.

    python benchmarks/crew.py DATA TOOLS [--seeds 2]

DATA and TOOLS are as for noisy_labels.py. Each run is two short rounds without the transformer, on mixed-20.
"""

import shutil
import sys
from pathlib import Path

from harness import SWIPENET, kept, noisy_project, output, parser_for, scored, table, test_scores

LAUNCHES = {1: (), 2: (Path(sys.executable).with_name("torchrun"), "--nproc-per-node=2", "--no-python")}
SHORT = "--epochs", 4, "--necma-rounds", 1, "--nlcma-rounds", 1, "--transformer", "none", "--fresh"


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    folder = options.results.resolve() / f"crew-{options.data.name}-{options.device}"
    shutil.rmtree(work := folder / "work", ignore_errors=True)
    project = noisy_project(options.data, options.tools, work, "--mixed", 0.2, "--seed", 1)

    def measure(processes: int, seed: int) -> dict:
        output(*LAUNCHES[processes], SWIPENET, "train", project, *SHORT, "--seed", seed, "--device", options.device)
        output(SWIPENET, "suspects", project, "--split", "train", "--out", work / "suspects.json", "--overwrite")
        suspects = scored(options.tools, "suspects", work / "train-errors.json", work / "suspects.json")
        return {"test": test_scores(options.data, options.tools, project, options.device), "suspects": suspects}

    rows: list[list[object]] = []
    for seed in range(1, options.seeds + 1):
        for processes in (2, 1):
            result = kept(folder / f"{processes}-{seed}.json", lambda p=processes, s=seed: measure(p, s))
            rows.append([processes, seed, result["test"]["ap50"], f"{result['suspects']['ap']:.2f}"])
    print(table(["Processes", "Seed", "Test AP50", "Suspects AP"], sorted(rows, key=str)))


if __name__ == "__main__":
    main()
