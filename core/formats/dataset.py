"""A dataset as it passes between label files and a project."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from core.boxes import Corners

SPLITS = ("train", "val", "test")
_SPLIT_WORDS = {
    "train": "train",
    "training": "train",
    "trainval": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}

SourceId = int | str | None  # the id that the label file gave, kept for export


@dataclass(frozen=True)
class Problem:
    file: str
    message: str
    place: str = ""  # a line or an annotation within the file

    def __str__(self) -> str:
        return f"{self.file}{', ' if self.place else ''}{self.place}: {self.message}"


@dataclass(slots=True)
class Label:
    class_name: str
    corners: Corners
    place: str = ""
    source_id: SourceId = None
    crowd: bool = False
    score: float | None = None
    extra: dict[str, Any] = field(default_factory=dict)  # fields that only pass through to exports


@dataclass(slots=True)
class Picture:
    path: Path
    name: str  # as the label file spelt it
    labels: list[Label] = field(default_factory=list)
    labelled: bool = True
    label_file: str = ""
    fractional: bool = False  # corners are still fractions of the image's size
    size: tuple[int, int] | None = None  # as stated by the label file, until the image is inspected
    split: str | None = None
    group: str | None = None
    source_id: SourceId = None
    extra: dict[str, Any] = field(default_factory=dict)
    fingerprint: bytes = b""
    digest: bytes = b""


@dataclass
class Dataset:
    classes: dict[str, SourceId] = field(default_factory=dict)
    pictures: list[Picture] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)  # the label files read, which nothing may overwrite

    def report(self, file: Path | str, message: str, place: str = "") -> None:
        self.problems.append(Problem(str(file), message, place))


def split_named(*names: str) -> str | None:
    """The split that the first telling name speaks of, such as `instances_val2017` or `valid`."""
    for name in names:
        for word in reversed(re.findall(r"[a-z]+", name.lower())):
            if word in _SPLIT_WORDS:
                return _SPLIT_WORDS[word]
    return None


def split_of_folder(folder: Path, root: Path) -> str | None:
    """The split named by the folders from `root` down. Only a whole name counts: `reef-test-2` is no split."""
    names = folder.relative_to(root.parent).parts if folder.is_relative_to(root) else folder.parts[-2:]
    words = (name.lower().rstrip("0123456789") for name in reversed(names))
    return next((_SPLIT_WORDS[word] for word in words if word in _SPLIT_WORDS), None)
