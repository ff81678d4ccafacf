"""The projects in `tests/fixtures`, which every later version must open whole. Running this file adds today's.

They are synthetic, and their trunk is random, so they hold nobody's data or weights.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import timm
from safetensors.torch import save_file
from videos import write_video

from core.events import Monitor
from core.jobs import keeping
from core.jobs.importing import ImportRequest, create_sample, import_dataset
from core.jobs.surveying.detecting import Method
from core.jobs.surveying.predicting import predict
from core.jobs.training import train
from core.models import precision
from core.project import classes, edits, history, past_runs, review, schema
from core.project.queue import ReviewQueue
from core.project.store import Project, State
from core.settings import TrainSettings


def contents(folder):
    """What a user would miss. It undoes every edit on the way, so give it a copy."""
    with Project(folder) as project:
        run, pictures = past_runs.usable_run(project), project.pictures()
        queue = ReviewQueue(project, run.suspects())
        facts = {
            "classes": [project.boxes_by_name(), classes.colours(project)],
            "images": [
                [i.name, i.width, i.height, i.split, i.status, i.note, i.path.is_file(), pictures[i.id].extra]
                for i in project.images().values()
            ],
            "objects": [
                [o.id, o.image_id, o.class_id, o.corners, o.state, o.crowd, o.note]
                for image_id in pictures
                for o in project.objects_on(image_id)
            ],
            "run": [run.name, run.members, [[r.alpha, r.error, str(r.weights), r.found.tolist()] for r in run.rounds]],
            "detections": run.detections(1, pictures).xyxy.round(2).tolist()[:50],
            "suspects": [[each.kind, each.score, each.object_id, each.reason] for each in queue.table],
            "verdicts": queue.verdicts.tolist(),
        }
        found = folder.with_name("found.json")
        predict(Monitor(), folder, [project.image(1).path], found, Method(device="cpu"), overwrite=True)
        facts["scores"] = sorted(each["score"] for each in json.loads(found.read_text())["annotations"])[-3:]
        facts["history"] = [step.title for step in iter(lambda: history.undo(project), None)]
        facts["as_imported"] = project.boxes_by_name()
    return json.loads(json.dumps(facts))


def _random_trunk(folder):
    folder.mkdir()
    network = timm.create_model("mobilenetv3_small_050")
    save_file(network.state_dict(), folder / "model.safetensors")
    config = {"architecture": "mobilenetv3_small_050", "pretrained_cfg": network.pretrained_cfg}
    (folder / "config.json").write_text(json.dumps(config))
    return str(folder)


def _build(folder, work):
    create_sample(Monitor(), folder, frames=12)
    import_dataset(Monitor(), folder, ImportRequest(write_video(work / "dive.mp4")))
    network = {"trunk": _random_trunk(work / "trunk"), "transformer": "none", "input_size": 128, "tiles": 2}
    train(Monitor(), folder, TrainSettings(epochs=10, necma_rounds=1, nlcma_rounds=0, device="cpu", **network))
    shutil.rmtree(folder / "cache")
    with Project(folder) as project:
        first, second, *_ = ReviewQueue(project, past_runs.usable_run(project).suspects()).undecided()
        for title, change in {
            "accept": lambda edit: review.accept(edit, first),
            "keep": lambda edit: review.keep(edit, second),
            "draw": lambda edit: edits.add_object(edit, 13, 1, (1, 2, 30.5, 40), State.FLAGGED),
            "note": lambda edit: edits.set_note(edit, "images", 2, "海 <b>&"),
            "verify": lambda edit: edits.verify_image(edit, 3),
        }.items():
            with history.editing(project, title, 1) as edit:
                change(edit)
        with history.editing(project, "recolour", None) as edit:
            classes.recolour(edit, 1, "#123456")
        past_runs.rename(project, 1, "kept")
        names = list(project.classes().values())
    keeping.change_classes(Monitor(), folder, [f"{names[0]}==1+1"], names[-1:])


if __name__ == "__main__":
    target = Path(__file__).parents[1] / "fixtures" / f"project-{len(schema.STEPS)}"
    if target.with_suffix(".zip").exists():
        sys.exit("This version's project is kept already, and is never made anew.")
    precision._has_bfloat16 = lambda: False
    with tempfile.TemporaryDirectory() as temporary:
        work, kept = Path(temporary), Path(temporary, "kept")
        _build(kept / "project", work)
        (kept / "contents.json").write_text(json.dumps(contents(shutil.copytree(kept / "project", work / "copy"))))
        shutil.make_archive(str(target), "zip", kept)
