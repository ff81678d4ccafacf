"""Reading label files as text."""

from pathlib import Path

from core.errors import UserError

DEFAULT_ENCODING = "utf-8"


def read_text(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise UserError(
            f"the file is not {encoding} text. Save it as UTF-8, or name its encoding with `swipenet import --encoding`"
        ) from None
    except LookupError:
        raise UserError(f"there is no text encoding called {encoding}") from None
    except OSError as error:
        raise UserError(f"the file cannot be read: {error.strerror}") from None
