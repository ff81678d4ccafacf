"""Opening a project, and reading its images and labels."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np

from core.boxes import Array, Corners
from core.errors import UserError
from core.formats.dataset import SPLITS, Picture, Problem
from core.project.opening import FILE_NAME, connect

_SAMPLED_OBJECTS, _SPOT_CHECKS = 1000, 300


class State(StrEnum):
    UNREVIEWED = "unreviewed"
    VERIFIED = "verified"
    FLAGGED = "flagged"


@dataclass(frozen=True, slots=True)
class StoredImage:
    id: int
    location: str
    name: str
    width: int
    height: int
    split: str
    status: str
    note: str | None = None

    @property
    def path(self) -> Path:
        return Path(self.location)

    def pixels(self, at_least: int | None = None) -> Array:
        from core.formats.images import read_image  # Pillow is slow to import, and `info` opens no image

        return read_image(self.path, at_least)[0]

    @property
    def labelled(self) -> bool:
        return self.status != "unlabelled"


@dataclass(frozen=True, slots=True)
class StoredObject:
    id: int
    image_id: int
    class_id: int
    corners: Corners
    state: State
    crowd: bool
    note: str | None = None


def is_project(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()


def check_free(folder: Path) -> None:
    """A project manages everything in its folder, so it never moves into one that holds other files."""
    if folder.exists() and not is_project(folder) and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder} exists and is not a project. Name a new or empty folder for the project.")


class Project:
    def __init__(self, folder: Path, create: bool = False) -> None:
        self.folder = folder.resolve()
        if create:
            check_free(self.folder)
            self.folder.mkdir(parents=True, exist_ok=True)
        elif not is_project(self.folder):
            raise UserError(f"{folder} is not a project. `swipenet import PROJECT SOURCE` makes one from a dataset.")
        self.db = connect(self.folder)

    def reconnect(self) -> None:
        """A file that was read-only when it was opened stays so until it is opened again."""
        self.db, before = connect(self.folder), self.db
        before.close()

    def close(self) -> None:
        self.db.close()

    def __enter__(self) -> Project:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def transaction(self, writing: bool = True) -> Iterator[None]:
        """All or nothing for a writer; one consistent view for a reader."""
        self.db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
        with self.db:
            yield

    def value(self, query: str, *parameters: object) -> Any:
        row = self.db.execute(query, parameters).fetchone()
        return row[0] if row else None

    def insert(self, table: str, row: dict[str, Any]) -> int:
        columns = ", ".join(map(quoted, row))
        query = f"INSERT INTO {quoted(table)} ({columns}) VALUES ({', '.join('?' * len(row))})"
        return self.db.execute(query, tuple(row.values())).lastrowid or 0

    @property
    def revision(self) -> int:
        return self.value("SELECT number FROM revision")

    def advance_revision(self) -> None:
        self.db.execute("UPDATE revision SET number = number + 1")

    def touched_since(self, revision: int) -> tuple[int, list[int]]:
        """The revision now, and the images that have been edited since that one."""
        now = self.revision
        return now, [row[0] for row in self.db.execute("SELECT image_id FROM touched WHERE revision > ?", (revision,))]

    def classes(self) -> dict[int, str]:
        return dict(self.db.execute("SELECT id, name FROM classes WHERE merged_into ISNULL ORDER BY id").fetchall())

    def boxes_by_name(self) -> dict[str, int]:
        return self._tally(self.value("SELECT group_concat(class_id) FROM objects"))

    def _tally(self, listed: str | None) -> dict[str, int]:
        """Of class ids with commas. This is several times faster than GROUP BY, which sorts."""
        names, class_ids = self.classes(), np.fromstring(listed or "", np.int64, sep=",")
        boxes = np.bincount(class_ids, minlength=max(names, default=0) + 1).tolist()
        return {name: boxes[class_id] for class_id, name in names.items()}

    def surviving_classes(self) -> Array:
        """At each class id, that of the class which it is now part of; 0 if it was dropped."""
        rows = np.array(self.db.execute("SELECT id, coalesce(merged_into, id) FROM classes").fetchall(), int)
        survivors = np.zeros(rows.max(initial=0) + 1, int)
        survivors[rows.ravel()[::2]] = rows.ravel()[1::2]
        return survivors

    def class_names(self) -> dict[int, str]:
        """Of every class that there has been. A merged one goes by the name of that which it joined."""
        query = "SELECT a.id, coalesce(b.name, a.name) FROM classes a LEFT JOIN classes b ON b.id = a.merged_into"
        return dict(self.db.execute(f"{query} ORDER BY a.id").fetchall())

    def images(self) -> dict[int, StoredImage]:
        return {image.id: image for image in self._images("ORDER BY id")}

    def image_count(self) -> int:
        return self.value("SELECT count(*) FROM images")

    def image(self, image_id: int) -> StoredImage:
        return self._images("WHERE id = ?", image_id)[0]

    def _images(self, clause: str, *parameters: object) -> list[StoredImage]:
        columns = "id, path, name, width, height, split, status, note"
        rows = self.db.execute(f"SELECT {columns} FROM images {clause}", parameters)
        return [StoredImage(image_id, str(self.folder / path), *rest) for image_id, path, *rest in rows]

    def some_missing_image(self) -> StoredImage | None:
        """By spot checks, which stay quick on a large project and a slow share."""
        last = self.value("SELECT max(id) FROM images") or 0
        ids = json.dumps(list(range(1, last + 1, last // _SPOT_CHECKS + 1)))
        checked = self._images("WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id", ids)
        return next((image for image in checked if not image.path.is_file()), None)

    def pictures(self) -> dict[int, Picture]:
        """Every image, without its labels."""
        rows = self.db.execute("SELECT id, path, name, source_id, extra FROM images ORDER BY id")
        return {
            image_id: Picture(self.folder / path, name, source_id=source_id, extra=json.loads(extra or "{}"))
            for image_id, path, name, source_id, extra in rows
        }

    def objects_on(self, image_id: int) -> list[StoredObject]:
        return self._objects("image_id = ?", image_id)

    def objects_touching(self, image_id: int, corners: Corners) -> list[StoredObject]:
        return self._objects("image_id = ? AND x1 > ? AND y1 > ? AND x0 < ? AND y0 < ?", image_id, *corners)

    def count_on(self, image_id: int) -> int:
        return self.value("SELECT count(*) FROM objects WHERE image_id = ?", image_id)

    def find_object(self, object_id: int | None) -> StoredObject | None:
        return next(iter(self._objects("id = ?", object_id)), None)

    def flagged(self) -> list[StoredObject]:
        return self._objects("state = 'flagged'")

    def _objects(self, condition: str, *parameters: Any) -> list[StoredObject]:
        columns = "id, image_id, class_id, x0, y0, x1, y1, state, crowd, note"
        rows = self.db.execute(f"SELECT {columns} FROM objects WHERE {condition} ORDER BY id", parameters)
        return [StoredObject(r[0], r[1], r[2], r[3:7], State(r[7]), bool(r[8]), r[9]) for r in rows]

    def sample_of_sides(self) -> tuple[Array, Array]:
        """For some objects: the sides of squares as large as their images, and as their boxes."""
        ids = np.linspace(1, self.value("SELECT max(id) FROM objects") or 1, _SAMPLED_OBJECTS, dtype=int)
        rows = self.db.execute(
            "SELECT width * height, (x1 - x0) * (y1 - y0) FROM objects JOIN images ON images.id = image_id"
            " WHERE objects.id IN (SELECT value FROM json_each(?))",
            (json.dumps(ids.tolist()),),
        )
        frames, boxes = np.sqrt(np.fromiter(map(tuple, rows), (np.float64, 2))).T
        return frames, boxes

    def noted(self, table: str) -> list[int]:
        """The ids of the images, or the objects, that have a note."""
        return [row[0] for row in self.db.execute(f"SELECT id FROM {quoted(table)} WHERE note NOTNULL")]

    def dismissed_on(self, image_id: int) -> list[Corners]:
        return list(map(corners_of, self.db.execute("SELECT * FROM dismissals WHERE image_id = ?", (image_id,))))

    def problems(self, most: int = -1) -> list[Problem]:
        rows = self.db.execute("SELECT file, message, place FROM problems ORDER BY rowid LIMIT ?", (most,))
        return [Problem(*row) for row in rows]

    def problem_count(self) -> int:
        return self.value("SELECT count(*) FROM problems")

    def protect(self, files: list[Path]) -> None:
        """Remember files that the project was made from."""
        self.db.executemany("INSERT OR IGNORE INTO sources VALUES (?)", [(str(file.resolve()),) for file in files])

    def check_writable(self, path: Path, overwrite: bool) -> None:
        """Refuse to write over anything that the project was made from, or is; and over other files unless asked."""
        path = path.resolve()
        if self.value("SELECT 1 FROM sources WHERE path = ?", str(path)) or path == self.folder / FILE_NAME:
            raise UserError(f"{path} is one of the project's source files, which are never changed. Name another file.")
        if self.value("SELECT 1 FROM images WHERE path = ?", str(path)):
            raise UserError(f"{path} is one of the project's images, which are never changed. Name another file.")
        if path.is_dir():
            raise UserError(f"{path} is a folder. Name a file.")
        if path.exists() and not overwrite:
            raise UserError(f"{path} exists. Name another file, or pass --overwrite.")

    def summary(self) -> dict[str, Any]:
        """In one pass over each table."""
        class_ids, verified = self.db.execute(
            "SELECT group_concat(class_id), count(*) FILTER (WHERE state = 'verified') FROM objects"
        ).fetchone()
        conditions = "held_out", "status = 'unlabelled'", *(f"split = '{split}'" for split in SPLITS)
        held_out, unlabelled, *sizes = self.db.execute(
            f"SELECT {', '.join(f'count(*) FILTER (WHERE {each})' for each in conditions)} FROM images"
        ).fetchone()
        boxes = self._tally(class_ids)
        return {
            "images": sum(sizes),
            "boxes": sum(boxes.values()),
            "classes": boxes,
            "splits": {split: size for split, size in zip(SPLITS, sizes, strict=True) if size},
            "held_out_images": held_out,
            "unlabelled_images": unlabelled,
            "verified_boxes": verified,
            "flagged_boxes": self.value("SELECT count(*) FROM objects WHERE state = 'flagged'"),
            "revision": self.revision,
        }


def quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def corners_of(row: sqlite3.Row) -> Corners:
    return row["x0"], row["y0"], row["x1"], row["y1"]


def corner_columns(corners: Corners) -> dict[str, float]:
    return dict(zip(("x0", "y0", "x1", "y1"), map(float, corners), strict=True))
