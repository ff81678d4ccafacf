"""What `commands.py` times: each thing that a user can ask for, as a command and as the window's job."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from stages import Stage

from app.worker import on_project
from core.events import Monitor
from core.formats.catalogue import FORMATS
from core.jobs import keeping, tending
from core.jobs.adopting import adopt_predictions
from core.jobs.analysing.job import analyse, save_figures
from core.jobs.borrowing import borrow_model
from core.jobs.deploying import export_model
from core.jobs.exporting import export_labels, export_suspects
from core.jobs.importing import ImportRequest, create_sample, import_dataset
from core.jobs.noising import copy_with_noise
from core.jobs.process import Job
from core.jobs.reporting.job import write_report
from core.jobs.suggesting import suggest
from core.jobs.surveying.counting import count
from core.jobs.surveying.detecting import Method
from core.jobs.surveying.predicting import predict
from core.jobs.training import list_devices
from core.project import history, leaks, members
from core.project.past_runs import usable_run
from core.project.store import Project


@dataclass(frozen=True)
class Chore:
    title: str
    command: Sequence[object] = ()  # empty for one that only the window has
    job: Job | None = None
    here: bool = False  # whether the window runs it on a thread, and not in a process
    before: Callable[[], object] = lambda: None  # not timed


def of_any_size(stage: Stage) -> list[Chore]:
    """These take as long whatever the data."""
    folder, out, model = stage.project, stage.out, stage.out / "model.onnx"
    return [
        Chore("`--help`", ["--help"]),
        Chore("`sample`", ["sample", out / "sample"], partial(create_sample, folder=out / "sample")),
        Chore("List the devices", job=list_devices),
        Chore("`export` onnx", ["export", folder, model], partial(export_model, folder=folder, out=model)),
    ]


def on_stored_results(stage: Stage) -> list[Chore]:
    """These open few images or none, and need no detector."""
    folder, out = stage.project, stage.out

    def writing(title: str, name: str, job: Callable[..., object], *options: str) -> Chore:
        command = [title.strip("`").split()[0], folder, "--out", out / name, *options]
        return Chore(title, command, partial(job, folder=folder, out=out / name))

    def errand(title: str, command: Sequence[object], work: Callable[[Project, Monitor], object]) -> Chore:
        return Chore(title, command, on_project(folder, work), here=True)

    with Project(folder) as project:
        first_class = next(iter(project.classes().values()))
    rename = partial(keeping.change_classes, folder=folder, renames=[f"{first_class}=renamed"], drops=[])
    counting = partial(count, inputs=[], method=Method(device="cpu"))
    return [
        Chore("`info`", ["info", folder]),
        Chore("`classes --rename`", ["classes", folder, "--rename", f"{first_class}=renamed"], rename, here=True),
        Chore("`undo`", ["undo", folder], on_project(folder, history.undo), True, partial(rename, Monitor())),
        errand("`duplicates`", ["duplicates", folder], leaks.find),
        errand(
            "`run --members`",
            ["run", folder, 1, "--members", "1,2"],
            lambda project, monitor: members.try_out(usable_run(project), [1, 2], monitor),
        ),
        Chore(
            "`run --delete`", ["run", folder, 1, "--delete"], partial(tending.delete_run, folder=folder, run_id=1), True
        ),
        writing("`suspects`", "suspects.csv", export_suspects),
        writing("`count`", "counts.csv", counting),
        writing("`count --labels`", "counts.csv", partial(counting, from_labels=True), "--labels"),
        Chore("`evaluate`", ["evaluate", folder]),
        Chore("Compare's analysis", job=partial(analyse, folder=folder)),
        Chore(
            "`evaluate --figures`",
            ["evaluate", folder, "--figures", out],
            partial(save_figures, folder=folder, out=out),
        ),
        writing("`report`", "report.html", write_report),
        Chore(
            "`import-predictions`",
            ["import-predictions", folder, stage.predictions],
            partial(adopt_predictions, folder=folder, source=stage.predictions),
        ),
        Chore(
            "`noise`",
            ["noise", folder, out / "noisy", "--box", 0.4],
            partial(copy_with_noise, folder=folder, copy=out / "noisy", level=0.4),
        ),
        *(_export(stage, name) for name, each in FORMATS.items() if each.suffix),
    ]


def on_images(stage: Stage, source: Path) -> list[Chore]:
    """These read every image of the dataset `source`."""
    folder, new = stage.project, stage.out / "new"
    return [
        Chore(
            "`import`",
            ["import", new, source],
            partial(import_dataset, folder=new, source=ImportRequest(source), asking=True),
        ),
        Chore(
            "`relink`",
            ["relink", folder, source],
            partial(keeping.relink, folder=folder, images=source),
            before=stage.lose_images,
        ),
        *(_export(stage, name) for name, each in FORMATS.items() if not each.suffix),
    ]


def with_detectors(stage: Stage, images: Path) -> list[Chore]:
    """These load PyTorch. `images` is a folder to detect in."""
    folder, out, method = stage.project, stage.out, Method(device="cpu")
    found, counts, new = out / "found.json", out / "counts.csv", out / "new"
    return [
        Chore(
            "`predict`",
            ["predict", folder, images, "--out", found, "--device", "cpu"],
            partial(predict, folder=folder, inputs=[images], out=found, method=method),
        ),
        Chore(
            "`count INPUT`",
            ["count", folder, images, "--out", counts, "--device", "cpu"],
            partial(count, folder=folder, inputs=[images], out=counts, method=method),
        ),
        Chore(
            "`suggest`",
            ["suggest", folder, "--out", out / "next.csv", "--device", "cpu"],
            partial(suggest, folder=folder, image_ids=stage.every_tenth_image(), device="cpu"),
            before=stage.unlabel_some,
        ),
        Chore(
            "`borrow`",
            ["borrow", new, folder, "--device", "cpu"],
            partial(borrow_model, folder=new, lender=folder, method=method),
            before=partial(import_dataset, Monitor(), new, ImportRequest(images)),
        ),
    ]


def _export(stage: Stage, name: str) -> Chore:
    folder, out = stage.project, stage.out / f"labels{FORMATS[name].suffix or ''}"
    job = partial(export_labels, folder=folder, out=out, label_format=name)
    return Chore(f"`export` {name}", ["export", folder, out, "--format", name], job)
