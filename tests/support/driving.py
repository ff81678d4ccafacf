"""Using the window as a person does: keys, the mouse and dialogs."""

from PySide6.QtCore import QPointF, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QMessageBox

LEFT = Qt.MouseButton.LeftButton


def press(window, *sequences):
    window.activateWindow()
    QTest.qWaitForWindowActive(window)
    for keys in sequences:
        QTest.keySequence(window.focusWidget() or window, QKeySequence(keys))


def on_screen(canvas, point):
    return canvas.to_screen.map(QPointF(*point)).toPoint()


def click(canvas, point):
    QTest.mouseClick(canvas, LEFT, pos=on_screen(canvas, point))


def drag(canvas, start, end):
    start, end = on_screen(canvas, start), on_screen(canvas, end)
    QTest.mousePress(canvas, LEFT, pos=start)
    QTest.mouseMove(canvas, (start + end) / 2)
    QTest.mouseMove(canvas, end)
    QTest.mouseRelease(canvas, LEFT, pos=end)


def click_plot(plot, x, y):
    QTest.mouseClick(plot.viewport(), LEFT, pos=plot.mapFromScene(plot.getViewBox().mapViewToScene(QPointF(x, y))))


def choose(combo, text):
    index = combo.findText(text, Qt.MatchFlag.MatchContains)
    assert index >= 0
    combo.setCurrentIndex(index)
    combo.activated.emit(index)


def when_asked(answer):
    """Deal with the next dialog that blocks."""
    QTimer.singleShot(50, lambda: answer(QApplication.activeModalWidget()))


def answer_with(title):
    when_asked(lambda box: next(button for button in box.buttons() if button.text() == title).click())


def name_file(path):
    def type_it(dialog: QFileDialog):
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()

    when_asked(type_it)


def message(qtbot, window):
    """Wait for a message, dismiss it and return its text."""

    def showing():
        return [box for box in window.findChildren(QMessageBox) if box.isVisible()]

    qtbot.waitUntil(lambda: bool(showing()), timeout=60_000)
    box = showing()[0]
    text = box.text()
    box.accept()
    return text
