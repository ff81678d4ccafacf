"""The product as users install it: outside the checkout, and run from a folder with packages of the same names."""

import os
import shutil
import site
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path

import pytest
from builders import imported, write_coco

from core.project.places import project_for

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(source):
    run(sys.executable, "-m", "build", "--no-isolation", source)  # through the source distribution, as for a release
    return next(source.glob("dist/*.whl"))


def git_url(source):
    for step in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "test"]):
        run("git", *step, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_both_commands_work(package, tmp_path):
    source = shutil.copytree(
        ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "dist", "results", "__pyc*")
    )
    places = {"base": tmp_path / "environment", "platbase": tmp_path / "environment"}
    venv.create(places["base"])
    scripts, packages = (Path(sysconfig.get_path(name, "venv", places)) for name in ("scripts", "purelib"))
    # Borrow the dependencies. The checkout's own editable install is a .pth file there, which this does not follow.
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    options = "--no-deps", "--no-build-isolation", "--ignore-installed"
    run(scripts / "python", "-m", "pip", "install", *options, package(source), cwd=tmp_path)
    shutil.rmtree(source, ignore_errors=True)
    assert run(scripts / "python", "-c", "import core; print(core.__file__)", cwd=tmp_path).startswith(str(packages))

    work = tmp_path / "work"
    for name in ("app", "core", "assets"):
        (work / name).mkdir(parents=True)
        (work / name / "__init__.py").write_text("raise SystemExit('the wrong package')")
    labels = write_coco(work / "data" / "labels.json")
    assert "8 boxes" in run(scripts / "swipenet", "import", "project", labels, cwd=work)

    # The window notes a recent project once its import job, in a spawned process, is done and the project is shown.
    imported(project_for(labels.parent), labels.parent)  # so that there is no preview to accept
    shown = Path(os.environ["SWIPENET_PROJECTS"]) / "window.ini"
    with subprocess.Popen([scripts / "swipenet-gui", "data"], cwd=work, stderr=subprocess.PIPE, text=True) as window:
        deadline = time.monotonic() + 90
        while not shown.exists() and window.poll() is None and time.monotonic() < deadline:
            time.sleep(0.2)
        window.terminate()
        errors = window.stderr.read()
    assert shown.exists(), errors
    assert "Traceback" not in errors
