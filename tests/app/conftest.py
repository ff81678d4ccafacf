import multiprocessing

import pytest
from PySide6.QtCore import Qt

from app import theme, window


@pytest.fixture(scope="session")
def themed(qapp):
    qapp.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    theme.apply(qapp)


@pytest.fixture
def main(themed, qtbot, monkeypatch):
    shown = window.MainWindow()
    shown.resize(1366, 740)
    shown.show()
    qtbot.waitExposed(shown)
    yield shown
    monkeypatch.setattr(window, "confirm", lambda *_: True)
    shown.close()
    shown.deleteLater()
    assert not multiprocessing.active_children()
