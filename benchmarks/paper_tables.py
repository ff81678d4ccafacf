"""Our versions of the SWIPENET paper's Tables I, II and V, beside two controls at equal compute.

    python benchmarks/paper_tables.py DATA TOOLS [--epochs 5] [--seed 1]

DATA holds clean COCO files: train.json, val.json and test.json. TOOLS holds add_noise.py. Mixed noise goes into train
and val, and the figures are VOC AP50 on the clean test labels, as in the paper. Epochs are fixed, so other work on the
machine changes the time but not the figures. The project and each finished run are kept in benchmarks/results: the
benchmark can be stopped and continued, and the project opens in the window.
"""

import json
import time
from functools import partial
from statistics import mean, stdev
from typing import Any

from harness import SWIPENET, kept, newest_run, noisy_project, output, parser_for, table

NECMA_ROUNDS, NLCMA_ROUNDS = 3, 5
ROUNDS = NECMA_ROUNDS + NLCMA_ROUNDS
ABLATION_SEEDS = 3
RUNS = {  # a title, a round's length against --epochs, the paradigm, and further options
    "cma": ("CMA", 1, "cma", "--necma-rounds", NECMA_ROUNDS, "--nlcma-rounds", NLCMA_ROUNDS),
    "ma": ("MA", 1, "ma", "--rounds", ROUNDS),
    "curriculum": ("Curriculum", 1, "curriculum"),
    "seeds": ("Control: ensemble of seeds", 1, "plain", "--rounds", ROUNDS),
    "long": ("Control: one long round", ROUNDS, "plain"),
    "uwnet1": ("UWNET1", 1, "plain", "--rounds", ABLATION_SEEDS, "--detector", "uwnet1"),
    "uwnet2": ("UWNET2", 1, "plain", "--rounds", ABLATION_SEEDS, "--detector", "uwnet2"),
}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--epochs", type=int, default=5, help="in each round")
    parser.add_argument("--seed", type=int, default=1, help="of the noise and the training")
    parser.add_argument("--only", nargs="+", choices=RUNS, default=RUNS, help="measure just these runs, for later")
    options = parser.parse_args()
    work = options.results.resolve() / f"tables-{options.data.name}-{options.device}-{options.epochs}-{options.seed}"
    project = work / "project"

    def prepare() -> bool:
        noisy_project(options.data, options.tools, work, "--mixed", 0.2, "--seed", options.seed)
        return bool(output(SWIPENET, "import", project, options.data / "test.json", "--split", "test"))

    def measure(name: str) -> dict[str, Any]:
        started, (_, length, *choices) = time.monotonic(), RUNS[name]
        common = "--epochs", length * options.epochs, "--seed", options.seed, "--device", options.device
        output(SWIPENET, "train", project, *common, "--paradigm", *choices)
        scores = json.loads(output(SWIPENET, "evaluate", project, "--json", "--figures", work / name))
        charts = json.loads((work / name / "charts.json").read_text())
        return {"scores": scores, "charts": charts, "run": newest_run(project), "seconds": time.monotonic() - started}

    kept(work / "prepared.json", prepare)
    results = {RUNS[name][0]: kept(work / f"{name}.json", partial(measure, name)) for name in options.only}
    if len(results) == len(RUNS):
        report(results)


def series(result: dict[str, Any], chart: str) -> list[list[float]]:
    return [each["y"] for each in result["charts"][chart]["panels"][0]["series"]]


def report(results: dict[str, Any]) -> None:
    single, ensemble = ({name: series(result, "by-round")[k] for name, result in results.items()} for k in (0, 1))
    numbers = [str(number) for number in range(1, ROUNDS + 1)]
    networks = {name: single[name] for name in ("UWNET2", "UWNET1")} | {
        "SWIPENET": single["Control: ensemble of seeds"]
    }
    rows: list[list[object]] = [[name, len(each), mean(each), stdev(each)] for name, each in networks.items()]
    print("Table I", table(["Network", "Seeds", "Mean", "Standard deviation"], rows), sep="\n\n")

    stages = [f"{each['number']} {each['stage']}" for each in results["CMA"]["run"]["rounds"]]
    rows = [["Single", *single["CMA"]], ["Ensemble", *ensemble["CMA"]]]
    print("\nTable II", table(["Round", *stages], rows), sep="\n\n")

    paradigms = [name for name in results if not name.startswith("UWNET")]
    rows = [[name, *[""] * (ROUNDS - 1) * name.endswith("long round"), *ensemble[name]] for name in paradigms]
    rows.append(["Control: every seed, unselected", *series(results[RUNS["seeds"][0]], "by-ensemble-size")[1]])
    print("\nTable V", table(["Rounds' worth of training", *numbers], rows), sep="\n\n")

    classes = list(results["CMA"]["scores"]["voc_ap50_by_class"])
    rows = [
        [name, len(results[name]["run"]["ensemble"]), *results[name]["scores"]["voc_ap50_by_class"].values()]
        for name in paradigms
    ]
    print("\nThe final ensembles", table(["", "Members", *classes], rows), sep="\n\n")
    print(f"\nIn all: {sum(result['seconds'] for result in results.values()) / 60:.0f} minutes")


if __name__ == "__main__":
    main()
