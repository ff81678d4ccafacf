"""VIAME CSV, in and out.

The format has rows only for boxes. Splits, groups, background images and the order of the classes go in comment rows,
which other readers pass over.
"""

import math
import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

from core.errors import UserError
from core.events import Monitor
from core.formats.dataset import FRAME_FIELDS, Dataset, Label, Picture, SourceId, export_ids, split_called
from core.formats.folders import folder_of, route
from core.formats.source import Source
from core.formats.tables import Row, Table, is_number, write_csv
from core.formats.text import tidy
from core.formats.video import VIDEO_SUFFIXES, is_video

KEPT_FIELDS = ("track_id", "length", "viame_tokens")  # in a label's `extra`
_HEADER = (
    *("# 1: Detection or Track-id", "2: Video or Image Identifier", "3: Unique Frame Identifier"),
    *("4-7: Img-bbox(TL_x", "TL_y", "BR_x", "BR_y)", "8: Detection or Length Confidence"),
    *("9: Target Length (0 or -1 if invalid)", "10-11+: Repeated Species", "Confidence Pairs or Attributes"),
)
_FIXED_COLUMNS = 9
_CROWD = "(atr) crowd true"
_ORIGIN = ("group", *FRAME_FIELDS)
_TIMESTAMP = re.compile(r"(?:\d+:)?\d+:\d+(?:[.,]\d+)?|\d+[.,]\d+")


def is_viame(table: Table) -> bool:
    """By its header. Without one, by its first row that is not a title."""
    rows = [row for _, row in table.opening() if len(row) >= _FIXED_COLUMNS]
    if any(row[0].lower().startswith(_HEADER[0][:14].lower()) for row in rows):
        return True
    row = next((row for row in rows if all(row[2:7]) and not row[0].startswith("#")), None)
    # Tracking benchmarks have as many columns, all of them numbers.
    return bool(row and None not in map(_whole, row[0:3:2]) and all(map(is_number, row[3:7])) and not _all_numbers(row))


def _all_numbers(row: Row) -> bool:
    return all(map(is_number, row[:2] + list(filter(None, row[2:]))))


def read(table: Table, path: Path, source: Source, dataset: Dataset) -> None:
    pictures: dict[tuple[str, int], Picture] = {}
    boxes: list[tuple[str, int, Label | None]] = []
    listed: dict[str, Row] = {}
    rate = None
    for line, row in table.rows(partial(dataset.report, path)):
        if row[0] == "# classes":
            dataset.add_classes(list(filter(None, map(tidy, row[1:]))))
        elif row[0] == "# image" and len(row) > 1:
            listed[row[1]] = row[2:]
        elif row[0].startswith("#"):
            stated = re.search(r"\bfps: *(\d+(?:\.\d+)?)", " ".join(row), re.IGNORECASE)
            rate = float(stated[1]) if stated else rate
        elif boxes or (len(row) > 2 and is_number(row[2])):  # not a title
            try:
                if len(row) < 7 or (frame := _whole(row[2])) is None:
                    raise ValueError("the row does not begin with an id, an image, a frame number and four corners")
                boxes.append((row[1], frame, None))
                boxes[-1] = row[1], frame, _label(row, table, f"line {line}")
            except ValueError as error:
                dataset.report(path, f"{error}; skipped", f"line {line}")

    locator = _Locator(path, source, {*listed, *(name for name, _, _ in boxes)}, rate, dataset)
    for name, facts in listed.items():
        picture = pictures[name, 0] = source.named_picture(name, path, None)
        picture.split = split_called(facts[0]) if facts else None
        picture.set_origin(dict(zip(_ORIGIN, facts[1:], strict=False)))
    for name, frame, label in boxes:
        key = (name, 0) if name in listed else locator.key(name, frame)
        if key not in pictures:
            pictures[key] = locator.picture(name, frame)
            pictures[key].labelled = False  # until one of its rows is good
        if label:
            pictures[key].labels.append(label)
            pictures[key].labelled = True
            dataset.classes.setdefault(label.class_name, None)
    dataset.pictures += pictures.values()
    dataset.files.append(path)


def _whole(cell: str) -> int | None:
    match = re.fullmatch(r"(\d{1,12})([.,]0*)?", cell)
    return int(match[1]) if match else None


def _label(row: Row, table: Table, place: str) -> Label:
    x0, y0, x1, y1 = map(table.number, row[3:7])
    rest = row[_FIXED_COLUMNS:]
    scores = list(map(table.number, takewhile(is_number, rest[1::2])))
    name = rest[2 * scores.index(max(scores))] if scores else ""
    tokens = list(filter(None, rest[2 * len(scores) :]))
    if tokens and not scores and not tokens[0].startswith("("):
        name = tokens.pop(0)  # a class without a score
    length = table.number(row[8]) if len(row) > 8 and is_number(row[8]) else 0
    kept = (
        _whole(row[0]),
        length if length > 0 else None,
        [token for token in tokens if token != _CROWD] or None,
    )
    extra = {key: value for key, value in zip(KEPT_FIELDS, kept, strict=True) if value is not None}
    return Label(tidy(name) or "unknown", (x0, y0, x1, y1), place, crowd=_CROWD in tokens, extra=extra)


class _Locator:
    """Finds a row's picture: by its path, then its name, then its frame in a video or among the images."""

    def __init__(self, path: Path, source: Source, names: set[str], rate: float | None, dataset: Dataset) -> None:
        self._path, self._source, self._rate, self._split = path, source, rate, source.split_of_file(path)
        self._videos = {name: self._video_named(name) for name in names if is_video(Path(name))}
        stills = [name for name in names if name and name not in self._videos and not _TIMESTAMP.fullmatch(name)]
        # If some of the names are found, the others are missing images, and frame numbers would lead to wrong ones.
        self._by_name = set(stills) if any(source.find(name, path, self._split) for name in stills) else set()
        self._video: Path | None = None
        self._images: list[str] = []
        if unnamed := names - self._by_name - self._videos.keys():
            self._video, self._images = self._footage_beside()
            if not (self._video or self._images):
                if unnamed - set(stills):
                    raise UserError(
                        "its rows name no image, and no one video or folder of images lies beside it. "
                        "Give it the same name as its video, or name the folder with `swipenet import --images`"
                    )
                self._by_name = set(stills)
            elif stills and not self._by_name:
                dataset.report(path, "none of the images that it names was found, so its rows are matched by frame")
        self._own_rate = cache(_rate_of)

    def _video_named(self, name: str) -> Path:
        written = Path(tidy(name).replace("\\", "/"))
        folder = self._source.image_folder or self._path.parent
        namesakes = (video for video in self._all_videos() if video.name.lower() == written.name.lower())
        return folder / written if (folder / written).is_file() else next(namesakes, folder / written.name)

    def _all_videos(self) -> list[Path]:
        source = Source(self._source.image_folder) if self._source.image_folder else self._source
        return list(map(Path, source.having(*VIDEO_SUFFIXES)))

    def _footage_beside(self) -> tuple[Path | None, list[str]]:
        home, videos = self._source.image_folder or self._path.parent, self._all_videos()
        beside = [video for video in videos if video.parent == home]
        alike = [video for video in beside or videos if self._path.name.lower().startswith(video.stem.lower())]
        if alike or len(beside) == 1:
            return max(alike or beside, key=lambda video: len(video.stem)), []
        below = [image for image in self._source.images if Path(image).is_relative_to(home)]
        images = [image for image in below if folder_of(image) == str(home)] or below
        return None, images if not beside and len(set(map(folder_of, images))) == 1 else []

    def key(self, name: str, frame: int) -> tuple[str, int]:
        if name in self._by_name:
            return name, 0
        video = self._videos.get(name, self._video)
        return (str(video), self._own_frame(video, frame)) if video else ("", frame)

    def picture(self, name: str, frame: int) -> Picture:
        if name in self._by_name:
            picture = self._source.named_picture(name, self._path, self._split)
        elif video := self._videos.get(name, self._video):
            picture = Picture(video, video.name, frame=self._own_frame(video, frame))
        elif frame < len(self._images):
            picture = self._source.picture(self._images[frame])
        else:
            picture = Picture(self._path.with_name(f"{self._path.name} frame {frame}"), f"frame {frame}")
        picture.label_file, picture.split = str(self._path), self._split or picture.split
        return picture

    def _own_frame(self, video: Path, frame: int) -> int:
        """VIAME counts the frames that it took at its own rate, which may be below the video's."""
        own_rate = self._rate and self._own_rate(video)
        if not own_rate or not self._rate or math.isclose(own_rate, self._rate, rel_tol=2e-3):  # 30 for 29.97
            return frame
        return round(frame * max(own_rate / self._rate, 1))


def _rate_of(video: Path) -> float | None:
    from core.formats.footage import Footage  # slow to import

    with suppress(UserError, OSError):  # which is reported when its frames are taken
        return Footage(video).rate
    return None


def write(dataset: Dataset, path: Path, monitor: Monitor) -> None:
    resolved = path.resolve()
    # VIAME numbers the images in the order of their names.
    names = [route(picture.path, resolved) for picture in dataset.pictures]
    frames = {name: frame for frame, name in enumerate(sorted(names))}
    comments: list[list[Any]] = [["# metadata", "exported_by: SWIPENET Studio"], ["# classes", *dataset.classes]]
    for name, picture in zip(names, dataset.pictures, strict=True):
        comments.append(["# image", name, picture.split, *map(picture.origin().get, _ORIGIN)])

    def rows() -> Iterator[list[Any]]:
        ids = iter(_track_ids(dataset))
        for name, picture in zip(names, monitor.through(dataset.pictures, "Writing labels"), strict=True):
            for label in picture.labels:
                box = [round(float(value), 6) for value in label.corners]
                length, tokens = label.extra.get("length"), label.extra.get("viame_tokens")
                row = [next(ids), name, frames[name], *box, 1, length if isinstance(length, int | float) else -1]
                yield [
                    *row,
                    label.class_name,
                    1,
                    *(tokens if isinstance(tokens, list) else ()),
                    *[_CROWD] * label.crowd,
                ]

    write_csv(path, _HEADER, chain(comments, rows()), "utf-8")  # a byte order mark would hide the first #


def _track_ids(dataset: Dataset) -> list[int | str]:
    """A track stays one as far as it has one group, one class and one box on each image."""
    wanted: dict[Hashable, SourceId] = {}
    keys: list[Hashable] = []
    for picture in dataset.pictures:
        here = set()
        for label in picture.labels:
            track = label.extra.get("track_id")
            track = track if isinstance(track, int) and track >= 0 else None
            keys.append(len(keys) if track is None or track in here else (picture.group, label.class_name, track))
            wanted[keys[-1]] = track
            here.add(track)
    ids = dict(zip(wanted, export_ids(list(wanted.values())), strict=True))
    return [ids[key] for key in keys]
