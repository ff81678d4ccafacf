"""The `swipenet-gui` command."""

import argparse
import gc
import signal
import sys
from pathlib import Path

# Each job's process imports this module again, and should not pay for Qt.
lazy from PySide6.QtWidgets import QApplication

lazy from app import theme
lazy from app.window import MainWindow
lazy from core import allocation


def main() -> None:
    parser = argparse.ArgumentParser(prog="swipenet-gui", description="Find and fix wrong box labels.")
    parser.add_argument("path", nargs="?", type=Path, help="a project, or a dataset to make one from")
    path = parser.parse_args().path

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # every edit is already saved, and jobs stop with their parent
    window = started(sys.argv[:1])
    sys.excepthook = window.report_bug
    if path:
        window.documents.open(path)
    sys.exit(QApplication.exec())


def started(arguments: list[str]) -> MainWindow:
    sys.setswitchinterval(0.0003)  # the window's thread waits this long for Python, each time that another has it
    allocation.hand_back_from(2**21, 2**22)  # or each thread keeps the most that it ever used
    theme.apply(QApplication(arguments))
    window = MainWindow()
    window.show()
    gc.freeze()  # or each full collection walks all that the libraries have loaded, which is a visible stall
    return window
