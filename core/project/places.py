"""Where the window keeps the projects that it makes."""

import hashlib
import os
from pathlib import Path

import platformdirs

from core.formats.dataset import split_named


def projects_folder() -> Path:
    return Path(os.environ.get("SWIPENET_PROJECTS") or platformdirs.user_documents_path() / "SWIPENET Studio")


def project_for(source: Path) -> Path:
    """The same source always leads to the same project, so opening it again finds the edits."""
    source = source.resolve()
    generic = source.is_file() and (split_named(source.stem) or source.stem == "data" or source.stem.startswith("_"))
    name = f"{source.parent.name} {source.stem}" if generic else source.stem
    return projects_folder() / f"{name[:60]} {hashlib.sha256(os.fsencode(source)).hexdigest()[:6]}"


def sample_project() -> Path:
    return projects_folder() / "Synthetic sample"
