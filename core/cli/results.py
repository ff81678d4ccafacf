"""The commands that give results."""

import json
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from core.cli.console import run, say
from core.cli.options import (
    AsJson,
    DeviceName,
    OnlySplit,
    OutFile,
    Overwrite,
    ProjectFolder,
    RunId,
    Split,
    Tiles,
    VideoRate,
)
from core.errors import UserError
from core.settings import BEST_DEVICE

cli = typer.Typer()


class Format(StrEnum):
    COCO = "coco"
    VOC = "voc"
    YOLO = "yolo"
    LABELME = "labelme"
    CSV = "csv"
    VIAME = "viame"
    ONNX = "onnx"


@cli.command()
def suggest(
    project: ProjectFolder,
    out: Annotated[Path, typer.Option(help="A .csv file for the images, in the order to label them.")],
    run_id: RunId = None,
    device: DeviceName = BEST_DEVICE,
    overwrite: Overwrite = False,
) -> None:
    """Find suggestions on the unlabelled images, and rank those by the detectors' disagreement."""
    from core.jobs import suggesting

    print(run(lambda monitor: suggesting.export_next_to_label(monitor, project, out, run_id, device, overwrite)))


@cli.command()
def suspects(
    project: ProjectFolder, out: OutFile, split: OnlySplit = None, run_id: RunId = None, overwrite: Overwrite = False
) -> None:
    """Write the undecided suspects, most suspect first."""
    from core.jobs.exporting import export_suspects

    print(run(lambda monitor: export_suspects(monitor, project, out, split, run_id, overwrite)))


@cli.command()
def predict(
    project: ProjectFolder,
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Images, videos, folders, label files or projects.")
    ],
    out: OutFile,
    min_score: Annotated[float, typer.Option(min=0, max=1, help="Leave out less sure detections.")] = 0.0,
    annotated: Annotated[
        Path | None, typer.Option(help="An .mp4 file, or a folder, for copies of the videos with the boxes drawn.")
    ] = None,
    rate: VideoRate = None,
    tiles: Tiles = None,
    run_id: RunId = None,
    device: DeviceName = BEST_DEVICE,
    overwrite: Overwrite = False,
) -> None:
    """Detect animals in any images and videos with the ensemble."""
    from core.jobs.surveying import predicting
    from core.jobs.surveying.detecting import Method

    method = Method(run_id, device, tiles, rate)
    print(run(lambda m: predicting.predict(m, project, inputs, out, method, min_score, annotated, overwrite)))


@cli.command()
def count(
    project: ProjectFolder,
    out: Annotated[Path, typer.Option(help="The .csv file for the counts. MaxN and a plot go beside it.")],
    inputs: Annotated[
        list[Path] | None, typer.Argument(metavar="[INPUT]...", help="As for predict. [default: the project's images]")
    ] = None,
    labels: Annotated[bool, typer.Option("--labels", help="Count the project's labels, with no detector.")] = False,
    min_score: Annotated[
        float | None, typer.Option(min=0, max=1, help="Count from this score. [default: chosen on validation]")
    ] = None,
    rate: VideoRate = None,
    tiles: Tiles = None,
    run_id: RunId = None,
    device: DeviceName = BEST_DEVICE,
    overwrite: Overwrite = False,
) -> None:
    """Count each class on each image, and its MaxN in each video."""
    from core.jobs.surveying import counting
    from core.jobs.surveying.detecting import Method

    method = Method(run_id, device, tiles, rate)
    census = run(lambda m: counting.count(m, project, inputs or [], out, method, labels, min_score, overwrite))
    print(f"{census}\n{counting.written(census, out)}")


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
    from core.jobs import evaluating
    from core.jobs.analysing.job import save_figures

    if figures:
        question = {"split": split, "run_id": run_id, "against": against or (), "similar": similar or ()}
        evaluation = run(lambda monitor: save_figures(monitor, project, figures, device=device, **question))
        say(f"The figures are in {figures}")
    elif against or similar:
        raise UserError("--against and --similar change only the figures. Add --figures FOLDER.")
    else:
        evaluation = run(lambda monitor: evaluating.evaluate(monitor, project, split, run_id, device))
    print(json.dumps(asdict(evaluation)) if as_json else evaluation)


@cli.command()
def report(
    project: ProjectFolder,
    out: Annotated[Path, typer.Option(help="The .html file to write.")],
    run_id: RunId = None,
    device: DeviceName = BEST_DEVICE,
    overwrite: Overwrite = False,
) -> None:
    """Describe a run in one page: the data, its label problems, the accuracy and the ensemble."""
    from core.jobs.reporting.job import write_report

    print(run(lambda monitor: write_report(monitor, project, out, run_id, device, overwrite)))


@cli.command()
def export(
    project: ProjectFolder,
    out: Annotated[Path, typer.Argument(help="A folder, or a .json, .csv or .onnx file.")],
    label_format: Annotated[
        Format | None, typer.Option("--format", help="[default: csv or onnx for such a file, else coco]")
    ] = None,
    split: OnlySplit = None,
    overwrite: Overwrite = False,
    repaired: Annotated[
        bool, typer.Option("--repaired", help="Also apply the model's fixes of likely errors, in the export alone.")
    ] = False,
    run_id: RunId = None,
    tiles: Annotated[int | None, typer.Option(help="For onnx: tiles along a frame. [default: the run's]")] = None,
) -> None:
    """Write the labels, with every edit; or the ensemble as ONNX."""
    from core.jobs.deploying import export_model
    from core.jobs.exporting import export_labels

    chosen = label_format or {".csv": Format.CSV, ".onnx": Format.ONNX}.get(out.suffix.lower(), Format.COCO)
    if (split or repaired) if chosen is Format.ONNX else tiles is not None:
        raise UserError("--split and --repaired go with labels, and --tiles with --format onnx.")
    if chosen is Format.ONNX:
        print(run(lambda monitor: export_model(monitor, project, out, run_id, overwrite, tiles)))
    else:
        print(run(lambda monitor: export_labels(monitor, project, out, chosen, split, overwrite, repaired, run_id)))
