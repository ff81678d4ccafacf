"""Suspects as columns, so that a few hundred thousand load and filter at once."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from core.analysis.suspects import Kind, Suspect
from core.boxes import Array

KINDS = list(Kind)


def placeholders(class_ids: Iterable[int]) -> dict[int, str]:
    """Names for the stored reasons, which must stay true when a class is renamed."""
    return {class_id: f"⟦{class_id}⟧" for class_id in class_ids}


@dataclass(frozen=True, eq=False)
class SuspectTable:
    """In the columns of ids, 0 stands for None."""

    kinds: Array  # indices into KINDS
    scores: Array
    image_ids: Array
    object_ids: Array
    class_ids: Array
    corners: Array
    fix_class_ids: Array
    fix_corners: Array
    reason_rows: Array  # into `reasons`
    neighbour_ends: Array  # where each suspect's part of `neighbours` ends
    neighbours: Array
    reasons: list[str]

    @classmethod
    def of(cls, suspects: Sequence[Suspect]) -> SuspectTable:
        def ids(field: str) -> Array:
            return np.array([getattr(each, field) or 0 for each in suspects], np.int32)

        def boxes(field: str) -> Array:
            return np.array([getattr(each, field) or (0, 0, 0, 0) for each in suspects], float).reshape(-1, 4)

        reasons = {reason: row for row, reason in enumerate(dict.fromkeys(each.reason for each in suspects))}
        return cls(
            np.array([KINDS.index(each.kind) for each in suspects], np.int8),
            np.array([each.score for each in suspects], float),
            *(ids("image_id"), ids("object_id"), ids("class_id"), boxes("corners")),
            *(ids("fix_class_id"), boxes("fix_corners")),
            np.array([reasons[each.reason] for each in suspects], np.int32),
            np.cumsum([len(each.neighbours) for each in suspects], dtype=np.int32),
            np.array([neighbour for each in suspects for neighbour in each.neighbours], np.int32),
            list(reasons),
        )

    def __len__(self) -> int:
        return len(self.kinds)

    def __iter__(self) -> Iterator[Suspect]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, row: int) -> Suspect:
        fix_class_id = int(self.fix_class_ids[row]) or None
        return Suspect(
            KINDS[self.kinds[row]],
            float(self.scores[row]),
            int(self.image_ids[row]),
            int(self.object_ids[row]) or None,
            int(self.class_ids[row]),
            tuple(self.corners[row].tolist()),
            self.reasons[self.reason_rows[row]],
            fix_class_id,
            tuple(self.fix_corners[row].tolist()) if fix_class_id else None,
            tuple(self.neighbours[self.neighbour_ends[row - 1] if row else 0 : self.neighbour_ends[row]].tolist()),
        )

    def _columns(self) -> dict[str, Array]:
        return {name: column for name, column in vars(self).items() if name != "reasons"}

    def followed_by(self, other: SuspectTable) -> SuspectTable:
        theirs = other._columns()
        theirs["reason_rows"] = other.reason_rows + len(self.reasons)
        theirs["neighbour_ends"] = other.neighbour_ends + len(self.neighbours)
        joined = {name: np.concatenate([column, theirs[name]]) for name, column in self._columns().items()}
        return SuspectTable(**joined, reasons=self.reasons + other.reasons)

    def arrays(self) -> dict[str, Array]:
        return self._columns() | {"reasons": np.frombuffer(json.dumps(self.reasons).encode(), np.uint8)}

    @classmethod
    def from_arrays(cls, columns: dict[str, Array], class_names: Mapping[int, str], survivors: Array) -> SuspectTable:
        """In terms of today's classes. `survivors` has, at each class id, the class that it is now part of."""
        reasons = [
            re.sub(r"⟦(\d+)⟧", lambda match: class_names[int(match[1])], reason)
            for reason in json.loads(columns.pop("reasons").tobytes())
        ]
        for name in ("class_ids", "fix_class_ids"):
            columns[name] = survivors[columns[name]].astype(np.int32)
        return cls(**columns, reasons=reasons)

    @property
    def moot(self) -> Array:
        """A mask of the proposals to swap one class for another that it has since been merged with, and of
        those about a class that has been dropped.
        """
        idle = (self.class_ids == self.fix_class_ids) | (self.fix_class_ids == 0)
        return (self.class_ids == 0) | ((self.kinds == KINDS.index(Kind.CLASS)) & idle)
