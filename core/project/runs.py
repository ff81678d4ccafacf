"""Training runs as they are stored: rounds, object weights, predictions, the ensemble's picks and the suspects."""

import json
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from core.analysis import ensemble
from core.analysis.ensemble import Pick
from core.analysis.noise import Rates
from core.analysis.suspect_table import SuspectTable
from core.analysis.suspects import Suspect
from core.boxes import Array, Boxes
from core.errors import UserError
from core.project import pieces
from core.project.classes import as_merged
from core.project.snapshot import Roster, Snapshot
from core.project.store import Project
from core.settings import TrainSettings

_IMAGES_IN_A_TURN = 400
_FEWEST_LABELS_TO_JUDGE = 50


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


def remove_weights(project: Project, run_id: int) -> None:
    folder = project.folder / "runs" / str(run_id)
    if folder.resolve() == folder and folder.exists():  # a link may lead to files that are not the project's
        shutil.rmtree(folder)


class RunHeading:
    """All about a run that is quick to read, as it stood when it was opened."""

    def __init__(self, project: Project, run_id: int) -> None:
        with project.transaction(writing=False):
            row = project.db.execute("SELECT * FROM runs WHERE id = ?", (run_id,)).fetchone()
            rounds = project.db.execute("SELECT * FROM rounds WHERE run_id = ? ORDER BY number", (run_id,)).fetchall()
        if row is None:
            raise UserError(f"There is no run {run_id}. `swipenet info` lists the runs.")
        self.id = run_id
        self.name: str | None = row["name"]
        self.started_at: str = row["started_at"]  # in UTC
        self.revision: int = row["revision"]
        self.settings = TrainSettings(**json.loads(row["settings"]))
        self.model: dict[str, Any] = json.loads(row["model"])
        self.imported: str | None = row["imported"]
        self.finished = bool(row["finished"])
        self.picks = [Pick(**pick) for pick in json.loads(row["picks"])]
        self.chosen: dict[str, Any] | None = json.loads(row["chosen"] or "null")
        self.summaries: list[dict[str, Any]] = [json.loads(each["summary"]) for each in rounds]

    @property
    def teacher(self) -> int | None:
        """The run that this one was distilled from."""
        return self.model.get("teacher")

    @property
    def method(self) -> str:
        if self.teacher:
            return f"distilled from run {self.teacher}"
        return f"{self.imported} (imported)" if self.imported else self.settings.title

    @property
    def title(self) -> str:
        return f"Run {self.id}: {self.name or self.method}"

    @property
    def picked(self) -> dict[int, float]:
        """The automatic ensemble: each member's round and lambda."""
        return ensemble.members(self.picks)

    @property
    def members(self) -> dict[int, float]:
        """The ensemble in use."""
        return dict(self.chosen["members"]) if self.chosen else self.picked

    @property
    def panel(self) -> list[int]:
        """The rounds that are asked about new images: the members, and the candidates beside them."""
        return sorted({*self.members, *(pick.round for pick in self.picks)})

    @property
    def ap50(self) -> float:
        """The ensemble's, on validation."""
        return self.chosen["ap50"] if self.chosen else self.picks[len(self.picked) - 1].ap50

    @property
    def noise(self) -> Rates | None:
        """The newest estimate."""
        return next((Rates(**each["noise"]) for each in reversed(self.summaries) if each.get("noise")), None)


class Run(RunHeading):
    """With its arrays. Open it again to see the rounds that have finished since."""

    def __init__(self, project: Project, run_id: int, before: Run | None = None) -> None:
        """`before` is the same run as opened earlier, whose arrays need not be read and held twice."""
        super().__init__(project, run_id)
        self.project = project
        self.rounds: list[Round] = []
        if before and before.id == run_id:
            self.rounds = list(before.rounds)
            self.roster = before.roster
        for summary in self.summaries[len(self.rounds) :]:
            arrays: dict[str, Any] = pieces.read(project, run_id, f"round {summary['number']}")
            self.rounds.append(Round(**summary, **arrays))

    def through(self, project: Project) -> Run:
        """The same, read through another thread's connection."""
        twin = copy(self)
        twin.project = project
        return twin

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
                empty = "DELETE FROM runs WHERE imported ISNULL AND id NOT IN (SELECT run_id FROM rounds) RETURNING id"
                for (abandoned,) in project.db.execute(empty).fetchall():
                    remove_weights(project, abandoned)
            row = {"revision": snapshot.revision, "settings": json.dumps(asdict(settings)), "model": json.dumps(model)}
            run_id = project.insert("runs", row | {"imported": imported})
        pieces.write(project, run_id, "snapshot", snapshot.arrays())
        return cls(project, run_id)

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot.from_arrays(self.revision, pieces.read(self.project, self.id, "snapshot"))

    @cached_property
    def roster(self) -> Roster:
        return Roster(pieces.read(self.project, self.id, "snapshot", Roster.READS))

    @property
    def frame_sides(self) -> Array:
        """For each image that it started with, the side of a square as large."""
        return np.sqrt(pieces.read(self.project, self.id, "snapshot", ["areas"])["areas"])

    @cached_property
    def earlier(self) -> Run | None:
        """The run that this one continues, unless it has been deleted."""
        run_id = self.project.value("SELECT id FROM runs WHERE id = ?", self.settings.continues)
        return run_id and Run(self.project, run_id)

    def checkpoint(self, number: int) -> Path:
        return self.project.folder / "runs" / str(self.id) / f"round-{number}.safetensors"

    def bookmark(self, number: int) -> Path:
        """Of a round that is under way."""
        return self.checkpoint(number).with_stem(f"bookmark-{number}")

    def add_round(
        self, finished: Round, detections: Boxes, picks: list[Pick], suspects: Sequence[Suspect] | None, last: bool
    ) -> None:
        """Store a round with all that follows from it, so that readers never see half of one.

        With None for `suspects`, those of the round before stand.
        """
        finished = replace(finished, members=list(ensemble.members(picks).items()))
        project, number = self.project, finished.number
        before = project.value("SELECT suspects_round FROM runs WHERE id = ?", self.id)
        # Nothing points to these until the transaction below.
        self.add_detections(number, self.snapshot.images.tolist(), detections)
        pieces.write(project, self.id, f"round {number}", finished.arrays())
        if suspects is not None:
            pieces.write(project, self.id, f"suspects {number}", SuspectTable.of(suspects).arrays())
        with project.transaction():
            project.insert("rounds", {"run_id": self.id, "number": number, "summary": json.dumps(finished.summary())})
            listed, settings = json.dumps([asdict(pick) for pick in picks]), json.dumps(asdict(self.settings))
            project.db.execute(
                "UPDATE runs SET picks = ?, finished = ?, settings = ?, suspects_round = ? WHERE id = ?",
                (listed, last, settings, before if suspects is None else number, self.id),
            )
        if suspects is not None:
            pieces.remove(project, self.id, f"suspects {before}")
        self.rounds.append(finished)
        self.summaries.append(finished.summary())
        self.picks, self.finished = picks, last

    def add_detections(self, number: int, image_ids: Sequence[int], detections: Boxes) -> None:
        table = np.column_stack([detections.xyxy, detections.class_ids, detections.scores]).astype("<f4")
        rows = dict(detections.rows_by_image())
        blobs = ((self.id, number, image, table[rows.get(image, [])].tobytes()) for image in image_ids)
        statement = "INSERT OR REPLACE INTO predictions VALUES (?, ?, ?, ?)"
        pieces.in_turns(self.project, statement, batched(blobs, _IMAGES_IN_A_TURN, strict=False))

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
    def caveat(self) -> str:
        """What to say in place of a count of errors, for a run that has had too little to learn from."""
        few, use = len(self.roster.ids) < _FEWEST_LABELS_TO_JUDGE, "compare with" if self.imported else "learn from"
        return f"With under {_FEWEST_LABELS_TO_JUDGE} labels to {use}, do not trust these detectors' doubts." * few

    @cached_property
    def most_telling_round(self) -> int:
        """The newest while more may come; afterwards the most accurate of those whose weights differ."""
        if self.imported or not self.finished:
            return len(self.rounds)
        return max(self.rounds, key=lambda r: (np.nanmin(r.weights) < np.nanmax(r.weights), r.ap50)).number

    def lambdas_of(self, numbers: Iterable[int]) -> dict[int, float]:
        """Eq. 18 for an ensemble of just these rounds."""
        rounds = [self.rounds[number - 1] for number in dict.fromkeys(numbers)]
        found = {each.number: each.found[self.roster.validation] for each in rounds}
        return ensemble.lambdas_of(list(found), found, {each.number: each.alpha for each in rounds})

    def speed(self, numbers: Iterable[int]) -> float | None:
        """Images a second, of these rounds together."""
        rounds = [self.rounds[number - 1] for number in numbers]
        seconds = sum(each.image_seconds or 0 for each in rounds)
        return 1 / (seconds + max(each.shared_image_seconds for each in rounds)) if seconds else None

    def fused(self, image_ids: Sequence[int], members: Mapping[int, float] | None = None) -> Boxes:
        return self.fuse({number: self.detections(number, image_ids) for number in members or self.members}, members)

    def fuse(self, detections: Mapping[int, Boxes], members: Mapping[int, float] | None = None) -> Boxes:
        """The ensemble's detections from its members', in today's classes."""
        merged = {number: as_merged(self.project, each) for number, each in detections.items()}
        return ensemble.fuse(merged, members or self.members, self.settings.value("fusion"))

    def covers(self, image_ids: Array) -> bool:
        """Whether it has detections for all these images, or could make them."""
        return not self.imported or len(self.seen_among(image_ids, self.members)) == len(image_ids)

    def q_matrix(self) -> Array:
        """Between every two rounds, on validation."""
        counted = np.flatnonzero(self.roster.validation)
        return ensemble.q_matrix([finished.found[counted] for finished in self.rounds])

    def undetected(self, finished: Round) -> Array:
        """A mask of the snapshot's objects that the round should have found, and did not."""
        return ~finished.found & ~self.roster.ignored

    def suspects(self) -> SuspectTable:
        """The newest round's, most suspect first."""
        project = self.project
        with project.transaction(writing=False):
            number = project.value("SELECT suspects_round FROM runs WHERE id = ?", self.id)
            arrays = pieces.read(project, self.id, f"suspects {number}") or SuspectTable.of([]).arrays()
            return SuspectTable.from_arrays(arrays, project.class_names(), project.surviving_classes())

    def seen_among(self, image_ids: Array, numbers: Collection[int]) -> Array:
        """Those of the images for which all these rounds have stored detections, in order."""
        rows = self.project.db.execute(
            "SELECT image_id FROM predictions WHERE run_id = ? AND round IN (SELECT value FROM json_each(?))"
            " AND image_id IN (SELECT value FROM json_each(?)) GROUP BY image_id HAVING count(*) = ? ORDER BY image_id",
            (self.id, json.dumps(list(numbers)), json.dumps(image_ids.tolist()), len(numbers)),
        )
        return np.array([row[0] for row in rows], np.int64)

    def knows(self, image_id: int, numbers: Collection[int] | None = None) -> bool:
        return len(self.seen_among(np.array([image_id]), numbers or self.members)) > 0

    def row_of(self, object_id: int) -> int | None:
        """None for an object drawn since the run began."""
        rows = self.roster.rows_by_id
        row = int(rows[object_id]) if object_id < len(rows) else -1
        return row if row >= 0 else None
