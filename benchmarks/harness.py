"""What the benchmarks share: their options, the `swipenet` command, noisy projects and kept results."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

SWIPENET = Path(sys.executable).with_name("swipenet")


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("tools", type=lambda text: Path(text).resolve())
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--results", type=Path, default=Path(__file__).with_name("results"))
    return parser


def output(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def peak_gb(process: subprocess.Popen) -> float:
    """Waits for its end. Pages of a mapped file count while they are mapped; the system's file cache does not."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def noisy_project(data: Path, tools: Path, work: Path, *noise: object) -> Path:
    """Made in `work` from train and val with `add_noise.py`'s options. The errors are listed beside it."""
    project = work / "project"
    work.mkdir(parents=True, exist_ok=True)
    for split in ("train", "val"):
        files = data / f"{split}.json", work / f"{split}.json"
        if noise:
            output(sys.executable, tools / "add_noise.py", *files, *noise, "--errors", work / f"{split}-errors.json")
        output(SWIPENET, "import", project, files[bool(noise)], "--split", split)
    return project


def scored(tools: Path, script: str, *files: Path) -> dict[str, Any]:
    return json.loads(output(sys.executable, tools / f"score_{script}.py", *files))


def test_scores(data: Path, tools: Path, project: Path, device: str) -> dict[str, Any]:
    """The newest run's predictions on the clean test images, scored by the independent script."""
    found = project.with_name("found.json")
    output(SWIPENET, "predict", project, data / "test.json", "--out", found, "--overwrite", "--device", device)
    return scored(tools, "detections", data / "test.json", found)


def newest_run(project: Path) -> dict[str, Any]:
    return json.loads(output(SWIPENET, "info", project, "--json"))["runs"][-1]


def kept(file: Path, measure: Callable[[], Any]) -> Any:
    """Measured only if the file does not hold it yet, so that a benchmark can be stopped and continued."""
    if not file.exists():
        result = json.dumps(measure())
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(result)
    return json.loads(file.read_text())


def table(headings: list[str], rows: list[list[object]]) -> str:
    """In Markdown."""
    lines = [headings, ["---"] * len(headings), *(row + [""] * (len(headings) - len(row)) for row in rows)]
    cells = [[f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in line] for line in lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)
