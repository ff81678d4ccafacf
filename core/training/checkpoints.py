"""Weights on disk. They are safetensors, so opening them runs no code."""

from pathlib import Path
from typing import Protocol

import timm
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import nn

from core.errors import UserError
from core.files import replacing
from core.models import catalogue
from core.models.detector import Detector
from core.models.pretrained import serialised
from core.models.spec import ModelSpec
from core.models.transformer import Transformer
from core.models.trunk import Trunk
from core.project.runs import Run
from core.settings import OaMil


class Housed(Protocol):
    """A project, or whatever knows its folder."""

    @property
    def folder(self) -> Path: ...


def _trunk_file(project: Housed, digest: str) -> Path:
    return project.folder / "trunks" / f"{digest}.safetensors"


def keep_trunk(project: Housed, trunk: nn.Module) -> str:
    """Copy a pretrained network into the project, so that its runs work offline and for good. Returns its digest."""
    data, digest = serialised(trunk)
    _write(_trunk_file(project, digest), data)
    return digest


def load_trunk(project: Housed, spec: ModelSpec) -> Trunk:
    trunk = Trunk(_known(spec.trunk), spec.profile, spec.detector, pretrained=False)
    _read(_trunk_file(project, spec.trunk_digest), trunk)
    return trunk


def load_transformer(project: Housed, spec: ModelSpec) -> Transformer | None:
    if spec.transformer is None:
        return None
    transformer = Transformer(_known(spec.transformer), pretrained=False)
    _read(_trunk_file(project, spec.transformer_digest), transformer)
    return transformer


def _known(architecture: str) -> str:
    if architecture not in timm.list_models():  # nothing that a project names is ever fetched
        raise UserError(f"This run's network, {architecture}, is not in the installed version of timm.")
    return architecture


def save_detector(run: Run, number: int, detector: Detector) -> None:
    _write(
        run.checkpoint(number), save({key: value.cpu().contiguous() for key, value in detector.state_dict().items()})
    )


def untrained_detector(project: Housed, spec: ModelSpec, mil: OaMil | None, light: bool = False) -> Detector:
    return catalogue.build(spec, None if spec.shares_trunk else load_trunk(project, spec), mil, light)


def load_detector(run: Run, number: int) -> Detector:
    detector = untrained_detector(run.project, ModelSpec(**run.model), run.settings.mil, run.rounds[number - 1].light)
    _read(run.checkpoint(number), detector)
    return detector


def _write(path: Path, data: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(data)


def _read(path: Path, module: nn.Module) -> None:
    try:
        module.load_state_dict(load(path.read_bytes()))
    except OSError, SafetensorError, RuntimeError:
        raise UserError(f"The weights in {path} are missing or damaged. Train again.") from None
