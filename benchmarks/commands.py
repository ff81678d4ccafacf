"""Every command, and every job of the window, on three 4K frames, on aquarium, and on a million boxes.

    python benchmarks/commands.py DATA [--only large aquarium million] [--chores PATTERN]

DATA holds `large` and `aquarium`. Times are seconds from start to result, with the files in the system's cache. The run
is the shortest that there can be, and has no transformer. On aquarium, the detectors look at about 63 images. Other
benchmarks time training, distilling, and importing a million boxes. Run nothing beside it.

Finished cells are kept in benchmarks/results/commands/cells.
Exits with 1 if `--help` or `info` takes over half a second.
"""

import argparse
import compileall
import re
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

from harness import SWIPENET, kept, output, table

# Each job's process imports this module, so the rest is imported where it is needed, as in `swipenet-gui`.
if TYPE_CHECKING:
    from chores import Chore

HERE = Path(__file__).parent
INPUTS = ("large", "aquarium", "million")
QUICK, MOST_SECONDS, REPEATS = ("`--help`", "`info`"), 0.5, 5
NOT_ON_MILLION = "`evaluate --figures`", "`export` csv", "`export` viame"


def as_command(chore: Chore) -> None:
    output(SWIPENET, *chore.command)


def in_window(chore: Chore) -> None:
    from PySide6.QtCore import QEventLoop

    from app.worker import Worker
    from core.events import Question
    from core.jobs.process import Succeeded

    loop, outcomes = QEventLoop(), []
    worker = Worker(chore.job, loop, chore.here)
    worker.reported.connect(lambda event: isinstance(event, Question) and worker.reins.pause.clear())
    worker.ended.connect(outcomes.append)
    worker.ended.connect(loop.quit)
    worker.start()
    loop.exec()
    if not isinstance(outcomes[0], Succeeded):
        sys.exit(f"{chore.title}: {outcomes[0]}")


def seconds_of(front: Callable[[Chore], None], chore: Chore, reset: Callable[[], None]) -> float:
    times = []
    for _ in range(REPEATS if chore.title in QUICK else 1):
        reset()
        chore.before()
        started = time.perf_counter()
        front(chore)
        times.append(time.perf_counter() - started)
    print(f"{chore.title} {front.__name__}: {median(times):.2f} s", file=sys.stderr)
    return median(times)


def chores_on(name: str, data: Path, results: Path) -> Iterator[tuple[Chore, Callable[[], None]]]:
    """Each with what puts things back as they were."""
    import chores
    from stages import Stage, large_survey_in, trained_on

    work, source = results / "commands" / name, data / name
    if name == "million":
        stage = Stage(work, partial(large_survey_in, results / "window-100000"))
        listed = chores.on_stored_results(stage)
        # A command adds only its start to the window's job, and these are too long to do twice.
        listed = [
            replace(each, command=()) if each.job else each for each in listed if each.title not in NOT_ON_MILLION
        ]
    else:
        stage = Stage(work, partial(trained_on, source))
        listed = chores.of_any_size(stage) if name == "large" else []
        listed += chores.on_stored_results(stage) + chores.on_images(stage, source)
        listed += chores.with_detectors(stage, source if name == "large" else source / "test" / "images")
    return ((chore, stage.reset) for chore in listed)


def main() -> None:
    from PySide6.QtCore import QCoreApplication

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", nargs="+", choices=INPUTS, default=INPUTS)
    parser.add_argument("--chores", type=re.compile, default="", metavar="PATTERN", help="only those with such a title")
    parser.add_argument("--results", type=Path, default=HERE / "results")
    options, _application = parser.parse_args(), QCoreApplication()
    results = options.results.resolve()
    compileall.compile_dir(HERE.parent / "core", quiet=1)  # as an installation does

    fronts = {"command": as_command, "window": in_window}
    rows: dict[str, dict[tuple[str, str], float]] = {}
    for name in options.only:
        for chore, reset in chores_on(name, options.data, results):
            for front, has_it in (("command", chore.command), ("window", chore.job)):
                if has_it and options.chores.search(chore.title):
                    file = "-".join([name, front, *re.findall(r"\w+", chore.title)]) + ".json"
                    seconds = kept(
                        results / "commands" / "cells" / file, partial(seconds_of, fronts[front], chore, reset)
                    )
                    rows.setdefault(chore.title, {})[name, front] = seconds
    columns = [(name, front) for name in options.only for front in fronts]
    lines: list[list[object]] = [
        [title, *(f"{row[each]:.2f}" if each in row else "" for each in columns)] for title, row in rows.items()
    ]
    print(table(["Seconds", *(f"{name}: {front}" for name, front in columns)], lines))
    slow = [title for title in QUICK if max(rows.get(title, {}).values(), default=0) > MOST_SECONDS]
    sys.exit(f"Over {MOST_SECONDS} s: {', '.join(slow)}" if slow else 0)


if __name__ == "__main__":
    main()
