"""Using another project's model on this project's images."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from core.boxes import Boxes
from core.errors import UserError
from core.events import Monitor, Notice
from core.jobs.adopting import Adopted, store_as_run
from core.jobs.detectors import detectors_of
from core.jobs.surveying.detecting import Method
from core.jobs.thresholds import detectable, thresholds
from core.project import classes
from core.project.class_names import near_twins
from core.project.past_runs import usable_run
from core.project.store import Project
from core.wording import counted


def borrow_model(monitor: Monitor, folder: Path, lender: Path, method: Method) -> Adopted:
    """Its detections become a run here: suggestions on unlabelled images, and suspects on labelled ones."""
    with Project(folder) as project, Project(lender) as other:
        if project.folder == other.folder:
            raise UserError("Name another project than this one.")
        run, images = usable_run(other, method.run_id, trained=True), list(project.images().values())
        least, image_ids, parts = thresholds(run, monitor), [], []
        with detectors_of(run, method.device, monitor, tiles=method.tiles) as detectors:
            for done, found in detectors.detect_each(images, monitor):
                image_ids += done
                parts.append(run.fuse(found))
        for error in list(detectors.extractor.unreadable.values())[:5]:
            monitor.emit(Notice(str(error)))
        if not image_ids:
            raise UserError("None of this project's images could be read.")

        learnt = detectable(run)
        names = {class_id: name for class_id, name in other.classes().items() if class_id in learnt}
        ours, remarks = _classes_for(project, names)
        detections = Boxes.join(parts)
        detections = replace(detections, class_ids=np.array([ours[n] for n in detections.class_ids.tolist()], int))
        model = {"thresholds": {ours[n]: least[n] for n in names if ours[n] != classes.DROPPED}}
        title = f"{other.folder.name}, run {run.id}"
        kept = store_as_run(project, detections, sorted(image_ids), title, run.speed(run.members), monitor, model)
    return Adopted(kept.id, [f"{kept.title}, with detections on {counted(len(image_ids), 'image')}.", *remarks])


def _classes_for(project: Project, names: dict[int, str]) -> tuple[dict[int, int], list[str]]:
    """This project's class for each of the model's, by name. Those that it lacks are added."""
    ours, added = {}, []
    for class_id, name in names.items():
        known = classes.ids_by_name(project)
        match = known.get(name, {each.casefold(): n for each, n in known.items()}.get(name.casefold()))
        ours[class_id] = classes.add(project, name) if match is None else match
        added += [name] * (match is None)
    twins = near_twins(project.boxes_by_name())
    remarks = [
        f"“{name}” may be the same class as “{twins[name]}”; if so, merge them." for name in added if name in twins
    ]
    return ours, [f"New classes: {', '.join(added)}."] * bool(added) + remarks
