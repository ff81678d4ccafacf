"""Failures that are the input's fault, not the program's."""

import sqlite3


class UserError(Exception):
    """The message names the cause and is shown as it is, without a traceback."""


class OutOfMemory(UserError):
    """On a GPU."""


class Cancelled(Exception):
    """The user stopped the job."""


# A full disk, a read-only folder or a locked project is as much the user's to mend as a bad file.
STORAGE_ERRORS = (OSError, sqlite3.OperationalError)
EXPECTED_ERRORS = (UserError, *STORAGE_ERRORS)


_READ_ONLY = "The project's folder is read-only. Allow writing to it, or work on a copy."
_STORAGE_TROUBLES = {
    sqlite3.SQLITE_FULL: "The disk that holds the project is full. Free some space.",
    sqlite3.SQLITE_IOERR: "The disk that holds the project is full, or no longer answers.",
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_CANTOPEN: _READ_ONLY,
    sqlite3.SQLITE_BUSY: "Another program is busy writing to the project. Wait for it to finish.",
}


def explain(error: BaseException) -> str:
    if isinstance(error, sqlite3.OperationalError):
        primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        return _STORAGE_TROUBLES.get(primary_code, f"The project could not be read or written: {error}.")
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)
