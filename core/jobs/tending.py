"""Naming a run, choosing its ensemble by hand, and deleting it."""

from pathlib import Path

from core.errors import UserError
from core.events import Monitor
from core.project import members, past_runs
from core.project.runs import RunHeading
from core.project.store import Project

AUTOMATIC = "auto"


def delete_run(monitor: Monitor, folder: Path, run_id: int) -> str:
    monitor.progress(f"Deleting run {run_id}")
    with Project(folder) as project:
        past_runs.delete(project, run_id)
    return f"Run {run_id} is deleted."


def change_run(monitor: Monitor, folder: Path, run_id: int, name: str | None, rounds: str | None) -> str:
    """`rounds` lists the ensemble's members with commas, or is AUTOMATIC."""
    with Project(folder) as project:
        run = past_runs.usable_run(project, run_id)
        if rounds is not None:
            numbers = [part.strip() for part in rounds.split(",")]
            if rounds != AUTOMATIC and not all(map(str.isdecimal, numbers)):
                raise UserError(f"The members must be round numbers with commas, such as 2,4,5, or {AUTOMATIC}.")
            members.choose(run, None if rounds == AUTOMATIC else members.try_out(run, list(map(int, numbers)), monitor))
        if name is not None:
            past_runs.rename(project, run_id, name)
        now = RunHeading(project, run_id)
    return f"{now.title}; ensemble of {', '.join(map(str, now.members))}, validation AP50 {100 * now.ap50:.1f}"
