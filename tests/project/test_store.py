import json
import sqlite3
from contextlib import closing

import pytest
from builders import coco_document, imported, write_coco, write_image
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO

from core.analysis.suspects import Kind, Suspect
from core.errors import UserError
from core.events import Monitor
from core.jobs.exporting import export_labels
from core.project import edits, history, schema
from core.project.runs import Run
from core.project.store import FILE_NAME, Project, State


def contents(project):
    return [[tuple(row) for row in project.db.execute(f"SELECT * FROM {table}")] for table in ("images", "objects")]


def change(project, function, *arguments):
    with history.editing(project, "test", 1) as edit:
        return function(edit, *arguments)


def exported(project, path, **options):
    export_labels(Monitor(), project.folder, path, **options)
    return json.loads(path.read_text())


EDITS = st.one_of(
    st.tuples(st.just(edits.add_object), st.integers(1, 4), st.integers(1, 2), st.just((1, 2, 30, 40))),
    st.tuples(st.just(edits.move_object), st.integers(1, 9), st.sampled_from([(5, 5, 9.25, 9), (70, 9, 3, 0)])),
    st.tuples(st.just(edits.relabel_object), st.integers(1, 9), st.integers(1, 2)),
    st.tuples(st.just(edits.set_state), st.integers(1, 9), st.sampled_from(State)),
    st.tuples(st.just(edits.delete_object), st.integers(1, 9)),
    st.tuples(st.just(edits.verify_image), st.integers(1, 4)),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(st.lists(EDITS, min_size=1, max_size=8))
def test_any_edits_undo_and_redo_exactly_across_restarts(project, steps):
    before = contents(project)
    with history.editing(project, "start", 1) as edit:
        edit.update("images", 1, name="marker")
    for step in steps:
        change(project, *step)
    after = contents(project)
    with Project(project.folder) as reopened:
        for replay, expected in ((history.undo, before), (history.redo, after), (history.undo, before)):
            while replay(reopened):
                pass
            assert contents(reopened) == expected


def test_ids_are_never_reused_and_a_new_edit_ends_redo(project):
    first = change(project, edits.add_object, 1, 1, (0, 0, 5, 5))
    history.undo(project)
    assert change(project, edits.add_object, 1, 1, (0, 0, 5, 5)) > first
    assert history.redo(project) is None


def test_a_failed_edit_changes_nothing(project):
    before = contents(project), project.revision
    with pytest.raises(UserError, match="area"), history.editing(project, "two things", 1) as edit:
        edits.delete_object(edit, 1)
        edits.move_object(edit, 2, (100, 100, 120, 120))
    assert (contents(project), project.revision) == before


def test_export_keeps_ids_boxes_and_other_fields_and_reads_back(tmp_path):
    document = coco_document()
    for annotation in document["annotations"][:2]:
        annotation |= {"segmentation": [[2, 4, 22, 4, 9, 14]], "note": "seen twice"}
    imported(tmp_path / "p", write_coco(tmp_path / "data" / "labels.json", document))
    with Project(tmp_path / "p") as project:
        change(project, edits.move_object, 1, (1, 1, 9, 9))
        change(project, edits.add_object, 2, 1, (0, 0, 5, 5))
        written = exported(project, tmp_path / "out" / "labels.json")
        summary = project.summary()
    annotations = COCO(tmp_path / "out" / "labels.json").anns
    assert written["categories"] == document["categories"]
    assert [image["file_name"] for image in written["images"]] == [image["file_name"] for image in document["images"]]
    for original in document["annotations"][1:]:
        assert annotations[original["id"]].items() >= original.items()
    assert (annotations[100]["bbox"], annotations[100]["note"]) == ([1, 1, 8, 8], "seen twice")
    assert "segmentation" not in annotations[100]
    assert annotations[108]["image_id"] == 11

    imported(tmp_path / "again", tmp_path / "out" / "labels.json")
    with Project(tmp_path / "again") as again:
        assert all(again.summary()[key] == summary[key] for key in ("images", "classes", "splits"))


def test_clashing_ids_are_renumbered_only_where_they_clash(project, tmp_path):
    imported(project.folder, write_coco(tmp_path / "more" / "test.json"))
    assert len({a["id"] for a in exported(project, tmp_path / "all.json")["annotations"]}) == 16
    assert [a["id"] for a in exported(project, tmp_path / "t.json", split="test")["annotations"]] == list(
        range(100, 108)
    )


def test_export_never_replaces_a_source_or_an_existing_file_unasked(project, tmp_path):
    with pytest.raises(UserError, match="source files"):
        exported(project, tmp_path / "data" / "labels.json", overwrite=True)
    (tmp_path / "mine.json").write_text("mine")
    with pytest.raises(UserError, match="exists"):
        exported(project, tmp_path / "mine.json")
    assert (tmp_path / "mine.json").read_text() == "mine"
    assert exported(project, tmp_path / "mine.json", overwrite=True)["images"]


def test_importing_again_keeps_edits_and_doubles_nothing(project, tmp_path):
    change(project, edits.delete_object, 1)
    before = contents(project)
    assert imported(project.folder, tmp_path / "data").added.known_images == 4
    assert contents(project) == before


def test_labels_can_follow_their_images(tmp_path):
    write_image(tmp_path / "data" / "img0.jpg")
    imported(tmp_path / "p", tmp_path / "data")
    imported(tmp_path / "p", write_coco(tmp_path / "data" / "labels.json"))
    with Project(tmp_path / "p") as project:
        assert [project.summary()[key] for key in ("images", "boxes", "unlabelled_images")] == [4, 8, 0]


def test_validation_is_held_out_by_scene_until_the_real_one_arrives(tmp_path):
    document = coco_document(40)
    for number, image in enumerate(document["images"]):
        image["scene"] = number % 13
    imported(tmp_path / "p", write_coco(tmp_path / "train.json", document))
    with Project(tmp_path / "p") as project:
        images = exported(project, tmp_path / "out.json")["images"]
        train, val = ({image["scene"] for image in images if image["split"] == split} for split in ("train", "val"))
        assert len(val) == 2
        assert not train & val
        imported(project.folder, write_coco(tmp_path / "val.json", coco_document(3, "v")))
        assert project.summary()["splits"] == {"train": 40, "val": 3}


def test_a_failed_import_leaves_no_project_and_a_used_folder_is_refused(tmp_path):
    (tmp_path / "bad.json").write_text('{"images": [')
    with pytest.raises(UserError, match="not valid JSON"):
        imported(tmp_path / "p", tmp_path / "bad.json")
    assert not (tmp_path / "p").exists()
    with pytest.raises(UserError, match="not a project"):
        imported(tmp_path, write_coco(tmp_path / "labels.json"))


def test_a_project_of_the_first_schema_is_migrated(tmp_path):
    suspects = [Suspect(Kind.CLASS, score, 1, 1, 1, (0, 0, 5, 5), "Why.", 1, (0, 0, 5, 5)) for score in (0.9, 0.4)]
    with closing(sqlite3.connect(tmp_path / FILE_NAME, isolation_level=None)) as db:
        db.executescript(f"{schema.STEPS[0]}; PRAGMA application_id = {schema.APPLICATION_ID}; PRAGMA user_version = 1")
        db.execute("INSERT INTO classes (name) VALUES ('crab')")
        db.execute("""INSERT INTO runs (revision, settings, model) VALUES (0, '{}', '{"trunk": "a"}')""")
        for rank in (1, 0):
            db.execute("INSERT INTO suspects VALUES (1, ?, ?)", (rank, json.dumps(vars(suspects[rank]))))
    with Project(tmp_path) as migrated:
        run = Run(migrated, 1)
        assert list(run.suspects()) == suspects
    assert (run.imported, run.model) == (None, {"trunk": "a", "profile": "fast", "detector": "swipenet"})


def test_newer_foreign_and_damaged_files_are_refused_untouched(project, tmp_path):
    project.db.execute("PRAGMA user_version = 99")
    project.close()
    for name in ("foreign", "damaged"):
        (tmp_path / name).mkdir()
    foreign = sqlite3.connect(tmp_path / "foreign" / FILE_NAME)
    foreign.execute("CREATE TABLE t (x)")
    foreign.close()
    (tmp_path / "damaged" / FILE_NAME).write_bytes(b"junk" * 100)
    for name, cause in (("project", "newer version"), ("foreign", "another program"), ("damaged", "not a database")):
        before = (tmp_path / name / FILE_NAME).read_bytes()
        with pytest.raises(UserError, match=cause):
            Project(tmp_path / name)
        assert (tmp_path / name / FILE_NAME).read_bytes() == before
