import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from builders import coco_document, imported, write_coco, write_image
from PIL import ExifTags, Image

from core.errors import UserError
from core.events import Monitor
from core.formats import bulk, limits
from core.formats.catalogue import FORMATS
from core.formats.discover import read_dataset
from core.jobs.exporting import export_labels
from core.project import classes, history

from .reading import boxes, problems, read, voc_text, write


def test_the_same_labels_in_two_formats_are_read_once(tmp_path):
    for stem in "ab":
        write(write_image(tmp_path / f"{stem}.jpg").with_suffix(".xml"), voc_text())
        write(tmp_path / f"{stem}.txt", "0 .5 .5 .1 .1")
    write_coco(tmp_path / "few.json", coco_document(1))
    dataset = read(tmp_path)
    assert (dataset.kind, [len(picture.labels) for picture in dataset.pictures]) == ("Pascal VOC", [1, 1, 0])
    assert "a.txt: the folder was read as Pascal VOC. It also has YOLO labels for 2 images" in problems(dataset)
    assert read(tmp_path / "a.txt").kind == "YOLO"


def test_an_export_saved_beside_its_originals_is_read_only_without_them(tmp_path):
    write_image(tmp_path / "data" / "a.jpg")
    write(tmp_path / "data" / "labels.csv", "a.jpg,1,1,5,5,crab")
    imported(tmp_path / "p", tmp_path / "data")
    export_labels(Monitor(), tmp_path / "p", tmp_path / "data" / "fixed.json")
    dataset = read(tmp_path / "data")
    assert dataset.kind == "CSV"
    assert "fixed.json: it is an export from this program" in problems(dataset)
    (tmp_path / "data" / "labels.csv").unlink()
    assert read(tmp_path / "data").kind == "COCO"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("found.csv", "image,class,score,x,y,width,height\na.jpg,crab,0.4,1,1,5,5"),
        ("suspects.csv", "image,kind,score,class,fix,x,y,width,height\na.jpg,class,1,crab,Delete,1,1,5,5"),
        ("counts.csv", "image,video,frame,time,crab,urchin,total\na.jpg,,,,1,2,3"),
        ("track.csv", "image,x,y,width,height,depth\na.jpg,4.1,52.3,64,48,12"),
        ("sensors.csv", "1,2,3,4,5,6,7,8,9,10\n"),
        ("suspects.json", '[{"image": "a.jpg", "bbox": [1, 1, 5, 5]}]'),
        ("found.json", json.dumps(coco_document(1) | {"annotations": [{"score": 0.4}]})),
        ("a.json", '{"exposure": 4}'),
        ("a.xml", "<camera/>"),
    ],
)
def test_results_and_metadata_are_not_labels_and_block_nothing(tmp_path, name, text):
    write_image(tmp_path / "a.jpg")
    write(tmp_path / name, text)
    dataset = read(tmp_path)
    assert (dataset.kind, [picture.labelled for picture in dataset.pictures]) == ("images", [False])
    assert name in problems(dataset)


def test_a_project_or_an_export_inside_the_source_is_not_searched(tmp_path):
    write(write_image(tmp_path / "a.jpg").with_suffix(".xml"), voc_text())
    imported(tmp_path / "project", tmp_path)
    write_coco(tmp_path / "project" / "frames" / "labels.json")
    export_labels(Monitor(), tmp_path / "project", tmp_path / "out", "voc")
    assert [picture.name for picture in read(tmp_path).pictures] == ["a.jpg"]


def test_videos_are_listed(tmp_path):
    with pytest.raises(UserError, match="No images"):
        read(tmp_path)
    video = write(tmp_path / "dive" / "GOPR1.MP4", "")
    assert read_dataset(video).videos == read_dataset(tmp_path).videos == [video]
    write_image(tmp_path / "a.jpg")
    dataset = read_dataset(tmp_path)
    assert (dataset.videos, len(dataset.pictures), dataset.kind) == ([video], 1, "images and video")


@pytest.mark.parametrize("name", FORMATS)
def test_images_may_be_in_a_folder_of_their_own(project, tmp_path, name):
    out = tmp_path / "out" / f"labels{FORMATS[name].suffix or ''}"
    export_labels(Monitor(), project.folder, out, name)
    expected = {picture.path.name: (picture.split, boxes(picture)) for picture in read(out).pictures}
    for copy in out.parent.rglob("*.jpg"):
        copy.unlink()
    shutil.move(tmp_path / "data", tmp_path / "elsewhere")
    with pytest.raises(UserError, match="--images"):
        read(out)
    dataset = read(out, image_folder=tmp_path / "elsewhere")
    assert {picture.path.name: (picture.split, boxes(picture)) for picture in dataset.pictures} == expected
    assert len(expected) == 4


def test_a_size_from_before_the_exif_turn_and_a_picture_in_two_splits_are_reported(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    image = write_image(tmp_path / "train" / "a.jpg", exif=exif)
    write(image.with_suffix(".xml"), voc_text("<size><width>64</width><height>48</height></size>"))
    shutil.copytree(tmp_path / "train", tmp_path / "val")
    dataset = read(tmp_path)
    assert [picture.size for picture in dataset.pictures] == [(48, 64)] * 2
    assert "before it was turned upright" in problems(dataset)
    assert "the same picture as train/a.jpg, which is in train" in problems(dataset)


def test_damaged_jpegs_are_skipped_and_fingerprints_do_not_depend_on_the_kind_of_file(tmp_path):
    whole = write_image(tmp_path / "a.jpg", (640, 480), quality=95).read_bytes()
    Image.open(tmp_path / "a.jpg").save(tmp_path / "a.png")
    (tmp_path / "cut.jpg").write_bytes(whole[: len(whole) // 2])
    dataset = read(tmp_path)
    jpeg, png = (np.frombuffer(picture.fingerprint, np.uint8).astype(int) for picture in dataset.pictures)
    assert len(jpeg) == 144
    assert np.abs(jpeg - png).max() <= 6
    assert "cut.jpg: the image cannot be read: image file is truncated" in problems(dataset)
    assert (tmp_path / "cut.jpg").read_bytes() == whole[: len(whole) // 2]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xml", '<!DOCTYPE a [<!ENTITY x "crab">]>' + voc_text().replace("crab", "&x;"), "entities"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY x SYSTEM "a.jpg">]>' + voc_text().replace("crab", "&x;"), "entities"),
        ("a.xml", voc_text("<a>" * 100_000 + "</a>" * 100_000), "nested too deeply"),
        ("a.json", '{"shapes": ' + "[" * 100_000, "nested too deeply"),
        ("labels.json", '{"images": ' + "[" * 101 + "]" * 101 + "}", "nested too deeply"),
        ("data.yaml", "names: " + "[" * 101 + "]" * 101, "nested too deeply"),
        ("data.yaml", "a: &a [x, x]\nb: &b [*a, *a]\nnames: *b", "alias"),
    ],
    ids=range(7),
)
def test_hostile_documents_are_refused(tmp_path, name, text, cause):
    write_image(tmp_path / "a.jpg")
    write(tmp_path / name, text)
    try:
        message = problems(read(tmp_path))
    except UserError as error:
        message = str(error)
    assert f"{name}: the file" in message
    assert cause in message


def test_brackets_in_text_are_not_nesting_and_yaml_tags_are_not_run(tmp_path):
    document = coco_document() | {"info": ["\\", '"' + "[" * 500]}
    assert len(read(write_coco(tmp_path / "labels.json", document)).pictures) == 4
    made = tmp_path / "made"
    config = write(tmp_path / "data.yaml", f"names: [crab]\nx: !!python/object/apply:os.mkdir ['{made}']")
    assert list(read(config).classes) == ["crab"]
    assert not made.exists()


def test_files_and_images_past_the_limits_are_refused_unread(tmp_path):
    with (tmp_path / "labels.json").open("wb") as file:
        file.truncate(limits.DATASET_FILE_MEGABYTES * 10**6 + 1)
    with pytest.raises(UserError, match="too large"):
        read(tmp_path / "labels.json")
    contents = bytearray(write_image(tmp_path / "huge" / "a.jpg").read_bytes())
    start = contents.index(b"\xff\xc0") + 5
    contents[start : start + 4] = (60_000).to_bytes(2) * 2
    (tmp_path / "huge" / "a.jpg").write_bytes(contents)
    with pytest.raises(UserError, match="limit is 200 million pixels"):
        read(tmp_path / "huge")


def test_a_dropped_class_stays_out_and_an_old_name_is_known(project, tmp_path):
    with history.editing(project, "classes", None) as edit:
        classes.rename(edit, 1, "Cancer pagurus")
        edit.update("classes", 2, merged_into=classes.DROPPED)
    report = imported(project.folder, write_coco(tmp_path / "more" / "labels.json"))
    assert (report.added.boxes, project.summary()["classes"]) == (4, {"Cancer pagurus": 8})
    assert ["left out 4 boxes" in problem.message for problem in project.problems()] == [True]


def test_worker_processes_give_the_same_dataset(tmp_path, monkeypatch):
    for stem in "abc":
        write(write_image(tmp_path / f"{stem}.jpg").with_suffix(".xml"), voc_text())
    (tmp_path / "b.jpg").write_text("junk")
    alone = read(tmp_path)
    monkeypatch.setattr(bulk, "_WORTH_PROCESSES", 1)
    assert read(tmp_path) == alone


@pytest.mark.skipif(sys.platform != "linux" or os.process_cpu_count() < 2, reason="looks for the workers in /proc")
def test_workers_die_with_their_parent():
    script = (
        "import os, time; from core.formats.bulk import in_parallel\n"
        "for pid in in_parallel(os.readlink, ['/proc/self'] * 10_000): print(pid, flush=True); time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        worker = int(parent.stdout.readline())
        assert worker != parent.pid
        parent.send_signal(signal.SIGKILL)

    def is_alive():
        try:
            return "zombie" not in Path(f"/proc/{worker}/status").read_text()
        except OSError:
            return False

    deadline = time.monotonic() + 10
    while is_alive():
        assert time.monotonic() < deadline
        time.sleep(0.02)
