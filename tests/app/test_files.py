"""From files to answers through the window, with nothing lost."""

import shutil

from builders import coco_document, imported, write_coco
from driving import (
    answer_with,
    choose,
    click_cell,
    drag,
    message,
    name_file,
    offered,
    opened,
    press,
    previewed,
    push,
    settle,
    when_asked,
)
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox
from videos import write_video

from app.files.counts import CountsView
from app.files.results import CountDialog, ExportDialog
from app.label.tidying import DROP, TidyDialog
from core.events import Monitor
from core.jobs import keeping
from core.project import edits, history, places


def test_the_preview_names_a_problem_takes_the_remedy_and_writes_nothing_unasked(main, tmp_path):
    document = coco_document()
    document["categories"][0]["name"] = "<b>étrille"
    document["annotations"][0]["bbox"][2] = 0
    source = write_coco(tmp_path / "data" / "labels.json", document)
    source.write_text(source.read_text(), "latin-1")
    main.documents.open(source)
    dialog = previewed(main)
    assert "not utf-8" in dialog.summary.text()
    assert not dialog.go.isEnabled()
    QTest.keyClicks(dialog.encoding, "latin-1")
    QTest.keyClick(dialog.encoding, Qt.Key.Key_Return)
    previewed(main)
    assert "COCO: 4 images and 7 boxes" in dialog.summary.text()
    assert dialog.classes.cell(0).text() == "<b>étrille"
    assert "annotation 1" in dialog.problems.toPlainText()
    dialog.reject()
    assert main.studio is None
    assert not places.project_for(source).exists()


def test_a_video_is_imported_at_a_chosen_rate_labelled_and_counted(main, tmp_path):
    main.documents.open(video := write_video(tmp_path / "dive.mp4"))
    dialog = previewed(main)
    assert "about 3 frames" in dialog.summary.text()
    dialog.rate.setValue(2)
    assert "about 6 frames" in previewed(main).summary.text()
    push(dialog.go)
    session = main.studio.session
    session.project.db.execute("INSERT INTO classes (name) VALUES ('eel')")
    with history.editing(session.project, "test", 1) as edit:
        for image_id, left in ((2, 0), (4, 0), (4, 20)):
            edits.add_object(edit, image_id, 1, (left, 0, left + 9, 9))
    press(main, "Ctrl+K")
    push(main.findChild(CountDialog).go)
    peaks = main.findChild(CountsView).max_n
    assert [peaks.cell(0, column).text() for column in range(4)] == ["dive.mp4", "eel", "2", "15"]
    peaks.cellActivated.emit(0, 0)
    assert session.image.id == 4
    main.documents.open(video)
    assert previewed(main) is None
    assert len(main.studio.session.listing) == 6


def test_an_import_leads_to_its_twin_classes_and_its_near_duplicates(main, qtbot, tmp_path):
    for name, classes in (("train", ["crab", "urchin"]), ("val", ["Crab", "weed"])):
        document = coco_document(3, name)
        document["categories"] = [{"id": n, "name": each} for n, each in zip((3, 7), classes, strict=True)]
        write_coco(tmp_path / "data" / f"{name}.json", document)
    shutil.copy(tmp_path / "data" / "train0.jpg", tmp_path / "data" / "val0.jpg")
    session = opened(main, tmp_path / "data").session
    offered(qtbot, main, "Tidy the classes…")
    tidy = main.findChild(TidyDialog)
    push(tidy.merge_twins)
    click_cell(tidy.table, 3, DROP, tick=True)
    assert tidy.outcome.text() == "This leaves 2 classes, and deletes 3 boxes."
    push(tidy.go)
    assert session.project.summary()["classes"] == {"crab": 6, "urchin": 3}
    main.commands["duplicates"].trigger()
    offered(qtbot, main, "Regroup")
    assert session.project.summary()["splits"] == {"train": 4, "val": 2}
    press(main, "Ctrl+Z", "Ctrl+Z")
    assert (len(session.classes), session.project.summary()["splits"]) == (4, {"train": 3, "val": 3})


def test_an_export_asks_before_it_replaces_and_reads_back(main, qtbot, project, tmp_path):
    opened(main, project.folder)
    for again in (False, True):
        press(main, "Ctrl+E")
        dialog = next(each for each in main.findChildren(ExportDialog) if each.isVisible())
        choose(dialog.format, "VOC")
        dialog.out.setText(str(tmp_path / "out"))
        asked = []
        if again:
            when_asked(lambda box, asked=asked: (asked.append(box.text()), box.reject()))
        push(dialog.go)
        assert (len(asked), dialog.isVisible() if again else False) == (again, again)
        assert again or "fractions of a pixel of 4 boxes" in message(qtbot, main)
    assert imported(tmp_path / "again", tmp_path / "out").added.boxes == 8


def test_an_edit_waits_out_a_full_disk_and_is_lost_only_by_choice(main, project):
    studio = opened(main, project.folder)
    session, heard = studio.session, []

    def fill_disk():
        session.project.db.execute(f"PRAGMA max_page_count = {session.project.value('PRAGMA page_count')}")

    def try_again(box):
        heard.append((box.text(), project.image(1).note))
        QTest.keyClick(box, Qt.Key.Key_Escape)

    fill_disk()
    when_asked(try_again)
    assert session.edit("note", lambda edit: edits.set_note(edit, "images", 1, "x" * 10**6))
    assert [("is full" in said, note) for said, note in heard] == [(True, None)]
    assert len(project.image(1).note) == 10**6

    session.project.db.execute("PRAGMA query_only = ON")
    press(main, "W")
    answer_with("Discard the change")
    drag(studio.label.canvas, (5, 25), (25, 45))
    assert len(session.objects) == project.count_on(1) == 2


def test_the_window_shows_what_a_command_has_changed(main, qtbot, project, tmp_path):
    studio = opened(main, project.folder)
    studio.upkeep.looking.setInterval(20)
    imported(project.folder, write_coco(tmp_path / "more" / "labels.json"))
    keeping.change_classes(Monitor(), project.folder, ["crab=lobster"], [])
    qtbot.waitUntil(lambda: len(studio.session.listing) == 8)
    assert studio.label.classes.names.item(0).text().endswith("lobster")


def test_missing_images_are_noticed_and_can_be_found(main, qtbot, project, tmp_path):
    (tmp_path / "data").rename(tmp_path / "elsewhere")
    studio = opened(main, project.folder)
    assert "img0.jpg" in main.findChild(QMessageBox).text()
    name_file(tmp_path / "elsewhere")
    offered(qtbot, main, "Find them…")
    settle(main)
    qtbot.waitUntil(lambda: studio.label.canvas.picture is not None)
    assert main.statusBar().currentMessage() == "Found 4 of 4 missing images."
