"""Connecting to a project's file, and bringing it up to date: to this version's schema, and to where it now lies."""

import posixpath
import sqlite3
from contextlib import suppress
from pathlib import Path

from core.errors import UserError, explain
from core.files import replacing
from core.project import schema

FILE_NAME = "project.sqlite"
_SECONDS_TO_WAIT_FOR_A_WRITER = 30


def connect(folder: Path) -> sqlite3.Connection:
    db = sqlite3.connect(folder / FILE_NAME, timeout=_SECONDS_TO_WAIT_FOR_A_WRITER, isolation_level=None)
    db.row_factory = sqlite3.Row
    try:
        if _version(db) < len(schema.STEPS):
            _migrate(db, folder)
        # With FULL, a transaction is on the disk by the time that it is shown.
        db.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA trusted_schema = OFF")
        _follow_move(db, folder)
    except sqlite3.DatabaseError as error:
        db.close()
        raise UserError(f"{folder / FILE_NAME} cannot be opened. {explain(error).removesuffix('.')}.") from None
    return db


def _version(db: sqlite3.Connection) -> int:
    query = "SELECT * FROM pragma_user_version, pragma_schema_version, pragma_application_id"
    version, has_tables, maker = db.execute(query).fetchone()
    if has_tables and maker != schema.APPLICATION_ID:
        raise sqlite3.DatabaseError("It is from another program")
    if version > len(schema.STEPS):
        raise sqlite3.DatabaseError("It is from a newer version of SWIPENET Studio")
    return version


def _migrate(db: sqlite3.Connection, folder: Path) -> None:
    from filelock import FileLock  # slow to import, and seldom needed

    with FileLock(folder / "opening.lock"):  # the window and a command may both be first
        version = _version(db)
        if 0 < version < len(schema.STEPS):
            with replacing(folder / "backups" / f"version-{version}.sqlite") as partial:
                db.execute("VACUUM INTO ?", (str(partial),))
        db.executescript("PRAGMA trusted_schema = OFF; PRAGMA journal_mode = WAL")
        db.create_function("suspect_table", 1, schema.suspect_table)
        db.executescript(
            f"BEGIN IMMEDIATE; {';'.join(schema.STEPS[version:])}; PRAGMA application_id = {schema.APPLICATION_ID};"
            f"PRAGMA user_version = {len(schema.STEPS)}; COMMIT"
        )


def _follow_move(db: sqlite3.Connection, folder: Path) -> None:
    """Files that have gone are looked for where they used to lie as seen from the project."""
    (home,) = db.execute("SELECT path FROM home").fetchone()
    if home == str(folder):
        return
    with suppress(sqlite3.OperationalError), db:  # a project that cannot be written can still be read
        db.execute("BEGIN IMMEDIATE")
        for table in ("images", "sources") if home else ():
            for (path,) in db.execute(f"SELECT path FROM {table}").fetchall():
                if not (folder / path).exists() and (moved := _seen_from(folder, home, path)).exists():
                    db.execute(f"UPDATE OR IGNORE {table} SET path = ? WHERE path = ?", (str(moved), path))
        db.execute("UPDATE home SET path = ?", (str(folder),))


def _seen_from(folder: Path, home: str, path: str) -> Path:
    """Both of the old paths may be another system's."""
    route = posixpath.relpath(*("/" + each.replace("\\", "/") for each in (path, home)))
    return Path(posixpath.normpath(f"{folder.as_posix()}/{route}"))
