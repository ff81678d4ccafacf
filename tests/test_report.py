import base64
import io
import json
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from builders import coco_document, imported, write_coco
from PIL import Image

from core.analysis.charts import Chart, Panel, Series, Style
from core.errors import UserError
from core.events import Monitor, Notice
from core.jobs.adopting import adopt_predictions
from core.jobs.analysing.figures import save_chart
from core.jobs.evaluating import evaluate
from core.jobs.reporting import crops
from core.jobs.reporting.job import write_report
from core.jobs.reporting.label_problems import MOST_PICTURED
from core.jobs.reporting.page import MOST_IMPORT_PROBLEMS, without_folders
from core.project import classes, edits, history, review
from core.project.corrections import Action, corrections
from core.project.past_runs import usable_run
from core.project.queue import ReviewQueue
from core.project.store import Project, State, StoredImage

CRAB, URCHIN = 1, 2


class Page(HTMLParser):
    """A report as its reader meets it."""

    def __init__(self, folder, monitor=None):
        super().__init__()
        out = folder.parent / "report.html"
        write_report(monitor or Monitor(), folder, out, device="cpu", overwrite=True)
        self.source, self.tags, self.text = out.read_text("utf-8"), [], ""
        self.feed(self.source)
        self.text = " ".join(self.text.split())
        self.pictures = [attributes for tag, attributes in self.tags if tag == "img"]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def table(self, caption):
        """The cells of each row, by its heading."""
        body = re.search(rf"<caption>{caption}.*?<tbody>(.*?)</tbody>", self.source, re.DOTALL)[1]
        rows = (re.findall(r"<t[hd][^>]*>(.*?)</t[hd]>", row) for row in body.strip().splitlines() if row)
        return {heading: cells for heading, *cells in rows}

    def alts(self, start):
        return [picture["alt"] for picture in self.pictures if picture["alt"].startswith(start)]

    def chart_texts(self):
        charts = (picture["src"].split(",")[1] for picture in self.pictures if "svg" in picture["src"][:20])
        return {text for chart in charts for text in ElementTree.fromstring(base64.b64decode(chart)).itertext()}


def change(project, function, *arguments):
    with history.editing(project, "a change", None if function is classes.merge else 1) as edit:
        return function(edit, *arguments)


def adopt_labels(folder, document):
    """As the predictions of a detector that agrees with every label."""
    found = document | {"annotations": [each | {"score": 0.95} for each in document["annotations"]]}
    (folder.parent / "peer.json").write_text(json.dumps(found))
    adopt_predictions(Monitor(), folder, folder.parent / "peer.json")


def test_a_reviewed_run_is_told_in_one_file(trained, tmp_path):
    with Project(trained) as project:
        run = usable_run(project)
        suspects = ReviewQueue(project, run.suspects()).undecided()
        for suspect in suspects[:3]:
            change(project, review.accept, suspect)
        for suspect in suspects[3:5]:
            change(project, review.keep, suspect)
        queue, data = ReviewQueue(project, run.suspects()), project.summary()
        q, splits = (
            run.q_matrix(),
            [project.image(each.image_id).split for each in queue.undecided() if each.score >= 0.5],
        )
    page, scores = Page(trained), evaluate(Monitor(), trained)

    assert "synthetic sample" in page.text
    assert page.table("Images")["Images"] == [*map(str, data["splits"].values()), "60"]
    *by_split, boxes = map(int, page.table("Images")["All labels"])
    assert sum(by_split) == boxes == data["boxes"]
    assert page.table("This run")["All"] == list(map(str, [len(suspects), 3, 2, len(suspects) - 5, queue.likely.sum()]))
    assert f"against labels with {splits.count(scores.split)} likely error" in page.text
    assert str(queue.outlook()) in page.text
    assert len(page.alts("Before")) == len(page.alts("After")) == 3
    assert queue.undecided()[0].reason in page.text
    assert {name: cells[0] for name, cells in page.table("AP on").items()} == {
        name: f"{ap50:.1f}" for name, ap50 in (scores.ap50_by_class | {"Mean of the classes": scores.ap50}).items()
    }
    assert [cells[2:4] for cells in page.table("Rounds").values()] == [
        [f"{each.error:.3f}", f"{each.alpha:.2f}"] for each in run.rounds
    ]
    assert list(page.table("Picks")) == [f"Round {pick.round}" for pick in run.picks]
    assert np.array(list(page.table("Q between").values()), float) == pytest.approx(q, abs=0.0051)
    assert re.search(r"swipenet train PROJECT --epochs 12 --seed 0 .*--necma-rounds 2 .*--fresh", page.text)

    assert all(picture["src"].startswith("data:image/") and picture["alt"] for picture in page.pictures)
    assert all(attributes.get("href", "#").startswith("#") for _, attributes in page.tags)
    assert not re.search(r"<script|<link|url\(|@import", page.source)
    assert str(tmp_path) not in page.source


def test_an_unfinished_round_with_merged_and_dropped_classes_and_lost_images(trained):
    with Project(trained) as project:
        project.db.execute("DELETE FROM rounds WHERE number > 1")
        picks = [{"round": 1, "ap50": 0.5, "diversity": 0.0, "weight": 1.0}]
        project.db.execute("UPDATE runs SET finished = 0, picks = ?", (json.dumps(picks),))
        (merged, merged_name), (dropped, dropped_name), (kept, _), *_ = project.classes().items()
        change(project, classes.merge, merged, kept, Monitor())
        change(project, classes.merge, dropped, classes.DROPPED, Monitor())
    shutil.rmtree(trained / "synthetic-sample")
    events = []
    page = Page(trained, Monitor(events.append))
    assert "This run is unfinished" in page.text
    assert "round 1 alone" in page.text
    assert "No label has been corrected" in page.text
    assert merged_name not in page.text
    assert dropped_name not in page.text
    assert "Mean of the classes" in page.table("AP on")
    assert "The image cannot be read" in page.text
    assert any(isinstance(event, Notice) and "missing" in event.text for event in events)


def test_users_text_stays_text_and_paths_stay_behind(tmp_path):
    names, folder, document = ["<b>&", "$x$ =1+1 海胆"], tmp_path / "project", coco_document(prefix="<u>")
    for category, name in zip(document["categories"], names, strict=True):
        category["name"] = name
    labels = write_coco(tmp_path / "my dives" / "labels.json", document)
    lost = [{"id": 50 + number, "file_name": f"lost{number}.jpg"} for number in range(MOST_IMPORT_PROBLEMS + 5)]
    labels.write_text(json.dumps(document | {"images": document["images"] + lost}))
    imported(folder, labels, split="test")
    adopt_labels(folder, document)
    with Project(folder) as project:
        change(project, edits.set_state, 1, State.FLAGGED)
        change(project, edits.set_note, "objects", 1, f"<script>see {labels}")
    page = Page(folder)
    assert list(page.table("Images")) == ["Images", "&lt;b&gt;&amp;", names[1], "All labels"]
    assert "Note: <script>see labels.json" in page.text
    assert page.alts("Now") == ["Now: <b>&, in <u>0.jpg"]
    assert not {"b", "u", "script"} & {tag for tag, _ in page.tags}
    assert set(names) <= page.chart_texts()
    assert page.table("Labels in rows")[names[1]] == ["0", "4", "0"]
    assert page.text.count("the image file is missing") == MOST_IMPORT_PROBLEMS
    assert "25 problems" in page.text
    assert "my dives" not in page.source
    assert "there is no ensemble" in page.text
    assert "synthetic" not in page.text


def test_earlier_fixes_all_count_and_a_few_of_each_sort_are_shown(project):
    change(project, edits.relabel_object, 1, URCHIN)
    for left in range(MOST_PICTURED + 3):
        change(project, edits.add_object, 2, CRAB, (left, 30, left + 9, 40))
    adopt_labels(project.folder, coco_document())
    for image_id in project.images():
        change(project, edits.verify_image, image_id)
    project.db.execute("DELETE FROM pieces WHERE name LIKE 'suspects%'")
    page = Page(project.folder)
    assert "This run suspects no label" in page.text
    assert page.table("Corrections") == {"Class changed": ["1"], "Label added": ["15"], "All": ["16"]}
    assert len(page.alts("After")) == MOST_PICTURED
    assert "Before: crab, in img0.jpg" in page.alts("Before")
    assert "After: urchin, in img0.jpg" in page.alts("After")


def test_a_run_that_cannot_be_scored_still_gets_a_report(project):
    adopt_labels(project.folder, coco_document())
    for object_id in range(1, 9):
        change(project, edits.delete_object, object_id)
    page = Page(project.folder)
    assert "could not be measured. The val split has no labels" in page.text
    assert page.table("Corrections")["Label deleted"] == ["8"]


def test_a_label_counts_once_by_what_became_of_it(project):
    first = project.find_object(1).corners
    change(project, edits.move_object, 1, (3, 3, 20, 20))
    change(project, edits.relabel_object, 1, URCHIN)
    change(project, edits.move_object, 3, (3, 3, 20, 20))
    change(project, edits.delete_object, 3)
    change(project, edits.move_object, 5, (2, 4, 22, 18))
    change(project, edits.delete_object, change(project, edits.add_object, 1, CRAB, (1, 1, 9, 9)))
    change(project, edits.relabel_object, 2, CRAB)
    change(project, edits.relabel_object, 2, URCHIN)
    change(project, edits.set_state, 4, State.VERIFIED)
    change(project, edits.delete_object, 6)
    history.undo(project)
    assert [(each.object_id, each.action, each.before, each.after) for each in corrections(project)] == [
        (5, Action.MOVED, (CRAB, first), (CRAB, (2, 4, 22, 18))),
        (3, Action.DELETED, (CRAB, first), None),
        (1, Action.RELABELLED, (CRAB, first), (URCHIN, (3, 3, 20, 20))),
    ]
    change(project, classes.merge, CRAB, URCHIN, Monitor())
    assert [each.action for each in corrections(project)] == [Action.MOVED, Action.DELETED, Action.MOVED]
    change(project, classes.merge, URCHIN, classes.DROPPED, Monitor())
    assert [each.object_id for each in corrections(project)] == [3]


def test_labelling_a_bare_image_is_no_correction_until_a_run_has_seen_it(project):
    project.db.executescript(
        "DELETE FROM objects WHERE image_id = 1; UPDATE images SET status = 'unlabelled' WHERE id = 1"
    )
    drawn = change(project, edits.add_object, 1, CRAB, (1, 1, 9, 9))
    change(project, edits.move_object, drawn, (2, 2, 9, 9))
    assert not list(corrections(project))
    adopt_labels(project.folder, coco_document())
    project.db.executescript("UPDATE edits SET made_at = '2020-01-01'; UPDATE runs SET started_at = '2020-01-02'")
    change(project, edits.relabel_object, drawn, URCHIN)
    assert [(each.action, each.before) for each in corrections(project)] == [(Action.RELABELLED, (CRAB, (2, 2, 9, 9)))]


def test_boxes_lie_on_their_animals_in_an_image_decoded_once_and_small(project, monkeypatch):
    picture, animals = Image.new("RGB", (4000, 2000)), [(100, 1300, 900, 1900), (3000, 200, 3600, 1000)]
    for corners in animals:
        picture.paste("white", corners)
    picture.save(project.image(1).path)
    project.db.execute("UPDATE images SET width = 4000, height = 2000 WHERE id = 1")
    decoded, decode = [], StoredImage.pixels

    def watched(*arguments, **options):
        decoded.append(decode(*arguments, **options))
        return decoded[-1]

    monkeypatch.setattr(StoredImage, "pixels", watched)
    cut = crops.cut_out(project, [crops.Focus(1, None, [corners]) for corners in animals], Monitor())
    assert [pixels.shape for pixels in decoded] == [(500, 1000, 3)]
    for crop, corners in zip(cut, animals, strict=True):
        shown = Image.open(io.BytesIO(crop.jpeg)).convert("L").point(lambda level: level > 127)
        left, top, right, bottom = 100 * np.array(shown.getbbox()) / (shown.size * 2)
        assert crop.place(corners) == pytest.approx([left, top, right - left, bottom - top], abs=1)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/home/ana/Dive 7 (north)/a.json, line 3: bad", "a.json, line 3: bad"),
        (
            "/data/12:30/a.jpg is already listed in /home/ana b/x.json; skipped",
            "a.jpg is already listed in x.json; skipped",
        ),
        (r"C:\Users\Ana B\a.jpg is not in \\nas\dives\b.json", "a.jpg is not in b.json"),
        ("../../home/ana/a.jpg", "a.jpg"),
        (r"denied: 'C:\\Users\\ana\\a.jpg'", "denied: 'a.jpg'"),
        ("images/dive 7/a.jpg: crab / lobster / eel, 1/2/2026", "images/dive 7/a.jpg: crab / lobster / eel, 1/2/2026"),
    ],
)
def test_paths_that_tell_of_the_machine_lose_their_folders(text, shown):
    assert without_folders(text) == shown


def test_no_file_is_written_over_unasked_or_under_another_suffix(project, tmp_path):
    (tmp_path / "old.html").write_text("mine")
    for name, cause in (("old.html", "exists"), ("new.pdf", "must end in .html"), ("new.html", "Train first")):
        with pytest.raises(UserError, match=cause):
            write_report(Monitor(), project.folder, tmp_path / name)
    assert (tmp_path / "old.html").read_text() == "mine"
    assert not list(tmp_path.glob("*new*"))


def test_the_job_is_light_to_import():
    code = "import sys, core.jobs.reporting.job; print(*{'matplotlib', 'jinja2', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_a_chart_is_saved_with_names_that_are_no_formulas(tmp_path):
    name = r"$\crab$"
    panels = [Panel("", Style.BARS, "", "", [Series(name, [3])], [name])]
    save_chart(Chart("counts", "Counts", "By class.", panels), name, tmp_path / "new" / "counts.png")
    assert Image.open(tmp_path / "new" / "counts.png").format == "PNG"
