"""CSV files as spreadsheets save them, and safe to open in one."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

from core.files import replacing

SUFFIXES = (".csv", ".tsv")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SEPARATORS = ",;\t|"
_OPENING_LINES = 50  # within which the header comes, after any titles
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")

Row = list[str]


class Table:
    def __init__(self, lines: list[str], separator: str) -> None:
        self._lines, self.separator = lines, separator

    @classmethod
    def readings(cls, text: str) -> Iterator[Table]:
        """With each separator that it may have. The right one is that with which its rows make sense."""
        lines = list(io.StringIO(text, newline=None))
        declared = re.match(r'"?sep=(.)', text, re.IGNORECASE)
        return (cls(lines, separator) for separator in (declared[1] if declared else "") + _SEPARATORS)

    def opening(self) -> list[tuple[int, Row]]:
        return list(islice(self.rows(lambda message, place: None, 20 * _OPENING_LINES), _OPENING_LINES))

    def rows(self, report: Callable[[str, str], None], last_line: int | None = None) -> Iterator[tuple[int, Row]]:
        """Those that are not empty, with their line numbers. A stray quote costs only its own line."""
        done, numbers = 0, range(len(self._lines))[:last_line]
        while done < len(numbers):
            start, lines = done, map(self._lines.__getitem__, numbers[done:])
            reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
            try:
                for cells in reader:
                    if any(row := [_as_typed(cell) if "'" in cell else cell.strip() for cell in cells]):
                        yield done + 1, row
                    done = start + reader.line_num
            except csv.Error as error:
                done += 1
                report(f"the row cannot be split into cells ({error}); skipped", f"line {done}")

    def number(self, cell: str) -> float:
        if "," in cell and _THOUSANDS.fullmatch(cell) and not self._has_decimal_commas:
            raise ValueError(f"{cell} may be {cell.replace(',', '')} or {cell.replace(',', '.')}")
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            raise ValueError(f"“{cell[:40]}” is not a number" if cell else "a number is missing") from None

    @cached_property
    def _has_decimal_commas(self) -> bool:
        cells = (cell for _, row in self.rows(lambda message, place: None) for cell in row)
        return self.separator == ";" or any(
            re.fullmatch(r"-?\d+,\d+", cell) and not _THOUSANDS.fullmatch(cell) for cell in cells
        )


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", cell))


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], encoding: str = "utf-8-sig") -> None:
    """By default with the byte order mark that Excel needs to read UTF-8."""
    with replacing(path) as partial, partial.open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(map(_inert, row) for row in rows)


def _looks_like_formula(text: str) -> bool:
    """Or would without its apostrophes: such text gets one too, so that reading can always take one off."""
    return text.lstrip("'").startswith(_FORMULA_STARTS)


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _looks_like_formula(cell) else cell


def _as_typed(cell: str) -> str:
    return (cell.removeprefix("'") if _looks_like_formula(cell) else cell).strip()
