import json
import time

import numpy as np
import pytest
import torch

from core.boxes import Boxes
from core.errors import Cancelled, UserError
from core.events import Monitor, Progress
from core.jobs.continuing import continuing
from core.jobs.distilling import distil
from core.jobs.reporting.job import write_report
from core.jobs.surveying.detecting import Method
from core.jobs.surveying.predicting import predict
from core.jobs.training import add_round, train
from core.models.spec import ModelSpec
from core.models.trunk import Trunk
from core.project import edits, history
from core.project.past_runs import run_ids
from core.project.runs import Run
from core.project.snapshot import Snapshot
from core.project.store import Project, State, StoredImage
from core.settings import TrainSettings
from core.training import checkpoints
from core.training.cached import CachedSupply
from core.training.distilling.pictures import StudentFeed
from core.training.distilling.tutor import Tutor
from core.training.extraction import Extractor
from core.training.features import FeatureCache
from core.training.feed import Examples
from core.training.paradigms import Lesson
from core.training.runtime import quickest
from core.training.views import View

CPU = torch.device("cpu")


def test_the_student_learns_predicts_from_its_files_and_leaves_the_ensemble_to_be_continued(trained, tmp_path):
    cached = {path: path.stat().st_mtime_ns for path in trained.glob("cache/*/*")}
    report = distil(Monitor(), trained, None, TrainSettings(epochs=5, device="cpu"))
    assert (report.run_id, report.teacher_id) == (2, 1)
    assert report.ap50 > 0.5 * report.teacher_ap50 > 0.2
    assert {path: path.stat().st_mtime_ns for path in trained.glob("cache/*/*")} == cached
    with Project(trained) as project:
        teacher, student = Run(project, 1), Run(project, 2)
        assert student.title == "Run 2: distilled from run 1"
        assert list(student.suspects()) == list(teacher.suspects()) != []
        before, after = (checkpoints.load_trunk(project, ModelSpec(**run.model)) for run in (teacher, student))
        changed = {
            name.split(".")[2] for name, p in after.named_parameters() if not p.equal(before.get_parameter(name))
        }
        assert changed == {"3", "4"}
        image = project.images()[int(student.snapshot.images[0])]
        stored = student.fused([image.id])
        with history.editing(project, "decide", 1) as edit:
            edits.set_state(edit, int(student.snapshot.objects.ids[0]), State.VERIFIED)
        assert continuing(project, TrainSettings(), Snapshot.take(project)).continues == 1

    predict(Monitor(), trained, [image.path], tmp_path / "found.json", Method(device="cpu"))
    scores = [each["score"] for each in json.loads((tmp_path / "found.json").read_text())["annotations"]]
    assert max(scores) == pytest.approx(stored.scores.max(), abs=0.05)
    write_report(Monitor(), trained, tmp_path / "report.html")
    assert "swipenet distil PROJECT" in (tmp_path / "report.html").read_text()
    with pytest.raises(UserError, match="Add one to run 1"):
        add_round(Monitor(), trained)
    with pytest.raises(UserError, match="distilled already"):
        distil(Monitor(), trained, 2, TrainSettings())


def test_a_refusal_or_a_stop_leaves_no_run(trained):
    def stop(event):
        if isinstance(event, Progress) and event.task == "Distilling":
            raise Cancelled

    with pytest.raises(UserError, match="too little for this data"):
        distil(Monitor(), trained, None, TrainSettings(minutes=1, device="cpu"), started=time.time() - 60)
    with pytest.raises(Cancelled):
        distil(Monitor(stop), trained, None, TrainSettings(device="cpu"))
    with Project(trained) as project:
        assert run_ids(project) == [1]


class Redness(torch.nn.Module):
    def forward(self, pixels):
        return [torch.nn.functional.avg_pool2d((pixels[:, None, ..., 0] > 200).float(), 16)]


@pytest.mark.parametrize("seed", range(3))
def test_boxes_and_hints_follow_their_animals_through_a_warp(tmp_path, monkeypatch, seed):
    size, corners = (256, 192), np.array([[16.0 + 32 * n, 32, 96 + 32 * n, 112] for n in range(5)])
    images = [StoredImage(n, str(tmp_path / f"{n}.png"), "", *size, "train", "labelled") for n in range(5)]
    for image in images:
        image.path.touch()

    def pixels(view):
        picture, (left, top, right, bottom) = np.zeros((*size[::-1], 3), np.uint8), corners[view.image.id].astype(int)
        picture[top:bottom, left:right] = 255
        return picture

    monkeypatch.setattr(View, "pixels", pixels)
    ones = np.ones(5)
    lesson = Lesson(Boxes.of(corners, ones, np.arange(5)), ones, ones < 0, ones > 0, Boxes.join([]))
    cache = FeatureCache(tmp_path / "cache", "", size, [(16, 1)], Extractor(Redness(), CPU))
    tutor = Tutor([], CachedSupply([cache, cache]))
    feed = StudentFeed(Examples(lesson, [1]), [View(i, 0, size) for i in images], 5, lambda p: [p], tutor, CPU)
    inputs, targets = next(feed.batches(np.random.default_rng(seed), None))
    pictures, hints = inputs.tensors
    bright, boxed = pictures[..., 0] > 170, torch.zeros(pictures.shape[:3], dtype=torch.bool)
    everything = torch.cat([targets.boxes, targets.ignored]), torch.cat([targets.images, targets.ignored_images])
    for (left, top, right, bottom), image in zip(everything[0].round().int(), everything[1], strict=True):
        boxed[image, top:bottom, left:right] = True
    assert (bright & boxed).sum() / (bright | boxed).sum() > 0.95
    assert len(targets.boxes) >= 3
    shown = torch.nn.functional.avg_pool2d(bright[:, None].float(), 16)
    assert np.corrcoef(shown.flatten(), hints.flatten())[0, 1] > 0.9


def test_onnx_runtime_gives_the_trunks_maps_in_either_orientation_even_where_torch_would_use_bfloat16(monkeypatch):
    trunk = Trunk("mobilenetv3_large_100", "fast", "swipenet", pretrained=False)
    batches = [torch.randint(256, (3, *shape, 3), dtype=torch.uint8) for shape in ((64, 96), (96, 64))]
    monkeypatch.setattr("core.models.precision._has_bfloat16", lambda: False)
    wanted = list(map(trunk, batches))
    monkeypatch.setattr("core.models.precision._has_bfloat16", lambda: True)
    torch.testing.assert_close(list(map(quickest(trunk, CPU), batches)), wanted, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    "method", [{"profile": "full", "trunk": "mobilenetv3_large_100.ra_in1k"}, {"detector": "fcos"}]
)
def test_members_with_their_own_trunks_or_other_anchors_can_teach(project, method):
    quick = {"epochs": 1, "device": "cpu"}
    train(
        Monitor(), project.folder, TrainSettings(paradigm="plain", transformer="none", input_size=96, **quick, **method)
    )
    distil(Monitor(), project.folder, None, TrainSettings(**quick))
    student = Run(project, 2)
    assert (student.model["profile"], student.model["detector"], student.finished) == ("fast", "swipenet", True)
    assert np.isfinite(student.rounds[0].losses).all()
