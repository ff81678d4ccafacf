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
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(?P<mark>[., '\xa0\u202f])\d{3}(?:(?!(?P=mark))[.,]\d+)?")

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
        """With either decimal mark, and with or without marks between the thousands."""
        text = cell
        if not (self.separator == "," and cell.replace(".", "", 1).isdecimal()) and (
            grouped := _GROUPED.fullmatch(cell)
        ):
            mark = grouped["mark"]
            if mark not in ",." or len(cell) > grouped.end("mark") + 3 or self._decimal_mark(cell, mark) != mark:
                text = cell.replace(mark, "")
        try:
            return float(text.replace(",", "."))
        except ValueError:
            raise ValueError(f"“{cell[:40]}” is not a number" if cell else "a number is missing") from None

    def _decimal_mark(self, cell: str, mark: str) -> str:
        """For a cell like 1,234, which can be read both ways."""
        if mark in self._decimal_marks or (not self._decimal_marks and (mark == "." or self.separator == ";")):
            return mark
        if not self._decimal_marks:
            raise ValueError(f"{cell} may be {cell.replace(',', '')} or {cell.replace(',', '.')}")
        return "." if mark == "," else ","

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """Those in the numbers that can be read only one way."""
        cells = (cell for _, row in self.rows(lambda message, place: None) for cell in row)
        plain = (re.fullmatch(r"-?\d+([.,])\d+", cell) for cell in cells if not _GROUPED.fullmatch(cell))
        return {match[1] for match in plain if match}


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", cell))


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], encoding: str = "utf-8-sig") -> None:
    """By default with the byte order mark that Excel needs to read UTF-8."""
    with replacing(path) as partial, partial.open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def _looks_like_formula(text: str) -> bool:
    """Or would without its apostrophes: such text gets one too, so that reading can always take one off."""
    return text.lstrip("'").startswith(_FORMULA_STARTS)


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _looks_like_formula(cell) else cell


def _as_typed(cell: str) -> str:
    return (cell.removeprefix("'") if _looks_like_formula(cell) else cell).strip()
