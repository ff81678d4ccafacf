import numpy as np
import pytest
from builders import write_image
from driving import (
    SHIFT,
    choose,
    click,
    click_card,
    click_cell,
    click_plot,
    drag,
    idle,
    on_screen,
    opened,
    press,
    previewed,
    push,
    settle,
    type_answer,
    when_asked,
)
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel

from app import theme
from app.label.table import HEADINGS
from core.analysis.suspects import LIKELY
from core.project.store import State

CRAB, URCHIN = (2, 4, 22, 14), (30.1, 20.2, 45.4, 36.6)


@pytest.fixture
def studio(main, project):
    return opened(main, project.folder)


def corners_on(project, image_id):
    return [stored.corners for stored in project.objects_on(image_id)]


def sort_by(table, heading):
    header = table.horizontalHeader()
    push(header.viewport(), QPoint(header.sectionViewportPosition(list(HEADINGS).index(heading)) + 20, 8))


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
    assert studio.session.listing.image_ids.tolist() == [2]
    assert [suspect.object_id for suspect in studio.session.queue.undecided()] == [3]
    press(main, "F")
    assert (project.find_object(3).state, len(studio.review.rows)) == (State.UNREVIEWED, 0)


def test_a_bare_folder_can_be_labelled_and_names_stay_text(main, qtbot, tmp_path):
    write_image(tmp_path / "dive" / "a.jpg")
    opened(main, tmp_path / "dive")
    press(main, "W")
    type_answer("<b>eel&")
    drag(main.studio.label.canvas, (5, 5), (30, 30))
    assert main.studio.session.project.summary()["classes"] == {"<b>eel&": 1}
    assert main.studio.session.image.labelled
    (title,) = (label for label in main.findChildren(QLabel) if label.text() == "<b>eel&")
    assert title.textFormat() == Qt.TextFormat.PlainText
    press(main, "Del")
    assert not main.studio.session.image.labelled  # and so is not learnt as background


def test_a_dataset_that_cannot_be_read_says_why_and_leaves_the_project_open(main, studio, qtbot, tmp_path):
    (tmp_path / "bad.json").write_text("{")
    main.documents.open(tmp_path / "bad.json")
    assert "not valid JSON" in previewed(main).summary.text()
    assert main.studio is studio


def test_a_missing_image_is_named_on_the_canvas(main, studio, qtbot, tmp_path):
    (tmp_path / "data" / "img3.jpg").unlink()
    press(main, "D", "D", "D")
    qtbot.waitUntil(lambda: "img3.jpg: the image file is missing" in studio.label.canvas.message)


def test_weights_colour_the_boxes_and_filters_find_them(main, trained):
    opened(main, trained)
    session, label = main.studio.session, main.studio.label
    run = session.run
    label.round.setFocus()
    press(main, "Home")
    choose(label.browser.filter, "Undetected")
    choose(label.browser.split, "train")
    missed = run.snapshot.objects[run.snapshot.counted_in("train") & ~run.rounds[0].found]
    assert set(session.listing.image_ids) == set(missed.image_ids.tolist())

    choose(label.browser.filter, "All images")
    press(main, "Right")
    doubted = min(range(len(missed)), key=lambda row: run.rounds[1].weights[run.row_of(missed.ids[row])])
    session.go_to(int(missed.image_ids[doubted]))
    session.select(int(missed.ids[doubted]))
    (shape,) = (shape for shape in label.canvas.shapes if shape.object_id == missed.ids[doubted])
    assert shape.colour.name() == theme.LOW.name()
    table = label.inspector.rounds
    assert (table.rowCount(), table.item(0, 1).text(), table.item(0, 2).text()) == (4, "1.00", "missed")

    choose(label.browser.split, "All")
    choose(label.browser.filter, "Suspected")
    assert set(session.listing.image_ids) == {suspect.image_id for suspect in run.suspects() if suspect.score >= LIKELY}


def test_nudges_in_a_row_are_one_step_and_with_no_selection_the_arrows_page(main, studio, project):
    click(studio.label.canvas, (10, 9))
    press(main, "Right", "Right", "Shift+Down", "Alt+Left")
    assert corners_on(project, 1)[0] == (4, 14, 23, 24)
    press(main, "Ctrl+Z")
    assert corners_on(project, 1)[0] == CRAB
    press(main, "Esc", "Right")
    assert (studio.session.image.id, corners_on(project, 1)[0]) == (2, CRAB)


def test_several_boxes_are_selected_moved_relabelled_and_deleted_together(main, studio, project):
    canvas, session = studio.label.canvas, studio.session
    drag(canvas, (55, 44), (15, 8), SHIFT)
    assert sorted(session.selection) == [1, 2]
    click(canvas, (10, 9), SHIFT)
    assert session.selection == [2]
    press(main, "Ctrl+A")
    drag(canvas, (10, 9), (15, 12))
    assert np.subtract(corners_on(project, 1), [CRAB, URCHIN]) == pytest.approx(np.tile([5, 3], (2, 2)), abs=0.2)
    press(main, "2")
    assert [stored.class_id for stored in project.objects_on(1)] == [2, 2]
    press(main, "Del")
    assert (project.count_on(1), session.image.labelled) == (0, True)
    press(main, "Ctrl+Z")
    assert project.count_on(1) == 2


def test_clicking_again_and_q_reach_a_box_beneath_another(main, studio):
    canvas, session, picked = studio.label.canvas, studio.session, []
    press(main, "Shift+W")
    drag(canvas, (1, 1), (28, 19))
    drag(canvas, (6, 6), (16, 12))
    press(main, "Esc")
    for _ in range(4):
        click(canvas, (11, 9))
        picked.append(session.selected.id)
    assert picked == [10, 1, 9, 10]
    press(main, "Shift+Q")
    assert session.selection == [9]


def test_boxes_are_copied_to_the_next_image_but_never_doubled(main, studio, project):
    click(studio.label.canvas, (10, 9))
    press(main, "Shift+Down", "Esc", "C")
    assert studio.session.image.id == 2
    assert corners_on(project, 2) == [CRAB, pytest.approx(URCHIN), (2, 14, 22, 24)]


def test_the_wheel_zooms_to_the_pointer(studio):
    canvas = studio.label.canvas
    place = QPointF(on_screen(canvas, (40, 30)))
    under = canvas.to_image(place)
    plain = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase, False
    QApplication.sendEvent(canvas, QWheelEvent(place, place, QPoint(), QPoint(0, 360), *plain))
    assert canvas.region.width() == pytest.approx(64 / 1.25**3)
    assert canvas.to_image(place).toTuple() == pytest.approx(under.toTuple())


def test_classes_are_added_renamed_recoloured_and_merged_and_undo_takes_it_back(main, studio, project):
    session, names = studio.session, studio.label.classes.names
    type_answer("eel")
    press(main, "Ctrl+N")
    click(studio.label.canvas, (40, 30))
    click_cell(names, 0)
    type_answer("shore crab")
    press(main, "F2")
    when_asked(lambda dialog: (dialog.setCurrentColor(QColor("#123456")), dialog.accept()))
    main.commands["recolour_class"].trigger()
    settle(main)
    assert (studio.label.canvas.shapes[0].caption, studio.label.canvas.shapes[0].colour.name()) == (
        "shore crab",
        "#123456",
    )
    when_asked(lambda dialog: dialog.accept())
    main.commands["merge_class"].trigger()
    settle(main)
    assert project.summary()["classes"] == {"urchin": 8, "eel": 0}
    assert (names.count(), session.drawing_class) == (2, 2)
    press(main, "Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert project.summary()["classes"] == {"crab": 4, "urchin": 4, "eel": 0}
    assert session.class_colour(1) == theme.nth_colour(1)


def test_notes_and_flags_and_the_place_survive_a_restart(main, studio, project):
    click_card(studio.label.browser.cards, 2)
    click(studio.label.canvas, (10, 9))
    type_answer("<i>ask Monday")
    press(main, "N", "F")
    label = opened(main, project.folder).label
    main.studio.session.go_to(1)
    choose(label.browser.filter, "With notes")
    assert main.studio.session.listing.image_ids.tolist() == [3]
    label = opened(main, project.folder).label
    click(label.canvas, (10, 9))
    assert label.inspector.remarks.text() == "Flagged by hand.\nNote: <i>ask Monday"


def test_the_look_changes_canvas_and_thumbnails_but_no_file(main, studio, qtbot, tmp_path):
    def brightness():
        views = (studio.label.canvas, 0.5, 0.5), (studio.label.browser.cards, 0.15, 0.05)
        return np.array(
            [v.grab().toImage().pixelColor(int(x * v.width()), int(y * v.height())).value() for v, x, y in views]
        )

    file = (tmp_path / "data" / "img0.jpg").read_bytes()
    idle(200)
    before = brightness()
    QTest.keyClick(studio.display.brightness, Qt.Key.Key_Home)
    qtbot.waitUntil(lambda: bool((brightness() < before).all()))
    press(main, "B")
    assert studio.session.pictures.look.balanced
    assert (tmp_path / "data" / "img0.jpg").read_bytes() == file


def test_the_overview_counts_and_its_bars_lead_to_the_objects(main, studio):
    overview, session = studio.label.overview, studio.session
    press(main, "Q", "Del", "O")
    assert "7 boxes in 2 classes" in overview.summary.text()
    click_plot(overview.classes, 1, 1)
    assert (session.filter.class_id, session.listing.image_ids.tolist()) == (1, [2, 3, 4])
    press(main, "O")
    click_plot(overview.sizes, 1, 1)
    assert (session.filter.title, len(session.listing.object_ids(session.index))) == ("Size 8–16", 7)
    assert studio.label.canvas.isVisible()


def test_the_table_sorts_by_what_the_run_says_and_leads_to_the_object(main, trained):
    studio = opened(main, trained)
    session, table, run = studio.session, studio.label.table, studio.session.run
    press(main, "T")
    assert sorted(table.rows.ids) == run.snapshot.objects.ids.tolist()
    sort_by(table, "Weight")
    weights = session.round.weights[run.roster.rows_by_id[table.rows.ids]].astype(np.float32)
    np.testing.assert_array_equal(weights, np.sort(weights))
    sort_by(table, "Rounds missed")
    sort_by(table, "Rounds missed")
    assert table.model().index(0, 4).data() == str(len(run.rounds))
    sort_by(table, "Suspicion")
    sort_by(table, "Suspicion")
    click_cell(table, 0)
    scores = {each.object_id: each.score for each in run.suspects() if each.object_id}
    assert scores[session.selected.id] == pytest.approx(max(scores.values()))
    revision = session.project.revision
    press(main, "Down")
    assert (session.selected.id, session.project.revision) == (table.rows.ids[1], revision)
    press(main, "F")
    assert table.model().index(1, 6).data() == "flagged"
    choose(studio.label.browser.class_filter, session.classes[2])
    assert len(table.rows.ids) == session.project.summary()["classes"][session.classes[2]]


def test_keys_change_no_box_that_is_dimmed_or_out_of_sight(main, studio, project):
    press(main, "Q", "H", "Del", "H", "Q", "O", "Del", "O")
    assert project.count_on(1) == 2
    choose(studio.label.browser.class_filter, "urchin")
    press(main, "H", "Ctrl+A")
    assert studio.label.canvas.shapes
    press(main, "Del")
    assert corners_on(project, 1) == [CRAB]
