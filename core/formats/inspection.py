"""Checking a dataset against its image files, whatever format it came in."""

import math
import re
from contextlib import closing
from pathlib import Path

from core.boxes import Corners
from core.errors import UserError
from core.events import Monitor
from core.formats.bulk import in_parallel, without_collecting
from core.formats.dataset import Dataset, Label, Picture
from core.formats.folders import folder_resolver, name_of
from core.formats.measuring import Look, measure

_PROGRESS_STEPS = 200
# Roboflow names its copies of one picture, and its frames of one video, after the original.
_ROBOFLOW_NAME = re.compile(r"(.+_(?:mov|mp4|avi|mkv)(?=-\d+_[a-z]+\.rf\.)|.+(?=_[a-z]+\.rf\.))", re.IGNORECASE)


@without_collecting()
def inspect(dataset: Dataset, monitor: Monitor, look: Look = measure) -> None:
    """Drop and report what cannot be used, and leave every box in pixels, in order and inside its image."""
    pictures = _without_repeats(dataset)
    dataset.pictures = []
    first_with: dict[bytes, Picture] = {}
    step = min(len(pictures) // _PROGRESS_STEPS + 1, 64)
    with closing(in_parallel(look, [(path, picture.embedded) for path, picture in pictures.items()])) as results:
        for done, ((path, picture), measured) in enumerate(zip(pictures.items(), results, strict=True)):
            if done % step == 0:
                monitor.progress(f"Checking {len(pictures):,} images", done / len(pictures))
            if isinstance(measured, str) and picture.ambiguous:
                message = f"several images are called {picture.name}; give its folder too. Skipped"
                dataset.report(picture.label_file, message, picture.labels[0].place if picture.labels else "")
                continue
            if isinstance(measured, str):
                dataset.report(path, f"{measured}; skipped")
                continue
            size, picture.fingerprint, picture.digest, picture.mark = measured
            twin = first_with.setdefault(picture.digest, picture)
            if twin is not picture:
                across = f", which is in {twin.split}" if twin.split != picture.split else ""
                dataset.report(path, f"the same picture as {twin.name}{across}")
            if not picture.group and ".rf." in path and (original := _ROBOFLOW_NAME.match(name_of(path))):
                picture.group = original[1]
            _set_size(picture, size, dataset)
            _clean_labels(picture, dataset)
            dataset.pictures.append(picture)
    if not dataset.pictures and dataset.problems:
        raise UserError(
            f"None of the {len(pictures):,} images could be read. If they are elsewhere, name their folder with "
            f"`swipenet import --images`.\n{dataset.problems[-1]}"
        )


def _without_repeats(dataset: Dataset) -> dict[str, Picture]:
    """By path. Only the folder is resolved: in stores that link every file, the link has the meaningful name."""
    unique: dict[str, Picture] = {}
    resolved = folder_resolver()
    for picture in dataset.pictures:
        path = str(picture.path)
        if not path.isascii() and path.encode(errors="replace").decode() != path:
            dataset.report(path, "the file's name is not Unicode text; rename it to import it")
            continue
        if (real := resolved(path)) != path:
            picture.path = Path(real)
        first = unique.setdefault(real, picture)
        if first is picture or _says(first) == _says(picture):
            continue
        if picture.labels and not first.labels:
            unique[real], first, picture = picture, picture, first
        dataset.report(picture.label_file, f"{picture.name} is already listed in {first.label_file}; skipped")
    return unique


def _says(picture: Picture) -> object:
    return picture.split, picture.labelled, [(label.class_name, label.corners) for label in picture.labels]


def _set_size(picture: Picture, size: tuple[int, int], dataset: Dataset) -> None:
    stated, picture.size = picture.size, size
    if stated and stated != size:
        cause = "before it was turned upright" if stated == size[::-1] else "at another size"
        dataset.report(
            picture.label_file,
            "{} is {}×{}, not {}×{} as stated. ".format(picture.name, *size, *stated)
            + f"Check its boxes: they may have been drawn {cause}",
        )


def _clean_labels(picture: Picture, dataset: Dataset) -> None:
    width, height = picture.size or (0, 0)
    kept: dict[tuple[str, Corners], Label] = {}
    for label in picture.labels:
        x0, y0, x1, y1 = label.corners
        if picture.fractional:
            label.corners = x0, y0, x1, y1 = x0 * width, y0 * height, x1 * width, y1 * height
        fault = None
        if not (0 <= x0 < x1 <= width and 0 <= y0 < y1 <= height):
            left, right = sorted(min(max(x, 0.0), width) for x in (x0, x1))
            top, bottom = sorted(min(max(y, 0.0), height) for y in (y0, y1))
            label.corners = left, top, right, bottom
            if not all(map(math.isfinite, (x0, y0, x1, y1))):
                fault = "has a coordinate that is not a number"
            elif x0 == x1 or y0 == y1:
                fault = "has no area"
            elif left == right or top == bottom:
                fault = "lies outside the image"
        if fault or kept.setdefault((label.class_name, label.corners), label) is not label:
            message = f"the box on {picture.name} {fault or 'repeats another exactly'}; skipped"
            dataset.report(picture.label_file, message, label.place)
    picture.labels, picture.fractional = list(kept.values()), False
