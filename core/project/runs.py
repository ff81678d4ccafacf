"""Training runs as they are stored: rounds, object weights, predictions, the ensemble's picks and the suspects."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import filelock
import numpy as np
from safetensors.numpy import load, save

from core.analysis import ensemble
from core.analysis.ensemble import Pick
from core.analysis.noise import Rates
from core.analysis.suspects import Suspect
from core.boxes import Array, Boxes
from core.errors import UserError
from core.project.snapshot import Snapshot
from core.project.store import Project
from core.settings import TrainSettings


@dataclass(frozen=True, eq=False)
class Round:
    number: int  # from 1
    stage: str
    parent: int | None  # the round whose detector this one started from
    epochs: float
    seconds: float
    error: float  # E of Eq. 9
    alpha: float
    ap50: float  # on validation
    losses: list[tuple[float, float]]  # how far through the round, and the loss there
    weights: Array  # Eq. 8's weight for each object of the snapshot; NaN for those not trained on
    found: Array  # for each object of the snapshot; with OA-MIL, by its corrected box
    validation_losses: list[tuple[float, float]] = field(default_factory=list)  # as `losses`, with equal weights
    image_seconds: float | None = None  # for this detector to work through one image
    shared_image_seconds: float = 0.0  # to read the image and run a shared trunk, which an ensemble does once
    members: list[tuple[int, float]] = field(default_factory=list)  # the ensemble after it: rounds and lambdas
    corrected: Array | None = None  # OA-MIL's corners for each object of the snapshot
    light: bool = False  # whether it does without the run's transformer
    inherited: int | None = None  # the round that it started from, in the run that this one continues
    noise: dict[str, float] = field(default_factory=dict)  # each kind of error's rate, as estimated after it

    def __str__(self) -> str:
        return (
            f"Round {self.number} ({self.stage}): {self.epochs:.1f} epochs, E {self.error:.3f}, "
            f"alpha {self.alpha:.2f}, validation AP50 {100 * self.ap50:.1f}"
        )

    def arrays(self) -> dict[str, Array]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def summary(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not isinstance(value, np.ndarray)}


class Run:
    """A run as it stood when it was opened. Open it again to see the rounds that have finished since."""

    def __init__(self, project: Project, run_id: int) -> None:
        with project.transaction(writing=False):
            row = project.db.execute("SELECT * FROM runs WHERE id = ?", (run_id,)).fetchone()
            rounds = project.db.execute("SELECT * FROM rounds WHERE run_id = ? ORDER BY number", (run_id,)).fetchall()
        if row is None:
            raise UserError(f"There is no run {run_id}. `swipenet info` lists the runs.")
        self.project = project
        self.id = run_id
        self.started_at: str = row["started_at"]
        self.revision: int = row["revision"]
        self.settings = TrainSettings(**json.loads(row["settings"]))
        self.model: dict[str, Any] = json.loads(row["model"])
        self.title = _title(row)
        self.imported: str | None = row["imported"]
        self.finished = bool(row["finished"])
        self.picks = [Pick(**pick) for pick in json.loads(row["picks"])]
        self.rounds = [Round(**json.loads(r["summary"]) | load(r["arrays"])) for r in rounds]

    @classmethod
    def start(
        cls,
        project: Project,
        settings: TrainSettings,
        model: dict[str, Any],
        snapshot: Snapshot,
        imported: str | None = None,
    ) -> Run:
        with project.transaction():
            if not imported:  # only training holds the lock, and so knows that no empty run is still under way
                project.db.execute("DELETE FROM runs WHERE imported ISNULL AND id NOT IN (SELECT run_id FROM rounds)")
            row = {"revision": snapshot.revision, "settings": json.dumps(asdict(settings)), "model": json.dumps(model)}
            run_id = project.insert("runs", row | {"imported": imported})
            project.insert("snapshots", {"run_id": run_id, "arrays": snapshot.to_bytes()})
        return cls(project, run_id)

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot.from_bytes(
            self.revision, self.project.value("SELECT arrays FROM snapshots WHERE run_id = ?", self.id)
        )

    @cached_property
    def earlier(self) -> Run | None:
        """The run that this one continues."""
        return None if self.settings.continues is None else Run(self.project, self.settings.continues)

    def checkpoint(self, number: int) -> Path:
        return self.project.folder / "runs" / str(self.id) / f"round-{number}.safetensors"

    def add_round(
        self, finished: Round, detections: Boxes, picks: list[Pick], suspects: Sequence[Suspect] | None, last: bool
    ) -> None:
        """Store a round with all that follows from it, so that readers never see half of one.

        With None for `suspects`, those of the round before stand.
        """
        finished = replace(finished, members=list(ensemble.members(picks).items()))
        table = np.column_stack([detections.xyxy, detections.class_ids, detections.scores]).astype("<f4")
        rows = dict(detections.rows_by_image())
        blobs = [(image, table[rows.get(image, [])].tobytes()) for image in self.snapshot.images.tolist()]
        ranked = [(self.id, rank, json.dumps(vars(suspect))) for rank, suspect in enumerate(suspects or ())]
        db = self.project.db
        with self.project.transaction():
            db.execute(
                "INSERT INTO rounds VALUES (?, ?, ?, ?)",
                (self.id, finished.number, json.dumps(finished.summary()), save(finished.arrays())),
            )
            db.executemany(
                "INSERT INTO predictions VALUES (?, ?, ?, ?)", ((self.id, finished.number, *b) for b in blobs)
            )
            if suspects is not None:
                db.execute("DELETE FROM suspects WHERE run_id = ?", (self.id,))
                db.executemany("INSERT INTO suspects VALUES (?, ?, ?)", ranked)
            db.execute(
                "UPDATE runs SET picks = ?, finished = ? WHERE id = ?",
                (json.dumps([asdict(pick) for pick in picks]), last, self.id),
            )
        self.rounds.append(finished)
        self.picks, self.finished = picks, last

    def detections(self, number: int, image_ids: Iterable[int]) -> Boxes:
        """One round's stored detections on those of the images that the run knew."""
        rows = self.project.db.execute(
            "SELECT image_id, detections FROM predictions"
            " WHERE run_id = ? AND round = ? AND image_id IN (SELECT value FROM json_each(?))",
            (self.id, number, json.dumps(list(map(int, image_ids)))),
        ).fetchall()
        table = np.frombuffer(b"".join(row["detections"] for row in rows), "<f4").reshape(-1, 6)
        counts = [len(row["detections"]) // (6 * table.itemsize) for row in rows]
        return Boxes.of(table[:, :4], table[:, 4], np.repeat([row["image_id"] for row in rows], counts), table[:, 5])

    @property
    def members(self) -> dict[int, float]:
        return ensemble.members(self.picks)

    @property
    def ap50(self) -> float:
        """The ensemble's, on validation."""
        return self.picks[len(self.members) - 1].ap50

    @property
    def noise(self) -> Rates | None:
        """The newest estimate."""
        return next((Rates(**each.noise) for each in reversed(self.rounds) if each.noise), None)

    def most_telling_round(self) -> Round:
        """The newest while more may come; afterwards the most accurate of those whose weights differ."""
        if self.imported or not self.finished:
            return self.rounds[-1]
        return max(self.rounds, key=lambda r: (np.nanmin(r.weights) < np.nanmax(r.weights), r.ap50))

    def fused(self, image_ids: Sequence[int]) -> Boxes:
        return self.fuse({number: self.detections(number, image_ids) for number in self.members})

    def fuse(self, detections: Mapping[int, Boxes]) -> Boxes:
        """The ensemble's detections from its members'."""
        return ensemble.fuse(detections, self.members, self.settings.value("fusion"))

    def covers(self, image_ids: Array) -> bool:
        """Whether it has detections for all these images, or could make them."""
        return not self.imported or bool(np.isin(image_ids, self.snapshot.images).all())

    def q_matrix(self) -> Array:
        """Between every two rounds, on validation."""
        counted = self.snapshot.counted_in("val")
        return ensemble.q_matrix([finished.found[counted] for finished in self.rounds])

    def undetected(self, finished: Round) -> Array:
        """A mask of the snapshot's objects that the round should have found, and did not."""
        return ~finished.found & ~self.snapshot.ignored

    def found_by_one(self, a: Round, b: Round) -> Array:
        """A mask of the validation objects on which two rounds disagree."""
        return (a.found != b.found) & self.snapshot.counted_in("val")

    def suspects(self) -> list[Suspect]:
        rows = self.project.db.execute("SELECT suspect FROM suspects WHERE run_id = ? ORDER BY rank", (self.id,))
        return [Suspect.from_fields(json.loads(row["suspect"])) for row in rows]

    def knows(self, image_id: int) -> bool:
        return image_id in self.snapshot.images

    def row_of(self, object_id: int) -> int | None:
        """Where an object is in the snapshot and in each round's arrays. None for one drawn since."""
        ids = self.snapshot.objects.ids
        row = int(np.searchsorted(ids, object_id))
        return row if row < len(ids) and ids[row] == object_id else None


def run_ids(project: Project, trained: bool = False) -> list[int]:
    """The runs that have a finished round, oldest first. `trained` leaves out imported predictions."""
    query = "SELECT id FROM runs WHERE id IN (SELECT run_id FROM rounds) AND NOT (? AND imported NOTNULL) ORDER BY id"
    return [row[0] for row in project.db.execute(query, (trained,))]


def newest_run(project: Project, trained: bool = False) -> Run | None:
    ids = run_ids(project, trained)
    return Run(project, ids[-1]) if ids else None


def usable_run(project: Project, run_id: int | None = None, trained: bool = False) -> Run:
    run = newest_run(project, trained) if run_id is None else Run(project, run_id)
    if run is None or not run.rounds:
        raise UserError("No round of training has finished yet. Train first.")
    if trained and run.imported:
        raise UserError(f"Run {run.id} holds imported predictions, and no detector that could be run.")
    return run


def run_titles(project: Project) -> dict[int, str]:
    """As `run_ids`, without reading any round."""
    rows = project.db.execute("SELECT * FROM runs WHERE id IN (SELECT run_id FROM rounds) ORDER BY id")
    return {row["id"]: _title(row) for row in rows}


def _title(row: sqlite3.Row) -> str:
    what = f"{row['imported']} (imported)" if row["imported"] else TrainSettings(**json.loads(row["settings"])).title
    return f"Run {row['id']}: {what}"


@contextmanager
def training_lock(project: Project) -> Iterator[None]:
    """The system releases the lock if the process dies, so a crash never leaves a project blocked."""
    lock = filelock.FileLock(project.folder / "training.lock", timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise UserError("This project is already being trained. Stop that run, or wait for it.") from None
    try:
        yield
    finally:
        lock.release()
