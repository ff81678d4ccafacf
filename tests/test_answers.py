"""Counts, video prediction, and another project's model."""

import csv
import json
import os
from collections import Counter

import numpy as np
import pytest
from builders import imported
from PIL import Image, ImageColor
from videos import write_video

from core.analysis import charts, counting
from core.boxes import Boxes
from core.errors import Cancelled, UserError
from core.events import Monitor, Notice
from core.formats.footage import Footage, recording
from core.jobs.borrowing import borrow_model
from core.jobs.surveying.counting import count
from core.jobs.surveying.detecting import Method
from core.jobs.surveying.predicting import predict
from core.jobs.thresholds import thresholds
from core.project import edits, history
from core.project.past_runs import usable_run
from core.project.store import Project
from core.project.suggestions import suggestions

CPU = Method(device="cpu")


def table(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_the_threshold_parts_hits_from_false_alarms():
    scores = np.array([0.9, 0.8, 0.7, 0.6, 0.4, 0.3, 0.2])
    assert counting.best_threshold(scores, np.array([1, 1, 0, 1, 0, 0, 0], bool), 4) == 0.5  # F1 is 6/8 there
    assert counting.best_threshold(scores, np.ones(7, bool), 9) == 0.15
    assert counting.best_threshold(scores, np.zeros(7, bool), 4) == counting.UNCALIBRATED


def test_an_animal_seen_as_two_classes_counts_once_and_each_class_has_its_own_threshold():
    corners = [(0, 0, 10, 10), (0, 0, 10, 11), (20, 0, 30, 10), (40, 0, 50, 10), (0, 0, 10, 10)]
    found = Boxes.of(corners, [2, 5, 2, 5, 5], [7, 7, 7, 7, 9], [0.8, 0.6, 0.4, 0.4, 0.3])
    animals = counting.counted_among(found, {2: 0.5, 5: 0.3})
    assert counting.tally(animals, np.array([7, 8, 9]), np.array([2, 5])).tolist() == [[1, 1], [0, 0], [0, 1]]


def test_counts_follow_the_detections_except_on_verified_images(trained, tmp_path):
    with Project(trained) as project:
        project.db.execute("UPDATE classes SET name = '=' || id")
        with history.editing(project, "test", 1) as edit:
            for stored in project.objects_on(1)[1:]:
                edits.delete_object(edit, stored.id)
            edits.verify_image(edit, 1)
        labels, names = project.summary()["boxes"], project.classes().values()
    census = count(Monitor(), trained, [], tmp_path / "counts.csv", CPU)
    first, *others = table(tmp_path / "counts.csv")
    assert (first["counted_from"], sum(int(first[f"'{name}"]) for name in names)) == ("labels", 1)
    assert (len(others), {row["counted_from"] for row in others}) == (59, {"detections"})
    assert census.counts.sum() == pytest.approx(labels, rel=0.25)
    painted = {colour[:3] for count, colour in Image.open(tmp_path / "counts-plot.png").getcolors(10**6) if count > 999}
    assert {ImageColor.getrgb(charts.on_white(colour)) for colour in charts.COLOURS[: len(names)]} <= painted
    with pytest.raises(UserError, match="exists"):
        count(Monitor(), trained, [], tmp_path / "counts.csv", CPU)
    assert count(Monitor(), trained, [], tmp_path / "labels.csv", CPU, from_labels=True).counts.sum() == labels


def test_a_video_gives_detections_an_annotated_copy_and_maxn_with_its_frame(trained, tmp_path):
    with Project(trained) as project:
        run, names = usable_run(project), project.classes()
        animals = counting.counted_among(run.fused(list(project.images())), thresholds(run, Monitor()))
        (busiest, most), *_, (emptiest, _) = Counter(animals.image_ids.tolist()).most_common()
        frames = [project.image(busiest if number == 6 else emptiest).pixels() for number in range(10)]
    video = write_video(tmp_path / "dive.mp4", frames, rate=5)
    census = count(Monitor(), trained, [video], tmp_path / "counts.csv", CPU)
    assert census.counts[6].sum() == pytest.approx(most, abs=1)
    peak = max(table(tmp_path / "counts-maxn.csv"), key=lambda row: int(row["maxn"]))
    assert [peak[key] for key in ("video", "frame", "time", "frames_counted")] == ["dive.mp4", "6", "1.2", "10"]
    assert int(peak["maxn"]) == census.counts[:, list(names.values()).index(peak["class"])].max()

    method = Method(device="cpu", rate=2.5)
    predict(Monitor(), trained, [video], tmp_path / "found.json", method, annotated=tmp_path / "copy.mp4")
    images = json.loads((tmp_path / "found.json").read_text())["images"]
    assert [(image["frame"], image["time"]) for image in images] == [(n, n / 5) for n in range(0, 10, 2)]
    copy = list(Footage(tmp_path / "copy.mp4").frames(np.inf, (), lambda: None))
    assert [frame.time for frame in copy] == [image["time"] for image in images]
    painted = [np.mean(abs(frame.pixels().astype(int) - frames[2 * frame.number]) > 60) for frame in copy]
    assert np.argmax(painted) == 3
    with pytest.raises(UserError, match="never changed"):
        predict(Monitor(), trained, [video], tmp_path / "x.json", CPU, annotated=video, overwrite=True)


def test_a_cancelled_copy_of_a_video_leaves_no_folder(tmp_path):
    def record():
        with recording(tmp_path / "new" / "videos" / "copy.mp4", 5) as add:
            add(np.zeros((32, 32, 3), np.uint8), 0)
            raise Cancelled

    with pytest.raises(Cancelled):
        record()
    assert not list(tmp_path.iterdir())


def test_an_image_that_fails_only_when_decoded_is_reported_and_is_not_empty_water(trained, tmp_path):
    (dive := tmp_path / "dive").mkdir()
    with Project(trained) as project:
        for name in ("a.jpg", "b.jpg"):
            Image.fromarray(project.image(1).pixels()).save(dive / name)
    os.truncate(dive / "a.jpg", 2000)
    events = []
    predict(Monitor(events.append), trained, [dive], tmp_path / "found.json", CPU)
    assert any("a.jpg: the image cannot be read" in each.text for each in events if isinstance(each, Notice))
    found = json.loads((tmp_path / "found.json").read_text())
    assert [(image["id"], image["file_name"]) for image in found["images"]] == [(1, "b.jpg")]
    assert {each["image_id"] for each in found["annotations"]} == {1}


def test_another_project_s_model_suggests_and_counts_where_there_is_no_label(trained, tmp_path):
    (tmp_path / "dive").mkdir()
    with Project(trained) as lender:
        names = list(lender.classes().values())
        for image_id in (1, 2):
            Image.fromarray(lender.image(image_id).pixels()).save(tmp_path / "dive" / f"{image_id}.png")
    imported(tmp_path / "p", tmp_path / "dive")
    with Project(tmp_path / "p") as project:
        project.db.execute("INSERT INTO classes (name) VALUES (?)", (names[-1].upper(),))
        borrow_model(Monitor(), project.folder, trained, CPU)
        assert list(project.classes().values()) == [names[-1].upper(), *names[:-1]]
        assert suggestions(project, usable_run(project).fused([1]), project.image(1), [])
        project.db.execute("INSERT INTO classes (name) VALUES ('never learnt')")
    here = count(Monitor(), tmp_path / "p", [], tmp_path / "here.csv", CPU)
    there = count(Monitor(), trained, [tmp_path / "p"], tmp_path / "there.csv", CPU)
    assert here.counts.any()
    assert "never learnt" not in here.class_names
    assert np.roll(here.counts, -1, axis=1).tolist() == there.counts.tolist()
