"""Putting an export in its place whole, and never at the cost of a file that it did not write."""

import glob
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from core.errors import UserError
from core.formats.documents import parse_json
from core.formats.folders import EXPORT_LIST
from core.formats.text import DEFAULT_ENCODING, read_text
from core.project.store import FILE_NAME, Project


def is_replaceable(folder: Path) -> bool:
    """Whether it is new, empty or an earlier export, and so may be swapped for another folder."""
    if not folder.is_dir():
        return True
    is_empty = all(each.name.startswith(".") and each.is_file() for each in folder.iterdir())
    # A shell would be left standing in the old folder, and a mount point cannot be renamed.
    is_fixed = Path.cwd().is_relative_to(folder) or folder.is_mount()
    return (is_empty or (folder / EXPORT_LIST).is_file()) and not is_fixed


@contextmanager
def replacing_folder(folder: Path, project: Project, overwrite: bool) -> Iterator[Path]:
    """Yield a folder beside `folder`, which is resolved, and rename it into place on success.

    Files that others have added to an earlier export are carried over.
    """
    _check(folder, project, overwrite)
    for abandoned in folder.parent.glob(f".{glob.escape(folder.name)}.*.partial"):
        shutil.rmtree(abandoned, ignore_errors=True)
    partial = folder.with_name(f".{folder.name}.{os.getpid()}.partial")
    partial.mkdir(parents=True)
    try:
        (partial / EXPORT_LIST).touch()
        yield partial
        # This fails if another export to the same place has cleared ours away as abandoned.
        with (partial / EXPORT_LIST).open("r+", encoding="utf-8") as file:
            json.dump(sorted(_files_in(partial)), file, indent=0)
        if folder.exists():
            _check(folder, project, overwrite)  # minutes may have passed
            _swap(partial, folder)
        else:
            partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _check(folder: Path, project: Project, overwrite: bool) -> None:
    if folder.is_file():
        raise UserError(f"{folder} is a file. Name a folder.")
    if not is_replaceable(folder):
        raise UserError(f"{folder} holds other files, or is in use. Name a new folder for the export.")
    present = _files_in(folder)
    if any(name.rpartition("/")[2] == FILE_NAME for name in present):
        raise UserError(f"{folder} holds a project. Name a new folder for the export.")
    written = present & _listed_in(folder)
    if written and not overwrite:
        raise UserError(f"{folder} exists. Name another folder, or pass --overwrite.")
    inside = folder.is_relative_to(project.folder)
    for name in written:
        project.check_writable(folder / name, overwrite)
        if inside and project.value(
            "SELECT 1 FROM images WHERE path = ?", (folder / name).relative_to(project.folder).as_posix()
        ):
            raise UserError(f"{folder} holds images of the project, which are never changed. Name another folder.")


def _swap(partial: Path, folder: Path) -> None:
    present = _files_in(folder)
    for name in present - _listed_in(folder) - {EXPORT_LIST}:
        if (partial / name).exists():
            raise UserError(f"{folder / name} is in the way, and no export wrote it. Move it, or name another folder.")
        (partial / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(folder / name, partial / name, follow_symlinks=False)
        except OSError, NotImplementedError:  # memory cards and some shares have no links
            shutil.copy2(folder / name, partial / name, follow_symlinks=False)
    # Not hidden: after a kill between the two renames, this is where the earlier files are.
    earlier = folder.rename(folder.with_name(f"{folder.name}.earlier-{os.getpid()}"))
    try:
        partial.rename(folder)
    except BaseException:
        if not folder.exists():
            earlier.rename(folder)
        raise
    discarded = earlier.rename(folder.with_name(f".{folder.name}.earlier-{os.getpid()}.partial"))
    with suppress(OSError):
        shutil.rmtree(discarded)


def _files_in(folder: Path) -> set[str]:
    """Hidden ones too. A link to a folder counts as a file."""
    return {(parent / name).relative_to(folder).as_posix() for parent, _, names in folder.walk() for name in names}


def _listed_in(folder: Path) -> set[str]:
    with suppress(UserError, TypeError):
        return set(parse_json(read_text(folder / EXPORT_LIST, DEFAULT_ENCODING)))
    return set()
