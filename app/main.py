"""The `swipenet-gui` command."""

import argparse
import gc
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from app.window import MainWindow


def main() -> None:
    from PySide6.QtWidgets import QApplication  # each job's process imports this module, and should not pay for Qt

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
    from PySide6.QtWidgets import QApplication

    from app import theme
    from app.window import MainWindow
    from core import allocation

    sys.setswitchinterval(0.0003)  # the window's thread waits this long for Python, each time that another has it
    allocation.hand_back_from(2**21, 2**22)  # or each thread keeps the most that it ever used
    theme.apply(QApplication(arguments))
    window = MainWindow()
    window.show()
    gc.freeze()  # or each full collection walks all that the libraries have loaded, which is a visible stall
    return window
