"""Gathering a run's report, and writing it."""

from pathlib import Path

from core.errors import EXPECTED_ERRORS, UserError, explain
from core.events import Monitor, Notice
from core.files import replacing
from core.jobs.analysing.job import analyse
from core.jobs.reporting.label_problems import LabelProblems
from core.project.past_runs import usable_run
from core.project.store import Project
from core.settings import BEST_DEVICE


def write_report(
    monitor: Monitor,
    folder: Path,
    out: Path,
    run_id: int | None = None,
    device: str = BEST_DEVICE,
    overwrite: bool = False,
) -> str:
    if out.suffix.lower() != ".html":
        raise UserError(f"The report's name must end in .html, which {out.name} does not.")
    with Project(folder) as project:
        project.check_writable(out, overwrite)
        run = usable_run(project, run_id)
        analysis, why_unscored = None, ""
        try:
            analysis = analyse(monitor, folder, run_id=run.id, device=device)
        except EXPECTED_ERRORS as error:  # the rest is still worth reading
            why_unscored = explain(error)
            monitor.emit(Notice(f"The report gives no accuracy. {why_unscored}"))
        problems = LabelProblems.of(run, monitor)

        monitor.progress("Drawing the report")
        from core.jobs.reporting.page import render  # matplotlib takes a second to load, which the window is spared

        page = render(run, problems, analysis, why_unscored).encode(errors="replace")
    monitor.check()
    with replacing(out) as partial:
        partial.write_bytes(page)
    return f"Wrote the report of run {run.id} to {out} ({len(page) / 1e6:.1f} MB)."
