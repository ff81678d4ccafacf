"""The default training and error finder under label noise, beside plain training, Ultralytics and cleanlab.

    python benchmarks/noisy_labels.py DATA TOOLS [--second DATASET] [--only CELL ...] [--minutes 10] [--share-cache]

DATA holds clean COCO files: train.json, val.json and test.json. TOOLS holds add_noise.py and the three scorers. Noise
goes into train and val. DATASET is a second one, in any format that imports, on which the same defaults are measured.
Each finished cell is kept in benchmarks/results, so the benchmark can be stopped and continued. Run nothing beside it.
With --share-cache only the first run on each dataset computes features; the others get them, and that much less time.
Exits with 1 if a target is missed or not yet measured. Needs Linux or macOS.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

from cells import Bench
from harness import SWIPENET, kept, output, parser_for, table

PLAIN = "--paradigm", "plain"


def cells_of(bench: Bench, second: Path | None) -> dict[str, Callable[[str], dict[str, Any]]]:
    """Each takes its own name. Those that need another's project come after it."""

    def on_second(name: str, noise: str, *choices: object) -> dict[str, Any]:
        if second is None:
            sys.exit(f"{name} needs --second.")
        exported = bench.folder / f"second-{second.name}"
        if not (exported / "test.json").exists():
            output(SWIPENET, "import", exported / "project", second)
            output(SWIPENET, "export", exported / "project", exported)
        return replace(bench, data=exported).run(name, noise, 1, *choices)

    return {
        **{noise: partial(bench.run, noise=noise, seed=1) for noise in ("mixed-20", "mixed-60", "box-40")},
        **{f"clean-{seed}": partial(bench.run, noise="clean", seed=seed) for seed in (1, 2, 3)},
        "plain-clean": lambda name: bench.run(name, "clean", 1, *PLAIN),
        "plain-mixed-60": lambda name: bench.run(name, "mixed-60", 1, *PLAIN),
        "review-suspects": partial(bench.review, at_random=False),
        "review-random": partial(bench.review, at_random=True),
        "cleanlab": lambda name: bench.cleanlab(),
        **{f"yolo-{noise}": partial(bench.yolo, noise=noise) for noise in ("clean", "mixed-60", "box-40")},
        "second-clean": lambda name: on_second(name, "clean"),
        "second-mixed-20": lambda name: on_second(name, "mixed-20"),
        "second-plain-mixed-20": lambda name: on_second(name, "mixed-20", *PLAIN),
    }


def report(results: dict[str, Any], minutes: float) -> bool:
    """Prints the tables, and returns whether every target is met."""

    def ap50(cell: str) -> float:
        return results[cell]["test"]["ap50"]

    def clean() -> float:
        return mean(ap50(f"clean-{seed}") for seed in (1, 2, 3))

    def suspects(cell: str = "mixed-20") -> dict[str, Any]:
        return results[cell]["suspects"]

    def figure(measure: Callable[[], float] | None) -> float | None:
        try:
            return measure() if measure else None
        except KeyError:
            return None

    at_least: list[tuple[str, float, Callable[[], float], Callable[[], float] | None]] = [
        ("AP50, clean, mean of three seeds", 70, clean, lambda: ap50("yolo-clean")),
        ("AP50, box-40", 60, lambda: ap50("box-40"), lambda: ap50("yolo-box-40")),
        (
            "… % of clean",
            90,
            lambda: 100 * ap50("box-40") / clean(),
            lambda: 100 * ap50("yolo-box-40") / ap50("yolo-clean"),
        ),
        ("AP50, mixed-60", 63, lambda: ap50("mixed-60"), lambda: ap50("yolo-mixed-60")),
        (
            "… % of clean",
            95,
            lambda: 100 * ap50("mixed-60") / clean(),
            lambda: 100 * ap50("yolo-mixed-60") / ap50("yolo-clean"),
        ),
        ("Gain over plain, clean", 0, lambda: clean() - ap50("plain-clean"), None),
        ("Gain over plain, mixed-60", 5, lambda: ap50("mixed-60") - ap50("plain-mixed-60"), None),
        ("Suspects AP, mixed-20, %", 85, lambda: 100 * suspects()["ap"], lambda: 100 * suspects("cleanlab")["ap"]),
        ("… after the first round", 70, lambda: 100 * results["mixed-20"]["first_suspects"]["ap"], None),
        (
            "Least-found kind, %",
            60,
            lambda: 100 * min(suspects()["found_by_kind"].values()),
            lambda: 100 * min(suspects("cleanlab")["found_by_kind"].values()),
        ),
        (
            "Kind named right, %",
            90,
            lambda: 100 * suspects()["kind_named_right"],
            lambda: 100 * suspects("cleanlab")["kind_named_right"],
        ),
        ("IoU of repaired boxes, box-40, %", 70, lambda: 100 * results["box-40"]["repairs"]["iou_after"], None),
        (
            "Reviewing suspects over reviewing at random, AP50",
            0.1,
            lambda: ap50("review-suspects") - ap50("review-random"),
            None,
        ),
        (
            "Second dataset: gain over plain, mixed-20",
            0.1,
            lambda: ap50("second-mixed-20") - ap50("second-plain-mixed-20"),
            None,
        ),
    ]
    at_most = [
        ("Seconds in all", 60 * minutes, lambda: results["mixed-20"]["seconds"], None),
        ("Seconds to the first suspects", 180, lambda: results["mixed-20"]["first_suspects"]["seconds"], None),
        ("Peak memory, GB", 4, lambda: results["mixed-20"]["peak_gb"], None),
    ]
    rows: list[list[object]] = []
    for sign, targets in ((1, at_least), (-1, at_most)):
        for title, target, ours, peers in targets:
            value, peer = figure(ours), figure(peers)
            standing = "not measured" if value is None else "met" if sign * (value - target) >= -1e-9 else "MISSED"
            rows.append([title, "" if peer is None else peer, "" if value is None else value, target, standing])
    print(table(["", "Peer", "Measured", "Target", ""], rows), end="\n\n")

    tested = {name: result for name, result in results.items() if "test" in result}
    details: list[list[object]] = [
        [
            name,
            each["test"]["ap50"],
            each["test"]["ap"],
            ", ".join(map(str, each["test"]["ap50_by_class"].values())),
            each.get("errors_fixed", ""),
        ]
        for name, each in tested.items()
    ]
    print(table(["Cell", "AP50", "COCO AP", "AP50 by class", "Errors fixed"], details))
    return all(row[-1] == "met" for row in rows)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--second", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", nargs="*", metavar="CELL", help="measure just these; with none, only report")
    parser.add_argument("--share-cache", action="store_true")
    options = parser.parse_args()
    folder = options.results.resolve() / f"{options.data.name}-{options.device}-{options.minutes:g}min"
    bench = Bench(options.data, options.tools, folder, options.minutes, options.device, options.share_cache)
    cells = cells_of(bench, options.second)
    wanted = [name for name in cells if options.second or not name.startswith("second")]
    wanted = wanted if options.only is None else options.only
    if unknown := set(wanted) - set(cells):
        parser.error(f"no cell {', '.join(unknown)}; choose from {', '.join(cells)}")
    for name in wanted:
        kept(folder / f"{name}.json", partial(cells[name], name))
    files = {name: folder / f"{name}.json" for name in cells}
    results = {name: json.loads(file.read_text()) for name, file in files.items() if file.exists()}
    sys.exit(int(not report(results, options.minutes)))


if __name__ == "__main__":
    main()
