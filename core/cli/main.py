"""The commands. Their jobs are imported lazily, which keeps `--help` and `info` quick."""

import json
import sys
import time
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from core.cli.console import run, say
from core.errors import EXPECTED_ERRORS, UserError, explain
from core.formats.text import DEFAULT_ENCODING
from core.settings import BEST_DEVICE, DETECTORS, FUSIONS, NO_TRANSFORMER, PARADIGMS, PROFILES, TrainSettings
lazy from core.jobs import evaluating, predicting, suggesting, tending, training
lazy from core.jobs.adopting import adopt_predictions
lazy from core.jobs.analysing.job import save_figures
lazy from core.jobs.describing import describe, in_words
lazy from core.jobs.exporting import export_labels, export_suspects
lazy from core.jobs.importing import create_sample, import_dataset
lazy from core.jobs.noising import copy_with_noise

_STARTED = time.time()
_PROBLEMS_SHOWN = 20
_DEFAULTS = TrainSettings()

cli = typer.Typer(
    help="Find and fix wrong box labels, and train a detector ensemble that copes with the rest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class Split(StrEnum):
    TRAIN = "train"
    VAL = "val"
    TEST = "test"


class Format(StrEnum):
    COCO = "coco"


ProjectFolder = Annotated[Path, typer.Argument(metavar="PROJECT", help="The project's folder.")]
OnlySplit = Annotated[Split | None, typer.Option(help="Only this split.")]
OutFile = Annotated[Path, typer.Option(help="The file to write, ending in .json or .csv.")]
RunId = Annotated[int | None, typer.Option("--run", help="A run's number. [default: the newest with a finished round]")]
DeviceName = Annotated[str, typer.Option(help="auto (the best), cpu, mps, cuda or cuda:N.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@cli.command("import")
def import_(
    project: ProjectFolder,
    source: Annotated[Path, typer.Argument(help="A COCO .json, a YOLO data.yaml, or a folder.")],
    split: Annotated[
        Split | None, typer.Option(help="Put every image in this split. [default: by name, else train]")
    ] = None,
    images: Annotated[Path | None, typer.Option(help="Where a COCO file's images are, if they are not found.")] = None,
    encoding: Annotated[str, typer.Option(help="The label files' text encoding.")] = DEFAULT_ENCODING,
) -> None:
    """Add a dataset to a project, which is made if need be."""
    report = run(lambda monitor: import_dataset(monitor, project, source, split, images, encoding))
    for problem in report.problems[:_PROBLEMS_SHOWN]:
        say(str(problem))
    if len(report.problems) > _PROBLEMS_SHOWN:
        say(f"{len(report.problems):,} problems in all. `swipenet info PROJECT --problems` lists them.")
    print("\n".join(report.sentences()))


@cli.command()
def sample(project: ProjectFolder, seed: Annotated[int, typer.Option(min=0, help="Picks the survey.")] = 0) -> None:
    """Make a project from a synthetic survey with planted label errors."""
    print("\n".join(run(lambda monitor: create_sample(monitor, project, seed=seed)).sentences()))


@cli.command()
def info(
    project: ProjectFolder,
    as_json: AsJson = False,
    problems: Annotated[bool, typer.Option("--problems", help="List the problems met on import.")] = False,
) -> None:
    """Count a project's images, boxes and runs."""
    facts = describe(project, problems)
    print(json.dumps(facts) if as_json else in_words(facts))


@cli.command()
def train(
    context: typer.Context,
    project: ProjectFolder,
    minutes: Annotated[float | None, typer.Option(help="The time budget. [default: by the size of the data]")] = None,
    seed: Annotated[int, typer.Option(help="With --epochs, the same seed repeats a CPU run.")] = _DEFAULTS.seed,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the newest run, from its last round.")] = False,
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
    batch_size: Annotated[int | None, typer.Option(help="Images in a step.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="At its highest.")] = None,
    oa_mil: Annotated[bool, typer.Option("--oa-mil", help="Correct inaccurate boxes while training.")] = False,
    oa_gamma: Annotated[float | None, typer.Option(help="OA-MIL: higher needs a surer detector.")] = None,
    oa_theta: Annotated[float | None, typer.Option(help="OA-MIL: the most say that a detector's box has.")] = None,
    oa_extensions: Annotated[int | None, typer.Option(help="OA-MIL: how often the bags are extended.")] = None,
    oa_lambda: Annotated[float | None, typer.Option(help="OA-MIL: the weight of the selection loss.")] = None,
) -> None:
    """Train the ensemble, and rank the suspect labels after each round."""
    settings = TrainSettings(**{name: value for name, value in context.params.items() if hasattr(_DEFAULTS, name)})
    print(run(lambda monitor: training.train(monitor, project, settings, resume, _STARTED)))


@cli.command("add-round")
def add_round(project: ProjectFolder, run_id: RunId = None, device: DeviceName = BEST_DEVICE) -> None:
    """Train one more round of a run."""
    print(run(lambda monitor: training.add_round(monitor, project, run_id, device)))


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
    if delete and (name, members) != (None, None):
        raise UserError("--delete does not go with --name or --members.")
    if delete:
        print(run(lambda monitor: tending.delete_run(monitor, project, number)))
    else:
        print(run(lambda monitor: tending.change_run(monitor, project, number, name, members)))


@cli.command()
def suggest(
    project: ProjectFolder,
    out: Annotated[Path, typer.Option(help="A .csv file for the images, in the order to label them.")],
    run_id: RunId = None,
    device: DeviceName = BEST_DEVICE,
) -> None:
    """Find suggestions on the unlabelled images, and rank those by the detectors' disagreement."""
    print(run(lambda monitor: suggesting.export_next_to_label(monitor, project, out, run_id, device)))


@cli.command()
def suspects(project: ProjectFolder, out: OutFile, split: OnlySplit = None, run_id: RunId = None) -> None:
    """Write the undecided suspects, most suspect first."""
    print(run(lambda monitor: export_suspects(monitor, project, out, split, run_id)))


@cli.command()
def predict(
    project: ProjectFolder,
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Images, folders or label files.")],
    out: OutFile,
    min_score: Annotated[float, typer.Option(min=0, max=1, help="Leave out less sure detections.")] = 0.0,
    run_id: RunId = None,
    device: DeviceName = BEST_DEVICE,
) -> None:
    """Detect animals in any images with the ensemble."""
    print(run(lambda monitor: predicting.predict(monitor, project, inputs, out, min_score, run_id, device)))


@cli.command()
def evaluate(
    project: ProjectFolder,
    split: Annotated[Split | None, typer.Option(help="[default: test, or val if there is none]")] = None,
    as_json: AsJson = False,
    run_id: RunId = None,
    device: DeviceName = BEST_DEVICE,
    figures: Annotated[Path | None, typer.Option(help="Also draw every analysis into this folder.")] = None,
    against: Annotated[list[int] | None, typer.Option(help="Another run to draw beside it. Repeatable.")] = None,
    similar: Annotated[
        list[str] | None, typer.Option(help="Classes that look alike, with commas. Repeatable. [default: all]")
    ] = None,
) -> None:
    """Score the ensemble against the labels as they are now."""
    if figures:
        question = {"split": split, "run_id": run_id, "against": against or (), "similar": similar or ()}
        evaluation = run(lambda monitor: save_figures(monitor, project, figures, device=device, **question))
        say(f"The figures are in {figures}")
    elif against or similar:
        raise UserError("--against and --similar change only the figures. Add --figures FOLDER.")
    else:
        evaluation = run(lambda monitor: evaluating.evaluate(monitor, project, split, run_id, device))
    print(json.dumps(asdict(evaluation)) if as_json else evaluation)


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
    print(run(lambda m: adopt_predictions(m, project, source, name, split, labels, images_per_second, encoding)))


@cli.command()
def noise(
    project: ProjectFolder,
    copy: Annotated[Path, typer.Argument(help="A new folder for the noisy project.")],
    box: Annotated[float, typer.Option(help="Shift and scale each box by up to this share of its size.")],
    seed: Annotated[int, typer.Option(min=0, help="Picks the noise.")] = 0,
) -> None:
    """Copy a project with inaccurate boxes, to test how well training copes."""
    print(run(lambda monitor: copy_with_noise(monitor, project, copy, box, seed)))


@cli.command()
def export(
    project: ProjectFolder,
    out: Annotated[Path, typer.Argument(help="A .json file, or a folder for a file a split.")],
    label_format: Annotated[Format, typer.Option("--format", help="The format to write.")] = Format.COCO,
    split: OnlySplit = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")] = False,
    repaired: Annotated[
        bool, typer.Option("--repaired", help="Also apply the model's fixes of likely errors, in the export alone.")
    ] = False,
    run_id: RunId = None,
) -> None:
    """Write the labels, with every edit."""
    print(run(lambda monitor: export_labels(monitor, project, out, label_format, split, overwrite, repaired, run_id)))


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # for names that the console lacks
    try:
        cli()
    except EXPECTED_ERRORS as error:
        say(f"Error: {explain(error)}")
        sys.exit(1)
