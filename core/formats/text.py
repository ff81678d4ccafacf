"""Reading label files as text."""

import os
import re
import unicodedata
from pathlib import Path

from core.errors import UserError
from core.formats import limits

DEFAULT_ENCODING = "utf-8"
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\xa0\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


def read_text(path: Path | str, encoding: str, megabytes: int = limits.DATASET_FILE_MEGABYTES) -> str:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123  # making a Path takes as long as reading a small file
            if os.fstat(file.fileno()).st_size > megabytes * 1_000_000:
                raise UserError(f"the file is too large: the limit is {megabytes:,} MB")
            return file.read().decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise UserError(
            f"the file is not {encoding} text. Save it as UTF-8, or name its encoding (--encoding): "
            "Excel often uses cp1252 or utf-16"
        ) from None
    except LookupError:
        raise UserError(f"there is no text encoding called {encoding}") from None
    except OSError as error:
        raise UserError(f"the file cannot be read: {error.strerror}") from None


def read_lines(path: Path | str, encoding: str) -> list[str]:
    """Those that are not blank, stripped."""
    return list(filter(None, map(str.strip, read_text(path, encoding).splitlines())))


def tidy(text: str) -> str:
    """Without stray spaces, or characters that XML, a line of text or the project cannot hold."""
    return (text if text.isprintable() else _UNPRINTABLE.sub(" ", text)).strip()


def folded(name: str) -> str:
    """The same for file names that Windows or macOS take for the same."""
    return unicodedata.normalize("NFC", name).casefold()


def decimal(number: float) -> str:
    """`12` or `12.5`, without the error that float arithmetic leaves."""
    return f"{number:.6f}".rstrip("0").removesuffix(".")
