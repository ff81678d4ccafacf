"""Kills, full disks, read-only folders, and projects of other versions."""

import json
import os
import resource
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from kept_projects import contents

from core.errors import UserError
from core.events import Monitor
from core.jobs.exporting import export_labels
from core.jobs.process import outcome_of
from core.project import edits, history, schema
from core.project.store import FILE_NAME, Project

ROOT = Path(__file__).parents[1]


def test_kills_lose_nothing():
    done = subprocess.run([sys.executable, ROOT / "benchmarks" / "kills.py", "--kills", "4"], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@contextmanager
def files_no_larger_than(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_writes_that_the_disk_refuses_change_nothing_and_can_be_tried_again(project, tmp_path):
    def edit(monitor):
        with history.editing(project, "note", 1) as change:
            edits.set_note(change, "images", 1, "x" * 10**6)

    def export(monitor):
        export_labels(monitor, project.folder, tmp_path / "out" / "labels.json", overwrite=True)

    export(Monitor())
    before = (tmp_path / "out" / "labels.json").read_bytes()
    with files_no_larger_than(300):
        failures = [outcome_of(job, Monitor()) for job in (edit, export)]
    assert [each.worth_retrying for each in failures] == [True, True]
    assert "is full" in failures[0].message
    assert failures[1].message.endswith("labels.json: File too large.")
    assert [path.read_bytes() for path in (tmp_path / "out").iterdir()] == [before]
    assert project.image(1).note is None
    edit(Monitor())
    assert project.image(1).note


def test_a_read_only_folder_is_named_as_the_cause(project):
    project.close()
    with tempfile.TemporaryDirectory() as outer:
        folder = shutil.copytree(project.folder, Path(outer, "p"))
        for path in (Path(outer), folder):
            path.chmod(0o555)
        own = os.geteuid()
        os.seteuid(own or 65534)  # root may write anywhere
        try:
            with pytest.raises(UserError, match="read-only"):
                Project(folder)
        finally:
            os.seteuid(own)


def test_an_older_project_is_backed_up_and_migrated_once_however_many_open_it(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE_NAME, isolation_level=None)) as db:
        db.executescript(f"{schema.STEPS[0]}; PRAGMA application_id = {schema.APPLICATION_ID}; PRAGMA user_version = 1")
        db.executescript("PRAGMA journal_mode = WAL; INSERT INTO classes (name) VALUES ('crab')")

    def classes(_):
        with Project(tmp_path) as project:
            return project.classes(), project.value("PRAGMA user_version")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(classes, range(4))) == [({1: "crab"}, len(schema.STEPS))] * 4
    (backup,) = (tmp_path / "backups").iterdir()
    with closing(sqlite3.connect(backup)) as db:
        assert db.execute("SELECT name, user_version FROM classes, pragma_user_version").fetchall() == [("crab", 1)]


@pytest.mark.parametrize("archive", sorted(ROOT.glob("tests/fixtures/project-*.zip")), ids=lambda path: path.stem)
def test_every_kept_project_opens_whole(archive, tmp_path, exact):
    shutil.unpack_archive(archive, tmp_path)
    then, now = json.loads((tmp_path / "contents.json").read_text()), contents(tmp_path / "project")
    assert now.pop("scores") == pytest.approx(then.pop("scores"), abs=0.02)
    assert now == then


def test_a_project_of_this_version_is_kept():
    assert (ROOT / "tests" / "fixtures" / f"project-{len(schema.STEPS)}.zip").exists()
