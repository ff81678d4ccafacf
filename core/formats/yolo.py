"""YOLO text labels, with or without a `data.yaml`."""

import re
from pathlib import Path
from typing import Any

import yaml

from core.boxes import Corners
from core.errors import UserError
from core.formats.dataset import Dataset, Label, Picture, split_named, split_of_folder
from core.formats.images import files_under, images_under, is_image
from core.formats.text import read_text

NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_SPLIT_KEYS = ("train", "val", "valid", "test")
_LARGEST_FRACTION = 2.0  # a box may run past the edge, but larger numbers are pixels


def load_config(path: Path, encoding: str) -> dict[str, Any]:
    """The file's settings. Every value stays text, so that a class called `no` or `007` keeps its name."""
    try:
        config = yaml.load(read_text(path, encoding), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"the file is not valid YAML: {' '.join(str(error).split())}") from None
    return config if isinstance(config, dict) else {}


def read_config(config: dict[str, Any], path: Path, dataset: Dataset, encoding: str) -> None:
    root = path.parent
    names = _names_in(config["names"])
    splits: dict[Path, str | None] = {}
    for key in _SPLIT_KEYS:
        entries = config.get(key) or []
        for entry in entries if isinstance(entries, list) else [entries]:
            if not isinstance(entry, str) or entry in ("null", "~"):
                continue
            base = config.get("path")
            place = _locate(entry, root, base if isinstance(base, str) else "")
            if place is None:
                dataset.report(path, f"the {key} images are not at {entry}")
                continue
            for image in images_under(place) if place.is_dir() else _listed(place, root, encoding):
                splits.setdefault(image, split_named(key))
    # Roboflow leaves the test folder out of the file.
    for image in images_under(root):
        split = split_of_folder(image.parent, root)
        if image not in splits and _label_file(image) and (split == "test" or not config.keys() & _SPLIT_KEYS):
            splits[image] = split
    dataset.files.append(path)
    _read_pictures(splits, root, names, dataset, encoding)


def has_labels(images: list[Path]) -> bool:
    return any(map(_label_file, images))


def read_folder(root: Path, images: list[Path], dataset: Dataset, encoding: str) -> None:
    name_file = next((path for path in files_under(root, depth=2) if path.name.lower() in NAME_FILES), None)
    names = None
    if name_file:
        try:
            names = read_names(name_file, encoding)
        except UserError as error:
            raise UserError(f"{name_file}: {error}.") from None
        dataset.files.append(name_file)
    _read_pictures({image: split_of_folder(image.parent, root) for image in images}, root, names, dataset, encoding)


def read_names(path: Path, encoding: str) -> dict[int, str]:
    """From a YAML file, or from one with a name on each line."""
    if path.suffix.lower() in (".yaml", ".yml"):
        return _names_in(load_config(path, encoding).get("names"))
    return dict(enumerate(filter(None, map(str.strip, read_text(path, encoding).splitlines()))))


def _names_in(names: Any) -> dict[int, str]:
    pairs = list(names.items() if isinstance(names, dict) else enumerate(names) if isinstance(names, list) else [])
    if not pairs or not all(str(index).isdecimal() and isinstance(name, str) for index, name in pairs):
        raise UserError('"names" is neither a list of class names nor a map from numbers to them')
    return dict(sorted((int(index), name.strip()) for index, name in pairs))


def _locate(entry: str, root: Path, base: str) -> Path | None:
    """Paths in these files are often relative to another folder, or from another machine: try ever shorter tails."""
    written = Path(entry.replace("\\", "/"))
    inside = [part for part in written.parts if part not in ("..", written.anchor)]
    candidates = [root.joinpath(*inside), root / written]
    if base:
        candidates.insert(0, root / base / written)
    if written.is_absolute() or ":" in entry:
        candidates += [root.joinpath(*inside[start:]) for start in range(1, len(inside))]
    return next((candidate for candidate in candidates if candidate.exists()), None)


def _listed(list_file: Path, root: Path, encoding: str) -> list[Path]:
    lines = filter(None, (line.strip() for line in read_text(list_file, encoding).splitlines()))
    paths = (_locate(line, list_file.parent, "") or _locate(line, root, "") or root / line for line in lines)
    return list(filter(is_image, paths))


def rows_of(lines: list[str]) -> list[tuple[int, str]]:
    """The lines that say something, with their numbers."""
    return [(n, line) for n, line in enumerate(lines, 1) if line.strip(" \t,;") and not line.lstrip().startswith("#")]


def _label_file(image: Path) -> Path | None:
    parts = image.parts
    candidates = [
        Path(*parts[:i], labels, *parts[i + 1 :])
        for i in reversed(range(len(parts) - 1))
        if parts[i].lower() in ("images", "jpegimages")
        for labels in ("labels", "Labels")
    ]
    candidates += [image, image.parent / "labels" / image.name]
    files = (candidate.with_suffix(suffix) for candidate in candidates for suffix in (".txt", ".TXT"))
    return next((file for file in files if file.is_file()), None)


def _read_pictures(
    splits: dict[Path, str | None], root: Path, names: dict[int, str] | None, dataset: Dataset, encoding: str
) -> None:
    numbers: set[int] = set()
    for image, split in splits.items():
        name = image.relative_to(root).as_posix() if image.is_relative_to(root) else image.name
        picture = Picture(image, name, fractional=True, split=split)
        dataset.pictures.append(picture)
        label_file = _label_file(image)
        if label_file is None:
            continue
        picture.label_file = str(label_file)
        try:
            lines = read_text(label_file, encoding).splitlines()
        except UserError as error:
            dataset.report(label_file, f"{error}; its image counts as unlabelled")
            picture.labelled = False
            continue
        for line_number, line in rows_of(lines):
            try:
                number, corners, _ = parse(line)
                if names is not None and number not in names:
                    raise ValueError(f"class {number} has no name")
            except ValueError as error:
                dataset.report(label_file, f"{error}; skipped", f"line {line_number}")
                picture.labelled = False  # unless another line is good: a broken file is no empty seabed
                continue
            numbers.add(number)
            picture.labels.append(Label(names[number] if names else f"class {number}", corners, f"line {line_number}"))
        picture.labelled = picture.labelled or bool(picture.labels)
    for name in names.values() if names else (f"class {number}" for number in sorted(numbers)):
        dataset.classes.setdefault(name, None)


def parse(line: str) -> tuple[int, Corners, float | None]:
    """The class number, the corners as fractions, and any number left over."""
    # Between digits, in a line that something else already separates, a comma is a decimal mark.
    if re.search(r"\d[ \t;]+[-\d]", line):
        line = re.sub(r"(?<=\d),(?=\d)", ".", line)
    try:
        number, *values = map(float, re.split(r"[\s,;]+", line.strip(" \t,;")))
    except ValueError:
        raise ValueError("the line is not a row of numbers") from None
    if not number.is_integer() or number < 0:
        raise ValueError(f"{number:g} is not a class number")
    if len(values) in (4, 5):  # a fifth is a score or a track
        x, y, width, height = values[:4]
        corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    elif len(values) >= 6:
        points = values[: len(values) // 2 * 2]
        corners = min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])
    else:
        raise ValueError("the line is neither a box (class, x, y, width, height) nor a polygon")
    if max(corners) > _LARGEST_FRACTION:
        raise ValueError("the numbers are not fractions of the image's size")
    return int(number), corners, values[-1] if len(values) % 2 else None
