"""labelme 7.9 on a folder, timed as `sitting.py` times our window. Run it with labelme's own Python.

python labelme_sitting.py FOLDER LAUNCHED PAGES
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable

import numpy as np
from labelme._app import MainWindow
from loguru import logger
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

PACE_MILLISECONDS = 150


def idle(milliseconds: int) -> None:
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 600
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        idle(1)
    QApplication.processEvents()  # which paints it


def main() -> None:
    folder, launched, pages = sys.argv[1], float(sys.argv[2]), int(sys.argv[3])
    logger.remove()
    QApplication([]).setStyle("Fusion")
    window = MainWindow(config_file=None, config_overrides={}, file_or_dir=folder)
    window.resize(1920, 1050)
    window.show()
    until(lambda: window._image_path and window._canvas_widgets.canvas.shapes)
    result, times = {"launch": time.time() - launched}, []
    window.activateWindow()
    idle(500)
    for _ in range(pages):
        before, started = window._image_path, time.perf_counter()
        QTest.keyClick(window.focusWidget() or window, Qt.Key.Key_D)
        until(lambda before=before: window._image_path not in (None, before))
        times.append(time.perf_counter() - started)
        idle(PACE_MILLISECONDS)
    print(json.dumps(result | {"page": np.percentile(times or [0], (50, 95)).tolist()}), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as settings:
        os.environ["XDG_CONFIG_HOME"] = settings  # so that a real user's are neither read nor changed
        main()
