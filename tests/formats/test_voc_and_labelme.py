import base64
import json

import pytest
from builders import imported, write_image
from hypothesis import given
from hypothesis import strategies as st

from core.project.store import Project

from .reading import boxes, problems, read, reusing_files, voc_object, voc_text, write

CRAB = [("crab", (2, 4, 22, 14))]


def write_voc(root, text, stem="a"):
    write_image(root / "JPEGImages" / f"{stem}.jpg")
    return write(root / "Annotations" / f"{stem}.xml", text)


@pytest.mark.parametrize(
    "text",
    [
        voc_text(),
        voc_text("<size><width>0</width><height>0</height></size>", voc_object()),
        voc_text("<filename>old.png</filename><path>C:\\gone\\old.png</path>", voc_object()),
        voc_text(voc_object(" crab\n", (" 3.0 ", "5,0", 22, 14))),
        voc_text(voc_object(box=(22, 14, 3, 5))),
        voc_text(voc_object(more=voc_object("claw", (1, 1, 9, 9)).replace("object", "part"))),
        voc_text().replace("object>", "Object>").replace("xmin", "XMin").replace("annotation", "ANNOTATION"),
        voc_text().replace("<annotation", '<annotation xmlns="urn:x"'),
        '\ufeff\r\n<?xml version="1.0" encoding="GB2312"?>\r\n' + voc_text(),
    ],
)
def test_voc_as_people_save_it(tmp_path, text):
    write_voc(tmp_path, text)
    dataset = read(tmp_path)
    assert (dataset.kind, list(map(boxes, dataset.pictures)), dataset.problems) == ("Pascal VOC", [CRAB], [])


def test_urpc_has_a_frame_and_no_size(tmp_path):
    write_image(tmp_path / "image" / "000001.JPG")
    write_image(tmp_path / "image" / "000002.jpg")
    write(tmp_path / "box" / "000001.XML", voc_text("<frame>000001</frame>", voc_object("echinus", (3, 5, 48.5, 14))))
    write(tmp_path / "box" / "renamed.xml", voc_text("<frame>000002</frame>", voc_object()))
    first, second = read(tmp_path).pictures
    assert (first.size, boxes(first), boxes(second)) == ((64, 48), [("echinus", (2, 4, 48.5, 14))], CRAB)


@pytest.mark.parametrize("part", ["", "Annotations", "Annotations/b.xml", "ImageSets/Main/val.txt"])
def test_image_sets_and_difficult_from_any_part_of_the_dataset(tmp_path, part):
    for stem in "abc":
        write_voc(tmp_path, voc_text(voc_object(more=f"<difficult>{int(stem == 'b')}</difficult>")), stem)
    write_image(tmp_path / "JPEGImages" / "new.jpg")
    write_image(tmp_path / "SegmentationClass" / "a.png")
    for name, text in {"trainval": "a\r\nb\r\n", "val": "b", "test": "\nc\n", "crab_test": "a -1"}.items():
        write(tmp_path / "ImageSets" / "Main" / f"{name}.txt", text)
    dataset = read(tmp_path / part)
    assert [(p.path.name, p.split, [label.crowd for label in p.labels], p.labelled) for p in dataset.pictures] == [
        ("a.jpg", "train", [False], True),
        ("b.jpg", "val", [True], True),
        ("c.jpg", "test", [False], True),
        ("new.jpg", None, [], False),
    ]
    assert not dataset.problems


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<annotation>\n<object>", "b.xml: the file is not valid XML: no element found: line 2"),
        ("", "b.xml: the file is not valid XML"),
        (voc_text(voc_object(box=(1, 2, "", 4))), "b.xml, object 1: its xmin"),
        (voc_text(voc_object("")), "b.xml, object 1: it has no <name>"),
    ],
)
def test_a_bad_voc_file_leaves_its_image_unlabelled(tmp_path, text, cause):
    write_voc(tmp_path, voc_text())
    write_voc(tmp_path, text, "b")
    dataset = read(tmp_path)
    assert [picture.labelled for picture in dataset.pictures] == [True, False]
    assert cause in problems(dataset)


def test_namesakes_keep_their_own_labels(tmp_path):
    for dive in ("one", "two"):
        write_voc(tmp_path / dive, voc_text(voc_object(dive)))
    write_image(tmp_path / "two" / "JPEGImages" / "a.png")
    write(tmp_path / "two" / "Annotations" / "a.xml", voc_text("<filename>a.png</filename>", voc_object("two")))
    assert [(picture.name, [name for name, _ in boxes(picture)]) for picture in read(tmp_path).pictures] == [
        ("one/JPEGImages/a.jpg", ["one"]),
        ("two/JPEGImages/a.png", ["two"]),
        ("two/JPEGImages/a.jpg", []),
    ]


def test_namesakes_in_an_image_folder_elsewhere_go_by_their_folders(tmp_path):
    for dive in ("one", "two"):
        write(tmp_path / "drawn" / dive / "a.xml", voc_text(voc_object(dive)))
        write_image(tmp_path / "disk" / dive / "a.jpg")
    dataset = read(tmp_path / "drawn", image_folder=tmp_path / "disk")
    assert [(p.name, p.labels[0].class_name) for p in dataset.pictures] == [("one/a.jpg", "one"), ("two/a.jpg", "two")]


def labelme_text(*shapes, **fields):
    return json.dumps({"shapes": [{"label": "crab", "shape_type": k, "points": p} for k, p in shapes]} | fields)


@pytest.mark.parametrize(
    "shape",
    [
        ("rectangle", [[2, 4], [22, 14]]),
        ("rectangle", [[22, 4], [2, 14]]),
        ("rectangle", [[22, 14], [2, 14], [2, 4], [22, 4]]),
        ("polygon", [[2, 9], [11, 4], [22, 14]]),
        (None, [[2, 9], [11, 4], [22, 14]]),
    ],
)
def test_labelme_shapes_give_their_extent(tmp_path, shape):
    write_image(tmp_path / "pictures" / "海 1.jpg")
    file = write(tmp_path / "json" / "other.json", labelme_text(shape, imagePath="..\\pictures\\海 1.jpg"))
    for source in (tmp_path, file):
        dataset = read(source)
        assert (dataset.kind, list(map(boxes, dataset.pictures)), dataset.problems) == ("LabelMe", [CRAB], [])


def test_a_circle_is_a_box_and_a_point_is_reported(tmp_path):
    write_image(tmp_path / "a.jpg")
    write(tmp_path / "a.json", labelme_text(("circle", [[20, 20], [23, 24]]), ("point", [[1, 1]])))
    write(write_image(tmp_path / "b.jpg").with_suffix(".json"), '{"shapes": [\n{')
    dataset = read(tmp_path)
    assert boxes(dataset.pictures[0]) == [("crab", (15, 15, 25, 25))]
    assert [str(problem).count("a.json, shape 2: a point") for problem in dataset.problems] == [1, 0]
    assert "b.json: the file is not valid JSON" in problems(dataset)
    assert not dataset.pictures[1].labelled


def test_an_embedded_image_gets_a_file_in_the_project_once(tmp_path):
    contents = write_image(tmp_path / "gone.png").read_bytes()
    shape, data = ("rectangle", [[2, 4], [22, 14]]), base64.b64encode(contents).decode()
    write(tmp_path / "data" / "a.json", labelme_text(shape, imagePath="../../../evil.png", imageData=data))
    write(tmp_path / "data" / "b.json", labelme_text(shape, imageData="x"))
    assert "b.json: its embedded image cannot be read" in problems(imported(tmp_path / "p", tmp_path / "data"))
    assert imported(tmp_path / "p", tmp_path / "data").added.known_images == 1
    with Project(tmp_path / "p") as project:
        (image,) = project.images().values()
        assert (image.name, image.path.read_bytes()) == ("a.png", contents)
        assert image.path.is_relative_to(project.folder)
        assert [stored.corners for stored in project.objects_on(image.id)] == [(2, 4, 22, 14)]


JUNK = st.recursive(st.none() | st.integers() | st.floats() | st.text(max_size=3), st.lists, max_leaves=6)


@reusing_files
@given(st.sampled_from(["label", "points", "flags", "shape_type", "imagePath", "imageWidth", "video", None]), JUNK)
def test_junk_in_a_labelme_file_costs_only_its_own_shape(tmp_path, field, junk):
    write_image(tmp_path / "a.jpg")
    document = json.loads(labelme_text(("rectangle", [[2, 4], [22, 14]]), ("rectangle", [[5, 5], [9, 9]])))
    document["shapes"][1] = document["shapes"][1] | {field: junk} if field else junk
    write(tmp_path / "a.json", json.dumps(document | {field: junk}))
    assert boxes(read(tmp_path).pictures[0])[:1] == CRAB
