import pytest
from builders import write_image
from driving import choose, click, drag, message, press, when_asked
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from app import theme
from core.analysis.suspects import LIKELY
from core.project.store import State

CRAB = (2, 4, 22, 14)


@pytest.fixture
def studio(main, project):
    main.documents.open(project.folder)
    press(main, "Ctrl+1")
    return main.studio


def test_draw_move_resize_relabel_delete_and_undo_it_all(main, studio, project):
    canvas, before = studio.label.canvas, project.objects_on(1)

    def newest():
        return project.objects_on(1)[-1]

    press(main, "2", "W")
    drag(canvas, (20, 40), (5, 25))
    assert (newest().class_id, newest().corners) == (2, pytest.approx((5, 25, 20, 40), abs=0.2))
    drag(canvas, (12, 32), (2, 34))
    assert newest().corners == pytest.approx((0, 27, 15, 42), abs=0.3)  # stopped at the edge, at its full size
    drag(canvas, newest().corners[2:], (25, 45))
    assert newest().corners == pytest.approx((0, 27, 25, 45), abs=0.3)
    press(main, "1")
    assert newest().class_id == 1
    press(main, "Del", "D")
    assert (len(project.objects_on(1)), studio.session.image.id) == (2, 2)
    press(main, "Ctrl+Z")
    assert (len(project.objects_on(1)), studio.session.image.id) == (3, 1)
    press(main, *["Ctrl+Z"] * 4)
    assert project.objects_on(1) == before
    press(main, "Ctrl+Shift+Z")
    assert newest().class_id == 2


def test_selecting_and_zooming_change_nothing(main, studio, project):
    revision, canvas = project.revision, studio.label.canvas
    click(canvas, (10, 9))
    assert studio.session.selected.corners == CRAB
    press(main, "+", "+")
    assert canvas.region.width() < 50
    left = canvas.region.left()
    drag(canvas, (52, 12), (47, 12))
    assert canvas.region.left() > left
    press(main, "0")
    assert (canvas.region, project.revision) == (canvas.bounds, revision)


def test_a_flag_reaches_the_filter_and_review_and_can_be_lifted(main, studio, project):
    press(main, "D")
    click(studio.label.canvas, (10, 9))
    press(main, "F")
    choose(studio.label.browser.filter, "Flagged")
    assert studio.session.listing == [2]
    assert [suspect.object_id for suspect in studio.review.listed] == [3]
    press(main, "F")
    assert (project.find_object(3).state, studio.review.listed) == (State.UNREVIEWED, [])


def test_a_bare_folder_can_be_labelled_and_names_stay_text(main, qtbot, tmp_path):
    write_image(tmp_path / "dive" / "a.jpg")
    main.documents.open(tmp_path / "dive")
    qtbot.waitUntil(lambda: main.studio is not None, timeout=60_000)
    press(main, "W")
    when_asked(lambda dialog: (dialog.setTextValue("<b>eel&"), dialog.accept()))
    drag(main.studio.label.canvas, (5, 5), (30, 30))
    assert main.studio.session.project.summary()["classes"] == {"<b>eel&": 1}
    assert main.studio.session.image.labelled
    (title,) = (label for label in main.findChildren(QLabel) if label.text() == "<b>eel&")
    assert title.textFormat() == Qt.TextFormat.PlainText


def test_a_dataset_that_cannot_be_read_says_why_and_leaves_the_project_open(main, studio, qtbot, tmp_path):
    (tmp_path / "bad.json").write_text("{")
    main.documents.open(tmp_path / "bad.json")
    assert "not valid JSON" in message(qtbot, main)
    assert main.studio is studio


def test_a_missing_image_is_named_on_the_canvas(main, studio, tmp_path):
    (tmp_path / "data" / "img1.jpg").unlink()
    press(main, "D")
    assert "img1.jpg: the image file is missing" in studio.label.canvas.message


def test_weights_colour_the_boxes_and_filters_find_them(main, trained):
    main.documents.open(trained)
    press(main, "Ctrl+1")
    session, label = main.studio.session, main.studio.label
    run = session.run
    choose(label.round, "Round 1")
    choose(label.browser.filter, "Undetected")
    choose(label.browser.split, "train")
    missed = run.snapshot.objects[run.snapshot.counted_in("train") & ~run.rounds[0].found]
    assert set(session.listing) == set(missed.image_ids.tolist())

    choose(label.browser.filter, "All images")
    choose(label.round, "Round 2")
    choose(label.colouring, "weight")
    doubted = min(range(len(missed)), key=lambda row: run.rounds[1].weights[run.row_of(missed.ids[row])])
    session.go_to(int(missed.image_ids[doubted]))
    session.select(int(missed.ids[doubted]))
    (shape,) = (shape for shape in label.canvas.shapes if shape.object_id == missed.ids[doubted])
    assert shape.colour.name() == theme.LOW
    table = label.inspector.rounds
    assert (table.rowCount(), table.item(0, 1).text(), table.item(0, 2).text()) == (4, "1.00", "missed")

    choose(label.browser.split, "All")
    choose(label.browser.filter, "Suspected")
    assert set(session.listing) == {suspect.image_id for suspect in run.suspects() if suspect.score >= LIKELY}
