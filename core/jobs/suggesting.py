"""Running a run's detectors on images that it has not seen, and keeping what they find as suggestions."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from core.errors import UserError
from core.events import ImagesSeen, Monitor
from core.formats.tables import write_csv
from core.jobs.detectors import detectors_of
from core.project import members
from core.project.index import ImageIndex
from core.project.past_runs import usable_run
from core.project.store import Project
from core.settings import BEST_DEVICE
from core.wording import counted


def suggest(
    monitor: Monitor, folder: Path, image_ids: Sequence[int], run_id: int | None = None, device: str = BEST_DEVICE
) -> None:
    """In the order given. Each batch is stored as it is done, so stopping loses nothing."""
    with Project(folder) as project:
        run = usable_run(project, run_id, trained=True)
        seen = set(run.seen_among(np.array(image_ids, int), run.panel).tolist())
        if images := [project.image(image_id) for image_id in image_ids if image_id not in seen]:
            with detectors_of(run, device, monitor, run.panel) as detectors:
                for batch, found in detectors.detect_each(images, monitor):
                    for number, detections in found.items():
                        run.add_detections(number, batch, detections)
                    monitor.emit(ImagesSeen(batch))


def export_next_to_label(
    monitor: Monitor,
    folder: Path,
    out: Path,
    run_id: int | None = None,
    device: str = BEST_DEVICE,
    overwrite: bool = False,
) -> str:
    """Suggest on every unlabelled image, and list them by the detectors' disagreement."""
    if out.suffix.lower() != ".csv":
        raise UserError(f"{out} must end in .csv.")
    with Project(folder) as project:
        project.check_writable(out, overwrite)
        run, unlabelled = usable_run(project, run_id, trained=True), ImageIndex(project).having("unlabelled")
        suggest(monitor, folder, unlabelled.tolist(), run.id, device)
        image_ids, amounts = members.by_disagreement(run, run.panel, unlabelled, monitor)
        paths = (project.image(image_id).location for image_id in image_ids.tolist())
        write_csv(out, ("image", "disagreement"), zip(paths, amounts.round(3).tolist(), strict=True))
    return f"Wrote {counted(len(image_ids), 'unlabelled image')} to {out}"
