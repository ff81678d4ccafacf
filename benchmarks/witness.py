"""The `swipenet` command, with notes on what its training does inside.

    python witness.py FOLDER COMMAND...

Each process writes FOLDER/rank-N.json, with its rounds and how often a trunk has run on each image file.
"""

import hashlib
import json
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from core import cluster
from core.cli.main import main as swipenet
from core.models.detector import Detector, Inputs
from core.training.crew import Crew
from core.training.extraction import Extractor
from core.training.feed import Supply
from core.training.orders import Drill
from core.training.views import View


def count_passes(passes: Counter[str]) -> None:
    extract = Extractor.extract

    def counted(extractor: Extractor, views: Iterable[View]) -> Iterator[tuple[list[View], Inputs]]:
        for batch, inputs in extract(extractor, views):
            passes.update(view.image.path.name for view in batch)
            yield batch, inputs

    Extractor.extract = counted


def note_rounds(rounds: list[dict[str, Any]]) -> None:
    carry_out = Drill.carry_out

    def noted(drill: Drill, crew: Crew, supply: Supply, detector: Detector, *rest: Any) -> float:
        started = time.monotonic()
        epochs = carry_out(drill, crew, supply, detector, *rest)
        timing = {"seconds": time.monotonic() - started, "epochs": epochs, "images": len(drill.shown)}
        learnt = b"".join(each.detach().cpu().numpy().tobytes() for each in detector.parameters())
        contents = {"object_weights": drill.lesson.weights.tobytes(), "parameters": learnt}
        rounds.append(timing | {name: hashlib.sha256(each).hexdigest() for name, each in contents.items()})
        return epochs

    Drill.carry_out = noted


def main() -> None:
    file = Path(sys.argv.pop(1)) / f"rank-{cluster.berth().rank}.json"
    notes: dict[str, Any] = {"passes": Counter(), "rounds": []}
    count_passes(notes["passes"])
    note_rounds(notes["rounds"])
    try:
        swipenet()
    finally:
        file.write_text(json.dumps(notes))


if __name__ == "__main__":
    main()
