"""Weights on disk. They are safetensors, so opening them runs no code."""

from pathlib import Path

import timm
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import nn

from core.errors import UserError
from core.files import replacing
from core.models import catalogue
from core.models.detector import Detector
from core.models.spec import ModelSpec
from core.models.trunk import Trunk
from core.project.runs import Run
from core.project.store import Project
from core.settings import OaMil


def _trunk_file(project: Project, digest: str) -> Path:
    return project.folder / "trunks" / f"{digest}.safetensors"


def keep_trunk(project: Project, trunk: Trunk) -> str:
    """Copy the trunk into the project, so that its runs work offline and for good. Returns its digest."""
    data, digest = trunk.serialised()
    _write(_trunk_file(project, digest), data)
    return digest


def load_trunk(project: Project, spec: ModelSpec) -> Trunk:
    if spec.trunk not in timm.list_models():  # nothing that a project names is ever fetched
        raise UserError(f"This run's trunk, {spec.trunk}, is not in the installed version of timm.")
    trunk = Trunk(spec.trunk, spec.profile, spec.detector, pretrained=False)
    _read(_trunk_file(project, spec.trunk_digest), trunk)
    return trunk


def save_detector(run: Run, number: int, detector: Detector) -> None:
    _write(
        run.checkpoint(number), save({key: value.cpu().contiguous() for key, value in detector.state_dict().items()})
    )


def untrained_detector(project: Project, spec: ModelSpec, mil: OaMil | None) -> Detector:
    return catalogue.build(spec, None if spec.shares_trunk else load_trunk(project, spec), mil)


def load_detector(run: Run, number: int | None) -> Detector:
    """That round's detector; for None, an untrained one."""
    detector = untrained_detector(run.project, ModelSpec(**run.model), run.settings.mil)
    if number is not None:
        _read(run.checkpoint(number), detector)
    return detector


def _write(path: Path, data: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(data)


def _read(path: Path, module: nn.Module) -> None:
    try:
        module.load_state_dict(load(path.read_bytes()))
    except (OSError, SafetensorError, RuntimeError):
        raise UserError(f"The weights in {path} are missing or damaged. Train again.") from None
