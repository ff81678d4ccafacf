"""The commands that bring data into a project, and keep it in order."""

import gc
import json
from pathlib import Path
from typing import Annotated

import typer

from core.cli.console import run, say
from core.cli.options import (
    AsJson,
    ProjectFolder,
    Split,
)
from core.formats.text import DEFAULT_ENCODING
from core.formats.video import IMPORT_RATE

cli = typer.Typer()
_PROBLEMS_SHOWN = 20


@cli.command("import")
def import_(
    project: ProjectFolder,
    source: Annotated[Path, typer.Argument(help="A folder, a label file in any format, an image or a video.")],
    split: Annotated[
        Split | None, typer.Option(help="Put every image in this split. [default: by name, else train]")
    ] = None,
    images: Annotated[Path | None, typer.Option(help="Where the images are, if they are not found.")] = None,
    encoding: Annotated[str, typer.Option(help="The label files' text encoding.")] = DEFAULT_ENCODING,
    rate: Annotated[
        float | None, typer.Option(help=f"Frames a second to take from videos. [default: {IMPORT_RATE:g}]")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be imported.")] = False,
) -> None:
    """Add a dataset or videos to a project, which is made if need be."""
    from core.jobs.importing import ImportRequest, import_dataset, preview_import

    chosen = ImportRequest(source, split, images, encoding, rate)
    if dry_run:
        preview = run(lambda monitor: preview_import(monitor, project, chosen))
        for problem in preview.problems:
            say(str(problem))
        print(f"{preview}\nProblems: {preview.problem_count:,}")
        return
    report = run(lambda monitor: import_dataset(monitor, project, chosen))
    for problem in report.problems[:_PROBLEMS_SHOWN]:
        say(str(problem))
    if len(report.problems) > _PROBLEMS_SHOWN:
        say(f"{len(report.problems):,} problems in all. `swipenet info PROJECT --problems` lists them.")
    print("\n".join(report.sentences()))
    if report.leaking_images:
        say("`swipenet duplicates PROJECT` lists the near-duplicates, and can regroup them.")
    if report.twins:
        say("`swipenet classes PROJECT --rename OLD=NEW` merges classes.")


@cli.command()
def sample(project: ProjectFolder, seed: Annotated[int, typer.Option(min=0, help="Picks the survey.")] = 0) -> None:
    """Make a project from a synthetic survey with planted label errors."""
    from core.jobs.importing import create_sample

    print("\n".join(run(lambda monitor: create_sample(monitor, project, seed=seed)).sentences()))


@cli.command()
def info(
    project: ProjectFolder,
    as_json: AsJson = False,
    problems: Annotated[bool, typer.Option("--problems", help="List the problems met on import.")] = False,
) -> None:
    """Count a project's images, boxes and runs."""
    gc.disable()  # most of its time is imports, which make many objects and no garbage
    from core.jobs.describing import describe, in_words

    facts = describe(project, problems)
    print(json.dumps(facts) if as_json else in_words(facts))
    gc.freeze()  # or Python would look through them all the same as it exits


@cli.command()
def classes(
    project: ProjectFolder,
    rename: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="Classes that end with one name merge. Repeatable.")
    ] = None,
    drop: Annotated[list[str] | None, typer.Option(help="Delete this class and its boxes. Repeatable.")] = None,
) -> None:
    """List the classes; rename, merge and drop them in one undoable step."""
    from core.jobs.keeping import change_classes

    print(run(lambda monitor: change_classes(monitor, project, rename or [], drop or [])))


@cli.command()
def duplicates(
    project: ProjectFolder,
    regroup: Annotated[bool, typer.Option("--regroup", help="Move each group into one split.")] = False,
) -> None:
    """Find near-duplicates that lie in different splits."""
    from core.jobs.keeping import find_duplicates

    print(run(lambda monitor: find_duplicates(monitor, project, regroup)))


@cli.command()
def relink(
    project: ProjectFolder, folder: Annotated[Path, typer.Argument(help="A folder that the images are now under.")]
) -> None:
    """Find images again after they have been moved."""
    from core.jobs import keeping

    print(run(lambda monitor: keeping.relink(monitor, project, folder)))


@cli.command()
def undo(
    project: ProjectFolder, redo: Annotated[bool, typer.Option("--redo", help="Bring back what was undone.")] = False
) -> None:
    """Take back the last edit, whether it was made here or in the window."""
    from core.jobs.keeping import replay

    print(run(lambda monitor: replay(monitor, project, backwards=not redo)))


@cli.command()
def noise(
    project: ProjectFolder,
    copy: Annotated[Path, typer.Argument(help="A new folder for the noisy project.")],
    box: Annotated[float, typer.Option(help="Shift and scale each box by up to this share of its size.")],
    seed: Annotated[int, typer.Option(min=0, help="Picks the noise.")] = 0,
) -> None:
    """Copy a project with inaccurate boxes, to test how well training copes."""
    from core.jobs.noising import copy_with_noise

    print(run(lambda monitor: copy_with_noise(monitor, project, copy, box, seed)))
