import json
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from builders import coco_document, imported, write_coco, write_image

from core.analysis import boosting
from core.boxes import iou
from core.errors import Cancelled, UserError
from core.events import LossMeasured, Monitor, Notice, RoundFinished
from core.formats import coco
from core.jobs.evaluating import evaluate
from core.jobs.training import train
from core.models.anchored import AnchoredDetector
from core.project import edits, history
from core.project.datasets import to_dataset
from core.project.past_runs import newest_run, training_lock
from core.project.store import Project, State
from core.settings import TrainSettings
from core.training import checkpoints, loop
from core.training.bookmarks import Bookmark
from core.training.views import View

QUICK = TrainSettings(epochs=1, necma_rounds=1, nlcma_rounds=1, transformer="none", device="cpu")


def run_of(folder, settings=QUICK, **options):
    events = []
    train(Monitor(events.append), folder, settings, **options)
    with Project(folder) as project:
        run = newest_run(project)
        assert len(run.snapshot.objects) == len(run.roster.ids)  # loaded while the project is open
    return run, [event.text for event in events if isinstance(event, Notice)]


def test_the_stored_rounds_follow_algorithm_1(trained):
    run, _ = run_of(trained, replace(QUICK, paradigm="cma", epochs=4, necma_rounds=2, nlcma_rounds=2))
    counted = run.snapshot.counted_in("train")
    first, second, third, fourth = run.rounds
    assert [r.stage for r in run.rounds] == ["NECMA", "NECMA", "NLCMA", "NLCMA"]
    clean = 1 if first.ap50 >= second.ap50 else 2
    assert [r.parent for r in run.rounds] == [None, None, clean, clean]
    for start, following, update in ((first, second, boosting.favour_found), (third, fourth, boosting.favour_missed)):
        found = start.found[counted]
        assert 0 < start.error == pytest.approx(1 - found.mean())
        assert start.weights[counted] == pytest.approx(1)
        assert following.weights[counted] == pytest.approx(
            counted.sum() * update(np.ones(len(found)), found, start.alpha)
        )
        assert np.isnan(following.weights[~counted]).all()
    assert sum(run.members.values()) == pytest.approx(len(run.members))


def test_the_ensemble_learns_and_finds_the_planted_errors(trained):
    planted = json.loads(next(trained.glob("*/planted-errors.json")).read_text())
    with Project(trained) as project:
        run, images = newest_run(project), project.images()
        suspects = list(run.suspects())[: len(planted)]

    def is_planted(suspect):
        boxes = [e["bbox"] for e in planted if (e["image"], e["kind"]) == (images[suspect.image_id].name, suspect.kind)]
        return any(iou(np.array([x, y, x + w, y + h]), np.array(suspect.corners)) > 0.5 for x, y, w, h in boxes)

    hits = list(filter(is_planted, suspects))
    assert run.ap50 > 0.6
    assert len(hits) >= 0.5 * len(planted) > 10


def same_weights(first, second):
    states = (checkpoints.load_detector(run, len(run.rounds)).state_dict().values() for run in (first, second))
    return all(map(torch.equal, *states, strict=True))


@pytest.mark.parametrize(
    ("method", "stopped_in"),
    [({"oa_mil": True}, 2), ({"profile": "full", "trunk": "mobilenetv3_large_100.ra_in1k"}, 1)],
)
def test_a_stopped_or_killed_run_resumes_in_mid_round_and_ends_where_an_unbroken_one_does(
    sample, monkeypatch, method, stopped_in
):
    settings = replace(QUICK, epochs=2, input_size=96, nlcma_rounds=stopped_in - 1, **method)
    unbroken, _ = run_of(sample, settings)
    positions = []

    def hear(event):
        if isinstance(event, LossMeasured) and event.round == stopped_in:
            positions.append(event.position)
            if 0.6 < event.position < 0.9 and loop.SECONDS_BETWEEN_BOOKMARKS == 0:
                raise SystemExit  # as a kill does, this leaves no time to save anything

    with pytest.raises(Cancelled):
        train(Monitor(hear, lambda: max(positions, default=0) > 0.2), sample, settings)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(loop, "SECONDS_BETWEEN_BOOKMARKS", 0)
        train(Monitor(hear), sample, TrainSettings(device="cpu"), resume=True)
    assert 0.4 < Bookmark.at(sample / "runs" / "2" / f"bookmark-{stopped_in}.safetensors", light=True).position < 0.9
    resumed, _ = run_of(sample, TrainSettings(device="cpu"), resume=True)
    assert (resumed.id, resumed.finished) == (unbroken.id + 1, True)
    assert same_weights(unbroken, resumed)
    assert not list(sample.glob("runs/*/bookmark*"))
    with pytest.raises(UserError, match="nothing to resume"):
        run_of(sample, resume=True)


def test_a_cache_with_room_for_only_some_images_stays_in_its_limit_and_changes_no_result(sample, monkeypatch):
    settings, runs = replace(QUICK, input_size=96, nlcma_rounds=0), []
    for megabytes in (0.5, 0):
        monkeypatch.setenv("SWIPENET_CACHE_GB", str(megabytes / 1024))
        run, notices = run_of(sample, settings)
        runs.append(run)
        assert any("no room" in notice for notice in notices)
        assert 0.9 * megabytes <= sum(path.stat().st_size for path in sample.glob("cache/*/*")) / 2**20 <= megabytes
    assert runs[0].rounds[0].losses[-1] == pytest.approx(runs[1].rounds[0].losses[-1], rel=0.02)


def test_running_out_of_memory_halves_the_batch_until_it_fits_and_keeps_the_finished_rounds(sample, monkeypatch):
    loss, finished, most = AnchoredDetector.forward, [], 4

    def limited(detector, inputs, *rest):
        if len(inputs.tensors[0]) > (most // 2 if finished else most):
            raise torch.OutOfMemoryError
        return loss(detector, inputs, *rest)

    monkeypatch.setattr(AnchoredDetector, "forward", limited)
    listener = lambda event: isinstance(event, RoundFinished) and finished.append(event.round)  # noqa: E731
    train(Monitor(listener), sample, replace(QUICK, input_size=96))
    with Project(sample) as project:
        assert (finished, newest_run(project).settings.batch_size) == ([1, 2], 2)
    most = 0
    with pytest.raises(UserError, match="ran out of memory"):
        run_of(sample, replace(QUICK, input_size=96, batch_size=2))


def test_verdicts_override_the_weights_and_edits_cost_no_trunk_pass(trained, monkeypatch):
    with Project(trained) as project:
        run = newest_run(project)
        missed = run.snapshot.objects.ids[run.snapshot.counted_in("train") & ~run.rounds[0].found].tolist()
        with history.editing(project, "decide", 1) as edit:
            edits.set_state(edit, missed[0], State.FLAGGED)
            for object_id in missed[1:6]:
                edits.set_state(edit, object_id, State.VERIFIED)
    cached, decoded, pixels = {path: path.stat().st_mtime_ns for path in trained.glob("cache/*/*")}, [], View.pixels
    monkeypatch.setattr(View, "pixels", lambda view: decoded.append(view) or pixels(view))
    run, _ = run_of(trained, TrainSettings(epochs=6, paradigm="cma", necma_rounds=2, nlcma_rounds=0, device="cpu"))
    weights = run.rounds[1].weights
    assert np.isnan(weights[run.row_of(missed[0])])
    assert min(weights[run.row_of(object_id)] for object_id in missed[1:6]) == 1 > np.nanmin(weights)
    assert {path: path.stat().st_mtime_ns for path in trained.glob("cache/*/*")} == cached
    assert cached and not decoded


def test_a_budget_too_small_is_refused_before_any_round(sample):
    with pytest.raises(UserError, match="too little for this data"):
        run_of(sample, TrainSettings(minutes=1), started=time.time() - 60)
    timed = 2 * max(8, torch.get_num_threads()) + 8  # two batches through the trunk, and two through the transformer
    assert len(list(sample.glob("cache/*/*"))) <= timed


def test_one_class_empty_and_upright_images_and_a_file_that_went_bad(tmp_path):
    document = coco_document(12)
    document["annotations"] = document["annotations"][:16:2]
    path = write_coco(tmp_path / "data" / "labels.json", document)
    write_image(tmp_path / "data" / "img1.jpg", (48, 64))
    imported(tmp_path / "p", path)
    (tmp_path / "data" / "img11.jpg").write_bytes(b"junk")
    run, notices = run_of(tmp_path / "p")
    assert (run.finished, run.model["class_ids"], len(run.snapshot.images)) == (True, [1], 11)
    assert any("img11.jpg" in notice for notice in notices)


def test_what_cannot_train_says_why(project, tmp_path):
    with pytest.raises(UserError, match=r"no device cuda:9 here.*cpu"):
        run_of(project.folder, TrainSettings(device="cuda:9"))
    with training_lock(project), pytest.raises(UserError, match="already being trained"):
        run_of(project.folder)
    (tmp_path / "data").rename(tmp_path / "moved")
    with pytest.raises(UserError, match=r"cannot be read.*missing"):
        run_of(project.folder)
    imported(tmp_path / "bare", tmp_path / "moved" / "img0.jpg")
    with pytest.raises(UserError, match="no labels to learn from"):
        run_of(tmp_path / "bare")


def test_images_imported_after_a_run_score_as_they_did_in_it(trained, tmp_path):
    before = evaluate(Monitor(), trained, "val")
    with Project(trained) as project:
        dataset = to_dataset(project)
    dataset.pictures = [picture for picture in dataset.pictures if picture.split == "val"]
    for picture in dataset.pictures:
        picture.path = Path(shutil.copy(picture.path, tmp_path))
    coco.write(dataset, tmp_path / "copy.json")
    imported(trained, tmp_path / "copy.json", split="test")
    after = evaluate(Monitor(), trained, device="cpu")
    assert (after.split, after.ap50) == ("test", pytest.approx(before.ap50, abs=0.1))
