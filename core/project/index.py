"""The few facts that lists sort and filter by, for every image and object, as arrays indexed by id."""

import json

import numpy as np

from core.boxes import Array
from core.formats.dataset import SPLITS
from core.project.store import Project, State

STATUSES = ("unlabelled", "labelled", "verified")
STATES = tuple(State)
_IDS_AT_ONCE = 50_000


def _code(column: str, values: tuple[str, ...]) -> str:
    return f"(CASE {column} {' '.join(f"WHEN '{value}' THEN {code}" for code, value in enumerate(values))} END)"


def _numbers(project: Project, expressions: list[str], source: str, *parameters: object) -> list[Array]:
    """As one text a column, which SQLite makes without the GIL, and several times faster than Python takes rows."""
    listed = ", ".join(f"group_concat({expression})" for expression in expressions)
    row = project.db.execute(f"SELECT {listed} FROM {source}", parameters).fetchone()
    return [np.fromstring(text or "", np.int64, sep=",") for text in row]


def _with_room(column: Array, for_id: int, filler: int = 0) -> Array:
    return column if for_id < len(column) else np.pad(column, (0, for_id + 4096 - len(column)), constant_values=filler)


class ImageIndex:
    """Indices into SPLITS and STATUSES; -1 where there is no such image."""

    def __init__(self, project: Project) -> None:
        self.revision = project.revision
        self.splits = self.statuses = np.zeros(0, np.int8)
        self._read(project, "images")

    def _read(self, project: Project, source: str, *parameters: object) -> None:
        packed = f"(id << 4) | ({_code('split', SPLITS)} << 2) | {_code('status', STATUSES)}"
        (rows,) = _numbers(project, [packed], source, *parameters)
        ids, last = rows >> 4, int(rows.max(initial=0)) >> 4
        self.splits, self.statuses = (_with_room(each, last, -1) for each in (self.splits, self.statuses))
        self.splits[ids], self.statuses[ids] = rows >> 2 & 3, rows & 3

    def catch_up(self, project: Project) -> None:
        self.revision, touched = project.touched_since(self.revision)
        self._read(project, "images WHERE id IN (SELECT value FROM json_each(?))", json.dumps(touched))

    @property
    def ids(self) -> Array:
        return np.flatnonzero(self.splits >= 0)

    def having(self, status: str) -> Array:
        return np.flatnonzero(self.statuses == STATUSES.index(status))


class ObjectIndex:
    """The image id is 0 where there is no such object."""

    def __init__(self, project: Project | None = None) -> None:
        """Without a project, an empty one to stand in while the real one loads."""
        self.image_ids, self.class_ids = np.zeros(1, np.int32), np.zeros(1, np.int32)
        self.areas, self.states = np.zeros(1, np.float32), np.zeros(1, np.int8)
        self.revision = project.revision if project else None
        if project:
            last = project.value("SELECT max(id) FROM objects") or 0
            self._make_room(last)
            for first in range(0, last + 1, _IDS_AT_ONCE):
                self._read(project, "id >= ? AND id < ?", first, first + _IDS_AT_ONCE)

    def _make_room(self, for_id: int) -> None:
        columns = self.image_ids, self.class_ids, self.areas, self.states
        self.image_ids, self.class_ids, self.areas, self.states = (_with_room(each, for_id) for each in columns)

    def _read(self, project: Project, condition: str, *parameters: object) -> None:
        area = "CAST(round((x1 - x0) * (y1 - y0)) AS INTEGER)"
        packed = ["(image_id << 32) | id", f"({area} << 24) | (class_id << 2) | {_code('state', STATES)}"]
        places, looks = _numbers(project, packed, f"objects WHERE {condition}", *parameters)
        ids = places & (2**32 - 1)
        self._make_room(int(ids.max(initial=0)))
        self.image_ids[ids], self.areas[ids] = places >> 32, looks >> 24
        self.class_ids[ids], self.states[ids] = looks >> 2 & (2**22 - 1), looks & 3

    def catch_up(self, project: Project) -> None:
        if self.revision is not None:
            self.revision, touched = project.touched_since(self.revision)
            self.image_ids[np.isin(self.image_ids, touched, kind="table" if len(touched) > 20 else "sort")] = 0
            self._read(project, "image_id IN (SELECT value FROM json_each(?))", json.dumps(touched))

    @property
    def ids(self) -> Array:
        return np.flatnonzero(self.image_ids > 0)


def looked_up(column: Array, ids: Array, filler: float) -> Array:
    """From an array by id that may have been made before some of the `ids` were."""
    if ids.max(initial=0) < len(column):
        return column[ids]
    return np.where(ids < len(column), column.take(ids, mode="clip"), filler).astype(column.dtype)
