"""Working out what a file or folder holds, and reading it."""

from dataclasses import replace
from pathlib import Path

from core.errors import UserError
from core.formats import coco, yolo
from core.formats.dataset import Dataset, Picture, split_named, split_of_folder
from core.formats.images import files_under, images_under, is_image
from core.formats.text import DEFAULT_ENCODING

_YAML = (".yaml", ".yml")
_SUPPORTED = "The formats that can be read are COCO (.json) and YOLO (data.yaml or .txt files)"


def read_dataset(source: Path, image_folder: Path | None = None, encoding: str = DEFAULT_ENCODING) -> Dataset:
    """What `source` says it holds. No image is opened: `inspection.inspect` does that."""
    source = source.resolve()
    if not source.exists():
        raise UserError(f"{source} does not exist.")
    if image_folder and not image_folder.is_dir():
        raise UserError(f"{image_folder} is not a folder.")
    dataset = Dataset()
    if source.is_dir():
        _read_folder(source, dataset, image_folder, encoding)
    elif is_image(source):
        dataset.pictures.append(Picture(source, source.name, labelled=False))
    else:
        try:
            known = _read_label_file(source, source.parent, dataset, image_folder, encoding, named=True)
        except UserError as error:
            raise UserError(f"{source}: {error}.") from None
        if not known:
            raise UserError(f"{source} is not a dataset. {_SUPPORTED}.")
    if not dataset.pictures:
        raise UserError("\n".join([f"No images were found in {source}.", *map(str, dataset.problems[:5])]))
    return dataset


def read_images(sources: list[Path]) -> Dataset:
    """The images of some files, folders or datasets, without labels. A folder means every image under it."""
    merged = Dataset()
    for source in map(Path.resolve, sources):
        if source.is_dir():
            merged.pictures += _bare_images(source, images_under(source))
        else:
            dataset = read_dataset(source)
            merged.pictures += [replace(picture, labels=[]) for picture in dataset.pictures]
            merged.files += dataset.files
    if not merged.pictures:
        raise UserError(f"No images were found in {', '.join(map(str, sources))}.")
    return merged


def _bare_images(folder: Path, images: list[Path]) -> list[Picture]:
    return [
        Picture(
            image, image.relative_to(folder).as_posix(), labelled=False, split=split_of_folder(image.parent, folder)
        )
        for image in images
    ]


def _read_label_file(
    path: Path, root: Path, dataset: Dataset, image_folder: Path | None, encoding: str, named: bool = False
) -> bool:
    """Add the file to `dataset`, or return False if it describes none."""
    if path.suffix.lower() == ".json":
        document = coco.load(path, encoding)
        if coco.is_coco(document):
            if not named and coco.has_scores(document):
                raise UserError(
                    "its boxes have scores, so they look like detections. Name the file to import it anyway"
                )
            split = split_named(path.stem) or split_of_folder(path.parent, root)
            coco.read(document, path, dataset, split, image_folder)
            return True
    elif path.suffix.lower() in _YAML:
        config = yolo.load_config(path, encoding)
        if "names" in config:
            yolo.read_config(config, path, dataset, encoding)
            return True
    return False


def _read_folder(folder: Path, dataset: Dataset, image_folder: Path | None, encoding: str) -> None:
    nearby = list(files_under(folder, depth=2))
    for path in nearby:
        try:
            _read_label_file(path, folder, dataset, image_folder, encoding)
        except UserError as error:
            dataset.report(path, str(error))
    if dataset.pictures:
        return
    images = images_under(folder)
    if yolo.has_labels(images):
        yolo.read_folder(folder, images, dataset, encoding)
        return
    # A folder whose labels cannot be read must not open as if it had none.
    if dataset.problems:
        raise UserError("\n".join([f"No labels could be read in {folder}.", *map(str, dataset.problems[:5])]))
    stems = {image.stem for image in images}
    for path in nearby:
        if path.suffix.lower() in (".xml", ".json", ".txt") and path.stem in stems:
            raise UserError(f"{path} looks like labels, but in an unknown format or place. {_SUPPORTED}.")
        if path.suffix.lower() in (".csv", ".json", ".xml"):
            dataset.report(path, f"this file was not read as labels. {_SUPPORTED}")
    dataset.pictures += _bare_images(folder, images)
