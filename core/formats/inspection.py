"""Checking a dataset against its image files, whatever format it came in."""

import hashlib
import math
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2

from core.boxes import Corners
from core.errors import UserError
from core.events import Monitor
from core.formats.dataset import Dataset, Picture
from core.formats.images import UnreadableImage, read_image

_AT_ONCE = 64
_FINGERPRINT_SIDE = 12
# Roboflow names its copies of one picture, and its frames of one video, after the original.
_ROBOFLOW_NAME = re.compile(r"(.+_(?:mov|mp4|avi|mkv)(?=-\d+_[a-z]+\.rf\.)|.+(?=_[a-z]+\.rf\.))", re.IGNORECASE)


def inspect(dataset: Dataset, monitor: Monitor) -> None:
    """Drop and report what cannot be used, and leave every box in pixels, in order and inside its image."""
    pictures = _without_repeats(dataset)
    dataset.pictures = []
    first_with: dict[bytes, Picture] = {}
    with ThreadPoolExecutor() as pool:
        for start in range(0, len(pictures), _AT_ONCE):
            monitor.progress(f"Checking {len(pictures):,} images", start / len(pictures))
            batch = pictures[start : start + _AT_ONCE]
            for stated, picture in zip(batch, pool.map(_measured, batch), strict=True):
                if isinstance(picture, UnreadableImage):
                    dataset.report(stated.path, f"{picture.cause}; skipped")
                    continue
                twin = first_with.setdefault(picture.digest, picture)
                if twin is not picture:
                    across = f", which is in {twin.split}" if twin.split != picture.split else ""
                    dataset.report(picture.path, f"the same picture as {twin.name}{across}")
                _check_size(stated, picture, dataset)
                _clean_labels(picture, dataset)
                dataset.pictures.append(picture)
    if not dataset.pictures:
        raise UserError(
            f"None of the {len(pictures):,} images could be read. If they are elsewhere, name their folder with "
            f"`swipenet import --images`.\n{dataset.problems[-1]}"
        )


def _without_repeats(dataset: Dataset) -> list[Picture]:
    unique: dict[Path, Picture] = {}
    for picture in dataset.pictures:
        # Only the folder is resolved: in stores that link every file, the link has the meaningful name.
        picture.path = picture.path.parent.resolve() / picture.path.name
        first = unique.setdefault(picture.path, picture)
        if first is not picture:
            dataset.report(picture.label_file, f"{picture.name} is already listed in {first.label_file}; skipped")
    return list(unique.values())


def _measured(picture: Picture) -> Picture | UnreadableImage:
    try:
        pixels, size = read_image(picture.path, at_least=64)
    except UnreadableImage as error:
        return error
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    fingerprint = cv2.resize(grey, (_FINGERPRINT_SIDE, _FINGERPRINT_SIDE), interpolation=cv2.INTER_AREA)
    original = _ROBOFLOW_NAME.match(picture.path.name)
    return replace(
        picture,
        size=size,
        fingerprint=fingerprint.tobytes(),
        digest=hashlib.sha256(pixels.tobytes()).digest(),
        group=picture.group or (original[1] if original else None),
    )


def _check_size(stated: Picture, actual: Picture, dataset: Dataset) -> None:
    if stated.size and actual.size and stated.size != actual.size:
        cause = "before it was turned upright" if stated.size == actual.size[::-1] else "at another size"
        dataset.report(
            stated.label_file,
            "{} is {}×{}, not {}×{} as stated. ".format(stated.name, *actual.size, *stated.size)
            + f"Check its boxes: they may have been drawn {cause}",
        )


def _clean_labels(picture: Picture, dataset: Dataset) -> None:
    width, height = picture.size or (0, 0)
    labels, picture.labels = picture.labels, []
    seen: set[tuple[str, Corners]] = set()
    for label in labels:
        x0, y0, x1, y1 = label.corners
        if picture.fractional:
            x0, y0, x1, y1 = x0 * width, y0 * height, x1 * width, y1 * height
        left, right = sorted(min(max(x, 0.0), width) for x in (x0, x1))
        top, bottom = sorted(min(max(y, 0.0), height) for y in (y0, y1))
        label.corners = left, top, right, bottom
        if not all(map(math.isfinite, (x0, y0, x1, y1))):
            fault = "has a coordinate that is not a number"
        elif x0 == x1 or y0 == y1:
            fault = "has no area"
        elif left == right or top == bottom:
            fault = "lies outside the image"
        elif (label.class_name, label.corners) in seen:
            fault = "repeats another exactly"
        else:
            seen.add((label.class_name, label.corners))
            picture.labels.append(label)
            continue
        dataset.report(picture.label_file, f"the box on {picture.name} {fault}; skipped", label.place)
    picture.fractional = False
