"""Training a project's ensemble."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from core.analysis import tiling
from core.errors import OutOfMemory, UserError
from core.events import Monitor, Notice
from core.jobs.continuing import continuing
from core.project import looks
from core.project.past_runs import resumable, run_ids, training_lock, usable_run
from core.project.queue import ReviewQueue
from core.project.runs import Run
from core.project.snapshot import Snapshot
from core.project.store import Project
from core.project.validation import ensure_validation, has_validation_labels
from core.settings import BEST_DEVICE, NO_TRANSFORMER, Device, TrainSettings, suggested_minutes
from core.wording import clock, counted


@dataclass(frozen=True)
class TrainReport:
    run_id: int
    seconds: float
    members: list[int]
    ap50: float
    likely_errors: int
    outlook: str

    def __str__(self) -> str:
        rounds = f"round{'s' * (len(self.members) > 1)} {', '.join(map(str, self.members))}"
        return (
            f"Run {self.run_id} finished in {clock(self.seconds)}. The ensemble ({rounds}) has AP50 "
            f"{100 * self.ap50:.1f} of 100 on validation. "
            f"{counted(self.likely_errors, 'likely label error')} to review. {self.outlook}"
        )


def default_minutes(project: Project, labelled_images: int, tiles: int | None = None) -> float:
    return suggested_minutes(labelled_images * (tiles or tiling.fit_across(*project.sample_of_sides())) ** 2)


def list_devices(monitor: Monitor) -> list[Device]:
    from core.training import devices

    return devices.available()


def train(
    monitor: Monitor, folder: Path, settings: TrainSettings, resume: bool = False, started: float | None = None
) -> TrainReport:
    """The budget counts from `started`, a `time.time()`. A resumed run takes only the device and minutes anew."""
    started = started or time.time()
    with Project(folder) as project, training_lock(project):
        resumed = _unfinished_run(project) if resume else None
        snapshot = resumed.snapshot if resumed else _trainable_labels(project, monitor)
        if resumed:
            minutes = None if resumed.settings.epochs else settings.minutes or resumed.settings.minutes
            settings = replace(resumed.settings, device=settings.device, minutes=minutes)
        elif settings.minutes is None and settings.epochs is None:
            settings = replace(settings, minutes=default_minutes(project, len(snapshot.images), settings.tiles))
        if not resumed:
            settings = continuing(project, settings, snapshot)
        return _carry_out(project, settings, snapshot, resumed, monitor, started)


def follow(device: str) -> None:
    """In place of `train`, in every process of a launch but the first."""
    from core.training import devices, orders
    from core.training.crew import Crew

    with devices.explaining_memory_errors():
        orders.follow(Crew.launched(device))


def add_round(monitor: Monitor, folder: Path, run_id: int | None = None, device: str = BEST_DEVICE) -> TrainReport:
    """One more round, as long as the run's longest, on the labels that the run started with."""
    with Project(folder) as project, training_lock(project):
        run = usable_run(project, run_id, trained=True)
        if run.teacher:
            raise UserError(f"Run {run.id} is distilled, and takes no further rounds. Add one to run {run.teacher}.")
        run.settings, run.finished = run.settings.one_round_past(len(run.rounds)), False
        epochs = max(round(max(each.epochs for each in run.rounds)), 1)
        settings = replace(run.settings, device=device, minutes=None, epochs=epochs)
        if "transformer" in settings.defaults() and all(each.light for each in run.rounds):
            settings = replace(settings, transformer=NO_TRANSFORMER)
        return _carry_out(project, settings, run.snapshot, run, monitor, time.time())


def _carry_out(
    project: Project, settings: TrainSettings, snapshot: Snapshot, resumed: Run | None, monitor: Monitor, started: float
) -> TrainReport:
    monitor.progress("Starting PyTorch")
    from core.training import devices
    from core.training.crew import Crew
    from core.training.trainer import Trainer

    crew, before = Crew.launched(settings.device), resumable(project)
    while True:
        try:
            with devices.explaining_memory_errors():
                run, seconds = Trainer(project, settings, snapshot, resumed, crew, monitor, started).train()
            break
        except OutOfMemory:
            if crew.size > 1 or (batch_size := settings.value("batch_size") // 2) == 0:
                raise
        # Out here, the failed attempt's tensors are no longer held by its traceback.
        monitor.emit(Notice(f"The GPU ran out of memory, so training goes on with batches of {batch_size}."))
        if not resumed and (run_id := resumable(project)) and run_id != before:
            resumed = Run(project, run_id)
            snapshot, settings = resumed.snapshot, resumed.settings
        if resumed:
            resumed.settings = replace(resumed.settings, batch_size=batch_size)
        settings = replace(settings, batch_size=batch_size)
    crew.agree(None)
    crew.dismiss()
    queue = ReviewQueue(project, run.suspects())
    return TrainReport(
        run.id,
        seconds,
        list(run.members),
        run.ap50,
        int(queue.likely.sum()),
        run.caveat or str(queue.outlook()),
    )


def _unfinished_run(project: Project) -> Run | None:
    """None if no run has begun, so that a job that is queued again can use one command throughout."""
    run_id = resumable(project)
    if run_id is None and run_ids(project, trained=True):
        raise UserError("There is nothing to resume: the newest run has finished.")
    return None if run_id is None else Run(project, run_id)


def _trainable_labels(project: Project, monitor: Monitor) -> Snapshot:
    if not has_validation_labels(project, held_out=False):
        looks.complete(project, monitor)
    with project.transaction():
        held_out = ensure_validation(project)
    if held_out:
        monitor.emit(Notice(f"{counted(held_out, 'training image')} held out for validation."))
    snapshot = Snapshot.take(project)
    if not len(snapshot.objects):
        raise UserError("There are no labels to learn from. Import some, or draw boxes in the Label workspace.")
    if not snapshot.counted_in("train").any():
        raise UserError(
            "The train split has no labels to learn from: they are all in other splits, flagged or crowds. "
            "Import a dataset with `--split train`."
        )
    if not snapshot.counted_in("val").any():
        raise UserError("No image with boxes can be spared for validation. Label at least two images with each class.")
    return snapshot
