"""Distilling a run's ensemble into one small detector, for a vehicle or for long videos."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from core.errors import UserError
from core.events import Monitor
from core.jobs.training import default_minutes
from core.project.past_runs import newest_ensemble, training_lock, usable_run
from core.project.store import Project
from core.settings import NO_TRANSFORMER, TrainSettings
from core.wording import clock

_PATIENCE = 2  # its default minutes, against those of training
# On a CPU a small batch costs no more for each image, and more steps teach more.
_STUDENT = TrainSettings(paradigm="plain", transformer=NO_TRANSFORMER, batch_size=4)


@dataclass(frozen=True)
class DistilReport:
    run_id: int
    teacher_id: int
    seconds: float
    ap50: float
    teacher_ap50: float
    images_per_second: float

    def __str__(self) -> str:
        return (
            f"Run {self.run_id}, distilled in {clock(self.seconds)}, has AP50 {100 * self.ap50:.1f} on validation, "
            f"against run {self.teacher_id}'s {100 * self.teacher_ap50:.1f}. It detects in about "
            f"{self.images_per_second:.0f} images a second here. As the newest run, it is now the one in use."
        )


def distil(
    monitor: Monitor, folder: Path, run_id: int | None, chosen: TrainSettings, started: float | None = None
) -> DistilReport:
    """Only the minutes, epochs, seed and device of `chosen` count. The budget counts from `started`."""
    started = started or time.time()
    with Project(folder) as project, training_lock(project):
        teacher = (run_id is None and newest_ensemble(project)) or usable_run(project, run_id, trained=True)
        if teacher.teacher:
            raise UserError(f"Run {teacher.id} is distilled already. Choose a run that has an ensemble.")
        usual = _PATIENCE * default_minutes(project, len(teacher.snapshot.images), teacher.model.get("tiles"))
        minutes = chosen.minutes or (None if chosen.epochs else usual)
        settings = replace(_STUDENT, minutes=minutes, epochs=chosen.epochs, seed=chosen.seed, device=chosen.device)
        monitor.progress("Starting PyTorch")
        from core.training.devices import explaining_memory_errors
        from core.training.distilling.distiller import Distiller

        with explaining_memory_errors():
            run, seconds = Distiller(teacher, settings, monitor, started).distil()
        return DistilReport(run.id, teacher.id, seconds, run.ap50, teacher.ap50, run.speed(run.members) or 0)
