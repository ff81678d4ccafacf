"""Writing a project's labels, and its suspects, to files."""

import json
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from core.analysis.suspects import Kind
from core.boxes import to_xywh
from core.errors import UserError
from core.events import Monitor
from core.files import replacing
from core.formats import box_table, coco, labelme, viame, voc, yolo
from core.formats.bulk import without_collecting
from core.formats.catalogue import FORMATS
from core.formats.dataset import SPLITS, Dataset
from core.formats.losses import leave_out_crowds, losses
from core.formats.tables import write_csv
from core.jobs.destinations import is_replaceable, replacing_folder
from core.project.datasets import to_dataset
from core.project.past_runs import usable_run
from core.project.queue import ReviewQueue, repairs_of
from core.project.store import Project
from core.wording import counted

Writer = Callable[[Dataset, Path, Monitor], None]

WRITERS: dict[str, Writer] = {
    "coco": coco.write,
    "voc": voc.write,
    "yolo": yolo.write,
    "labelme": labelme.write,
    "csv": box_table.write,
    "viame": viame.write,
}
_REPAIRS = {
    Kind.SPURIOUS: "deleted",
    Kind.DUPLICATE: "deleted as duplicates",
    Kind.CLASS: "relabelled",
    Kind.LOCATION: "moved",
    Kind.MISSING: "added",
}
_MOST_LOSSES_TOLD = 12


@dataclass(frozen=True)
class ExportReport:
    files: list[Path]
    images: int
    boxes: int
    repairs: Counter[Kind] | None = None
    remarks: list[str] = field(default_factory=list)  # sentences on what is not in the export

    def __str__(self) -> str:
        files = ", ".join(map(str, self.files))
        written = f"Wrote {counted(self.images, 'image')} and {counted(self.boxes, 'box')} to {files}"
        if self.repairs is not None:
            done = ", ".join(f"{count:,} {_REPAIRS[kind]}" for kind, count in self.repairs.most_common())
            written += f". The model's repairs: {done or 'none needed'}. The project's labels are unchanged."
        return "\n".join([written, *self.remarks])


@without_collecting()
def export_labels(
    monitor: Monitor,
    folder: Path,
    out: Path,
    label_format: str = "coco",
    split: str | None = None,
    overwrite: bool = False,
    repaired: bool = False,
    run_id: int | None = None,
) -> ExportReport:
    """A format with a suffix writes one file if `out` ends in it, and otherwise a folder with a file for each split.

    `repaired` applies the fixes of a run's likely errors to what is written, and not to the project.
    """
    if run_id is not None and not repaired:
        raise UserError("--run says whose repairs to write. Add --repaired.")
    title, suffix = FORMATS[label_format]
    if out.suffix.lower() != suffix and out.suffix.lower() in {each.suffix for each in FORMATS.values()} - {None}:
        raise UserError(f"{title} is written to a folder{f' or a {suffix} file' if suffix else ''}, not to {out.name}.")
    monitor.progress("Exporting labels")
    with Project(folder) as project:
        fixes = repairs_of(project, usable_run(project, run_id).suspects()) if repaired else []
        dataset = to_dataset(project, fixes)
        images = project.images() if fixes else {}
        kinds = Counter(each.kind for each in fixes if split in (None, images[each.image_id].split))
        dataset.pictures = [picture for picture in dataset.pictures if split in (None, picture.split)]
        if not dataset.pictures:
            raise UserError(f"There are no labelled images{f' in the {split} split' if split else ''} to export.")
        lost = leave_out_crowds(dataset) if label_format == "yolo" else []
        write = WRITERS[label_format]
        if suffix:
            files, remarks = _write_files(dataset, write, out, suffix, project, overwrite, monitor)
        else:
            files, remarks = [out], _write_folder(dataset, write, out, project, overwrite, monitor)
        lost += _project_only(project, split) + losses(dataset, label_format)
        if lost:
            more = f"; and {len(lost) - _MOST_LOSSES_TOLD} more" if lost[_MOST_LOSSES_TOLD:] else ""
            remarks.append(f"Not in this {title} export: {'; '.join(lost[:_MOST_LOSSES_TOLD])}{more}.")
    boxes = sum(len(picture.labels) for picture in dataset.pictures)
    return ExportReport(files, len(dataset.pictures), boxes, kinds if repaired else None, remarks)


def _write_folder(
    dataset: Dataset, write: Writer, out: Path, project: Project, overwrite: bool, monitor: Monitor
) -> list[str]:
    with replacing_folder(out.resolve(), project, overwrite) as partial:
        write(dataset, partial, monitor)
        if not dataset.pictures:
            raise UserError(f"None of the images could be read, so nothing was exported.\n{dataset.problems[0]}")
    unread = dataset.problems
    return [f"Left out {counted(len(unread), 'image')} that could not be read, such as {unread[0]}."] if unread else []


def _write_files(
    dataset: Dataset, write: Writer, out: Path, suffix: str, project: Project, overwrite: bool, monitor: Monitor
) -> tuple[list[Path], list[str]]:
    is_one = out.suffix.lower() == suffix
    places = {None: out} if is_one else {split: out / f"{split}{suffix}" for split in SPLITS}
    parts = {path: [p for p in dataset.pictures if split in (None, p.split)] for split, path in places.items()}
    files = [path for path, part in parts.items() if part]
    with ExitStack() as stack:  # so that no file takes its place until all are written
        if not is_one and is_replaceable(out.resolve()):
            partial = stack.enter_context(replacing_folder(out.resolve(), project, overwrite))
            targets = [partial / path.name for path in files]
        else:
            for path in files:
                project.check_writable(path, overwrite)
            targets = [stack.enter_context(replacing(path)) for path in files]
        for path, target in zip(files, targets, strict=True):
            write(replace(dataset, pictures=parts[path]), target, monitor)
    remarks = [f"{path} is not part of this export." for path in parts if path not in files and path.exists()]
    if missing := [picture.path for picture in dataset.pictures if not picture.path.is_file()]:
        remarks.append(f"The labels of {counted(len(missing), 'missing image')} are included, such as {missing[0]}.")
    return files, remarks


def _project_only(project: Project, split: str | None) -> list[str]:
    """What no format has a place for."""
    chosen = "split = coalesce(?, split)"
    unlabelled, image_notes = project.db.execute(
        f"SELECT sum(status = 'unlabelled'), count(note) FROM images WHERE {chosen}", (split,)
    ).fetchone()
    marks, box_notes = project.db.execute(
        "SELECT sum(state != 'unreviewed'), count(objects.note) FROM objects JOIN images ON images.id = image_id"
        f" WHERE {chosen}",
        (split,),
    ).fetchone()
    counts = {"unlabelled image": unlabelled, "verified or flagged mark": marks, "note": image_notes + box_notes}
    return [counted(count, noun) for noun, count in counts.items() if count]


def output_kind(out: Path) -> str:
    if out.suffix.lower() not in (".json", ".csv"):
        raise UserError(f"{out} must end in .json or .csv.")
    return out.suffix.lower()


def export_suspects(
    monitor: Monitor,
    folder: Path,
    out: Path,
    split: str | None = None,
    run_id: int | None = None,
    overwrite: bool = False,
) -> str:
    """Write the suspects that nobody has decided yet, most suspect first."""
    kind = output_kind(out)
    monitor.progress("Exporting suspects")
    with Project(folder) as project:
        project.check_writable(out, overwrite)
        images, classes = project.images(), project.classes()
        suspects = ReviewQueue(project, usable_run(project, run_id).suspects()).undecided()
        notes = {each.id: each.note for each in map(project.find_object, project.noted("objects")) if each}
    records = [
        {
            "image": images[suspect.image_id].location,
            "split": images[suspect.image_id].split,
            "kind": suspect.kind.value,
            "score": round(suspect.score, 6),
            "object_id": suspect.object_id,
            "class": classes[suspect.class_id],
            "bbox": to_xywh(suspect.corners),
            "reason": suspect.reason,
            "fix": suspect.fix_in_words(classes),
            "fix_class": None if suspect.fix_class_id is None else classes[suspect.fix_class_id],
            "fix_bbox": None if suspect.fix_corners is None else to_xywh(suspect.fix_corners),
            "note": notes.get(suspect.object_id or 0) or images[suspect.image_id].note,
        }
        for suspect in suspects
        if split in (None, images[suspect.image_id].split)
    ]
    if kind == ".json":
        with replacing(out) as partial:
            partial.write_text(json.dumps(records), "utf-8")
    else:
        plain = ["image", "split", "kind", "score", "object_id", "class", "reason", "fix", "fix_class", "note"]
        sides = ["x", "y", "width", "height"]
        write_csv(out, [*plain, *sides, *(f"fix_{side}" for side in sides)], (_row(r, plain) for r in records))
    return f"Wrote {counted(len(records), 'suspect')} to {out}"


def _row(record: dict, plain: list[str]) -> list[object]:
    return [*(record[column] for column in plain), *record["bbox"], *(record["fix_bbox"] or [None] * 4)]
