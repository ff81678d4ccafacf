"""Finding images again after they have been moved."""

from collections import defaultdict
from contextlib import suppress
from itertools import takewhile
from pathlib import Path, PurePosixPath

import numpy as np

from core.errors import UserError
from core.events import Monitor
from core.formats.dataset import Dataset, Picture
from core.formats.images import images_under
from core.formats.inspection import inspect
from core.project.store import Project, StoredImage

_MOST_GREY_CHANGE = 2.0  # in a fingerprint, on average: enough for a picture that was saved anew


def missing(project: Project) -> list[StoredImage]:
    return [image for image in project.images().values() if not image.path.is_file()]


def _parts(path: str) -> tuple[str, ...]:
    return PurePosixPath(path.replace("\\", "/")).parts


def _shared_tail(old: str, new: Path) -> int:
    pairs = zip(reversed(_parts(old)), reversed(new.parts), strict=False)
    return len(list(takewhile(lambda pair: pair[0].casefold() == pair[1].casefold(), pairs)))


def relink(project: Project, folder: Path, monitor: Monitor) -> tuple[int, int]:
    """A file must have the image's name, size and looks. Returns how many were found, and how many were missing."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder.")
    monitor.progress("Looking for the images")
    lost, taken = missing(project), {image.path for image in project.images().values()}
    names = {_parts(image.location)[-1].casefold() for image in lost}
    files = (path for path in images_under(folder.resolve()) if path.name.casefold() in names and path not in taken)
    candidates = Dataset(pictures=[Picture(path, path.name) for path in files])
    with suppress(UserError):  # if none can be read, none is found
        inspect(candidates, monitor)
    namesakes = defaultdict(list)
    for picture in candidates.pictures:
        namesakes[picture.path.name.casefold(), picture.size].append(picture)
    looks = {key: np.array([list(each.fingerprint) for each in group], np.int16) for key, group in namesakes.items()}

    found: dict[Path, StoredImage] = {}
    for image in monitor.through(lost, "Matching the images"):
        if (key := (_parts(image.location)[-1].casefold(), (image.width, image.height))) in looks:
            own, mark = project.db.execute("SELECT fingerprint, mark FROM images WHERE id = ?", (image.id,)).fetchone()
            same_file = np.array([each.mark == mark for each in namesakes[key]])
            change = np.where(same_file, 0, np.abs(looks[key] - list(own)).mean(axis=1) if own else np.inf)
            paths = ((row, namesakes[key][row].path) for row in np.flatnonzero(change <= _MOST_GREY_CHANGE).tolist())
            ranks = {
                path: (_shared_tail(image.location, path), -change[row]) for row, path in paths if path not in found
            }
            if ranks:
                found[max(ranks, key=ranks.__getitem__)] = image
    with project.transaction():
        project.db.executemany(
            "UPDATE OR IGNORE images SET path = ? WHERE id = ?",
            [(str(path), image.id) for path, image in found.items()],
        )
        project.protect(_moved_sources(project, found))
    return len(found), len(lost)


def _moved_sources(project: Project, found: dict[Path, StoredImage]) -> list[Path]:
    """Label files that went with the images must stay safe from exports."""
    tails = ((image.location, path, _shared_tail(image.location, path)) for path, image in found.items())
    moves = {_parts(old)[:-tail]: new.parents[tail - 1] for old, new, tail in tails}
    sources = [_parts(row[0]) for row in project.db.execute("SELECT path FROM sources")]
    return [
        moves[parts[:depth]].joinpath(*parts[depth:])
        for parts in sources
        for depth in range(len(parts))
        if parts[:depth] in moves
    ]
