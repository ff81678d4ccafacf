"""Every profile, paradigm and detector, from training to prediction."""

import json

import numpy as np
import pytest
import torch
from builders import coco_document, imported, write_coco

from core.analysis import boosting, matching
from core.analysis.inquiry import Inquiry
from core.analysis.suspects import Kind
from core.boxes import Boxes, iou
from core.errors import UserError
from core.events import Monitor
from core.jobs.noising import copy_with_noise
from core.jobs.surveying.detecting import Method
from core.jobs.surveying.predicting import predict
from core.jobs.training import train
from core.models.spec import ModelSpec
from core.project.past_runs import newest_run
from core.project.runs import Round
from core.project.snapshot import Snapshot
from core.project.store import Project
from core.settings import DETECTORS, OA_MIL, TrainSettings
from core.training import assessment, checkpoints
from core.training.choosing import paradigm_for
from core.training.recipes import Recipe, recipe_for

LIGHT = TrainSettings().value("trunk")
DEVICES = ["cpu", pytest.param("cuda:0", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA"))]
METHODS = [
    *({"detector": name} for name in DETECTORS),
    *({"detector": name, "oa_mil": True, "paradigm": "cma", "necma_rounds": 1, "nlcma_rounds": 1} for name in OA_MIL),
    *({"paradigm": name, "rounds": 2} for name in ("ima", "ma")),
    {"paradigm": "curriculum"},
    {"paradigm": "cma-repair", "necma_rounds": 2, "nlcma_rounds": 1, "transformer": None},
    {"paradigm": "cma-repair", "necma_rounds": 2, "nlcma_rounds": 0, "oa_mil": True, "detector": "retinanet"},
    *({"profile": "full", "trunk": LIGHT, "detector": name} for name in ("swipenet", "uwnet2", "faster-rcnn")),
    {"profile": "paper", "oa_mil": True},
    {"profile": "paper", "detector": "ssd", "input_size": 512},
    *({"profile": "paper", "trunk": LIGHT, "detector": name} for name in ("retinanet", "fcos", "faster-rcnn")),
]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("method", METHODS, ids=lambda method: "-".join(map(str, method.values())))
def test_it_trains_saves_reloads_and_predicts(tmp_path, method, device):
    imported(tmp_path / "p", write_coco(tmp_path / "data" / "labels.json", coco_document(2)))
    settings = TrainSettings(
        **{"paradigm": "plain", "epochs": 2, "input_size": 96, "device": device, "transformer": "none"} | method
    )
    train(Monitor(), tmp_path / "p", settings)
    predict(Monitor(), tmp_path / "p", [tmp_path / "data"], tmp_path / "found.json", Method(device=device))
    with Project(tmp_path / "p") as project:
        run = newest_run(project)
        stored = run.fused(run.snapshot.images)
        detector = checkpoints.load_detector(run, 1)
        assert (detector.trunk is None) == (settings.profile == "fast")
        if settings.profile == "full":
            pretrained = checkpoints.load_trunk(project, ModelSpec(**run.model))
            assert not torch.equal(next(detector.trunk.parameters()), next(pretrained.parameters()))
    assert run.finished
    assert run.settings == settings.explicit()
    assert all((each.corrected is not None) == settings.oa_mil for each in run.rounds)
    scores = sorted(each["score"] for each in json.loads((tmp_path / "found.json").read_text())["annotations"])
    assert scores == pytest.approx(sorted(stored.scores), abs=2e-3)


class Past:
    """A run in which every round missed the last training object, with an alpha of log 2."""

    def __init__(self, project, settings):
        self.snapshot, self.rounds, self.paradigm = Snapshot.take(project), [], paradigm_for(settings)
        trained = self.snapshot.counted_in("train")
        found = np.arange(len(trained)) != np.flatnonzero(trained)[-1]
        self.lessons = []
        for number, stage in enumerate(self.paradigm.stages, 1):
            self.lessons.append(lesson := self.paradigm.lesson(self))
            weights = np.full(len(trained), np.nan)
            weights[trained] = lesson.weights
            ap50 = 0.6 if number == 2 else 0.5
            self.rounds.append(Round(number, stage.name, lesson.parent, 1, 1, 0, np.log(2), ap50, [], weights, found))


@pytest.mark.parametrize(
    ("paradigm", "missed_against_found", "parents", "candidates"),
    [
        ("cma", [1, 1 / 2, 1 / 4, 1, 2, 4], [None, None, None, 2, 2, 2], [4, 5, 6]),
        ("ima", [1, 1 / 2, 1 / 4], [None] * 3, [1, 2, 3]),
        ("ma", [1, 2, 4, 8, 16, 32], [None] * 6, [1, 2, 3, 4, 5, 6]),
        ("curriculum", [1, 0, 1], [None, None, 2], [3]),
        ("plain", [1], [None], [1]),
    ],
)
def test_each_paradigms_weights_starts_and_candidates(project, paradigm, missed_against_found, parents, candidates):
    past = Past(project, TrainSettings(paradigm=paradigm))
    assert [lesson.weights[-1] / lesson.weights[0] for lesson in past.lessons] == pytest.approx(missed_against_found)
    assert [lesson.weights.mean() for lesson in past.lessons] == pytest.approx([1] * len(parents))
    assert [lesson.parent for lesson in past.lessons] == parents
    assert past.paradigm.candidates(past.rounds) == candidates


@pytest.mark.parametrize(
    ("choices", "complaint"),
    [
        ({"oa_mil": True, "detector": "fcos"}, "OA-MIL does not go with the detector fcos"),
        ({"paradigm": "plain", "necma_rounds": 2}, "--necma-rounds does not go with the paradigm plain.*--rounds"),
        ({"rounds": 2}, "--rounds does not go with the paradigm cma-repair"),
        ({"profile": "full", "transformer": "vit_tiny_patch16_224"}, "only with fast"),
        ({"fusion": "mean"}, "no fusion mean"),
        ({"paradigm": "curriculum", "rounds": 2}, "always has three rounds"),
        ({"oa_theta": 0.3}, "--oa-theta needs --oa-mil"),
        ({"oa_mil": True, "oa_theta": float("nan")}, "theta must be"),
        ({"input_size": 100}, "multiple of 32"),
        ({"profile": "paper", "detector": "ssd", "input_size": 256}, "ssd in the profile paper"),
    ],
)
def test_senseless_combinations_are_refused_by_name(choices, complaint):
    with pytest.raises(UserError, match=complaint):
        TrainSettings(**choices)


def test_a_timed_run_stores_its_defaults(project, monkeypatch):
    monkeypatch.setattr(Recipe, "most_epochs", lambda *_: 1)
    settings = TrainSettings(minutes=10, paradigm="plain", input_size=96)
    train(Monitor(), project.folder, settings)
    assert newest_run(project).settings == settings.explicit()


def test_only_plain_training_goes_on_for_as_long_as_it_may():
    assert recipe_for(TrainSettings(paradigm="plain")).most_epochs(1000) > 1000
    assert recipe_for(TrainSettings()).most_epochs(1000) == 8


def test_the_published_network_refuses_another_trunk(project):
    with pytest.raises(UserError, match="built on VGG16"):
        train(Monitor(), project.folder, TrainSettings(profile="paper", trunk=LIGHT))


def test_the_published_optimiser_and_schedules():
    held, falling = (recipe_for(TrainSettings(profile="paper", learning_rate=rate)) for rate in (None, 1e-3))
    assert [type(each) for each in held.optimisers(torch.nn.Linear(1, 1))] == [torch.optim.Adam]
    assert (held.batch_size, held.most_epochs(1000)) == (16, 120)
    assert [recipe.rate(epoch / 120) for recipe in (held, falling) for epoch in (79, 80)] == [1e-4, 1e-4, 1e-3, 1e-4]


def test_oa_mil_tightens_noisy_boxes_counts_them_as_found_and_proposes_them(sample, tmp_path):
    copy_with_noise(Monitor(), sample, tmp_path / "noisy", 0.3)
    train(
        Monitor(),
        tmp_path / "noisy",
        TrainSettings(epochs=25, paradigm="plain", transformer="none", oa_mil=True, device="cpu"),
    )
    with Project(sample) as clean, Project(tmp_path / "noisy") as project:
        run = newest_run(project)
        (only,), labels, trained = run.rounds, run.snapshot.objects, run.snapshot.counted_in("train")
        truth = np.array([clean.find_object(object_id).corners for object_id in labels.ids.tolist()])
        detections, suspects = run.fused(run.snapshot.images), {each.object_id: each for each in run.suspects()}
    assert iou(only.corrected, truth)[trained].mean() > iou(labels.xyxy, truth)[trained].mean() + 0.05
    by_corrected = matching.found(Boxes.of(only.corrected, labels.class_ids, labels.image_ids), detections)
    assert only.found.tolist() == by_corrected.tolist() != matching.found(labels, detections).tolist()
    assert only.error == pytest.approx(boosting.error_rate(only.weights[trained], by_corrected[trained]))

    moved = np.flatnonzero(only.found & (iou(labels.xyxy, only.corrected) < 0.7))
    fixes = {row: suspects[labels.ids[row]] for row in moved}
    relocated = [row for row in moved if fixes[row].kind == Kind.LOCATION]
    assert len(relocated) > 10
    proposed = np.array([fixes[row].fix_corners for row in relocated])
    assert iou(proposed, truth[relocated]).mean() > iou(labels.xyxy, truth)[relocated].mean() + 0.1
    # Where the detections say nothing of a label, the corrected box is its fix.
    silent = Inquiry(run.snapshot.case(), [Boxes.of()], np.unique(labels.class_ids))
    alone = assessment.rank_suspects(run.snapshot, [only], silent)
    by_oa_mil = {each.object_id: each.fix_corners for each in alone if "OA-MIL" in each.reason}
    assert np.array([by_oa_mil[labels.ids[row]] for row in moved]) == pytest.approx(only.corrected[moved], abs=0.06)
