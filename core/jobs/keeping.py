"""Keeping a project in order: its classes, its splits, and the way to its images."""

from collections.abc import Collection, Sequence
from pathlib import Path

from core.errors import UserError
from core.events import Monitor
from core.project import classes, history, leaks, relinking
from core.project.class_names import near_twins
from core.project.store import Project
from core.wording import counted

_GROUPS_LISTED = 20


def change_classes(monitor: Monitor, folder: Path, renames: Sequence[str], drops: Sequence[str]) -> str:
    """In one undoable step. Each of `renames` is OLD=NEW. Returns the classes as they then are."""
    with Project(folder) as project:
        ids = {name: class_id for class_id, name in project.classes().items()}
        changes: list[tuple[str, str | None]] = [
            *(_parted(each, ids) for each in renames),
            *((name, None) for name in drops),
        ]
        for name in (name for name, _ in changes if name not in ids):
            raise UserError(f"There is no class {name}. The classes are: {', '.join(ids)}.")
        if len(dict(changes)) < len(changes):
            raise UserError("Name each class to change only once.")
        if changes:
            with history.editing(project, "tidy the classes", None) as edit:
                classes.tidy(edit, {ids[name]: new for name, new in changes}, monitor)
        boxes = project.boxes_by_name()
    remarks = {name: f" (the same as {other}?)" for name, other in near_twins(boxes).items()}
    return (
        "\n".join(f"{name}: {counted(n, 'box')}{remarks.get(name, '')}" for name, n in boxes.items()) or "No classes."
    )


def _parted(rename: str, names: Collection[str]) -> tuple[str, str]:
    """The old name may have an = of its own."""
    if "=" not in rename:
        raise UserError(f"Write --rename as OLD=NEW, not {rename}.")
    old = max((name for name in names if rename.startswith(f"{name}=")), key=len, default=rename.partition("=")[0])
    return old, rename[len(old) + 1 :]


def find_duplicates(monitor: Monitor, folder: Path, regroup: bool = False) -> str:
    with Project(folder) as project:
        found = leaks.find(project, monitor)
        if regroup and found.groups:
            with history.editing(project, leaks.TITLE, found.moves[0][0]) as edit:
                leaks.regroup(edit, found, monitor)
            return f"Moved {counted(len(found.moves), 'image')}, so that each group lies in one split."
        lines = [str(found)]
        for group in found.groups[:_GROUPS_LISTED]:
            one_of_each = {split: image_id for image_id, split in group.items()}
            names = ", ".join(f"{project.image(image_id).name} ({split})" for split, image_id in one_of_each.items())
            more = len(group) - len(one_of_each)
            lines.append(f"  {names}" + f" and {more:,} more" * bool(more))
    return "\n".join(lines)


def relink(monitor: Monitor, folder: Path, images: Path) -> str:
    with Project(folder) as project:
        found, lost = relinking.relink(project, images, monitor)
    if lost and not found:
        raise UserError(f"None of the missing images ({lost:,}) is in {images} under its own name, and unchanged.")
    return f"Found {found:,} of {counted(lost, 'missing image')}." if lost else "No image is missing."


def replay(monitor: Monitor, folder: Path, backwards: bool) -> str:
    with Project(folder) as project:
        step = (history.undo if backwards else history.redo)(project, monitor)
    if step is None:
        raise UserError(f"There is nothing to {'undo' if backwards else 'redo'}.")
    return f"{'Undone' if backwards else 'Redone'}: {step.title}"
