"""Opening a project, and reading its images and labels."""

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
from core.formats.dataset import SPLITS, Problem
from core.project import schema

FILE_NAME = "project.sqlite"
_SECONDS_TO_WAIT_FOR_A_WRITER = 30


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
        self.db = sqlite3.connect(self.folder / FILE_NAME, timeout=_SECONDS_TO_WAIT_FOR_A_WRITER, isolation_level=None)
        self.db.row_factory = sqlite3.Row
        try:
            self._prepare()
        except sqlite3.DatabaseError as error:
            self.close()
            raise UserError(f"{self.folder / FILE_NAME} cannot be opened: {error}.") from None

    def _prepare(self) -> None:
        version = self.value("PRAGMA user_version")
        if self.value("PRAGMA schema_version") and self.value("PRAGMA application_id") != schema.APPLICATION_ID:
            raise sqlite3.DatabaseError("another program made it")
        if version > len(schema.STEPS):
            raise sqlite3.DatabaseError("a newer version of SWIPENET Studio made it")
        self.db.executescript("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; PRAGMA trusted_schema = OFF")
        self.db.create_function("suspect_table", 1, schema.suspect_table)
        for number, step in enumerate(schema.STEPS[version:], version + 1):
            self.db.executescript(
                f"BEGIN IMMEDIATE; {step}; PRAGMA application_id = {schema.APPLICATION_ID};"
                f"PRAGMA user_version = {number}; COMMIT"
            )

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

    def surviving_classes(self) -> Array:
        """At each class id, that of the class which it is now part of."""
        rows = np.array(self.db.execute("SELECT id, coalesce(merged_into, id) FROM classes").fetchall(), int)
        survivors = np.zeros(rows.max(initial=0) + 1, int)
        survivors[rows.ravel()[::2]] = rows.ravel()[1::2]
        return survivors

    def class_names(self) -> dict[int, str]:
        """Of every class that there has been. A merged one goes by the name of that which it joined."""
        names = self.classes()
        return {old: names[new] for old, new in enumerate(self.surviving_classes().tolist()) if new}

    def images(self) -> dict[int, StoredImage]:
        return {image.id: image for image in self._images("ORDER BY id")}

    def image(self, image_id: int) -> StoredImage:
        return self._images("WHERE id = ?", image_id)[0]

    def _images(self, clause: str, *parameters: object) -> list[StoredImage]:
        columns = "id, path, name, width, height, split, status, note"
        rows = self.db.execute(f"SELECT {columns} FROM images {clause}", parameters)
        return [StoredImage(image_id, str(self.folder / path), *rest) for image_id, path, *rest in rows]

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

    def check_writable(self, path: Path) -> None:
        """Refuse to write over anything that the project was made from, or is."""
        path = path.resolve()
        if self.value("SELECT 1 FROM sources WHERE path = ?", str(path)) or path == self.folder / FILE_NAME:
            raise UserError(f"{path} is one of the project's source files, which are never changed. Name another file.")
        if path.is_dir():
            raise UserError(f"{path} is a folder. Name a file.")

    def summary(self) -> dict[str, Any]:
        def counts(query: str) -> dict[Any, int]:
            return dict(self.db.execute(query).fetchall())

        boxes = counts("SELECT class_id, count(*) FROM objects GROUP BY class_id")
        splits = counts("SELECT split, count(*) FROM images GROUP BY split")
        states = counts("SELECT state, count(*) FROM objects GROUP BY state")
        return {
            "images": sum(splits.values()),
            "boxes": sum(boxes.values()),
            "classes": {name: boxes.get(class_id, 0) for class_id, name in self.classes().items()},
            "splits": {split: splits[split] for split in SPLITS if split in splits},
            "held_out_images": self.value("SELECT count(*) FROM images WHERE held_out"),
            "unlabelled_images": self.value("SELECT count(*) FROM images WHERE status = 'unlabelled'"),
            "verified_boxes": states.get(State.VERIFIED, 0),
            "flagged_boxes": states.get(State.FLAGGED, 0),
            "revision": self.revision,
        }


def quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def corners_of(row: sqlite3.Row) -> Corners:
    return row["x0"], row["y0"], row["x1"], row["y1"]


def corner_columns(corners: Corners) -> dict[str, float]:
    return dict(zip(("x0", "y0", "x1", "y1"), map(float, corners), strict=True))
