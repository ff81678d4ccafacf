"""Failures that are the input's fault, not the program's."""

import sqlite3


class UserError(Exception):
    """The message names the cause and is shown as it is, without a traceback."""


class Cancelled(Exception):
    """The user stopped the job."""


# A full disk, a read-only folder or a locked project is as much the user's to mend as a bad file.
EXPECTED_ERRORS = (UserError, OSError, sqlite3.OperationalError)


def explain(error: BaseException) -> str:
    if isinstance(error, sqlite3.OperationalError):
        return f"The project could not be read or written: {error}."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)
