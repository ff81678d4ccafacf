"""Moving a `Dataset` into a project, and out again."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import batched, chain
from pathlib import Path
from typing import Any

from core.analysis.suspects import Suspect
from core.files import replacing
from core.formats.bulk import without_collecting
from core.formats.dataset import Dataset, Label, Picture, SourceId
from core.formats.folders import as_prefix, folder_resolver
from core.formats.images import suffix_for
from core.project import classes, history, returning, reused_names
from core.project.edits import SHAPE_FIELDS
from core.project.store import Project, corners_of
from core.project.validation import ensure_validation
from core.wording import counted

_EMBEDDED_FOLDER = "embedded"
_ROWS_AT_ONCE = 200
# sqlite3 binds None and bool several times as slowly as text and numbers, so '' stands for NULL in these.
_IMAGE_COLUMNS = "path, name, width, height, split, status, fingerprint, mark, group_key, source_id, extra"
_IMAGE_VALUES = "(?, ?, ?, ?, ?, ?, ?, ?, nullif(?, ''), nullif(?, ''), nullif(?, ''))"
_OBJECT_COLUMNS = "image_id, class_id, x0, y0, x1, y1, crowd, source_id, extra"
_OBJECT_VALUES = "(?, ?, ?, ?, ?, ?, ?, nullif(?, ''), nullif(?, ''))"


@dataclass(frozen=True)
class Added:
    images: int
    boxes: int
    known_images: int  # already in the project, and left as they were
    held_out_images: int


@without_collecting()
def add_dataset(project: Project, dataset: Dataset) -> Added:
    """Add inspected pictures. One that the project has labels for keeps them, so importing again loses no edit."""
    with project.transaction():
        class_ids = classes.ids_by_name(project)
        for name, source_id in dataset.classes.items():
            if name not in class_ids:
                class_ids[name] = project.insert("classes", {"name": name, "source_id": source_id})
        returning.recognise(project, dataset)
        added, kept = _add_pictures(project, dataset.pictures)
        class_ids |= reused_names.meanings(project, dataset, kept)
        if kept:
            returning.report_differences(project, dataset, kept, class_ids)
        boxes = _add_labels(project, added, class_ids)
        if classes.DROPPED in class_ids.values():
            _report_dropped(dataset, list(added.values()), class_ids)
        project.protect(dataset.files)
        _protect_label_files(project, dataset.pictures)
        read_again = {picture.label_file for picture in kept.values()} | {each.label_file for each in added.values()}
        project.db.executemany("DELETE FROM problems WHERE file = ?", zip(read_again if kept else (), strict=True))
        project.db.executemany(
            "INSERT OR IGNORE INTO problems VALUES (?, ?, ?)", [(p.file, p.message, p.place) for p in dataset.problems]
        )
        if added:
            history.forget_undone(project)
            project.advance_revision()
        return Added(len(added), boxes, len(dataset.pictures) - len(added), ensure_validation(project))


def _add_pictures(project: Project, pictures: list[Picture]) -> tuple[dict[int, Picture], dict[int, Picture]]:
    """By their ids: those that are new, or have labels for the first time; and the others."""
    home = as_prefix(project.folder)
    statuses = dict(project.db.execute("SELECT path, status FROM images").fetchall())
    # Never edited, and without a box: their label files may have come only now.
    blank = "NOT EXISTS (SELECT 1 FROM objects WHERE image_id = images.id) AND id NOT IN (SELECT image_id FROM touched)"
    backgrounds = {path for (path,) in project.db.execute(f"SELECT path FROM images WHERE {blank}")}
    added, kept, new_rows = {}, {}, []
    for picture in pictures:
        if picture.embedded:
            _unpack(picture, picture.embedded(), project)
        path = str(picture.path)
        path = path[len(home) :].replace(os.sep, "/") if path.startswith(home) else path
        status = "labelled" if picture.labelled else "unlabelled"
        facts = picture.split or "train", status, picture.fingerprint, picture.mark, picture.group or ""
        row = path, picture.name, *(picture.size or (0, 0)), *facts, *_origin(picture)
        if path not in statuses:
            new_rows.append(row)
        elif path not in added and (
            picture.labelled if statuses[path] == "unlabelled" else picture.labels and path in backgrounds
        ):
            project.db.execute(f"UPDATE images SET ({_IMAGE_COLUMNS}) = {_IMAGE_VALUES} WHERE path = ?", (*row, path))
            project.db.execute("UPDATE images SET held_out = 0 WHERE path = ?", (path,))
        else:
            kept[path] = picture
            continue
        added[path], statuses[path] = picture, status
    _insert(project, f"images ({_IMAGE_COLUMNS})", _IMAGE_VALUES, new_rows)
    rows = project.db.execute("SELECT id, path FROM images ORDER BY id").fetchall()
    return {n: added[path] for n, path in rows if path in added}, {n: kept[path] for n, path in rows if path in kept}


def _unpack(picture: Picture, contents: bytes, project: Project) -> None:
    """An image that only its label file holds gets a file in the project. The same one always gets the same place."""
    name = Path(picture.name).with_suffix(suffix_for(contents))
    picture.path = project.folder / _EMBEDDED_FOLDER / picture.digest.hex()[:12] / name.name
    picture.name, picture.embedded = name.as_posix(), None
    with replacing(picture.path) as partial:
        partial.write_bytes(contents)


def _add_labels(project: Project, pictures: dict[int, Picture], class_ids: dict[str, int]) -> int:
    rows = (
        (image_id, class_id, *label.corners, int(label.crowd), *_origin(label))
        for image_id, picture in pictures.items()
        for label in picture.labels
        if (class_id := class_ids[label.class_name]) != classes.DROPPED
    )
    return _insert(project, f"objects ({_OBJECT_COLUMNS})", _OBJECT_VALUES, rows)


def _report_dropped(dataset: Dataset, pictures: list[Picture], class_ids: dict[str, int]) -> None:
    labels = ((picture.label_file, label.class_name) for picture in pictures for label in picture.labels)
    if dropped := [(file, name) for file, name in labels if class_ids[name] == classes.DROPPED]:
        names = ", ".join(dict.fromkeys(name for _, name in dropped))
        dataset.report(dropped[0][0], f"left out {counted(len(dropped), 'box')} of dropped classes: {names}")


def _insert(project: Project, into: str, values: str, rows: Iterable[tuple[Any, ...]]) -> int:
    """Many rows to a statement, which is twice as fast as `executemany`. Returns how many there were."""
    count = 0
    for batch in batched(rows, _ROWS_AT_ONCE, strict=False):
        query = f"INSERT INTO {into} VALUES {', '.join([values] * len(batch))}"
        count += project.db.execute(query, list(chain.from_iterable(batch))).rowcount
    return count


def _origin(item: Picture | Label) -> tuple[Any, str]:
    return "" if item.source_id is None else item.source_id, json.dumps(item.extra) if item.extra else ""


def _protect_label_files(project: Project, pictures: list[Picture]) -> None:
    """There may be one for each image: too many for `Project.protect` to resolve one by one."""
    files = [file for file in dict.fromkeys(picture.label_file for picture in pictures) if file]
    project.db.executemany("INSERT OR IGNORE INTO sources VALUES (?)", zip(map(folder_resolver(), files), strict=True))
    project.protect([Path(file) for file in files if os.path.islink(file)])  # noqa: PTH114


@without_collecting()
def to_dataset(project: Project, fixes: Sequence[Suspect] = ()) -> Dataset:
    """The labelled images, as they are now, or as they would be with those suspects' fixes."""
    about = {suspect.object_id: suspect for suspect in fixes}
    with project.transaction(writing=False):
        names = project.classes()
        pictures = {
            row["id"]: Picture(
                project.folder / row["path"],
                row["name"],
                size=(row["width"], row["height"]),
                split=row["split"],
                group=row["group_key"],
                source_id=row["source_id"],
                extra=json.loads(row["extra"] or "{}"),
            )
            for row in project.db.execute("SELECT * FROM images WHERE status != 'unlabelled' ORDER BY id")
        }
        for row in project.db.execute("SELECT * FROM objects ORDER BY id"):
            extra = json.loads(row["extra"] or "{}")
            label = Label(
                names[row["class_id"]],
                corners_of(row),
                source_id=row["source_id"],
                crowd=bool(row["crowd"]),
                extra=extra,
            )
            pictures[row["image_id"]].labels += (
                _fixed(label, about[row["id"]], names) if row["id"] in about else [label]
            )
        for suspect in fixes:
            if suspect.object_id is None:
                pictures[suspect.image_id].labels += _fixed(Label("", suspect.corners), suspect, names)
        return Dataset(class_source_ids(project), list(pictures.values()))


def _fixed(label: Label, suspect: Suspect, names: dict[int, str]) -> list[Label]:
    if suspect.fix_class_id is None or suspect.fix_corners is None:
        return []
    moved = suspect.fix_corners != label.corners
    extra = {key: value for key, value in label.extra.items() if not (moved and key in SHAPE_FIELDS)}
    extra["repaired"] = suspect.kind.value
    return [replace(label, class_name=names[suspect.fix_class_id], corners=suspect.fix_corners, extra=extra)]


def class_source_ids(project: Project) -> dict[str, SourceId]:
    return dict(
        project.db.execute("SELECT name, source_id FROM classes WHERE merged_into ISNULL ORDER BY id").fetchall()
    )
