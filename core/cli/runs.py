"""The commands that make runs and look after them."""

import time
from pathlib import Path
from typing import Annotated

import typer

from core import cluster
from core.cli.console import run
from core.cli.options import DeviceName, ProjectFolder, RunId, Split, Tiles
from core.errors import UserError
from core.formats.text import DEFAULT_ENCODING
from core.settings import BEST_DEVICE, DETECTORS, FUSIONS, NO_TRANSFORMER, PARADIGMS, PROFILES, TrainSettings

cli = typer.Typer()
_STARTED = time.time()
_DEFAULTS = TrainSettings()
Minutes = Annotated[float | None, typer.Option(help="The time budget. [default: by the size of the data]")]
Seed = Annotated[int, typer.Option(help="With --epochs, the same seed repeats a CPU run.")]


@cli.command()
def train(
    context: typer.Context,
    project: ProjectFolder,
    minutes: Minutes = None,
    seed: Seed = _DEFAULTS.seed,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the newest run, from where it stopped.")] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="After a review, do not build on the last run.")] = False,
    device: DeviceName = BEST_DEVICE,
    epochs: Annotated[int | None, typer.Option(help="Epochs in each round, in place of a time budget.")] = None,
    profile: Annotated[str, typer.Option(help=f"{', '.join(PROFILES)}.")] = _DEFAULTS.profile,
    paradigm: Annotated[str, typer.Option(help=f"{', '.join(PARADIGMS)}.")] = _DEFAULTS.paradigm,
    detector: Annotated[str, typer.Option(help=f"{', '.join(DETECTORS)}.")] = _DEFAULTS.detector,
    necma_rounds: Annotated[int | None, typer.Option(help="Noise-eliminating rounds. [default: 4; cma 3]")] = None,
    nlcma_rounds: Annotated[int | None, typer.Option(help="Noise-learning rounds. [default: 2; cma 3]")] = None,
    rounds: Annotated[int | None, typer.Option(help="The rounds of ima, ma or plain. [default: 3, 6, 1]")] = None,
    trunk: Annotated[str | None, typer.Option(help="A pretrained timm model's name, or its folder.")] = None,
    transformer: Annotated[
        str | None, typer.Option(help=f"The same for the vision transformer beside it, or {NO_TRANSFORMER}.")
    ] = None,
    fusion: Annotated[str | None, typer.Option(help=f"{', '.join(FUSIONS)}. [default: wbf in cma-repair]")] = None,
    input_size: Annotated[int | None, typer.Option(help="The long side of the network's input, in pixels.")] = None,
    tiles: Tiles = None,
    batch_size: Annotated[int | None, typer.Option(help="Images in a step.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="At its highest.")] = None,
    oa_mil: Annotated[bool, typer.Option("--oa-mil", help="Correct inaccurate boxes while training.")] = False,
    oa_gamma: Annotated[float | None, typer.Option(help="OA-MIL: higher needs a surer detector.")] = None,
    oa_theta: Annotated[float | None, typer.Option(help="OA-MIL: the most say that a detector's box has.")] = None,
    oa_extensions: Annotated[int | None, typer.Option(help="OA-MIL: how often the bags are extended.")] = None,
    oa_lambda: Annotated[float | None, typer.Option(help="OA-MIL: the weight of the selection loss.")] = None,
) -> None:
    """Train the ensemble, and rank the suspect labels after each round."""
    from core.jobs import training

    settings = TrainSettings(**{name: value for name, value in context.params.items() if hasattr(_DEFAULTS, name)})
    if cluster.berth().rank:
        training.follow(device)
        return
    print(run(lambda monitor: training.train(monitor, project, settings, resume, _STARTED)))


@cli.command("add-round")
def add_round(project: ProjectFolder, run_id: RunId = None, device: DeviceName = BEST_DEVICE) -> None:
    """Train one more round of a run."""
    from core.jobs import training

    if cluster.berth().rank:
        training.follow(device)
        return
    print(run(lambda monitor: training.add_round(monitor, project, run_id, device)))


@cli.command()
def distil(
    project: ProjectFolder,
    run_id: Annotated[int | None, typer.Option("--run", help="The run to learn from. [default: the newest]")] = None,
    minutes: Minutes = None,
    epochs: Annotated[int | None, typer.Option(help="In place of a time budget.")] = None,
    seed: Seed = _DEFAULTS.seed,
    device: DeviceName = BEST_DEVICE,
) -> None:
    """Teach one small, fast detector what a run's ensemble has learnt. It becomes a new run."""
    from core.jobs import distilling

    settings = TrainSettings(minutes, epochs, seed, device)
    print(run(lambda monitor: distilling.distil(monitor, project, run_id, settings, _STARTED)))


@cli.command("run")
def run_(
    project: ProjectFolder,
    number: Annotated[int, typer.Argument(help="The run's number.")],
    name: Annotated[str | None, typer.Option(help="Call it this.")] = None,
    members: Annotated[
        str | None, typer.Option(help="Its ensemble from now on: rounds such as 2,4,5, or auto.")
    ] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete it. Labels and verdicts stay.")] = False,
) -> None:
    """Name a run, choose its ensemble, or delete it."""
    from core.jobs import tending

    if delete and (name, members) != (None, None):
        raise UserError("--delete does not go with --name or --members.")
    if delete:
        print(run(lambda monitor: tending.delete_run(monitor, project, number)))
    else:
        print(run(lambda monitor: tending.change_run(monitor, project, number, name, members)))


@cli.command("import-predictions")
def import_predictions(
    project: ProjectFolder,
    source: Annotated[Path, typer.Argument(help="A COCO results file, or a folder of YOLO .txt files.")],
    name: Annotated[str | None, typer.Option(help="The detector's name. [default: the source's]")] = None,
    split: Annotated[Split | None, typer.Option(help="The split that it was run on. [default: any]")] = None,
    labels: Annotated[
        Path | None, typer.Option(help="The COCO file, data.yaml or classes.txt whose ids it uses.")
    ] = None,
    images_per_second: Annotated[float | None, typer.Option(help="Its speed, for the chart of speed and AP.")] = None,
    encoding: Annotated[str, typer.Option(help="The files' text encoding.")] = DEFAULT_ENCODING,
) -> None:
    """Add another detector's predictions as a run, to compare it and to rank suspects with it."""
    from core.jobs.adopting import adopt_predictions

    print(run(lambda m: adopt_predictions(m, project, source, name, split, labels, images_per_second, encoding)))


@cli.command()
def borrow(
    project: ProjectFolder,
    other: Annotated[Path, typer.Argument(help="The project that has the model.")],
    run_id: RunId = None,
    device: DeviceName = BEST_DEVICE,
    tiles: Tiles = None,
) -> None:
    """Run another project's model on this one's images, for suggestions, suspects and counts."""
    from core.jobs.borrowing import borrow_model
    from core.jobs.surveying.detecting import Method

    print(run(lambda monitor: borrow_model(monitor, project, other, Method(run_id, device, tiles))))
