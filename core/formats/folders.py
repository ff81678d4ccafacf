"""Listing folders. Paths are text here, because at 100,000 files pathlib takes longer than the disk."""

import os
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

PROJECT_FILE = "project.sqlite"
EXPORT_LIST = ".swipenet-export"  # in a folder that an export made: the files that it wrote


def walk(folder: Path | str, passing_over: tuple[str, ...] = (PROJECT_FILE,)) -> Iterator[str]:
    """Files in name order, without hidden ones or subfolders that hold one of `passing_over`.

    Linked folders are followed, each once.
    """
    top, seen = os.fspath(folder), set()
    for parent, folders, names in os.walk(top, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen or (parent != top and any(mark in names for mark in passing_over)):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        prefix = as_prefix(parent)
        yield from (prefix + name for name in sorted(names) if name[0] != ".")


def as_prefix(folder: Path | str) -> str:
    """How the paths of the files in it begin."""
    return os.fspath(folder).removesuffix(os.sep) + os.sep


def folder_of(path: str) -> str:
    folder, separator, _ = path.rpartition(os.sep)
    return folder or separator or os.curdir


def name_of(path: str) -> str:
    return path.rpartition(os.sep)[2]


def stem_of(path: str) -> str:
    """Of a file that has a suffix."""
    return path[path.rfind(os.sep) + 1 : path.rfind(".")]


def suffix_of(path: str) -> str:
    """In lower case."""
    dot = path.rfind(".")
    return path[dot:].lower() if dot > path.rfind(os.sep) else ""


def folder_resolver() -> Callable[[str], str]:
    """Gives a file's path through its real folder. A file that is itself a link keeps its own name."""
    real = cache(lambda folder: as_prefix(os.path.realpath(folder)))
    return lambda path: real(folder_of(path)) + name_of(path)


def route(image: Path, label_file: Path) -> str:
    """The way to an image from a label file, whose path is resolved."""
    same_drive = image.anchor == label_file.anchor
    return (os.path.relpath(image, label_file.parent) if same_drive else str(image)).replace(os.sep, "/")
