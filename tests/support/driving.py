"""Using the window as a person does: keys, the mouse and dialogs."""

import time

from PySide6.QtCore import QEventLoop, QPoint, QPointF, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QMessageBox

from app.files.preview import ImportDialog
from app.worker import JobDialog

LEFT = Qt.MouseButton.LeftButton
SHIFT, CTRL, PLAIN = (getattr(Qt.KeyboardModifier, f"{name}Modifier") for name in ("Shift", "Control", "No"))


def idle(milliseconds):
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def settle(window):
    """Until all that the window reads or writes in the background is done."""
    deadline = time.monotonic() + 120
    idle(0)
    while (
        any(each.isVisible() for each in window.findChildren(JobDialog))
        or any(each.isVisible() and each.working for each in window.findChildren(ImportDialog))
        or (window.studio and window.studio.session.errands.busy())
    ):
        assert time.monotonic() < deadline
        idle(3)


def previewed(window):
    """The dialog of an import, once it waits for an answer; None if there is none."""
    settle(window)
    return next((each for each in window.findChildren(ImportDialog) if each.isVisible()), None)


def accept_import(window):
    if dialog := previewed(window):
        push(dialog.go)


def opened(window, folder):
    window.documents.open(folder)
    accept_import(window)
    return window.studio


def press(window, *sequences):
    for keys in sequences:
        window.activateWindow()
        idle(0)
        QTest.qWaitForWindowActive(window)
        QTest.keySequence(QApplication.focusWidget() or window, QKeySequence(keys))
        settle(window)


def main_window_of(widget):
    return main_window_of(widget.parentWidget()) if widget.parentWidget() else widget


def push(widget, place=None, modifier=PLAIN):
    """Click a button, or a place on any widget."""
    assert widget.isVisible()
    window = main_window_of(widget)
    QTest.mouseClick(widget, LEFT, modifier, place or widget.rect().center())
    settle(window)


def click_card(cards, position, modifier=PLAIN):
    push(cards.viewport(), cards.rect_of(position).center(), modifier)


def click_cell(table, row, column=0, tick=False):
    cell = table.visualRect(table.model().index(row, column))
    push(table.viewport(), QPoint(cell.left() + 12, cell.center().y()) if tick else cell.center())


def turn_to(tabs, page):
    push(tabs.tabBar(), tabs.tabBar().tabRect(tabs.indexOf(page)).center())


def on_screen(canvas, point):
    return canvas.to_screen.map(QPointF(*point)).toPoint()


def click(canvas, point, modifier=PLAIN):
    QTest.mouseClick(canvas, LEFT, modifier, on_screen(canvas, point))


def drag(canvas, start, end, modifier=PLAIN):
    start, end = on_screen(canvas, start), on_screen(canvas, end)
    QTest.mousePress(canvas, LEFT, modifier, start)
    QTest.mouseMove(canvas, (start + end) / 2)
    QTest.mouseMove(canvas, end)
    QTest.mouseRelease(canvas, LEFT, modifier, end)


def click_plot(plot, x, y):
    idle(60)  # a plot is drawn a moment after its page,
    idle(10)  # and lays itself out when it is painted
    push(plot.viewport(), plot.mapFromScene(plot.getViewBox().mapViewToScene(QPointF(x, y))))


def choose(combo, text):
    index = combo.findText(text, Qt.MatchFlag.MatchContains)
    assert index >= 0
    combo.showPopup()
    combo.view().setCurrentIndex(combo.model().index(index, 0))
    QTest.keyClick(combo.view(), Qt.Key.Key_Return)
    assert not combo.view().isVisible()
    settle(main_window_of(combo))


def when_asked(answer):
    """Deal with the next dialog that blocks."""
    before, deadline = QApplication.activeModalWidget(), time.monotonic() + 60

    def look():
        dialog = QApplication.activeModalWidget()
        if dialog not in (None, before) and not isinstance(dialog, JobDialog):
            answer(dialog)
        elif time.monotonic() < deadline:  # on a busy machine it may take a while to come
            QTimer.singleShot(20, look)

    QTimer.singleShot(50, look)


def answer_with(title):
    when_asked(lambda box: next(button for button in box.buttons() if button.text() == title).click())


def type_answer(text):
    def type_it(dialog):
        QTest.keyClicks(dialog.findChild(QLineEdit), text)
        QTest.keyClick(dialog.findChild(QLineEdit), Qt.Key.Key_Return)

    when_asked(type_it)


def name_file(path):
    def type_it(dialog: QFileDialog):
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()

    when_asked(type_it)


def _awaited_box(qtbot, window):
    def showing():
        return [box for box in window.findChildren(QMessageBox) if box.isVisible()]

    qtbot.waitUntil(lambda: bool(showing()), timeout=60_000)
    return showing()[0]


def offered(qtbot, window, title):
    """Wait for a message, and take that choice."""
    push(next(button for button in _awaited_box(qtbot, window).buttons() if button.text() == title))
    idle(5)
    settle(window)


def message(qtbot, window):
    """Wait for a message, dismiss it and return its text."""
    box = _awaited_box(qtbot, window)
    text = box.text()
    box.accept()
    return text
