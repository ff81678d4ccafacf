"""Makes the manual's pictures from the built-in sample, after a run with the default settings.

xvfb-run -s "-screen 0 1920x1080x24" python docs/screenshots.py
"""

import os
import tempfile
from pathlib import Path

from PySide6.QtCore import QEventLoop, QTimer

from app import theme
from app.actions import COMPARE, LABEL, REVIEW, TRAIN
from app.main import started
from app.window import MainWindow
from core.events import Monitor
from core.jobs.importing import create_sample
from core.jobs.training import train
from core.settings import TrainSettings

SIZE = 1366, 740


def shoot(window: MainWindow, name: str) -> None:
    for milliseconds in (300, 1200):  # the first look asks for the pictures, which are there by the second
        loop = QEventLoop()
        QTimer.singleShot(milliseconds, loop.quit)
        loop.exec()
        picture = window.grab()
    picture.save(str(Path(__file__).with_name(f"{name}.jpg")), quality=88)


def tour(folder: Path) -> None:
    window = started([])
    window.resize(*SIZE)
    window.documents.open(folder)
    studio = window.studio
    assert studio
    for place, colours in ((REVIEW, theme.DARK), (TRAIN, theme.LIGHT), (COMPARE, theme.DARK), (LABEL, theme.LIGHT)):
        theme.choose(colours)
        studio.show_workspace(place)
        window.commands["grid"].setChecked(True)
        window.commands["table"].setChecked(True)
        if place == LABEL:
            studio.session.select(studio.session.objects[0].id)
        shoot(window, place.lower())
    window.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SWIPENET_PROJECTS"] = scratch
        folder = create_sample(Monitor(), Path(scratch) / "Synthetic sample").project
        train(Monitor(), folder, TrainSettings())
        tour(folder)


if __name__ == "__main__":
    main()
