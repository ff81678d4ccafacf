"""Finding, listing, naming and deleting a project's runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from core.errors import UserError
from core.project.runs import Run, RunHeading, remove_weights
from core.project.store import Project


def run_ids(project: Project, trained: bool = False) -> list[int]:
    """The runs that have a finished round, oldest first. `trained` leaves out imported predictions."""
    query = "SELECT id FROM runs WHERE id IN (SELECT run_id FROM rounds) AND NOT (? AND imported NOTNULL) ORDER BY id"
    return [row[0] for row in project.db.execute(query, (trained,))]


def round_counts(project: Project) -> dict[int, int]:
    return dict(project.db.execute("SELECT run_id, count(*) FROM rounds GROUP BY run_id").fetchall())


def newest_run(project: Project, trained: bool = False) -> Run | None:
    ids = run_ids(project, trained)
    return Run(project, ids[-1]) if ids else None


def newest_ensemble(project: Project) -> Run | None:
    """Neither imported nor distilled."""
    ids = [run_id for run_id in run_ids(project, trained=True) if not RunHeading(project, run_id).teacher]
    return Run(project, ids[-1]) if ids else None


def resumable(project: Project) -> int | None:
    """The newest run that has stored any training, if it is unfinished."""
    rounds = round_counts(project)
    for run_id, finished in project.db.execute(
        "SELECT id, finished FROM runs WHERE imported ISNULL AND json_extract(model, '$.teacher') ISNULL ORDER BY -id"
    ).fetchall():
        if run_id in rounds or Run(project, run_id).bookmark(1).exists():
            return None if finished else run_id
    return None


def usable_run(project: Project, run_id: int | None = None, trained: bool = False) -> Run:
    run = newest_run(project, trained) if run_id is None else Run(project, run_id)
    if run is None and run_ids(project):
        raise UserError("This project's runs hold only detections from elsewhere, and no model. Train first.")
    if run is None or not run.rounds:
        raise UserError("No round of training has finished yet. Train first.")
    if trained and run.imported:
        raise UserError(f"Run {run.id} holds imported predictions, and no detector that could be run.")
    return run


def headings(project: Project) -> dict[int, RunHeading]:
    """As `run_ids`, without reading any array."""
    return {run_id: RunHeading(project, run_id) for run_id in run_ids(project)}


def rename(project: Project, run_id: int, name: str) -> None:
    """An empty name takes it away."""
    RunHeading(project, run_id)
    project.db.execute("UPDATE runs SET name = ? WHERE id = ?", (name.strip() or None, run_id))


def delete(project: Project, run_id: int) -> None:
    """With its weights, detections and suspects. Labels and verdicts stay."""
    RunHeading(project, run_id)
    with training_lock(project):  # a run under way may be building on it
        project.db.execute("DELETE FROM runs WHERE id = ?", (run_id,))
        remove_weights(project, run_id)


@contextmanager
def training_lock(project: Project) -> Iterator[None]:
    """The system releases the lock if the process dies, so a crash never leaves a project blocked."""
    import filelock  # slow to import, and `info` does not need it

    lock = filelock.FileLock(project.folder / "training.lock", timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise UserError("This project is already being trained. Stop that run, or wait for it.") from None
    try:
        yield
    finally:
        lock.release()
