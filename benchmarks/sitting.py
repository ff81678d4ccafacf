"""One sitting at the real window, with a stopwatch. `window.py` starts it, and reads the JSON that it prints.

    python benchmarks/sitting.py PROJECT LAUNCHED [--launch-only]

Each time runs from a key or mouse event until its result has been painted.
"""

import json
import multiprocessing
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from large_survey import store_another_run
from PySide6.QtCore import QEventLoop, QPoint, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QComboBox, QWidget

from app.main import started
from app.worker import JobDialog

PACE_MILLISECONDS = 150  # between a quick person's keys
PAGES, DECISIONS, DRAG_FRAMES = 100, 100, 200


def megabytes(field: str) -> float:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) * 1024 / 1e6


class Sitting:
    def __init__(self, folder: Path, launched: float) -> None:
        self.times: dict[str, list[float]] = defaultdict(list)
        self.stalls: dict[str, float] = defaultdict(float)
        self.window = started([])
        self.window.resize(1920, 1050)
        opening = time.time()
        self.window.documents.open(folder)
        self.studio = self.window.studio
        self.session, self.label = self.studio.session, self.studio.label
        self.until(lambda: self.label.canvas.picture is not None)
        self.times["launch"].append(time.time() - launched)
        self.settle()
        self.times["open"].append(time.time() - opening)
        self._phase, self._beat = "", time.perf_counter()
        self._heart = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
        self._heart.timeout.connect(self._note_beat)
        self._heart.start()

    def _note_beat(self) -> None:
        now = time.perf_counter()
        self.stalls[self._phase], self._beat = max(self.stalls[self._phase], now - self._beat), now

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        self._phase, self._beat = name, time.perf_counter()
        yield
        self.settle()
        self.idle(PACE_MILLISECONDS)
        print(f"{name}: {megabytes('VmRSS'):.0f} MB, at most {megabytes('VmHWM'):.0f}", file=sys.stderr)

    def idle(self, milliseconds: int) -> None:
        loop = QEventLoop()
        QTimer.singleShot(milliseconds, loop.quit)
        loop.exec()

    def until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + 600
        QApplication.processEvents()
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError
            self.idle(1)

    def settle(self) -> None:
        self.until(lambda: not (self.session.errands.busy() or self.window.findChildren(JobDialog)))
        QApplication.processEvents()

    def press(self, keys: str) -> None:
        if QApplication.activeWindow() is not self.window:  # a bare X server gives the keyboard to nobody
            self.window.activateWindow()
            self.until(self.window.isActiveWindow)
        QTest.keySequence(self.window.focusWidget() or self.window, QKeySequence(keys))

    def visit(self, *keys: str) -> None:
        for each in keys:
            self.press(each)
            self.idle(3 * PACE_MILLISECONDS)

    def click(self, widget: QWidget, place: QPoint | None = None) -> None:
        QTest.mouseClick(widget, Qt.MouseButton.LeftButton, pos=place or widget.rect().center())

    def timed(self, name: str, act: Callable[[], object], shown: Callable[[], object]) -> None:
        started = time.perf_counter()
        act()
        shown()
        self.times[name].append(time.perf_counter() - started)
        self.idle(PACE_MILLISECONDS)

    def page(self, name: str, count: int) -> None:
        for _ in range(count):
            before = self.session.image.id
            self.timed(name, lambda: self.press("D"), lambda: self.until(lambda: self.label.canvas.picture))
            assert self.label.canvas.image.id != before

    def decide(self, name: str, count: int) -> None:
        canvas = self.studio.review.canvas
        for number in range(count):
            key, before = ("Return", "K", "2", "Del")[number % 4], self.studio.review.current
            self.timed(name, lambda key=key: self.press(key), lambda: self.until(lambda: canvas.picture))
            assert self.studio.review.current != before

    def filter_by_each(self, choice: QComboBox) -> None:
        for key in [Qt.Key.Key_Down] * (choice.count() - 1) + [Qt.Key.Key_Home]:
            self.timed("filter", lambda key=key: QTest.keyClick(choice, key), self.settle)

    def sort_by_each(self) -> None:
        header = self.label.table.horizontalHeader()
        for section in 2 * list(range(header.count())):
            place = QPoint(header.sectionViewportPosition(section) + 20, 8)
            self.timed("sort", lambda place=place: self.click(header.viewport(), place), self.settle)

    def drag(self, name: str, start: QPoint, button: Qt.MouseButton) -> None:
        canvas = self.label.canvas
        QTest.mousePress(canvas, button, pos=start)
        for frame in range(DRAG_FRAMES):
            started, place = time.perf_counter(), start + QPoint(10 + frame, 10 + frame // 2)
            QTest.mouseMove(canvas, place)
            QApplication.processEvents()
            self.times[name].append(time.perf_counter() - started)
        QTest.mouseRelease(canvas, button, pos=place)

    def label_and_review(self) -> None:
        browser, review = self.label.browser, self.studio.review
        with self.phase("paging"):
            self.visit("Ctrl+1")
            self.page("page", PAGES)
        with self.phase("filtering and sorting"):
            self.visit("T")
            for choice in (browser.filter, browser.split, browser.class_filter):
                self.filter_by_each(choice)
            self.sort_by_each()
            self.visit("T", "O", "O")
        with self.phase("editing the crowded frame"):
            QTest.keyClick(browser.cards, Qt.Key.Key_End)
            self.idle(1000)
            canvas, revision = self.label.canvas, self.session.project.revision
            middle = canvas.to_screen.map(canvas.shapes[0].rect.center()).toPoint()
            self.drag("drag", middle, Qt.MouseButton.LeftButton)
            assert self.session.project.revision > revision
            self.visit("+", "+")
            self.drag("pan", middle, Qt.MouseButton.MiddleButton)
            QTest.keyClick(browser.cards, Qt.Key.Key_Home)
        with self.phase("reviewing"):
            self.visit("Ctrl+3")
            self.decide("decision", DECISIONS)
            self.visit("G")
            self.filter_by_each(review.sieve.kind)
        with self.phase("deciding 5,000 at once, and undoing it"):
            review.grid.setFocus()
            review.grid.selection[:5000] = True
            self.press("K")
            self.settle()
            self.visit("Ctrl+Z")
            self.settle()
            self.visit("G")

    def train_and_compare(self) -> None:
        compare = self.studio.compare
        with self.phase("opening Train"):
            self.visit("Ctrl+2")
            self.idle(1000)
        with self.phase("comparing"):
            self.visit("Ctrl+4", "D", "D")
            table = compare.detections.members.table
            self.click(table.viewport(), table.visualItemRect(table.cell(0)).topLeft() + QPoint(12, 12))
            self.settle()
            self.idle(PACE_MILLISECONDS)
            self.click(compare.pages.tabBar(), compare.pages.tabBar().tabRect(1).center())
            self.idle(3 * PACE_MILLISECONDS)
            self.visit("Ctrl+2")

    def work_during_training(self) -> None:
        """Real training takes both cores, on small inputs so that its cache fits. Then a round's results arrive."""
        train = self.studio.train
        train.controls.input_size.setValue(96)
        train.controls.transformer.setText("none")
        train.controls.epochs.setValue(50)
        train.controls.fresh.setChecked(True)
        writer = multiprocessing.get_context("spawn").Process(
            target=store_another_run, args=(self.session.project.folder,)
        )
        with self.phase("training"):
            self.click(train.start_button)
            self.visit("Ctrl+1")
            while not train.task.text().startswith(("Looking", "Round")):
                assert train.running, train.task.text()
                self.page("page while training", 5)
            self.page("page while training", PAGES // 2)
            self.visit("Ctrl+3")
            self.decide("decision while training", DECISIONS // 2)
        with self.phase("storing a round"):
            writer.start()
            while writer.is_alive():
                self.decide("decision while storing", 4)
            self.session.choose_run(None)  # the newest
            self.settle()
            assert self.session.run.imported
            assert train.running
            train.stop()
            self.until(lambda: not train.running)


def main() -> None:
    sitting = Sitting(Path(sys.argv[1]), float(sys.argv[2]))
    if "--launch-only" not in sys.argv:
        sitting.label_and_review()
        sitting.train_and_compare()
        sitting.work_during_training()
    summary = {name: np.percentile(times, (50, 95, 100)).tolist() for name, times in sitting.times.items()}
    print(json.dumps({"times": summary, "stalls": sitting.stalls, "peak_mb": megabytes("VmHWM")}))
    sitting.window.close()


if __name__ == "__main__":
    main()
