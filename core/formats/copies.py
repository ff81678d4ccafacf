"""Copying images into an exported folder."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from core.events import Monitor
from core.formats.dataset import Dataset, Picture
from core.formats.images import UnreadableImage, upright_file
from core.formats.text import folded, tidy

_FORBIDDEN = re.compile(r'[<>:"/\\|?*]')
# Windows keeps these for devices. A label file called classes.txt would be taken for the list of classes.
_RESERVED = re.compile(r"(con|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\..*)?|classes", re.IGNORECASE)
_LONGEST_STEM = 200  # bytes


def copied(dataset: Dataset, folder: Path, layout: str, monitor: Monitor) -> Iterator[Picture]:
    """Copy each image to `layout`, which may mention the {split}, and yield its picture as it is there.

    No two copies have the same stem, in any letter case. What cannot be copied is left out of the dataset and reported.
    """
    pictures, dataset.pictures = dataset.pictures, []
    for picture, stem in zip(monitor.through(pictures, "Copying images"), _stems(pictures), strict=True):
        monitor.check()
        try:
            contents, suffix = upright_file(picture.path)
        except UnreadableImage as error:
            dataset.report(picture.path, error.cause)
            continue
        copy = folder / layout.format(split=picture.split) / f"{stem}{suffix}"
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(contents)
        dataset.pictures.append(picture)
        yield replace(picture, path=copy, name=copy.name)


def _stems(pictures: list[Picture]) -> Iterator[str]:
    wanted = [_safe(picture.path.stem) for picture in pictures]
    taken, uses = set(map(folded, wanted)), Counter[str]()
    for stem in wanted:
        key, unique = folded(stem), stem
        uses[key] += 1
        if uses[key] > 1:
            while folded(unique := f"{stem}-{uses[key]}") in taken:
                uses[key] += 1
            taken.add(folded(unique))
        yield unique


def _safe(stem: str) -> str:
    short = _FORBIDDEN.sub("_", tidy(stem)).encode()[:_LONGEST_STEM].decode(errors="ignore").strip()
    return f"_{short}" if not short or short[0] == "." or _RESERVED.fullmatch(short) else short
