"""Plain CSV with a row for each box, in and out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from core.boxes import Corners
from core.errors import UserError
from core.events import Monitor
from core.formats.dataset import FRAME_FIELDS, Dataset, Label, Picture, split_named
from core.formats.folders import route, suffix_of
from core.formats.images import IMAGE_SUFFIXES
from core.formats.sheets import size_stated
from core.formats.source import Source
from core.formats.tables import Row, Table, is_number, write_csv
from core.formats.text import tidy

# Headings for each column, the likeliest first, without case, spaces or punctuation.
_HEADINGS = {
    "image": "imagepath filepath path filename imagefilename imagefile imagename image file img imageid photo name",
    "class": "species speciesname scientificname commonname classname labelname categoryname class label category taxon"
    " animal name",
    "class_id": "classid categoryid labelid",
    "xmin": "xmin left x0 tlx x1",
    "ymin": "ymin top y0 tly y1",
    "xmax": "xmax right brx x2 x1",
    "ymax": "ymax bottom bry y2 y1",
    "x": "bboxx boxx x",
    "y": "bboxy boxy y",
    "cx": "xcenter centerx xcentre centrex cx xc",
    "cy": "ycenter centery ycentre centrey cy yc",
    "w": "bboxwidth boxwidth bboxw boxw w",
    "h": "bboxheight boxheight bboxh boxh h",
    "image_width": "imagewidth imgwidth",
    "image_height": "imageheight imgheight",
    "width": "width",  # of the box, unless something else gives that
    "height": "height",
    "bbox": "bbox box boundingbox",
    "split": "split subset set",
    "group": "group scene source sequence videoid",
    "crowd": "crowd iscrowd difficult isgroupof",
    "score": "score confidence conf",
    "fix": "fix",
    **{name: name for name in FRAME_FIELDS},
}
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_BOXES = [
    _CORNERS,
    *(
        (*point, *size)
        for point in (("x", "y"), _CORNERS[:2], ("cx", "cy"))
        for size in (("w", "h"), ("width", "height"))
    ),
    ("bbox",),
]
_WITHOUT_HEADER = ("image", *_CORNERS, "class")  # as RetinaNet has it
_ONLY_CLASS = "object"
_WRITTEN = (
    "image",
    "image_width",
    "image_height",
    "split",
    "class",
    "class_id",
    *_CORNERS,
    "crowd",
    "group",
    *FRAME_FIELDS,
)

Record = dict[str, str]


@dataclass(frozen=True)
class Layout:
    table: Table
    header_line: int
    header: Row
    columns: dict[str, int]
    box: tuple[str, ...]  # the columns that give it

    def rows(self, dataset: Dataset, path: Path) -> Iterator[tuple[int, Row]]:
        """Files that were joined repeat the header."""
        rows = self.table.rows(partial(dataset.report, path))
        return ((line, row) for line, row in rows if line > self.header_line and row != self.header)

    def record(self, row: Row) -> Record:
        return {name: row[column] for name, column in self.columns.items() if column < len(row)}

    def doubt(self) -> str | None:
        """Why it may be something other than labels."""
        if self.box == ("x", "y", "width", "height") and not self.columns.keys() & {"class", "class_id"}:
            return "it has no class column, so it may list the images' positions and sizes"
        scores = (self.record(row).get("score", "") for _, row in self.rows(Dataset(), Path()))
        if "score" in self.columns and any(is_number(s) and float(s.replace(",", ".")) != 1 for s in scores):
            return "its boxes have scores, so they look like detections"
        return None


def layout_of(table: Table) -> Layout | None:
    """None unless it is a table of boxes."""
    opening = table.opening()
    for line, row in opening:
        columns = _columns_in(row)
        box = next((box for box in _BOXES if columns.keys() >= set(box)), None)
        if "fix" in columns:
            return None  # a list of suspects
        if box and "image" in columns:
            return Layout(table, line, row, columns, box)
        if len(columns.keys() & _CORNERS) > 2 and not row[0].startswith("#"):  # VIAME's header is a comment
            absent = [name for name in ("image", *_CORNERS) if name not in columns]
            raise UserError(f"the header on line {line} has no {' or '.join(absent)} column")
    if opening and len(row := opening[0][1]) == len(_WITHOUT_HEADER) and suffix_of(row[0]) in IMAGE_SUFFIXES:
        is_box = all(map(is_number, row[1:5])) and not is_number(row[5])
        if is_box or not any(row[1:]):
            return Layout(table, 0, [], {name: column for column, name in enumerate(_WITHOUT_HEADER)}, _CORNERS)
    return None


def _columns_in(header: Row) -> dict[str, int]:
    plain = [re.sub(r"[(\[](px|pixels?)[)\]]|[\W_]", "", cell.lower()) for cell in header]
    free = {heading: column for column, heading in reversed(list(enumerate(plain)))}
    columns = {}
    for name, headings in _HEADINGS.items():
        if heading := next((heading for heading in headings.split() if heading in free), None):
            columns[name] = free.pop(heading)
    return columns


def read(layout: Layout, path: Path, source: Source, dataset: Dataset) -> None:
    pictures: dict[tuple[str, str], Picture] = {}
    class_ids: dict[str, str] = {}
    width = len(layout.header or _WITHOUT_HEADER)
    if remark := _about_class_column(layout):
        dataset.report(path, remark, f"line {layout.header_line}")
    for line, row in layout.rows(dataset, path):
        record, picture = layout.record(row), None
        if image := record.get("image", ""):
            key = image, record.get("split", "")
            picture = pictures.get(key) or pictures.setdefault(key, _picture(record, layout, path, source))
        try:
            if any(row[width:]):
                raise ValueError("the row has more cells than the header")
            name, corners = _class_in(record, layout), _corners_in(record, layout)
            if corners and not (picture and name):
                raise ValueError(f"the row names no {'class' if picture else 'image'}")
        except ValueError as error:
            dataset.report(path, f"{error}; skipped", f"line {line}")
            continue
        if picture:
            picture.labelled = True
        if picture and corners:
            crowd = record.get("crowd", "").lower() in ("1", "true", "yes")
            picture.labels.append(Label(name, corners, f"line {line}", crowd=crowd))
        if name and (corners or (not picture and record.get("class_id"))):
            class_ids.setdefault(name, record.get("class_id", ""))
    numbered = all(number.isdecimal() for number in class_ids.values())
    dataset.add_classes(sorted(class_ids, key=lambda name: class_ids[name].zfill(20) if numbered else ""))
    fractional = all(max(label.corners) <= 1.001 for picture in pictures.values() for label in picture.labels)
    for picture in pictures.values():
        picture.fractional = fractional and not picture.size
    dataset.pictures += pictures.values()
    dataset.files.append(path)


def _about_class_column(layout: Layout) -> str | None:
    """Where another column may have been meant."""
    unused = [
        heading for column, heading in enumerate(layout.header) if heading and column not in layout.columns.values()
    ]
    if not layout.columns.keys() & {"class", "class_id"}:
        unknown = (
            f"no heading names a class, so every box is “{_ONLY_CLASS}”. If {', '.join(unused[:5])} does, call it class"
        )
        return unknown if unused else None
    if "class" in layout.columns and (rivals := [heading for heading in unused if "class" in _columns_in([heading])]):
        return f"the classes are from the column {layout.header[layout.columns['class']]}, and not {rivals[0]}"
    return None


def _picture(record: Record, layout: Layout, path: Path, source: Source) -> Picture:
    picture = source.named_picture(record["image"], path, source.split_of_file(path))
    picture.split = split_named(record.get("split", "")) or picture.split or source.split_in(str(picture.path.parent))
    sides = ("image_width", "image_height") if "image_width" in record or "width" in layout.box else ("width", "height")
    picture.size = size_stated(*map(record.get, sides))
    picture.set_origin(record)
    picture.labelled = False  # until one of its rows is good
    return picture


def _class_in(record: Record, layout: Layout) -> str:
    if "class" in layout.columns:
        return tidy(record.get("class", ""))
    if "class_id" in layout.columns:
        return f"class {tidy(record['class_id'])}" if record.get("class_id") else ""
    return _ONLY_CLASS


def _corners_in(record: Record, layout: Layout) -> Corners | None:
    """None for a row that only lists an image or a class."""
    cells = [record.get(name, "") for name in layout.box]
    if layout.box == ("bbox",):
        cells = re.findall(r"[^\s,;()\[\]]+", cells[0])
    if not any(cells):
        return None
    if len(cells) != 4:
        raise ValueError("its bbox is not four numbers")
    a, b, c, d = map(layout.table.number, cells)
    if layout.box == _CORNERS:
        return a, b, c, d
    return (a - c / 2, b - d / 2, a + c / 2, b + d / 2) if layout.box[0] == "cx" else (a, b, a + c, b + d)


def write(dataset: Dataset, path: Path, monitor: Monitor) -> None:
    """A background image gets a row without a box, and a class without boxes one without an image."""
    numbers, resolved = {name: number for number, name in enumerate(dataset.classes)}, path.resolve()

    def rows() -> Iterator[dict[str, object]]:
        unused = dict(numbers)
        for picture in monitor.through(dataset.pictures, "Writing labels"):
            facts = (route(picture.path, resolved), *(picture.size or (0, 0)), picture.split)
            image = dict(zip(_WRITTEN, facts, strict=False)) | picture.origin()
            for label in picture.labels:
                unused.pop(label.class_name, None)
                box = {side: round(float(value), 6) for side, value in zip(_CORNERS, label.corners, strict=True)}
                kind = {"class": label.class_name, "class_id": numbers[label.class_name], "crowd": int(label.crowd)}
                yield image | box | kind
            if not picture.labels:
                yield image
        yield from ({"class": name, "class_id": number} for name, number in unused.items())

    write_csv(path, _WRITTEN, ([row.get(name) for name in _WRITTEN] for row in rows()))
