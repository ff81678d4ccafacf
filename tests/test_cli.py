import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from builders import imported, write_coco, write_image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from core.project.store import Project


def swipenet(*arguments, fails=False, **environment):
    command = [Path(sys.executable).with_name("swipenet"), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert bool(done.returncode) == fails, done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr if fails else done.stdout


def test_import_info_train(tmp_path):
    assert "4 images and 8 boxes" in swipenet("import", tmp_path / "p", write_coco(tmp_path / "data" / "labels.json"))
    assert "Run 1 finished" in swipenet(
        "train", tmp_path / "p", "--epochs", 1, "--necma-rounds", 1, "--nlcma-rounds", 1
    )
    facts = json.loads(swipenet("info", tmp_path / "p", "--json"))
    assert (facts["images"], facts["boxes"], facts["classes"]) == (4, 8, {"crab": 4, "urchin": 4})
    assert facts["splits"] == {"train": 3, "val": 1}
    assert [r["stage"] for r in facts["runs"][0]["rounds"]] == ["NECMA", "NLCMA"]


def test_info_does_without_the_slow_libraries(project):
    command = [sys.executable, "-X", "importtime", Path(sys.executable).with_name("swipenet"), "info", project.folder]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    assert {line.split()[-1] for line in lines} & {"typer", "torch", "cv2", "PIL", "rich", "av"} == {"typer"}


def test_evaluate_agrees_with_pycocotools_on_what_export_and_predict_write(trained, tmp_path):
    truth, found = tmp_path / "truth.json", tmp_path / "found.json"
    swipenet("export", trained, truth, "--format", "coco", "--split", "val")
    swipenet("predict", trained, truth, "--out", found, HF_HUB_OFFLINE="1", HF_HOME=str(tmp_path / "empty"))
    labels = COCO(truth)
    oracle = COCOeval(labels, labels.loadRes(json.loads(found.read_text())["annotations"]), "bbox")
    oracle.evaluate()
    oracle.accumulate()
    oracle.summarize()
    ours = json.loads(swipenet("evaluate", trained, "--json"))
    assert [ours["ap"], ours["ap50"]] == pytest.approx(100 * oracle.stats[:2], abs=0.3)
    assert "never changed" in swipenet("predict", trained, truth, "--out", truth, fails=True)


def test_suspects_are_ranked_and_class_names_stay_text_in_a_spreadsheet(trained, tmp_path):
    with Project(trained) as project:
        project.db.execute("UPDATE classes SET name = '=' || id")
    for name in ("s.json", "s.csv"):
        swipenet("suspects", trained, "--split", "train", "--out", tmp_path / name)
    suspects = json.loads((tmp_path / "s.json").read_text())
    scores = [suspect["score"] for suspect in suspects]
    assert scores == sorted(scores, reverse=True)
    assert {suspect["split"] for suspect in suspects} == {"train"}
    assert all(Path(suspect["image"]).is_file() and suspect["reason"] for suspect in suspects)
    rows = list(csv.DictReader((tmp_path / "s.csv").read_text("utf-8-sig").splitlines()))
    assert [row["class"] for row in rows] == [f"'{suspect['class']}" for suspect in suspects]


def test_a_name_that_the_console_cannot_show_is_escaped(project):
    project.db.execute("UPDATE classes SET name = 'étrille' WHERE id = 1")
    assert "\\xe9trille 4" in swipenet("info", project.folder, PYTHONIOENCODING="ascii")


def test_bad_input_gets_its_cause(project, tmp_path):
    assert "is not a project" in swipenet("info", tmp_path / "nowhere", fails=True)
    assert "does not exist" in swipenet("import", tmp_path / "p", tmp_path / "nothing.json", fails=True)
    assert "Train first" in swipenet("suspects", project.folder, "--out", tmp_path / "s.json", fails=True)
    assert "above 0" in swipenet("train", project.folder, "--minutes", 0, fails=True)
    assert "no paradigm magic" in swipenet("train", project.folder, "--paradigm", "magic", fails=True)


def test_weights_that_cannot_be_downloaded_are_never_replaced_by_random_ones(project, tmp_path):
    complaint = swipenet("train", project.folder, fails=True, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path / "empty"))
    assert "could not be downloaded" in complaint
    assert not (project.folder / "runs").exists()


def test_evaluate_draws_every_analysis(trained, tmp_path):
    with Project(trained) as project:
        project.db.execute("UPDATE classes SET name = '_$\\nonsense{$ ' || id")
    scores = json.loads(swipenet("evaluate", trained, "--json", "--figures", tmp_path / "figures"))
    charts = json.loads((tmp_path / "figures" / "charts.json").read_text())
    assert {path.stem for path in tmp_path.glob("figures/*.png")} == {*charts, "worst-false-positives"}
    assert len(charts) == 9
    single, ensemble = (series["y"] for series in charts["by-round"]["panels"][0]["series"])
    assert (ensemble[0], ensemble[-1]) == pytest.approx((single[0], scores["voc_ap50"]))
    selected, in_order = (series["y"] for series in charts["by-ensemble-size"]["panels"][0]["series"])
    assert (in_order[0], in_order[-1]) == pytest.approx((single[1], selected[-1]))
    fresh, _, from_clean, _ = (series["y"] for series in charts["learning-curves"]["panels"][0]["series"])
    assert fresh[0] > 1.5 * from_clean[0]
    assert "no class whale" in swipenet("evaluate", trained, "--figures", tmp_path, "--similar", "whale", fails=True)


def test_a_run_is_named_given_members_asked_for_suggestions_and_deleted(trained, tmp_path):
    assert "Run 1: mine; ensemble of 2, 4," in swipenet("run", trained, 1, "--name", "mine", "--members", "2, 4")
    assert "among rounds 1 to 4" in swipenet("run", trained, 1, "--members", "9", fails=True)
    imported(trained, write_image(tmp_path / "dive" / "new.jpg").parent)
    swipenet("suggest", trained, "--out", tmp_path / "next.csv")
    (row,) = csv.DictReader((tmp_path / "next.csv").read_text("utf-8-sig").splitlines())
    assert Path(row["image"]).name == "new.jpg"
    swipenet("run", trained, 1, "--delete")
    assert "Train first" in swipenet("add-round", trained, fails=True)
