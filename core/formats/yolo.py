"""YOLO text labels, with or without a `data.yaml`."""

import math
import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from core.boxes import Corners
from core.errors import UserError
from core.events import Monitor
from core.formats import limits, sheets
from core.formats.copies import copied
from core.formats.dataset import SPLIT_WORDS, SPLITS, Dataset
from core.formats.documents import parse_yaml
from core.formats.folders import as_prefix, folder_of, name_of, suffix_of
from core.formats.images import IMAGE_SUFFIXES, images_in
from core.formats.sheets import CLASS_LISTS, Sheet
from core.formats.source import Source
from core.formats.text import read_lines, read_text, tidy

YAML_SUFFIXES = (".yaml", ".yml")
_LARGEST_FRACTION = 2.0  # a box may run past the edge, but larger numbers are pixels
_LONGEST_TAIL = 12  # folders of a path from another machine that are tried here

Names = dict[int, str]


def load_config(path: Path, encoding: str) -> dict[str, Any]:
    """The settings of a file that names classes; of any other, none."""
    text = read_text(path, encoding, limits.YAML_MEGABYTES)
    document = parse_yaml(text) if "names" in text.lower() else None
    config = {key.lower(): value for key, value in document.items()} if isinstance(document, dict) else {}
    return config if "names" in config else {}


def read_config(path: Path, source: Source, dataset: Dataset) -> bool:
    """Add the dataset that a `data.yaml` describes, or return False if it describes none."""
    if not (config := load_config(path, source.encoding)):
        return False
    names, splits = _names_in(config["names"]), _splits_in(config, path, source, dataset)
    unlisted = [image for image in source.images if image not in splits]
    pairs = source.pair(".txt", [*splits, *unlisted])
    labelled = {image for images in pairs.values() for image in images}
    everything, home = source.image_folder or not splits, as_prefix(path.parent)
    for image in unlisted:
        # Roboflow leaves the test folder out of the file.
        in_test = image in labelled and source.split_in(folder_of(image)) == "test"
        if (everything or in_test) and (source.image_folder or image.startswith(home)):
            splits[image] = None
    dataset.files.append(path)
    _read_pictures(pairs, splits, names, source, dataset)
    return True


def read(source: Source, dataset: Dataset) -> None:
    """A folder without a `data.yaml` of its own."""
    pairs = source.pair(".txt", source.images)
    if not any(images and name_of(file).lower() not in CLASS_LISTS for file, images in pairs.items()):
        return
    names = None
    if path := sheets.class_list(source) or _names_above(source.root):
        try:
            names = read_names(path, source.encoding)
        except UserError as error:
            raise UserError(f"{path}: {error}.") from None
        dataset.files.append(path)
    _read_pictures(pairs, dict.fromkeys(source.images), names, source, dataset)


def _names_above(root: Path) -> Path | None:
    """For a source that is one part of a dataset, such as `train` or `images/val`."""
    for folder in (root, root.parent):
        if folder.name.lower() not in (*SPLIT_WORDS, "images"):
            break
        for name in ("data.yaml", "dataset.yaml", *CLASS_LISTS, "labels/classes.txt"):
            if (folder.parent / name).is_file():
                return folder.parent / name
    return None


def read_names(path: Path, encoding: str) -> Names:
    """From a YAML file, or from one with a name on each line."""
    if path.suffix.lower() in YAML_SUFFIXES:
        return _names_in(load_config(path, encoding).get("names"))
    return dict(enumerate(sheets.read_class_list(path, encoding)))


def _names_in(names: Any) -> Names:
    pairs = list(names.items() if isinstance(names, dict) else enumerate(names) if isinstance(names, list) else [])
    sound = all(re.fullmatch(r"\d{1,9}", str(index)) and isinstance(name, str) for index, name in pairs)
    if not sound or not isinstance(names, dict | list):
        raise UserError('"names" is neither a list of class names nor a map from numbers to them')
    return dict(sorted((int(index), tidy(name) or f"class {index}") for index, name in pairs))


def _splits_in(config: dict[str, Any], path: Path, source: Source, dataset: Dataset) -> dict[str, str | None]:
    """The images that the file lists."""
    claims: dict[Path, list[str]] = defaultdict(list)
    base = config["path"] if isinstance(config.get("path"), str) else ""
    for key, split in SPLIT_WORDS.items():
        entries = config.get(key) or []
        for entry in entries if isinstance(entries, list) else [entries]:
            if isinstance(entry, str) and entry not in ("null", "~"):
                if place := _locate(entry, path.parent, base):
                    claims[place].append(split)
                elif not source.image_folder:
                    dataset.report(path, f"the {key} images are not at {entry}")
    splits: dict[str, str | None] = {}
    for place, claimed in claims.items():
        # Ultralytics wants both train and val, so one folder often stands for both.
        split = own if (own := source.split_in(str(place))) in claimed else claimed[0]
        if not place.is_dir():
            images = _listed(place, path.parent, source, dataset)
        else:
            images = [] if source.image_folder else images_in(place)
        for image in images:
            splits.setdefault(image, split)
    return splits


def _locate(entry: str, root: Path, base: str = "") -> Path | None:
    """Paths in these files are often relative to another folder, or from another machine: try ever shorter tails."""
    written = Path(entry.replace("\\", "/"))
    inside = [part for part in written.parts if part not in ("..", written.anchor)]
    candidates = [root.joinpath(*inside), root / written]
    if base:
        candidates.insert(0, root / base / written)
    if written.is_absolute() or ":" in entry or len(inside) > 2:
        candidates += [root.joinpath(*inside[-length:]) for length in range(min(len(inside), _LONGEST_TAIL), 0, -1)]
    found = next((candidate for candidate in candidates if candidate.is_file() or candidate.is_dir()), None)
    return found.parent.resolve() / found.name if found and ".." in found.parts else found


def _listed(list_file: Path, root: Path, source: Source, dataset: Dataset) -> list[str]:
    try:
        lines = read_lines(list_file, source.encoding)
    except UserError as error:
        dataset.report(list_file, str(error))
        return []
    dataset.files.append(list_file)
    images = []
    for line in lines:
        if suffix_of(line) in IMAGE_SUFFIXES:
            near = None if source.image_folder else _locate(line, list_file.parent) or _locate(line, root)
            images.append(str(near or source.named_picture(line, list_file, None).path))
    return images


def _read_pictures(
    pairs: dict[str, list[str]], splits: dict[str, str | None], names: Names | None, source: Source, dataset: Dataset
) -> None:
    label_folders = {folder_of(file) for file, images in pairs.items() if images}
    wanted = {
        file: images
        for file, images in pairs.items()
        if name_of(file).lower() not in CLASS_LISTS
        and (images[0] in splits if images else _among_labels(folder_of(file), label_folders))
    }
    described = sheets.read_sheets(wanted, partial(_parse_sheet, names), source, dataset)
    # No label file means background, unless the text files are not labels at all.
    is_labels = any(picture.labelled for picture in described.values()) or not described
    for image, split in splits.items():
        picture = described.get(image) or source.picture(image, labelled=is_labels)
        picture.split, picture.fractional = split or picture.split, True
        dataset.pictures.append(picture)
    if names is None:
        used = {label.class_name for picture in described.values() for label in picture.labels}
        names = dict(enumerate(sorted(used, key=lambda name: (len(name), name))))  # by number
    dataset.add_classes(list(names.values()))


def _among_labels(folder: str, label_folders: set[str]) -> bool:
    return folder in label_folders or "labels" in (name_of(folder).lower(), name_of(folder_of(folder)).lower())


def _parse_sheet(names: Names | None, text: str) -> Sheet:
    boxes, faults = [], []
    for line_number, line in rows_of(text.splitlines()):
        try:
            number, corners, _ = parse(line)
            if names is not None and number not in names:
                raise ValueError(f"class {number} has no name")
            boxes.append((names[number] if names else f"class {number}", corners, f"line {line_number}"))
        except ValueError as error:
            faults.append((f"{error}; skipped", f"line {line_number}"))
    return Sheet(boxes, faults)


def rows_of(lines: list[str]) -> list[tuple[int, str]]:
    """The lines that say something, with their numbers."""
    return [(n, line) for n, line in enumerate(lines, 1) if line.lstrip(" \t,;\xa0")[:1] not in ("", "#")]


def parse(line: str) -> tuple[int, Corners, float | None]:
    """The class number, the corners as fractions, and any number left over."""
    if "," in line or ";" in line:
        # Between digits, in a line that something else already separates, a comma is a decimal mark.
        if re.search(r"\d[ \t;]+[-\d]", line):
            line = re.sub(r"(?<=\d),(?=\d)", ".", line)
        line = line.replace(",", " ").replace(";", " ")
    try:
        number, *values = map(float, line.split())
    except ValueError:
        raise ValueError("the line is not a row of numbers") from None
    if not number.is_integer() or number < 0:
        raise ValueError(f"{number:g} is not a class number")
    if len(values) in (4, 5):  # a fifth is a score or a track
        x, y, width, height = values[:4]
        corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    elif len(values) >= 6 and math.isfinite(sum(values)):
        points = values[: len(values) // 2 * 2]
        corners = min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])
    else:
        raise ValueError("the line is neither a box (class, x, y, width, height) nor a polygon")
    if max(corners) > _LARGEST_FRACTION:
        raise ValueError("the numbers are not fractions of the image's size")
    return int(number), corners, values[-1] if len(values) % 2 else None


def write(dataset: Dataset, folder: Path, monitor: Monitor) -> None:
    numbers = {name: number for number, name in enumerate(dataset.classes)}
    for picture in copied(dataset, folder, "images/{split}", monitor):
        rows = (_row(numbers[each.class_name], each.corners, picture.size or (1, 1)) for each in picture.labels)
        sheets.write_lines(folder / "labels" / str(picture.split) / f"{picture.path.stem}.txt", rows)
    present = {picture.split for picture in dataset.pictures}
    places = {split: f"images/{split}" for split in SPLITS if split in present}
    # Ultralytics wants both train and val. Without a `path`, it looks beside this file.
    config = dict.fromkeys(("train", "val"), next(iter(places.values()), None)) | places
    text = yaml.safe_dump(config | {"names": dict(enumerate(map(tidy, numbers)))}, allow_unicode=True, sort_keys=False)
    sheets.write_lines(folder / "data.yaml", [text.rstrip("\n")])


def _row(number: int, corners: Corners, size: tuple[int, int]) -> str:
    # With the corners rounded first, and a digit more for the centre, the row gives back exactly those corners.
    x0, y0, x1, y1 = (round(value / side, 7) for value, side in zip(corners, size * 2, strict=True))
    return f"{number} {(x0 + x1) / 2:.8f} {(y0 + y1) / 2:.8f} {x1 - x0:.7f} {y1 - y0:.7f}"
