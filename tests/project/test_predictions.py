"""Other detectors' predictions, and noisy copies."""

import json

import numpy as np
import pytest
from builders import coco_document, imported, write_coco

from core.analysis.suspects import Kind
from core.errors import UserError
from core.events import Monitor
from core.jobs.adopting import adopt_predictions
from core.jobs.evaluating import evaluate
from core.jobs.noising import copy_with_noise
from core.jobs.surveying.detecting import Method
from core.jobs.surveying.predicting import predict
from core.project.past_runs import newest_run, run_ids
from core.project.snapshot import Snapshot
from core.project.store import Project


def results(document, **changed):
    """A perfect detector's, but for `changed`: functions of the label."""
    kept = ("image_id", "category_id", "bbox")
    return [
        {key: label[key] for key in kept} | {"score": 0.9} | {key: change(label) for key, change in changed.items()}
        for label in document["annotations"]
    ]


def adopt(folder, content, **options):
    path = folder.with_name("results.json")
    path.write_text(json.dumps(content), "utf-8-sig")
    return adopt_predictions(Monitor(), folder, path, **options)


def test_coco_results_are_scored_and_rank_suspects_but_cannot_predict(project, tmp_path):
    records = results(coco_document())
    records[0]["category_id"] = 7
    report = adopt(project.folder, [*records, {"image_id": 10}, "junk", records[1] | {"image_id": 99}], name="<b>DSSD")
    assert "Run 1: <b>DSSD (imported), with 8 predictions on 4 images" in str(report)
    assert all(words in str(report) for words in ("no such images: 99", "prediction 9", "prediction 10"))
    top = newest_run(project).suspects()[0]
    assert (top.kind, top.object_id, top.fix_class_id) == (Kind.CLASS, 1, 2)
    assert {evaluate(Monitor(), project.folder, split).ap50 == 100 for split in ("train", "val")} == {True, False}
    with pytest.raises(UserError, match="imported predictions"):
        predict(Monitor(), project.folder, [tmp_path / "data"], tmp_path / "out.json", Method(run_id=1))
    with pytest.raises(UserError, match="never changed"):
        project.check_writable(tmp_path / "results.json", overwrite=True)


@pytest.mark.parametrize(
    "content",
    [
        results(coco_document(), image_id=lambda label: str(label["image_id"])),
        results(coco_document(), image_id=lambda label: f"img{label['image_id'] - 10}"),
        results(coco_document(), file_name=lambda label: f"C:\\dive\\IMG{label['image_id'] - 10}.JPG"),
        coco_document()
        | {"categories": [{"id": 0, "name": "Crab"}, {"id": 3, "name": "urchin"}]}
        | {"annotations": results(coco_document(), category_id=lambda label: {3: 0, 7: 3}[label["category_id"]])},
    ],
    ids=["ids as text", "stems as ids", "file names", "a dataset with other class ids"],
)
def test_coco_results_as_programs_write_them(project, content):
    adopt(project.folder, content)
    assert evaluate(Monitor(), project.folder, "train").ap == pytest.approx(100)


def test_yolo_text_by_class_order_or_by_names(project, tmp_path):
    (folder := tmp_path / "predict" / "labels").mkdir(parents=True)

    def write(number, score=" 0.8"):
        for index in range(4):
            (folder / f"img{index}.txt").write_bytes(f"\r\n{number} 0.1875 0.1875 0.3125 0.2083{score}\r\n".encode())

    def crab_ap50(**options):
        adopt_predictions(Monitor(), project.folder, folder.parent, **options)
        return evaluate(Monitor(), project.folder).ap50_by_class["crab"]

    write(0)
    assert crab_ap50() == 100
    write(1)
    (tmp_path / "data.yaml").write_text("names: [urchin, crab]")
    assert (crab_ap50(), crab_ap50(labels=tmp_path / "data.yaml")) == (0, 100)
    write(0, score="")
    with pytest.raises(UserError, match="save_conf"):
        crab_ap50()


def test_ids_that_two_splits_share_need_the_split_and_other_splits_are_not_suspected(project, tmp_path):
    document = coco_document(prefix="dive")
    imported(project.folder, write_coco(tmp_path / "more" / "test.json", document))
    with pytest.raises(UserError, match=r"could be .*img0.jpg or .*dive0.jpg.*--split"):
        adopt(project.folder, results(document))
    assert run_ids(project) == []
    for options in ({"split": "test"}, {"labels": tmp_path / "more" / "test.json"}):
        assert "1 image of these had none" in str(adopt(project.folder, results(document)[:-2], **options))
        assert {suspect.image_id for suspect in newest_run(project).suspects()} == {8}
    with pytest.raises(UserError, match="do not cover the train split"):
        evaluate(Monitor(), project.folder, "train")


def test_namesakes_in_folders_and_a_held_out_split_stay_apart(project, tmp_path):
    for split in ("train", "test"):
        imported(tmp_path / "p", write_coco(tmp_path / split / "labels.json"))
        (tmp_path / "yolo" / split).mkdir(parents=True)
        (tmp_path / "yolo" / split / "img0.txt").write_text("0 0.5 0.5 0.2 0.2 0.9")
    assert "1 prediction on 4 images" in str(
        adopt_predictions(Monitor(), tmp_path / "p", tmp_path / "yolo", split="test")
    )
    held_out = project.value("SELECT source_id FROM images WHERE held_out")
    records = [record for record in results(coco_document()) if record["image_id"] == held_out]
    assert "2 predictions on 1 image." in str(adopt(project.folder, records))
    (tmp_path / "classes.txt").write_text("crab\nurchin")
    with pytest.raises(UserError, match="should be a COCO dataset"):
        adopt(project.folder, records, labels=tmp_path / "classes.txt")


def test_ids_that_fit_only_by_chance_are_refused(tmp_path):
    document = coco_document(20)
    imported(tmp_path / "p", write_coco(tmp_path / "data" / "labels.json", document))
    with pytest.raises(UserError, match="other classes"):
        adopt(tmp_path / "p", results(document, category_id=lambda label: 10 - label["category_id"]))
    with pytest.raises(UserError, match="other images"):
        adopt(tmp_path / "p", results(document, bbox=lambda label: [50, 2, 9, 9]))
    for content, complaint in (([], "No predictions"), ({"a": 1}, "neither"), (document, "no score")):
        with pytest.raises(UserError, match=complaint):
            adopt(tmp_path / "p", content)


def test_a_noisy_copy_leaves_the_original_and_a_split_to_score_on(sample, tmp_path):
    def labels(folder):
        with Project(folder) as project:
            assert all(image.path.is_file() for image in project.images().values())
            return Snapshot.take(project)

    before = labels(sample)
    assert copy_with_noise(Monitor(), sample, tmp_path / "a", 0.4).mean_iou == pytest.approx(0.46, abs=0.04)
    copy_with_noise(Monitor(), sample, tmp_path / "b", 0.4)
    np.testing.assert_equal(labels(sample).arrays(), before.arrays())
    np.testing.assert_equal(labels(tmp_path / "a").arrays(), labels(tmp_path / "b").arrays())
    moved = (labels(tmp_path / "a").objects.xyxy != before.objects.xyxy).any(axis=1)
    assert moved.tolist() == before.counted_in("train").tolist()
    for folder, level, complaint in ((sample, 0.4, "already"), (tmp_path / "c", 40, "at most")):
        with pytest.raises(UserError, match=complaint):
            copy_with_noise(Monitor(), sample, folder, level)
