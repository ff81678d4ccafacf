"""A round in mid-course, on disk, so that a kill loses little."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from core.files import replacing


@dataclass
class Bookmark:
    light: bool = False
    steps: int = 0
    seen: int = 0  # images
    position: float = 0.0  # the share of the round that is done
    seconds: float = 0.0
    losses: list[tuple[float, float]] = field(default_factory=list)
    validation_losses: list[tuple[float, float]] = field(default_factory=list)
    tensors: dict[str, Tensor] = field(default_factory=dict)

    @classmethod
    def at(cls, path: Path, light: bool) -> Bookmark:
        """The round's start, unless the file holds a later place of a detector of that kind."""
        try:
            with safe_open(path, "pt") as file:
                kept = cls(**json.loads(file.metadata()["place"]), tensors=file.get_tensors())
        except OSError, SafetensorError:
            return cls(light)
        return kept if kept.light == light else cls(light)

    def save(self, path: Path) -> None:
        place = json.dumps({name: value for name, value in vars(self).items() if name != "tensors"})
        with replacing(path) as partial:
            save_file(self.tensors, partial, {"place": place})

    def take(self, detector: nn.Module, optimisers: Sequence[Optimizer], memory: Tensor) -> None:
        tensors = {f"detector/{name}": value for name, value in detector.state_dict().items()}
        for optimiser in optimisers:
            for name, parameter in detector.named_parameters():
                tensors |= {f"{name}/{key}": value for key, value in optimiser.state.get(parameter, {}).items()}
        tensors |= {"random": torch.get_rng_state(), "memory": memory}
        self.tensors = {name: value.cpu().contiguous() for name, value in tensors.items()}

    def restore(self, detector: nn.Module, optimisers: Sequence[Optimizer], memory: Tensor, leading: bool) -> None:
        parts: dict[str, dict[str, Tensor]] = {}
        for name, value in self.tensors.items():
            owner, _, key = name.rpartition("/")
            parts.setdefault(owner, {})[key] = value
        detector.load_state_dict(parts["detector"])
        names = {parameter: name for name, parameter in detector.named_parameters()}
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                for parameter in group["params"]:
                    # A fused step needs its state laid out as the parameter is, and its count on the same device.
                    optimiser.state[parameter] = {
                        key: value.to(parameter.device if group.get("fused") else "cpu")
                        if key == "step"
                        else torch.empty_like(parameter).copy_(value)
                        for key, value in parts.get(names[parameter], {}).items()
                    }
        memory.copy_(self.tensors["memory"])
        if leading:
            torch.set_rng_state(self.tensors["random"])
