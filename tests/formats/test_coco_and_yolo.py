import json

import pytest
from builders import coco_document, write_coco, write_image
from hypothesis import given, settings
from hypothesis import strategies as st

from core.errors import UserError

from .reading import boxes, problems, read, reusing_files


def test_coco_as_people_save_it(tmp_path):
    document = {
        "images": [{"id": "7", "file_name": "dive 1\\海.JPG"}],
        "categories": [
            {"id": 0, "name": "animals", "supercategory": "none"},
            {"id": 74673216, "name": "crab", "supercategory": "animals"},
            {"id": 5, "name": "unseen", "supercategory": "animals"},
        ],
        "annotations": [
            {"image_id": 7, "category_id": "74673216", "bbox": ["1.5", 2, 3, 4], "iscrowd": None},
            {
                "image_id": "7",
                "category_id": 74673216,
                "segmentation": [[10, 10, 20, 12, 15, 30], [5, 11, 6, 11, 6, 12]],
            },
            {"image_id": 7, "category_id": 74673216, "bbox": [70, 40, -20, 20], "iscrowd": 1},
        ],
    }
    path = write_coco(tmp_path / "labels.json", document)
    path.write_text(json.dumps(document, indent=1).replace("\n", "\r\n"), "utf-8-sig")
    dataset = read(path)
    assert dataset.classes == {"crab": 74673216, "unseen": 5}
    assert [corners for _, corners in boxes(dataset.pictures[0])] == [
        (1.5, 2, 4.5, 6),
        (5, 10, 20, 30),
        (50, 40, 64, 48),
    ]
    assert [label.crowd for label in dataset.pictures[0].labels] == [False, False, True]
    assert not dataset.problems


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"bbox": [1, 1, 0, 5]}, "no area"),
        ({"bbox": [100, 1, 5, 5]}, "outside the image"),
        ({"bbox": [float("nan"), 1, 5, 5]}, "not a number"),
        ({"bbox": [1, 2, 3]}, "four numbers"),
        ({"image_id": 999}, "no image with the id 999"),
        ({"category_id": 999}, "no category with the id 999"),
        ({}, "repeats another"),
    ],
)
def test_a_bad_box_is_reported_and_the_rest_are_read(tmp_path, change, cause):
    document = coco_document()
    document["annotations"].append(document["annotations"][0] | change)
    dataset = read(write_coco(tmp_path / "labels.json", document))
    assert sum(len(picture.labels) for picture in dataset.pictures) == 8
    assert "labels.json, annotation 9" in problems(dataset)
    assert cause in problems(dataset)


def test_bad_images_are_reported(tmp_path):
    document = coco_document(5)
    document["images"][4] |= {"width": 48, "height": 64}
    path = write_coco(tmp_path / "labels.json", document)
    (tmp_path / "img0.jpg").write_bytes(b"junk")
    (tmp_path / "img1.jpg").unlink()
    (tmp_path / "img3.jpg").write_bytes((tmp_path / "img2.jpg").read_bytes())
    dataset = read(path)
    assert [picture.name for picture in dataset.pictures] == ["img2.jpg", "img3.jpg", "img4.jpg"]
    for cause in ("img0.jpg: this is not", "img1.jpg: the image file is missing", "same picture as img2", "upright"):
        assert cause in problems(dataset)


def test_splits_come_from_file_and_folder_names_and_namesakes_stay_apart(tmp_path):
    for folder in ("train", "valid"):
        write_coco(tmp_path / "test" / folder / "_annotations.coco.json")
    (tmp_path / "test" / "broken.json").write_text("{")
    dataset = read(tmp_path / "test")
    assert [picture.split for picture in dataset.pictures] == ["train"] * 4 + ["val"] * 4
    assert "broken.json: the file is not valid JSON" in problems(dataset)


def test_the_official_coco_layout_and_an_image_folder_elsewhere(tmp_path):
    written = write_coco(tmp_path / "val2017" / "x.json")
    (tmp_path / "annotations").mkdir()
    labels = written.rename(tmp_path / "annotations" / "instances_val2017.json")
    assert {picture.split for picture in read(labels).pictures} == {"val"}
    (tmp_path / "val2017").rename(tmp_path / "elsewhere")
    with pytest.raises(UserError, match="--images"):
        read(labels)
    assert len(read(labels, image_folder=tmp_path / "elsewhere").pictures) == 4


def test_another_encoding_is_named_and_can_be_read(tmp_path):
    path = write_coco(tmp_path / "labels.json")
    path.write_text(path.read_text().replace("crab", "étrille"), "latin-1")
    with pytest.raises(UserError, match=r"labels\.json.*--encoding"):
        read(path)
    assert "étrille" in read(path, encoding="latin-1").classes


def write_yolo(root, text, names="[crab, no]"):
    write_image(root / "train" / "images" / "a.b.jpg")
    (root / "train" / "labels").mkdir(exist_ok=True)
    (root / "train" / "labels" / "a.b.txt").write_text(text, "utf-8", newline="")
    (root / "data.yaml").write_text(f"train: ../train/images\nnames: {names}\n")
    return root


@pytest.mark.parametrize("names", ["[crab, no]", "{1: no, 0: crab}"])
@pytest.mark.parametrize(
    "text",
    [
        "1 0.5 0.5 0.25 0.5",
        "\ufeff\r\n1\t0.5\t0.5\t0.25\t0.5\r\n\r\n",
        "1,0.5,0.5,0.25,0.5",
        "1, 0.5, 0.5, 0.25, 0.5",
        "1 0,5 0,5 0,25 0,5",
        "1.0 0.5 0.5 0.25 0.5 0.93",
        "1 0.375 0.25 0.625 0.25 0.5 0.75",
    ],
)
def test_yolo_rows_as_people_save_them(tmp_path, text, names):
    dataset = read(write_yolo(tmp_path, text, names))
    assert list(dataset.classes) == ["crab", "no"]
    assert boxes(dataset.pictures[0]) == [("no", (24, 12, 40, 36))]
    assert not dataset.problems


@pytest.mark.parametrize(
    ("line", "cause"), [("5 .5 .5 .1 .1", "class 5 has no name"), ("0 30 20 9 9", "fractions"), ("x", "numbers")]
)
def test_a_bad_yolo_row_is_named_and_does_not_make_a_background_image(tmp_path, line, cause):
    dataset = read(write_yolo(tmp_path, f"\n{line}"))
    assert "a.b.txt, line 2" in problems(dataset)
    assert cause in problems(dataset)
    assert not dataset.pictures[0].labelled


def test_yolo_backgrounds_and_an_unlisted_test_folder(tmp_path):
    write_yolo(tmp_path, "0 .5 .5 .1 .1")
    write_image(tmp_path / "train" / "images" / "empty.jpg")
    write_image(tmp_path / "test" / "images" / "IMG_1_MOV-3_jpg.rf.9f.jpg").with_suffix(".txt").write_text("")
    dataset = read(tmp_path / "data.yaml")
    assert [(p.split, p.labelled, len(p.labels)) for p in dataset.pictures] == [
        ("train", True, 1),
        ("train", True, 0),
        ("test", True, 0),
    ]
    assert dataset.pictures[2].group == "IMG_1_MOV"


def test_yolo_list_files_and_classes_txt(tmp_path):
    write_image(tmp_path / "a.jpg").with_suffix(".txt").write_text("1 .5 .5 .25 .5")
    (tmp_path / "classes.txt").write_text("zebra fish\nanemone\n")
    assert boxes(read(tmp_path).pictures[0]) == [("anemone", (24, 12, 40, 36))]
    (tmp_path / "list.txt").write_text("C:\\old\\place\\a.jpg\n")
    (tmp_path / "set.yml").write_text("val: list.txt\nnames: [x, y]")
    assert [(picture.split, boxes(picture)[0][0]) for picture in read(tmp_path).pictures] == [("val", "y")]


JUNK = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=6,
)
FIELDS = ["id", "image_id", "category_id", "bbox", "segmentation", "file_name", "width", "name", "split", "path"]


@settings(reusing_files, max_examples=100)
@given(st.sampled_from(["images", "annotations", "categories"]), st.sampled_from([*FIELDS, None]), JUNK)
def test_junk_in_one_coco_record_never_stops_the_import(tmp_path, section, field, junk):
    document = coco_document()
    path = write_coco(tmp_path / "labels.json", document)
    document[section][0] = junk if field is None else document[section][0] | {field: junk}
    path.write_text(json.dumps(document))
    assert sum(len(picture.labels) for picture in read(path).pictures) >= 3


@reusing_files
@given(st.text("0123456789.,; -enaif\t\n", max_size=40))
def test_any_yolo_text_gives_only_sound_boxes(tmp_path, text):
    (picture,) = read(write_yolo(tmp_path, f"0 .5 .5 .1 .1\n{text}")).pictures
    assert picture.labels
    for _, (x0, y0, x1, y1) in boxes(picture):
        assert 0 <= x0 <= x1 <= 64
        assert 0 <= y0 <= y1 <= 48


def test_detections_saved_beside_the_labels_are_not_taken_for_them(tmp_path):
    detections = coco_document()
    detections["annotations"] = [detections["annotations"][0] | {"score": 0.4}]
    write_coco(tmp_path / "detections.json", detections)
    write_coco(tmp_path / "labels.json")
    assert [len(picture.labels) for picture in read(tmp_path).pictures] == [2] * 4
    assert [len(picture.labels) for picture in read(tmp_path / "detections.json").pictures] == [1, 0, 0, 0]


def test_a_bad_yolo_file_does_not_turn_the_other_images_into_backgrounds(tmp_path):
    write_image(tmp_path / "a.jpg").with_suffix(".txt").write_text("Fish 0 0 0 12 30 40 44")
    write_image(tmp_path / "b.jpg")
    dataset = read(tmp_path)
    assert [picture.labelled for picture in dataset.pictures] == [False, False]
    assert "a.txt, line 1" in problems(dataset)


def test_yolo_rows_are_decided_one_by_one_and_labels_without_an_image_are_reported(tmp_path):
    write_yolo(tmp_path, "0 .5 .5 .25 .5\r1 .25 .25 .5 .25 .5 .5\r0 .5 .5 .5 .5 7")
    (tmp_path / "train" / "labels" / "gone.TXT").write_text("0 .5 .5 .1 .1")
    dataset = read(tmp_path)
    assert boxes(dataset.pictures[0]) == [
        ("crab", (24, 12, 40, 36)),
        ("no", (16, 12, 32, 24)),
        ("crab", (16, 12, 48, 36)),
    ]
    assert "gone.TXT: no image has its name" in problems(dataset)


@pytest.mark.parametrize("part", ["train", "train/images", "train/labels", "train/labels/a.b.txt"])
def test_any_part_of_a_yolo_dataset_has_its_class_names(tmp_path, part):
    dataset = read(write_yolo(tmp_path, "1 .5 .5 .25 .5") / part)
    assert [(picture.split, boxes(picture)) for picture in dataset.pictures] == [("train", [("no", (24, 12, 40, 36))])]
    assert (list(dataset.classes), dataset.kind) == (["crab", "no"], "YOLO")


def test_a_yolo_config_may_lie_away_from_its_data(tmp_path):
    write_yolo(tmp_path / "data", "1 .5 .5 .25 .5")
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs" / "reef.yaml").write_text("path: ../data\nval: train/images\nnames: [a, b]")
    (picture,) = read(tmp_path / "configs" / "reef.yaml").pictures
    assert (picture.split, boxes(picture)) == ("val", [("b", (24, 12, 40, 36))])


def test_class_names_lose_stray_spaces_but_keep_their_case(tmp_path):
    document = coco_document()
    document["categories"] = [{"id": 3, "name": "Fish"}, {"id": 7, "name": " fish\t"}]
    assert list(read(write_coco(tmp_path / "labels.json", document)).classes) == ["Fish", "fish"]


def test_a_missing_image_does_not_borrow_its_namesake_from_another_split(tmp_path):
    for split in ("train", "val"):
        write_coco(tmp_path / split / "labels.json")
    (tmp_path / "train" / "img0.jpg").unlink()
    dataset = read(tmp_path)
    assert [picture.split for picture in dataset.pictures] == ["train"] * 3 + ["val"] * 4
    assert "missing" in problems(dataset)
