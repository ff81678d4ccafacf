import csv
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import yaml
from builders import coco_document, imported, write_coco, write_image
from globox import AnnotationSet
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image
from pycocotools.coco import COCO

from core.errors import Cancelled, UserError
from core.events import Monitor
from core.formats.catalogue import FORMATS
from core.formats.dataset import SPLITS, Dataset, Label, Picture
from core.formats.images import read_image
from core.formats.inspection import inspect
from core.formats.text import tidy
from core.jobs.exporting import WRITERS, export_labels
from core.project.datasets import add_dataset, to_dataset
from core.project.store import Project

from .reading import boxes, read, reusing_files, write

FOLDERS = [name for name, each in FORMATS.items() if not each.suffix]


def export(project, parent, name, **options):
    """The path that it was written to, and the report."""
    out = parent / f"{name}{FORMATS[name].suffix or ''}"
    return out, str(export_labels(Monitor(), project, out, name, **options))


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stored(folder, dataset):
    inspect(dataset, Monitor())
    with Project(folder, create=True) as project:
        add_dataset(project, dataset)
        return to_dataset(project)


HOSTILE = ["=1+1", "'=1", "<b>&", "no", "007", 'a, "b"; c', "(kp) head", "# x", "Fish", "fish", "海参", "*a", "-", "1"]
CLASS_NAMES = st.sampled_from(HOSTILE) | st.text(min_size=1, max_size=5).map(tidy).filter(bool)
FILE_NAMES = st.sampled_from(
    ["a.jpg", "A.JPG", "a.png", "a-2.jpg", "CON.jpg", "classes.png", "=é 海;#.jpg", "train.jpg"]
)
STATED_NAMES = st.sampled_from(["../../x.jpg", "/tmp/x.jpg", "C:\\x.jpg", "NUL", "..\\..\\x"])


def spans(side):
    ends = st.integers(0, side).map(float) | st.floats(0, side).map(lambda x: round(x, 2))
    return st.lists(ends, min_size=2, max_size=2, unique=True).map(sorted)


@st.composite
def datasets(draw):
    """With paths that are still relative."""
    names = draw(st.lists(CLASS_NAMES, min_size=1, max_size=4, unique=True))
    corners = st.tuples(spans(64), spans(48)).map(lambda xy: (xy[0][0], xy[1][0], xy[0][1], xy[1][1]))
    labels = st.builds(Label, st.sampled_from(names), corners, crowd=st.booleans())
    frames = st.just({}) | st.fixed_dictionaries(
        {"video": CLASS_NAMES, "frame": st.integers(0, 9), "time": st.just(0.5)}
    )
    pictures = [Picture(Path("first.jpg"), "first.jpg", [Label(names[-1], (1, 2, 3, 4))], split="val")]
    for number in range(draw(st.integers(1, 4))):
        picture = Picture(Path(str(number), draw(FILE_NAMES)), draw(STATED_NAMES), draw(st.lists(labels, max_size=4)))
        picture.split, picture.extra = draw(st.sampled_from(SPLITS)), draw(frames)
        picture.group = draw(CLASS_NAMES if picture.extra else st.none() | CLASS_NAMES)
        pictures.append(picture)
    return Dataset(dict.fromkeys(names), pictures)


@settings(reusing_files, max_examples=12)
@given(datasets())
def test_any_dataset_goes_out_and_comes_back(tmp_path, dataset):
    work = Path(tempfile.mkdtemp(dir=tmp_path))
    for picture in dataset.pictures:
        picture.path = write_image(work / "data" / picture.path)
    before = stored(work / "one", dataset)
    for name in WRITERS:
        check_round_trip(work / "one", before, work / name, name)
    assert {path.name for path in work.iterdir()} == {"data", "one", *WRITERS}


def check_round_trip(project, before, work, name):
    out, _ = export(project, work / "first", name)
    assert list(work.iterdir()) == [work / "first"]
    assert list(out.parent.iterdir()) == [out]

    back = read(out)
    assert (back.problems, back.kind) == ([], FORMATS[name].title)
    after = stored(work / "two", back)
    assert list(after.classes) == list(before.classes)
    by_contents = {picture.path.read_bytes(): picture for picture in after.pictures}
    assert len(after.pictures) == len(before.pictures)
    for old in before.pictures:
        new, labels = by_contents[old.path.read_bytes()], [x for x in old.labels if name != "yolo" or not x.crowd]
        assert new.split == old.split
        assert name == "yolo" or new.origin() == old.origin()
        assert [(x.class_name, x.crowd) for x in new.labels] == [(x.class_name, x.crowd) for x in labels]
        tolerance = 0.5 if name == "voc" else 1e-4
        np.testing.assert_allclose([x.corners for x in new.labels], [x.corners for x in labels], 0, tolerance)

    export(work / "two", work / "second", name)
    assert contents(work / "second") == contents(work / "first")


def test_independent_readers_agree_on_the_boxes(project, tmp_path):
    outs = {name: export(project.folder, tmp_path, name)[0] for name in ("coco", *FOLDERS)}
    names = yaml.safe_load((outs["yolo"] / "data.yaml").read_text())["names"]
    as_yolo = [
        AnnotationSet.from_yolo_v5(folder, image_folder=outs["yolo"] / "images" / folder.name)
        for folder in (outs["yolo"] / "labels").iterdir()
    ]
    readings = [
        ([AnnotationSet.from_coco(outs["coco"])], 0, 1e-4),
        ([each.map_labels({str(k): name for k, name in names.items()}) for each in as_yolo], 0, 1e-4),
        ([AnnotationSet.from_labelme(outs["labelme"] / split) for split in ("train", "val")], 0, 1e-4),
        ([AnnotationSet.from_pascal_voc(outs["voc"] / "Annotations")], (1, 1, 0, 0), 0.5),
    ]
    expected = [(2, 4, 22, 14), (30.1, 20.2, 45.4, 36.6)]
    for parts, origin, tolerance in readings:
        images = [image for part in parts for image in part]
        assert sorted(image.image_id for image in images) == [f"img{number}.jpg" for number in range(4)]
        for image in images:
            assert [box.label for box in image.boxes] == ["crab", "urchin"]
            np.testing.assert_allclose(np.subtract([box.ltrb for box in image.boxes], origin), expected, 0, tolerance)
    assert [each["bbox"] for each in COCO(outs["coco"]).imgToAnns[10]] == [[2, 4, 20, 10], [30.1, 20.2, 15.3, 16.4]]


def test_one_split_of_yolo_still_has_the_keys_that_ultralytics_needs(project, tmp_path):
    out, _ = export(project.folder, tmp_path, "yolo", split="val")
    config = yaml.safe_load((out / "data.yaml").read_text())
    assert all((out / config[key]).is_dir() for key in ("train", "val"))
    assert {picture.split for picture in read(out).pictures} == {"val"}


@pytest.mark.parametrize("name", ["csv", "viame"])
def test_a_formula_stays_text(tmp_path, name):
    document = coco_document()
    document["categories"][0]["name"] = "=1+1"
    imported(tmp_path / "p", write_coco(tmp_path / "data" / "labels.json", document))
    out, _ = export(tmp_path / "p", tmp_path, name)
    cells = {cell for row in csv.reader(out.read_text("utf-8").splitlines()) for cell in row}
    assert "'=1+1" in cells
    assert "=1+1" not in cells


def test_viame_keeps_tracks_lengths_and_tokens(tmp_path):
    rows = ["7,a.jpg,0,2.0,4.0,22.0,14.0,1,31.5,cod,1,(atr) sex f", "7,b.jpg,1,3.0,4.0,22.0,14.0,1,-1,cod,1"]
    write_image(tmp_path / "data" / "a.jpg"), write_image(tmp_path / "data" / "b.jpg")
    imported(tmp_path / "p", write(tmp_path / "data" / "tracks.csv", "\n".join(rows)))
    out, _ = export(tmp_path / "p", tmp_path / "data", "viame")
    assert [line for line in out.read_text().splitlines() if line[0] != "#"] == rows


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_a_turned_image_is_exported_upright(tmp_path, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    image = write_image(tmp_path / "data" / f"a{suffix}", exif=exif)
    write(image.with_suffix(".txt"), "0 .5 .25 .5 .25")
    imported(tmp_path / "p", image.parent)
    (picture,) = read(export(tmp_path / "p", tmp_path, "voc")[0]).pictures
    assert boxes(picture) == [("class 0", (12, 8, 36, 24))]
    with Image.open(picture.path) as copy:
        assert (copy.size, copy.getexif().get(ExifTags.Base.Orientation, 1)) == ((48, 64), 1)
        assert np.abs(np.asarray(copy, int) - read_image(image)[0]).mean() < 8


def test_what_a_format_cannot_hold_is_counted(tmp_path):
    document = coco_document()
    document["annotations"][0] |= {"iscrowd": 1}
    document["annotations"][1] |= {"segmentation": [[31, 21, 40, 21, 40, 30]]}
    document["images"][0]["scene"] = 4
    imported(tmp_path / "p", write_coco(tmp_path / "data" / "labels.json", document))
    imported(tmp_path / "p", write_image(tmp_path / "new.jpg"))
    reports = {name: export(tmp_path / "p", tmp_path, name)[1] for name in FORMATS}
    assert reports["coco"].endswith("Not in this COCO export: 1 unlabelled image.")
    assert all("“segmentation” of 1 box" in reports[name] for name in FORMATS if name != "coco")
    assert "fractions of a pixel of 4 boxes" in reports["voc"]
    for phrase in ("and 7 boxes", "1 box marked as crowd", "the group of 1 image"):
        assert phrase in reports["yolo"]


@pytest.mark.parametrize("name", FORMATS)
def test_a_missing_image_is_reported(project, tmp_path, name):
    (tmp_path / "data" / "img2.jpg").unlink()
    out, report = export(project.folder, tmp_path, name)
    assert "img2.jpg" in report
    assert len(read(out).pictures) == 3


@pytest.mark.parametrize("name", FORMATS)
def test_overwriting_must_be_asked_for_and_leaves_only_what_others_wrote(project, tmp_path, name):
    out = tmp_path / "out"
    export_labels(Monitor(), project.folder, out, "yolo")
    write(out / "labels" / "train.cache", "theirs")
    before = contents(out)
    with pytest.raises(UserError, match="--overwrite"):
        export_labels(Monitor(), project.folder, out, name, "val")
    assert contents(out) == before
    export_labels(Monitor(), project.folder, out, name, "val", overwrite=True)
    export_labels(Monitor(), project.folder, tmp_path / "fresh", name, "val")
    assert contents(out) == contents(tmp_path / "fresh") | {"labels/train.cache": b"theirs"}
    assert {path.name for path in tmp_path.iterdir()} == {"data", "project", "out", "fresh"}


def test_a_folder_of_other_files_takes_label_files_but_is_never_replaced(project, tmp_path):
    write(tmp_path / "mine" / "test.json", "mine")
    with pytest.raises(UserError, match="other files"):
        export_labels(Monitor(), project.folder, tmp_path / "mine", "voc", overwrite=True)
    assert "test.json is not part" in str(export_labels(Monitor(), project.folder, tmp_path / "mine"))
    assert contents(tmp_path / "mine").keys() == {"train.json", "val.json", "test.json"}
    with pytest.raises(UserError, match=r"not to out\.json"):
        export_labels(Monitor(), project.folder, tmp_path / "out.json", "csv")


@pytest.mark.parametrize("name", FOLDERS)
def test_an_export_that_became_a_source_is_never_written_over(project, tmp_path, name):
    out, _ = export(project.folder, tmp_path, name)
    assert all(path.stat().st_nlink == 1 for path in out.rglob("*.jpg"))
    imported(tmp_path / "second", out)
    before = contents(out)
    with pytest.raises(UserError, match="never changed"):
        export(tmp_path / "second", tmp_path, name, overwrite=True)
    for sheet in out.rglob("img0.json"):
        with pytest.raises(UserError, match="never changed"):
            export_labels(Monitor(), tmp_path / "second", sheet, overwrite=True)
    assert contents(out) == before


@pytest.mark.parametrize("name", FORMATS)
def test_a_cancelled_export_changes_nothing(project, tmp_path, name):
    export(project.folder, tmp_path / "out", name, split="val")
    before, answers = contents(tmp_path / "out"), iter([False, False, False] if name in FOLDERS else [False])
    (out,) = (tmp_path / "out").iterdir()
    with pytest.raises(Cancelled):
        export_labels(Monitor(should_stop=lambda: next(answers, True)), project.folder, out, name, overwrite=True)
    assert contents(tmp_path / "out") == before


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_export_leaves_the_earlier_one_whole_and_the_next_clears_up(project, tmp_path):
    out, _ = export(project.folder, tmp_path / "out", "voc", split="val")
    before = contents(out)
    script = (
        "import os, sys; from pathlib import Path; from core.events import Monitor\n"
        "from core.jobs.exporting import export_labels\n"
        "project, out = map(Path, sys.argv[1:])\n"
        "stop = lambda: any(out.parent.glob('.*/Annotations/*')) and os.kill(os.getpid(), 9)\n"
        "export_labels(Monitor(should_stop=stop), project, out, 'voc', overwrite=True)"
    )
    assert subprocess.run([sys.executable, "-c", script, project.folder, out], check=False).returncode == -9
    assert contents(out) == before
    export(project.folder, out.parent, "voc", overwrite=True)
    assert list(out.parent.iterdir()) == [out]
