import json
import shutil

import numpy as np
import pytest
from builders import coco_document, imported, write_coco, write_image
from PIL import ExifTags, Image

from core.errors import UserError
from core.events import Monitor
from core.formats import limits
from core.jobs import keeping
from core.jobs.evaluating import evaluate
from core.jobs.exporting import export_labels
from core.jobs.training import train
from core.project import history, leaks, relinking
from core.project.class_names import near_twins
from core.project.past_runs import usable_run
from core.project.queue import ReviewQueue
from core.project.store import Project
from core.settings import TrainSettings


def change_classes(folder, *renames, drop=()):
    return keeping.change_classes(Monitor(), folder, renames, drop)


def labelled_as(path, *names):
    document = coco_document(len(names))
    document["categories"] = [{"id": number, "name": name} for number, name in enumerate(names)]
    for annotation in document["annotations"]:
        annotation["category_id"] = annotation["image_id"] - 10
    return write_coco(path, document)


def test_near_twins_are_pointed_out_and_different_species_are_not():
    names = ["seaurchin", "Fish", "scallop", "crab", "class 1", "sp_001", "shark", "starfish", "holothurian"]
    twins = {"echinus": "seaurchin", "Sea Urchins": "seaurchin", "fish": "Fish", "scalop": "scallop", "crabs": "crab"}
    twins |= {"sea_cucumber": "holothurian", "fishes": "Fish"}
    assert (
        near_twins(dict.fromkeys([*names, "class 2", "sp_002", "jellyfish", "carp"], 9) | dict.fromkeys(twins, 1))
        == twins
    )


def test_classes_are_renamed_merged_and_dropped_in_one_step_that_later_imports_follow(tmp_path):
    names = "echinus", "seaurchin", "waterweeds", "Fish", "fish "
    report = imported(tmp_path / "p", labelled_as(tmp_path / "a" / "labels.json", *names))
    assert report.twins == {"seaurchin": "echinus", "fish": "Fish"}
    with Project(tmp_path / "p") as project:
        before = project.summary()["classes"]
        change_classes(project.folder, "echinus=urchin", "seaurchin=urchin", "Fish=fish", drop=["waterweeds"])
        assert project.summary()["classes"] == {"urchin": 4, "fish": 4}
        history.undo(project)
        assert project.summary()["classes"] == before
        history.redo(project)
        imported(project.folder, tmp_path / "a")
        assert project.summary()["classes"] == {"urchin": 4, "fish": 4}
        report = imported(project.folder, labelled_as(tmp_path / "b" / "labels.json", *names))
        assert project.summary()["classes"] == {"urchin": 8, "fish": 8}
        assert "2 boxes of dropped classes: waterweeds" in str(report.problems)


def test_two_classes_can_swap_names_and_a_mistake_changes_nothing(project):
    change_classes(project.folder, "crab=urchin", "urchin=crab")
    assert project.classes() == {1: "urchin", 2: "crab"}
    for wrong, cause in (("whale=x", "no class whale"), ("crab", "OLD=NEW"), ("crab= ", "needs a name")):
        with pytest.raises(UserError, match=cause):
            change_classes(project.folder, "urchin==1+1", wrong)
    assert project.classes() == {1: "urchin", 2: "crab"}


def test_a_dropped_class_leaves_an_earlier_run_s_detections_suspects_and_scores(trained):
    with Project(trained) as project:
        (gone, name), *_ = project.classes().items()
        change_classes(trained, drop=[name])
        run = usable_run(project)
        suspects = ReviewQueue(project, run.suspects()).undecided()
        assert suspects
        assert all({each.class_id, each.fix_class_id or each.class_id} <= project.classes().keys() for each in suspects)
        assert gone in run.detections(1, project.images()).class_ids
        assert set(run.fused(list(project.images())).class_ids) == project.classes().keys()
        assert list(evaluate(Monitor(), trained).ap50_by_class) == list(project.classes().values())


def test_near_duplicates_across_splits_are_found_and_regrouped(tmp_path):
    test = coco_document(4, "t")
    test["images"][1]["scene"] = test["images"][2]["scene"] = 5
    write_coco(tmp_path / "data" / "test.json", test)
    for name in ("train", "val"):
        write_coco(tmp_path / "data" / f"{name}.json", coco_document(4, name))
    darker = np.asarray(Image.open(tmp_path / "data" / "train0.jpg")) * 0.7 + 20
    Image.fromarray(darker.astype(np.uint8)).save(tmp_path / "data" / "t1.jpg", quality=40)
    assert imported(tmp_path / "p", tmp_path / "data").leaking_images == 2
    assert "2 of the 4 in test to train" in keeping.find_duplicates(Monitor(), tmp_path / "p")
    keeping.find_duplicates(Monitor(), tmp_path / "p", regroup=True)
    with Project(tmp_path / "p") as project:
        assert [each.name for each in project.images().values() if each.split == "test"] == ["t0.jpg", "t3.jpg"]
        assert not leaks.find(project, Monitor()).groups
        history.undo(project)
        assert project.summary()["splits"] == {"train": 4, "val": 4, "test": 4}


def test_a_project_that_moves_with_or_without_its_images_still_has_them(tmp_path):
    imported(tmp_path / "old" / "p", write_coco(tmp_path / "old" / "data" / "labels.json"))
    (tmp_path / "old").rename(tmp_path / "new")
    for folder in (tmp_path / "new" / "p", tmp_path / "alone"):
        with Project((tmp_path / "new" / "p").rename(folder)) as project:
            assert not relinking.missing(project)
            with pytest.raises(UserError, match="source files"):
                project.check_writable(tmp_path / "new" / "data" / "labels.json", overwrite=True)
    assert imported(tmp_path / "alone", tmp_path / "new" / "data").added.images == 0


def test_moved_images_are_relinked_by_name_and_looks(tmp_path):
    for dive in "ab":
        write_coco(tmp_path / "data" / dive / "labels.json", coco_document(2))
    imported(tmp_path / "p", tmp_path / "data")
    for old, new in ("ab", "ba"):  # the folders swap names, so paths alone would swap the labels
        shutil.move(tmp_path / "data" / old, tmp_path / "disk" / new)
    write_image(tmp_path / "disk" / "a" / "img1.jpg")  # another picture under that name
    (tmp_path / "empty").mkdir()
    with pytest.raises(UserError, match="None of the missing"):
        keeping.relink(Monitor(), tmp_path / "p", tmp_path / "empty")
    assert keeping.relink(Monitor(), tmp_path / "p", tmp_path / "disk") == "Found 3 of 4 missing images."
    with Project(tmp_path / "p") as project:
        places = [image.path.relative_to(tmp_path).as_posix() for image in project.images().values()]
        assert places == ["disk/b/img0.jpg", "disk/b/img1.jpg", "disk/a/img0.jpg", "data/b/img1.jpg"]
        assert project.some_missing_image().id == 4
        with pytest.raises(UserError, match="source files"):
            project.check_writable(tmp_path / "disk" / "a" / "labels.json", overwrite=True)
    assert json.loads((tmp_path / "disk" / "a" / "labels.json").read_text())["images"]


def test_copies_and_moved_files_are_not_imported_twice(project, tmp_path):
    export_labels(Monitor(), project.folder, tmp_path / "voc", "voc")
    report = imported(project.folder, tmp_path / "voc")
    assert (report.added.images, [("4 images like this copy" in str(each)) for each in report.problems]) == (0, [True])
    assert imported(project.folder, (tmp_path / "data").rename(tmp_path / "moved")).added.images == 0
    assert (project.summary()["boxes"], relinking.missing(project)) == (8, [])


def test_a_changed_label_file_fills_background_images_and_is_reported_where_it_is_not_taken(tmp_path):
    document = coco_document()
    late = [document["annotations"].pop() for _ in range(2)]
    imported(tmp_path / "p", write_coco(tmp_path / "data" / "labels.json", document))
    document["annotations"] = document["annotations"][1:] + late
    report = imported(tmp_path / "p", write_coco(tmp_path / "data" / "labels.json", document))
    assert report.added.boxes == 2
    assert "1 image, such as img0.jpg, differ" in str(report.problems[0])


@pytest.mark.parametrize(
    ("headings", "name", "remark"),
    [("Notes,Common name", "b", ""), ("Class,Species", "b", "not Class"), ("Art,Notes", "object", "Art, Notes")],
)
def test_a_table_says_where_its_classes_come_from_if_that_is_in_doubt(tmp_path, headings, name, remark):
    for folder in ("one", "two"):
        write_image(tmp_path / "data" / folder / "twice.jpg")
    write_image(tmp_path / "data" / "a.jpg")
    rows = f"image,{headings},xmin,ymin,xmax,ymax\na.jpg,a,b,1,2,30,40\ntwice.jpg,a,b,1,2,30,40"
    (tmp_path / "data" / "labels.csv").write_text(rows)
    *remarks, ambiguous = map(str, imported(tmp_path / "p", tmp_path / "data" / "labels.csv").problems)
    assert [remark in each for each in remarks] == [True] * bool(remark)
    assert "line 3: several images are called twice.jpg" in ambiguous
    assert change_classes(tmp_path / "p") == f"{name}: 1 box"


def test_a_very_large_import_leaves_the_pixels_until_they_are_needed(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "IMAGES_LOOKED_AT", 3)
    source = write_coco(tmp_path / "data" / "labels.json", coco_document(8))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    write_image(tmp_path / "data" / "img0.jpg", (48, 64), exif=exif)
    noise = np.random.default_rng(0).integers(0, 255, (400, 400, 3), np.uint8)
    Image.fromarray(noise).save(tmp_path / "data" / "img1.jpg", quality=95)
    whole = (tmp_path / "data" / "img1.jpg").read_bytes()
    (tmp_path / "data" / "img2.jpg").write_bytes(whole[:-5000])
    shutil.copy(tmp_path / "data" / "img4.jpg", tmp_path / "data" / "img3.jpg")
    sized, cut, twice = map(str, imported(tmp_path / "p", source).problems)
    assert ("is 400×400" in sized, "truncated" in cut, "same picture as img3" in twice) == (True, True, True)
    assert imported(tmp_path / "p", (tmp_path / "data").rename(tmp_path / "moved")).added.images == 0
    assert "7 of 7" in keeping.relink(Monitor(), tmp_path / "p", (tmp_path / "moved").rename(tmp_path / "again"))
    with Project(tmp_path / "p") as project:
        assert (project.summary()["splits"], project.value("SELECT max(fingerprint) FROM images")) == (
            {"train": 7},
            b"",
        )
        train(Monitor(), project.folder, TrainSettings(epochs=1, paradigm="plain", transformer="none", input_size=96))
        assert project.summary()["held_out_images"]
