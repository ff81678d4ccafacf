"""Two processes under torchrun beside one, with the same batch in all: two short rounds on mixed-20."""

import shutil
import socket
import sys
from functools import partial
from pathlib import Path
from typing import Any

from cells import NOISE, Bench
from copies import image_count, resized
from harness import SWIPENET, kept, noisy_project, output, test_scores
from workload import WITNESS, notes_of

SEEDS = 1, 2
SHORT = "--epochs", 4, "--necma-rounds", 1, "--nlcma-rounds", 1, "--transformer", "none", "--fresh"


def _torchrun() -> tuple[object, ...]:
    with socket.create_server(("127.0.0.1", 0)) as server:
        place = "--master-addr=127.0.0.1", f"--master-port={server.getsockname()[1]}"
    return Path(sys.executable).with_name("torchrun"), "--nproc-per-node=2", *place


def accuracy(bench: Bench) -> dict[str, list[dict[str, Any]]]:
    """Each seed's scores, by the number of processes. Each run is kept, whatever the benchmark's minutes."""
    folder = bench.folder.with_name(f"crew-{bench.data.name}-{bench.device}")
    shutil.rmtree(work := folder / "work", ignore_errors=True)

    def measure(processes: int, seed: int) -> dict[str, Any]:
        if not (project := work / "project").exists():
            noisy_project(bench.data, bench.tools, work, *NOISE["mixed-20"], "--seed", 1)
        launch = (*_torchrun(), "--no-python") if processes > 1 else ()
        output(*launch, SWIPENET, "train", project, *SHORT, "--seed", seed, "--device", bench.device)
        suspects = bench.suspects(project)
        return {"test": test_scores(bench.data, bench.tools, project, bench.device), "suspects": suspects}

    return {str(n): [kept(folder / f"{n}-{seed}.json", partial(measure, n, seed)) for seed in SEEDS] for n in (2, 1)}


def agreement(bench: Bench, name: str) -> dict[str, list[list[str]]]:
    """Digests of the object weights and of the detector, by rank and round. Half of the images will do."""
    shutil.rmtree(work := bench.folder / name, ignore_errors=True)
    for split in ("train", "val"):
        clean, noisy = bench.data / f"{split}.json", work / split / "noisy.json"
        part, errors = resized(clean, work / split, image_count(clean) // 2), noisy.with_name("errors.json")
        output(sys.executable, bench.tools / "add_noise.py", part, noisy, *NOISE["mixed-20"], "--errors", errors)
        output(SWIPENET, "import", work / "project", noisy, "--split", split)
    output(*_torchrun(), WITNESS, work, "train", work / "project", *SHORT, "--device", bench.device)
    ranks = [notes_of(work, rank)["rounds"] for rank in (0, 1)]
    return {kind: [[each[kind] for each in rounds] for rounds in ranks] for kind in ("object_weights", "parameters")}
