"""What the teacher's networks make of each picture that the student is shown."""

from collections.abc import Sequence
from itertools import cycle

import torch
from torch import Tensor

from core import stopwatch
from core.events import Monitor, Notice
from core.models.anchored import AnchoredDetector
from core.models.detector import Inputs
from core.models.spec import ModelSpec
from core.project.runs import Run
from core.training import budget, checkpoints, devices
from core.training.cached import CachedSupply
from core.training.features import bytes_in, room_for
from core.training.views import View
from core.training.warps import Warp
from core.wording import counted

_TRIAL_IMAGES = 16


class Tutor:
    """Members with the student's own anchors take turns to speak, which averages them at the cost of one."""

    def __init__(self, members: Sequence[AnchoredDetector], supply: CachedSupply | None) -> None:
        """Without a supply, the members have trunks of their own."""
        self._members, self._supply = cycle(members), supply
        self.scores = bool(members)
        self.has_transformer = supply is not None and len(supply.stores) > 1

    @classmethod
    def of(cls, run: Run, shown: list[View], device: torch.device, clock: budget.Clock, monitor: Monitor) -> Tutor:
        spec, numbers, supply = ModelSpec(**run.model), list(run.members), None
        if spec.shares_trunk:
            light = [number for number in numbers if run.rounds[number - 1].light]
            transformer = None if light == numbers else checkpoints.load_transformer(run.project, spec)
            trunk = checkpoints.load_trunk(run.project, spec)
            supply = CachedSupply.of(run.project.folder, spec, trunk, transformer, device)
            if transformer and (lack := _cache_transformer(supply, shown, clock)):
                monitor.emit(
                    Notice(f"There is too little {lack} for the transformer's features, so it will learn less.")
                )
                supply, numbers = supply.light(), light
        members = (devices.on_device(checkpoints.load_detector(run, number), device).eval() for number in numbers)
        return cls([] if spec.published else [m for m in members if isinstance(m, AnchoredDetector)], supply)

    @torch.no_grad()
    def advice(self, pixels: Tensor, batch: Sequence[View], warps: Sequence[Warp]) -> list[Tensor]:
        """Each anchor's chance of each class, if it `scores`; and then the transformer's map, if it has one."""
        inputs, advice = self._supply.load(batch, warps) if self._supply else Inputs([pixels], batch[0].size), []
        if self.scores:
            member = next(self._members)
            advice.append(member.outputs(member.see(inputs))[0].sigmoid())
        return advice + inputs.tensors[-1:] * self.has_transformer


def _cache_transformer(supply: CachedSupply, views: list[View], clock: budget.Clock) -> str | None:
    """Returns what was lacking for that, if anything."""
    cache = supply.stores[1]
    missing, started = cache.missing(views), stopwatch.now()
    if missing and len(missing) * cache.view_bytes > room_for(supply.stores) - bytes_in(supply.stores):
        return "disk"
    for done in cache.fill(missing):
        clock.report(f"Looking closely at {counted(len(missing), 'image')}")
        left = (stopwatch.now() - started) * (len(missing) / done - 1)
        if done >= _TRIAL_IMAGES and left > budget.MOST_SHARE_FOR_TRANSFORMER * clock.left:
            return "time"
    return None
