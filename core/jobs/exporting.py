"""Writing a project's labels, and its suspects, to files."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from core.analysis.suspects import Kind
from core.boxes import to_xywh
from core.errors import UserError
from core.events import Monitor
from core.files import replacing
from core.formats import coco
from core.formats.dataset import SPLITS
from core.formats.tables import write_csv
from core.project.datasets import to_dataset
from core.project.past_runs import usable_run
from core.project.queue import ReviewQueue, repairs_of
from core.project.store import Project
from core.wording import counted

WRITERS = {"coco": coco.write}
_REPAIRS = {
    Kind.SPURIOUS: "deleted",
    Kind.DUPLICATE: "deleted as duplicates",
    Kind.CLASS: "relabelled",
    Kind.LOCATION: "moved",
    Kind.MISSING: "added",
}


@dataclass(frozen=True)
class ExportReport:
    files: list[Path]
    images: int
    boxes: int
    repairs: Counter[Kind] | None = None

    def __str__(self) -> str:
        files = ", ".join(map(str, self.files))
        written = f"Wrote {counted(self.images, 'image')} and {counted(self.boxes, 'box')} to {files}"
        if self.repairs is None:
            return written
        done = ", ".join(f"{count:,} {_REPAIRS[kind]}" for kind, count in self.repairs.most_common()) or "none needed"
        return f"{written}. The model's repairs: {done}. The project's labels are unchanged."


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
    """Write one file if `out` ends in .json, and otherwise a folder with a file for each split.

    `repaired` applies the fixes of a run's likely errors to what is written, and not to the project.
    """
    if run_id is not None and not repaired:
        raise UserError("--run says whose repairs to write. Add --repaired.")
    monitor.progress("Exporting labels")
    with Project(folder) as project:
        fixes = repairs_of(project, usable_run(project, run_id).suspects()) if repaired else []
        dataset = to_dataset(project, fixes)
        images = project.images() if fixes else {}
        kinds = Counter(each.kind for each in fixes if split in (None, images[each.image_id].split))
        pictures = [picture for picture in dataset.pictures if split in (None, picture.split)]
        if not pictures:
            raise UserError(f"There are no labelled images{f' in the {split} split' if split else ''} to export.")
        files = {out: pictures}
        if out.suffix.lower() != ".json":
            by_split = {name: [picture for picture in pictures if picture.split == name] for name in SPLITS}
            files = {out / f"{name}.json": part for name, part in by_split.items() if part}
        for path in files:
            project.check_writable(path)
            if path.exists() and not overwrite:
                raise UserError(f"{path} exists. Name another file, or pass --overwrite.")
    for path, part in files.items():
        WRITERS[label_format](replace(dataset, pictures=part), path)
    return ExportReport(
        list(files), len(pictures), sum(len(picture.labels) for picture in pictures), kinds if repaired else None
    )


def output_kind(out: Path) -> str:
    if out.suffix.lower() not in (".json", ".csv"):
        raise UserError(f"{out} must end in .json or .csv.")
    return out.suffix.lower()


def export_suspects(
    monitor: Monitor, folder: Path, out: Path, split: str | None = None, run_id: int | None = None
) -> str:
    """Write the suspects that nobody has decided yet, most suspect first."""
    kind = output_kind(out)
    monitor.progress("Exporting suspects")
    with Project(folder) as project:
        project.check_writable(out)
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
