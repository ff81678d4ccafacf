"""A dataset as it passes between label files and a project."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from core.boxes import Corners
from core.formats.text import tidy

SPLITS = ("train", "val", "test")
SPLIT_WORDS = {
    "train": "train",
    "training": "train",
    "trainval": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}
FRAME_FIELDS = ("video", "frame", "time")  # in the `extra` of a picture that was taken from a video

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
    fingerprint: bytes = b""  # empty until someone has looked at its pixels
    digest: bytes = b""
    mark: bytes = b""  # of its file's bytes
    frame: int | None = None  # from 0, while `path` is still the video that it must be taken from
    embedded: Callable[[], bytes] | None = None  # gives the image file's bytes, while only the label file has them
    ambiguous: bool = False  # several files have the name that the label file gives

    def origin(self) -> dict[str, Any]:
        """Its group, video, frame and time, as far as it has them."""
        fields = {"group": self.group} | {key: self.extra.get(key) for key in FRAME_FIELDS}
        return {key: value for key, value in fields.items() if value is not None}

    def set_origin(self, fields: Mapping[str, Any]) -> None:
        """From what `origin` gave, even as text."""
        group, video = (tidy(str(fields.get(key) or "")) for key in ("group", "video"))
        self.group = group or video or None
        if video:
            self.extra["video"] = video
            for key, kind in (("frame", int), ("time", float)):
                with suppress(KeyError, ValueError):
                    self.extra[key] = kind(str(fields[key]).replace(",", "."))


@dataclass
class Dataset:
    classes: dict[str, SourceId] = field(default_factory=dict)
    pictures: list[Picture] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)  # read, as was each picture's `label_file`; never to be overwritten
    videos: list[Path] = field(default_factory=list)  # that came without labels, and whose frames are yet to be taken
    kind: str = "images"  # the format that was found, in words

    def report(self, file: Path | str, message: str, place: str = "") -> None:
        self.problems.append(Problem(tidy(str(file)), tidy(message), place))

    def add_classes(self, names: Sequence[str]) -> None:
        for name in names:
            self.classes.setdefault(name, None)


def split_named(*names: str) -> str | None:
    """The split that the first telling name speaks of, such as `instances_val2017` or `valid`."""
    for name in names:
        for word in reversed(re.findall(r"[a-z]+", name.lower())):
            if word in SPLIT_WORDS:
                return SPLIT_WORDS[word]
    return None


def split_called(name: str) -> str | None:
    """Only a whole name counts: `val2017` is a split, and `reef-test-2` is none."""
    return SPLIT_WORDS.get(name.lower().rstrip("0123456789"))


def export_ids(source_ids: Sequence[SourceId]) -> list[int | str]:
    """Each imported id where it is first used; otherwise a new one, past all of them."""
    numbers = (int(text) for text in map(str, source_ids) if text.isdecimal() and len(text) < 20)
    fresh = count(max(numbers, default=0) + 1)
    seen: set[str] = set()
    ids = []
    for source_id in source_ids:
        ids.append(next(fresh) if source_id is None or str(source_id) in seen else source_id)
        seen.add(str(ids[-1]))
    return ids
