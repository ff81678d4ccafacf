from collections import Counter

import numpy as np
import pytest
from builders import write_image
from driving import LEFT, PLAIN, accept_import, idle, opened, press, settle
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel, QMessageBox, QSplitter

from app import theme, window
from app.actions import COMMANDS, WORKSPACES
from app.keys import KeysDialog
from app.look import Look
from app.worker import JobDialog
from core.project import edits


def drop(main, path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path)])
    for kind in (QDragEnterEvent, QDropEvent):
        QApplication.sendEvent(main, kind(QPointF(9, 99), Qt.DropAction.CopyAction, data, LEFT, PLAIN))
    idle(10)
    accept_import(main)


def test_no_key_means_two_things_and_the_list_of_keys_has_them_all(main):
    assert Counter(key for command in COMMANDS for key in command.keys.split()).most_common(1)[0][1] == 1
    press(main, "?")
    shown = {label.text() for label in main.findChild(KeysDialog).findChildren(QLabel)}
    assert {command.title.removesuffix("…") for command in COMMANDS if command.keys} <= shown
    assert {"W, R", "1 to 9", "Shift+arrows"} <= shown


def test_a_dropped_image_opens_its_folder_and_another_folder_can_join_it(main, tmp_path):
    drop(main, write_image(tmp_path / "dive" / "a.jpg"))
    write_image(tmp_path / "later" / "b.jpg")
    drop(main, tmp_path / "later")
    box = main.findChild(QMessageBox)
    QTest.mouseClick(next(each for each in box.buttons() if each.text().startswith("Add")), LEFT)
    idle(10)
    accept_import(main)
    assert len(main.studio.session.listing) == 2


def test_the_theme_follows_the_system_unless_chosen(main, project, monkeypatch):
    def lightness():
        return [view.grab().toImage().pixelColor(5, view.height() - 5).lightness() for view in views]

    studio = opened(main, project.folder)
    views = studio.label.browser.cards, studio.train.results.loss, main
    monkeypatch.setattr(theme, "system_is_dark", lambda: True)
    QApplication.styleHints().colorSchemeChanged.emit(Qt.ColorScheme.Dark)
    assert max(lightness()) < 60
    main.commands[theme.LIGHT].trigger()
    QApplication.styleHints().colorSchemeChanged.emit(Qt.ColorScheme.Dark)
    assert min(lightness()) > 200


def test_layout_and_recent_projects_are_remembered(main, project, qtbot):
    splitter = opened(main, project.folder).findChild(QSplitter, "label")
    handle, before = splitter.handle(1), splitter.sizes()[0]
    QTest.mousePress(handle, LEFT, pos=QPoint(1, 50))
    QTest.mouseMove(handle, QPoint(41, 50))
    QTest.mouseRelease(handle, LEFT, pos=QPoint(1, 50))
    press(main, "T")
    again = window.MainWindow()
    qtbot.addWidget(again)
    again.resize(main.size())
    again.show()
    again.recent.aboutToShow.emit()
    again.recent.actions()[0].trigger()
    settle(again)
    assert again.studio.findChild(QSplitter, "label").sizes()[0] == splitter.sizes()[0] > before
    assert again.studio.label.table.isVisible()


def test_every_workspace_fits_a_small_laptop(main, trained):
    studio = opened(main, trained)
    press(main, "T", "Q")
    studio.train.controls.more.click()
    for number in range(len(WORKSPACES)):
        press(main, f"Ctrl+{number + 1}")
        assert main.minimumSizeHint().width() <= 1366
        assert main.minimumSizeHint().height() <= 700  # what a title bar and a task bar leave of 768


def test_cancelling_a_long_edit_leaves_nothing_changed(main, project):
    def endless(edit, monitor):
        edits.delete_object(edit, 1)
        while True:
            monitor.check()

    opened(main, project.folder).session.edit_at_length("test", endless, on_images=True)
    idle(50)
    QTest.keyClick(main.findChild(JobDialog), Qt.Key.Key_Escape)
    settle(main)
    assert project.count_on(1) == 2


def test_white_balance_takes_out_a_green_cast_and_a_crop_matches_its_image():
    scene = np.random.default_rng(0).integers(60, 200, (64, 64, 1))
    pixels = (scene * [0.25, 0.9, 0.6]).astype(np.uint8)
    balanced = Look(balanced=True).applied(pixels, pixels)
    means = balanced.mean(axis=(0, 1))
    assert means == pytest.approx(np.full(3, means.mean()), abs=2)
    assert np.array_equal(Look(balanced=True).applied(pixels[:9, :9], pixels), balanced[:9, :9])
    assert Look(contrast=70).applied(pixels, pixels)[..., 0].std() == pytest.approx(2 * pixels[..., 0].std(), rel=0.05)
