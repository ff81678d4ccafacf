"""Near-duplicates that lie in different splits, and so make a detector look better than it is."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from core.analysis import lookalikes
from core.analysis.splits import Partition
from core.events import Monitor
from core.formats.dataset import SPLITS
from core.project import looks
from core.project.history import Edit
from core.project.store import Project
from core.project.validation import OWN_SPLIT
from core.wording import counted

TITLE = "regroup near-duplicates"


@dataclass(frozen=True)
class Leaks:
    groups: list[dict[int, str]]  # each has its images' ids and splits
    split_sizes: Counter[str]

    @property
    def moves(self) -> list[tuple[int, str, str]]:
        """Image, from, to. A group goes to its earliest split: what has been learnt can never again be a fair test."""
        return [
            (image_id, split, target)
            for group in self.groups
            for target in [min(group.values(), key=SPLITS.index)]
            for image_id, split in group.items()
            if split != target
        ]

    def __str__(self) -> str:
        if not self.groups:
            return "No near-duplicates lie in different splits."
        routes = Counter(move[1:] for move in self.moves).items()
        moves = ", ".join(f"{n:,} of the {self.split_sizes[old]:,} in {old} to {new}" for (old, new), n in routes)
        return (
            f"{counted(sum(map(len, self.groups)), 'image')} in {counted(len(self.groups), 'group')} look nearly the "
            f"same or come from one video or scene, yet lie in different splits. That makes accuracy look too high. "
            f"Regrouping moves {moves}."
        )


def find(project: Project, monitor: Monitor) -> Leaks:
    """Images that were held out count as train: they were chosen by group already, as far as that could be."""
    looks.complete(project, monitor)
    rows = project.db.execute(
        f"SELECT id, {OWN_SPLIT} AS split, group_key, fingerprint FROM images WHERE status != 'unlabelled' ORDER BY id"
    ).fetchall()
    sizes = Counter(row["split"] for row in rows)
    if len(sizes) < 2:
        return Leaks([], sizes)
    fingerprints = np.frombuffer(b"".join(row["fingerprint"] for row in rows), np.uint8).reshape(len(rows), -1)
    partition = Partition(len(rows))
    partition.join_equal([row["group_key"] for row in rows])
    for a, b in lookalikes.across_splits(fingerprints, np.array([SPLITS.index(r["split"]) for r in rows]), monitor):
        partition.join(a, b)
    groups: dict[int, dict[int, str]] = defaultdict(dict)
    for number, row in enumerate(rows):
        groups[partition.root(number)][row["id"]] = row["split"]
    return Leaks([group for group in groups.values() if len(set(group.values())) > 1], sizes)


def regroup(edit: Edit, leaks: Leaks, monitor: Monitor) -> None:
    for image_id, _, split in monitor.through(leaks.moves, "Regrouping"):
        edit.update("images", image_id, split=split)
