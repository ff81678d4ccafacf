"""The real window on a large synthetic project, beside labelme on the same folder.

    xvfb-run -s "-screen 0 1920x1080x24" python benchmarks/window.py [--images 100000 10000] [--labelme PYTHON]

PYTHON is the interpreter of an environment that has labelme. The projects are kept in benchmarks/results, and each
sitting works on a copy. Run nothing beside it. Exits with 1 if a target is missed or not measured. Needs Linux.
"""

import argparse
import json
import os
import shutil
import sys
import time
from pathlib import Path
from statistics import median
from typing import Any

import large_survey
from harness import kept, output, table

HERE = Path(__file__).parent
LAUNCHES = 3
MEDIAN, P95, WORST = range(3)


def measure(work: Path, labelme: Path | None) -> dict[str, Any]:
    def sit(*options: str) -> dict[str, Any]:
        shutil.rmtree(work / "settings", ignore_errors=True)
        return json.loads(output(sys.executable, HERE / "sitting.py", work / "copy", time.time(), *options))

    def peer(pages: int) -> dict[str, Any]:
        command = labelme, HERE / "peers" / "labelme_sitting.py", work / "images", time.time(), pages
        return json.loads(output(*command).splitlines()[-1])

    os.environ["SWIPENET_PROJECTS"] = str(work / "settings")
    shutil.rmtree(work / "copy", ignore_errors=True)
    shutil.copytree(work / "project", work / "copy")
    os.sync()
    result: dict[str, Any] = {"launch": median(sit("--launch-only")["times"]["launch"][0] for _ in range(LAUNCHES))}
    if labelme:
        sittings = [peer(pages) for pages in [100] + [0] * (LAUNCHES - 1)]
        result["labelme"] = sittings[0] | {"launch": median(each["launch"] for each in sittings)}
    result |= sit()
    shutil.rmtree(work / "copy")
    return result


def report(result: dict[str, Any]) -> bool:
    def milliseconds(name: str, which: int = P95) -> float:
        return 1000 * result["times"][name][which]

    peer = result.get("labelme")
    at_most = [
        ("Opening, until all is loaded, s", result["times"]["open"][0], 2),
        ("Next image, ms", milliseconds("page"), 50),
        ("Review decision, ms", milliseconds("decision"), 30),
        ("Slowest filter, ms", milliseconds("filter", WORST), 200),
        ("Slowest sort, ms", milliseconds("sort", WORST), 200),
        *((f"Longest stall: {phase}, ms", 1000 * stall, 100) for phase, stall in result["stalls"].items() if phase),
        ("Peak memory, MB", result["peak_mb"], 600),
    ]
    at_least = [
        ("Dragging a box among 1,000, frames/s", 1000 / milliseconds("drag"), 60),
        ("Panning that frame, frames/s", 1000 / milliseconds("pan"), 60),
        ("Times as fast as labelme to launch and open", peer and peer["launch"] / result["launch"], 2),
        ("Times as fast as labelme to page, median", peer and 1000 * peer["page"][0] / milliseconds("page", MEDIAN), 2),
    ]
    rows: list[list[object]] = [
        [
            title,
            value or "",
            target,
            "not measured" if not value else "met" if sign * (value - target) >= 0 else "MISSED",
        ]
        for sign, targets in ((-1, at_most), (1, at_least))
        for title, value, target in targets
    ]
    others: list[list[object]] = [
        ["Launch to the first image, s", result["launch"]],
        ["Next image, median, ms", milliseconds("page", MEDIAN)],
        *([f"{name.capitalize()}, ms", milliseconds(name)] for name in result["times"] if "while" in name),
    ]
    if peer:
        others.append(["labelme: launch to the first image, s", peer["launch"]])
        others.append(["labelme: next image, median and 95%, ms", ", ".join(f"{1000 * t:.0f}" for t in peer["page"])])
    print(table(["", "Measured", "Target", ""], rows + others), end="\n\n", flush=True)
    return all(row[-1] == "met" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--images", type=int, nargs="+", default=[100_000, 10_000])
    parser.add_argument("--labelme", type=Path, metavar="PYTHON")
    parser.add_argument("--results", type=Path, default=HERE / "results")
    options, met = parser.parse_args(), True
    for images in options.images:
        work = options.results.resolve() / f"window-{images}"
        if not (work / "built.json").exists():
            shutil.rmtree(work, ignore_errors=True)
        kept(work / "built.json", lambda work=work, images=images: large_survey.build(work, images))
        print(f"{images:,} images and {images * large_survey.BOXES_AN_IMAGE:,} boxes\n")
        met &= report(measure(work, options.labelme))
    sys.exit(int(not met))


if __name__ == "__main__":
    main()
