"""Exporting a run's ensemble as one ONNX file, for use without this product."""

from pathlib import Path

from core.events import Monitor
from core.files import replacing
from core.jobs.thresholds import thresholds
from core.project.past_runs import usable_run
from core.project.store import Project
from core.settings import TrainSettings
from core.wording import counted


def export_model(
    monitor: Monitor,
    folder: Path,
    out: Path,
    run_id: int | None = None,
    overwrite: bool = False,
    tiles: int | None = None,
) -> str:
    """`tiles` go along an image's long side, in place of the run's own number."""
    TrainSettings(tiles=tiles)  # refuses a number out of range
    with Project(folder) as project:
        run = usable_run(project, run_id, trained=True)
        project.check_writable(out, overwrite)
        monitor.progress("Starting PyTorch")
        from core.training.portable import exporting
        from core.training.portable.members import Members

        members = Members(run, monitor)
        least_scores = thresholds(run, monitor)
        monitor.progress("Joining the parts", 0.8)
        model = exporting.model(run, members, least_scores, tiles)
        monitor.progress("Trying the model in ONNX Runtime", 0.9)
        with replacing(out) as partial:
            exporting.write(model, partial)
            monitor.check()
            project.check_writable(out, overwrite)  # a file may have appeared meanwhile
    megabytes = out.stat().st_size / 1e6
    return f"Wrote run {run.id}'s ensemble of {counted(len(run.members), 'detector')} to {out} ({megabytes:,.0f} MB)."
