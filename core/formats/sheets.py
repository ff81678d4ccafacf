"""What Pascal VOC, YOLO and LabelMe share: a label file, here called a sheet, for each image."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

from core.errors import UserError
from core.formats import limits
from core.formats.bulk import in_parallel
from core.formats.dataset import Dataset, Label, Picture
from core.formats.folders import folder_of, name_of
from core.formats.source import Source
from core.formats.text import read_lines, read_text, tidy

CLASS_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")


class Sheet(NamedTuple):
    """Plain values, which pass quickly between processes."""

    boxes: list[tuple[Any, ...]]  # the arguments of each Label
    faults: list[tuple[str, str]]  # message and place
    image_name: str = ""
    size: tuple[int, int] | None = None
    origin: Mapping[str, Any] | None = None
    embeds_image: bool = False


Parser = Callable[[str], Sheet | None]  # None for a file that is of some other format


def read_sheets(
    pairs: dict[str, list[str]],
    parse: Parser,
    source: Source,
    dataset: Dataset,
    unpack: Callable[[str, str], bytes] | None = None,
) -> dict[str, Picture]:
    """The pictures that the files describe, by their images' paths. Problems go to `dataset`.

    `unpack` gives the image that is embedded in a file, from its path and encoding.
    """
    pictures: dict[str, Picture] = {}
    sheets = in_parallel(partial(_load, parse, source.encoding), list(pairs))
    for (file, images), sheet in zip(pairs.items(), sheets, strict=True):
        if sheet is None:
            continue
        if isinstance(sheet, str):
            if not images:
                continue  # nothing says that it was meant as labels
            sheet = Sheet([], [(f"{sheet}; its image counts as unlabelled", "")])
        if len(images) != 1 and sheet.image_name:
            images = _named(sheet.image_name, images, file, source)
        embedded = partial(unpack, file, source.encoding) if unpack and sheet.embeds_image and not images else None
        if embedded:
            images = [file]
        elif len(images) != 1 and (not images or folder_of(images[0]) != folder_of(images[-1])):
            if sheet.boxes or sheet.image_name:
                dataset.report(file, f"{'several images have' if images else 'no image has'} its name; skipped")
            continue
        for message, place in sheet.faults:
            dataset.report(file, message, place)
        for image in images:
            # A file whose every box is broken does not show an empty seabed.
            picture = source.picture(image, labelled=bool(sheet.boxes or not sheet.faults))
            picture.labels = list(starmap(Label, sheet.boxes))
            picture.label_file, picture.size, picture.embedded = file, sheet.size, embedded
            picture.split = picture.split or source.split_in(folder_of(file))
            if sheet.origin:
                picture.set_origin(sheet.origin)
            if (first := pictures.setdefault(image, picture)) is not picture:
                pictures[image], other = (first, picture) if first.labels or not picture.labels else (picture, first)
                dataset.report(other.label_file, f"{picture.name} has labels in {pictures[image].label_file}; skipped")
    return pictures


def _load(parse: Parser, encoding: str, file: str) -> Sheet | str | None:
    """Text is the cause of a failure."""
    try:
        return parse(read_text(file, encoding, limits.IMAGE_LABEL_FILE_MEGABYTES))
    except UserError as error:
        return str(error)


def _named(stated: str, namesakes: list[str], file: str, source: Source) -> list[str]:
    name = stated.replace("\\", "/").rpartition("/")[2].lower()
    if namesakes and folder_of(namesakes[0]) == folder_of(namesakes[-1]):
        return [image for image in namesakes if name_of(image).lower() == name] or namesakes
    found = source.find(stated, Path(file), source.split_in(folder_of(file)))
    return [found] if found else namesakes


def size_stated(width: Any, height: Any) -> tuple[int, int] | None:
    """The image knows its own size, so one that makes no sense is no fault."""
    try:
        size = int(float(width)), int(float(height))
    except TypeError, ValueError, OverflowError:
        return None
    return size if min(size) > 0 else None


def class_list(source: Source) -> Path | None:
    files = source.near_top(".txt", ".names", ".labels")
    return next((Path(file) for file in files if name_of(file).lower() in CLASS_LISTS), None)


def read_class_list(path: Path, encoding: str) -> list[str]:
    return list(filter(None, map(tidy, read_lines(path, encoding))))


def add_pictures(pictures: Iterable[Picture], source: Source, dataset: Dataset) -> None:
    """With their classes: in the order of the dataset's list of them, and then as they come."""
    dataset.pictures += pictures
    if dataset.pictures and (path := class_list(source)):
        try:
            dataset.add_classes(read_class_list(path, source.encoding))
            dataset.files.append(path)
        except UserError as error:
            dataset.report(path, str(error))
    dataset.add_classes([label.class_name for picture in dataset.pictures for label in picture.labels])


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8", newline="")


def write_class_list(dataset: Dataset, folder: Path) -> None:
    write_lines(folder / CLASS_LISTS[0], map(tidy, dataset.classes))
