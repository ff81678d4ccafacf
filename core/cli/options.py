"""The arguments and options that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Split(StrEnum):
    TRAIN = "train"
    VAL = "val"
    TEST = "test"


ProjectFolder = Annotated[Path, typer.Argument(metavar="PROJECT", help="The project's folder.")]
OnlySplit = Annotated[Split | None, typer.Option(help="Only this split.")]
OutFile = Annotated[Path, typer.Option(help="The file to write, ending in .json or .csv.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]
RunId = Annotated[int | None, typer.Option("--run", help="A run's number. [default: the newest with a finished round]")]
DeviceName = Annotated[str, typer.Option(help="auto (the best), cpu, mps, cuda or cuda:N.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Tiles = Annotated[
    int | None, typer.Option(help="Tiles along a frame's long side; 1 keeps it whole. [default: by the animals' size]")
]
VideoRate = Annotated[float | None, typer.Option(help="Frames a second to look at, in videos. [default: all]")]
