"""Working out what a file or folder holds, and reading it."""

import codecs
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from core.errors import UserError
from core.formats import box_table, coco, labelme, tables, viame, voc, yolo
from core.formats.bulk import without_collecting
from core.formats.catalogue import FORMATS
from core.formats.dataset import Dataset, Picture, split_called
from core.formats.folders import folder_of, folder_resolver, suffix_of
from core.formats.images import is_image
from core.formats.sheets import CLASS_LISTS
from core.formats.source import IMAGE_FOLDERS, LABEL_FOLDERS, Source
from core.formats.text import DEFAULT_ENCODING, read_text, tidy
from core.formats.video import VIDEO_SUFFIXES, is_video
from core.wording import counted

_SHEET_READERS = {"voc": voc.read, "labelme": labelme.read, "yolo": yolo.read}
_SUPPORTED = f"The formats that can be read are {', '.join(each.title for each in FORMATS.values())}"
_LAYOUT_FOLDERS = {*LABEL_FOLDERS, *IMAGE_FOLDERS, "imagesets", "main"}

Readings = defaultdict[str, Dataset]  # what was found in each format


class _Doubtful(UserError):
    """The file is read only if it is named."""


def read_dataset(source: Path, image_folder: Path | None = None, encoding: str = DEFAULT_ENCODING) -> Dataset:
    """What `source` says it holds. No image is opened: `inspection.inspect` does that."""
    if not source.exists():
        raise UserError(f"{source.resolve()} does not exist.")
    if image_folder and not image_folder.is_dir():
        raise UserError(f"{image_folder} is not a folder.")
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise UserError(f"There is no text encoding called {encoding}.") from None
    # A file that is a link belongs with the dataset in which it lies, not with the store that it leads to.
    source = source.resolve() if source.is_dir() else source.parent.resolve() / source.name

    def at(root: Path) -> Source:
        return Source(root, image_folder and image_folder.resolve(), encoding)

    with without_collecting():
        if source.is_dir():
            here = at(source)
            only_labels = source.name.lower() in LABEL_FOLDERS or source.parent.name.lower() in LABEL_FOLDERS
            dataset = _read_folder(at(_root_above(source)) if only_labels and not here.images else here, source)
        elif is_image(source):
            dataset = Dataset(pictures=[Picture(source, tidy(source.name), labelled=False)])
        elif is_video(source):
            dataset = Dataset(videos=[source], kind="video")
        else:
            dataset = _read_file(source, at)
    if not dataset.pictures and not dataset.videos:
        hint = " If they are elsewhere, name their folder with `swipenet import --images`." * bool(dataset.problems)
        raise UserError("\n".join([f"No images were found in {source}.{hint}", *map(str, dataset.problems[:5])]))
    return dataset


def read_images(sources: list[Path]) -> Dataset:
    """The images of some files, folders or datasets, without labels. A folder means every image under it."""
    merged = Dataset()
    for path in sources:
        if path.is_dir():
            source = Source(path.resolve())
            merged.pictures += [source.picture(image, labelled=False) for image in source.images]
        else:
            dataset = read_dataset(path)
            stills = (picture for picture in dataset.pictures if picture.frame is None)
            merged.pictures += [replace(picture, labels=[], embedded=None) for picture in stills]
            sheets = {picture.label_file for picture in dataset.pictures if picture.label_file}
            merged.files += [file.resolve() for file in {*dataset.files, *map(Path, sheets)}]
    if not merged.pictures:
        raise UserError(f"No images were found in {', '.join(map(str, sources))}.")
    return merged


def _read_file(path: Path, at: Callable[[Path], Source]) -> Dataset:
    """A file that describes a dataset is read alone. One image's labels stand for the dataset around them."""
    readings: Readings = defaultdict(Dataset)
    try:
        key = _read_whole(path, at(path.parent), readings, named=True)
        if key is None and path.suffix.lower() in (".xml", ".json", ".txt", ".names", ".labels"):
            source = at(_root_above(path.parent))
            if path.name.lower() in CLASS_LISTS or (path.suffix.lower() == ".txt" and split_called(path.stem)):
                return _read_folder(source, source.root)
            key = {".xml": "voc", ".json": "labelme"}.get(path.suffix.lower(), "yolo")
            for config in source.near_top(*yolo.YAML_SUFFIXES) if key == "yolo" else ():
                _read_whole(Path(config), source, readings, named=False)
            if not readings[key].pictures:
                _SHEET_READERS[key](source, readings[key])
            files = {picture.label_file for picture in readings[key].pictures}
            if str(path) not in files and not readings[key].problems:
                key = None
            _add_unlisted(source, readings[key or ""])
    except UserError as error:
        raise UserError(f"{path}: {str(error).removesuffix('.')}.") from None
    if key is None:
        raise UserError(f"{path} is not a dataset. {_SUPPORTED}.")
    return replace(readings[key], kind=FORMATS[key].title)


def _root_above(folder: Path) -> Path:
    """The top of the dataset that has `folder` as a part of its layout, like `labels/train` or `ImageSets/Main`."""
    while folder != folder.parent:
        name, above = folder.name.lower(), folder.parent
        if split_called(name):  # but a folder of one's own may be called `test`
            beside = {each.name.lower() for each in above.iterdir()} - {name}
            is_part = above.name.lower() in _LAYOUT_FOLDERS or any(
                split_called(each) or each in (*CLASS_LISTS, "data.yaml") for each in beside
            )
        else:
            is_part = name in _LAYOUT_FOLDERS and (name != "main" or above.name.lower() == "imagesets")
            is_part = is_part and not any(map(is_image, folder.iterdir()))
        if not is_part:
            break
        folder = above
    return folder


def _read_whole(path: Path, source: Source, readings: Readings, named: bool) -> str | None:
    """Add a file that describes a whole dataset, and give its format; or None if it is no such file."""
    suffix = path.suffix.lower()
    if suffix == ".json" and coco.is_coco(document := coco.load(path, source.encoding)):
        if not named and coco.has_scores(document):
            raise _Doubtful("its boxes have scores, so they look like detections")
        coco.read(document, path, source, readings["coco"])
        return "coco"
    if suffix in yolo.YAML_SUFFIXES and yolo.read_config(path, source, readings["yolo"]):
        return "yolo"
    if suffix in (*tables.SUFFIXES, ".txt"):
        for table in tables.Table.readings(read_text(path, source.encoding)):
            if layout := box_table.layout_of(table):
                if not named and (doubt := layout.doubt()):
                    raise _Doubtful(doubt)
                box_table.read(layout, path, source, readings["csv"])
                return "csv"
            if viame.is_viame(table):
                viame.read(table, path, source, readings["viame"])
                return "viame"
    return None


def _read_folder(source: Source, asked: Path) -> Dataset:
    """`asked` is the folder that was named: the source's own, or one of labels within it."""
    readings: Readings = defaultdict(Dataset)
    failures, remarks = Dataset(), Dataset()

    @contextmanager
    def noting(file: str, faults: Dataset) -> Iterator[None]:
        try:
            yield
        except _Doubtful as doubt:
            remarks.report(file, f"{doubt}. Name the file to import it anyway")
        except UserError as error:
            faults.report(file, str(error))

    def read_whole(*suffixes: str) -> None:
        taken = {picture.label_file for each in readings.values() for picture in each.pictures}
        taken |= {problem.file for each in readings.values() for problem in each.problems}
        taken |= {str(file) for each in readings.values() for file in each.files}
        for file in source.near_top(*suffixes):
            if file in taken or not (suffix_of(file) in yolo.YAML_SUFFIXES or Path(file).is_relative_to(asked)):
                continue
            if suffix_of(file) == ".json" and coco.is_export(file):
                exports.append(file)
                continue
            # Most text files are notes, and one that cannot be read says nothing about the labels.
            with noting(file, unread if suffix_of(file) == ".txt" else failures):
                known = _read_whole(Path(file), source, readings, named=False)
                if not known and suffix_of(file) in (*tables.SUFFIXES, ".json"):
                    unread.report(file, f"this file was not read as labels. {_SUPPORTED}")

    unread, exports = Dataset(), list[str]()
    read_whole(*yolo.YAML_SUFFIXES)
    broken_config = bool(failures.problems)  # without which the class numbers would mean nothing
    for key, read in _SHEET_READERS.items():
        if not readings[key].pictures and not (key == "yolo" and broken_config):
            with noting(str(source.root), failures):
                read(source, readings[key])
    read_whole(".json", *tables.SUFFIXES, ".txt")
    originals = _with_boxes(readings) if exports else set()
    for file in exports:
        with noting(file, failures):
            if originals:
                _check_apart(Path(file), source, originals)
            _read_whole(Path(file), source, readings, named=False)

    if found := {key: readings[key] for key in FORMATS if readings[key].pictures}:
        dataset = _chosen(found, source)
        failures.problems += [p for each in readings.values() if not each.pictures for p in each.problems]
        dataset.problems += failures.problems + remarks.problems
        if asked != source.root and (split := source.split_in(str(asked))):
            dataset.pictures = [p for p in dataset.pictures if source.split_in(str(p.path.parent)) in (split, None)]
        return dataset
    # A folder whose labels cannot be read must not open as if it had none.
    if faults := failures.problems + [problem for each in readings.values() for problem in each.problems]:
        hint = (
            "" if source.images else " If the images are elsewhere, name their folder with `swipenet import --images`."
        )
        raise UserError("\n".join([f"No labels could be read in {asked}.{hint}", *map(str, faults[:5])]))
    for file in source.having(".xml")[:1]:
        unread.report(file, f"XML files like this were not read as labels. {_SUPPORTED}")
    pictures = [source.picture(image, labelled=False) for image in source.images]
    videos = list(map(Path, source.having(*VIDEO_SUFFIXES)))
    kind = "images and video" if pictures and videos else "video" if videos else "images"
    return Dataset({}, pictures, remarks.problems + unread.problems, videos=videos, kind=kind)


def _with_boxes(readings: Readings) -> set[str]:
    resolved = folder_resolver()
    return {resolved(str(picture.path)) for each in readings.values() for picture in each.pictures if picture.labels}


def _check_apart(export: Path, source: Source, originals: set[str]) -> None:
    """An export that was saved beside the labels that it came from must not take their place."""
    alone: Readings = defaultdict(Dataset)
    _read_whole(export, source, alone, named=False)
    if _with_boxes(alone) & originals:
        raise _Doubtful("it is an export from this program, of images that have other labels here")


def _chosen(found: dict[str, Dataset], source: Source) -> Dataset:
    """The format that has boxes on most of the images; of equals, the first, which holds most."""

    def reach(key: str) -> int:
        return len({picture.path for picture in found[key].pictures if picture.labels and picture.path.is_file()})

    key = max(found, key=reach) if len(found) > 1 else next(iter(found))
    dataset = replace(found.pop(key), kind=FORMATS[key].title)
    for other, passed in found.items():
        sheets = [picture.label_file for picture in passed.pictures if picture.label_file]
        dataset.files += [*passed.files, *map(Path, dict.fromkeys(sheets))]
        if with_boxes := sum(bool(picture.labels) for picture in passed.pictures):
            dataset.report(
                sheets[0],
                f"the folder was read as {dataset.kind}. It also has {FORMATS[other].title} labels for "
                f"{counted(with_boxes, 'image')}: name this file to import those",
            )
    labelled = {picture.path for picture in dataset.pictures if picture.frame is not None}
    if videos := [video for video in source.having(*VIDEO_SUFFIXES) if Path(video) not in labelled]:
        dataset.report(videos[0], f"{counted(len(videos), 'video')} without labels left out: name a video to import it")
    if key != "coco":  # which lists its background images, and so leaves out the others on purpose
        _add_unlisted(source, dataset)
    return dataset


def _add_unlisted(source: Source, dataset: Dataset) -> None:
    """Images that lie among the labelled ones, and have no labels yet."""
    listed = {str(picture.path) for picture in dataset.pictures}
    folders = set(map(folder_of, listed))
    others = (image for image in source.images if image not in listed and folder_of(image) in folders)
    dataset.pictures += [source.picture(image, labelled=False) for image in others]
