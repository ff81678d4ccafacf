import os
import shutil

if "PYTEST_XDIST_WORKER" in os.environ:  # before torch loads: threads that outnumber the cores slow it many times over
    os.environ["OMP_NUM_THREADS"] = "1"

import pytest
from builders import imported, write_coco
from hypothesis import settings

from core.events import Monitor
from core.jobs.importing import create_sample
from core.jobs.training import train
from core.models import precision, pretrained
from core.project.store import Project
from core.settings import TrainSettings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
pretrained.cap_wait_for_hub()  # for the tests that ask timm themselves
settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def own_projects_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SWIPENET_PROJECTS", str(tmp_path / "projects"))


@pytest.fixture
def project(tmp_path):
    imported(tmp_path / "project", write_coco(tmp_path / "data" / "labels.json"))
    with Project(tmp_path / "project") as opened:
        yield opened


@pytest.fixture(scope="session")
def _sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    create_sample(Monitor(), folder, frames=60)
    return folder


@pytest.fixture(scope="session")
def _trained(_sample, tmp_path_factory):
    folder = shutil.copytree(_sample, tmp_path_factory.mktemp("trained") / "project")
    train(Monitor(), folder, TrainSettings(epochs=12, necma_rounds=2, nlcma_rounds=2, device="cpu"))
    return folder


@pytest.fixture
def sample(_sample, tmp_path):
    """The folder of a small synthetic project."""
    return shutil.copytree(_sample, tmp_path / "sample")


@pytest.fixture
def trained(_trained, tmp_path):
    """The same, with a finished run of two rounds in each stage."""
    return shutil.copytree(_trained, tmp_path / "trained")


@pytest.fixture
def exact(monkeypatch):
    """Float32 on every device, for tests of arithmetic."""
    monkeypatch.setattr(precision, "_FIRST_GPU_WITH_BFLOAT16", (99, 0))
    monkeypatch.setattr(precision, "_has_bfloat16", lambda: False)
