"""The work that all of a crew's processes share. The leader sends an order, and each carries out its part."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from core.boxes import Array, Boxes
from core.errors import UserError
from core.models.detector import Detector
from core.models.spec import ModelSpec
from core.project.snapshot import Snapshot
from core.settings import OaMil
from core.training import checkpoints, devices, loop
from core.training.augmented import AugmentedSupply
from core.training.bookmarks import Bookmark
from core.training.cached import CachedSupply
from core.training.crew import Crew
from core.training.examiner import Examiner
from core.training.feed import Examples, Supply
from core.training.paradigms import Lesson
from core.training.recipes import Recipe
from core.training.views import View


@dataclass(frozen=True)
class Equipment:
    folder: Path  # the project's, which every machine must see under this path
    spec: ModelSpec
    mil: OaMil | None
    light: bool

    def detector(self, light: bool, weights: dict[str, Tensor], device: torch.device) -> Detector:
        detector = checkpoints.untrained_detector(self, self.spec, self.mil, light)
        detector.load_state_dict(weights)
        return devices.on_device(detector, device)

    def supply(self, device: torch.device) -> Supply:
        if not self.spec.shares_trunk:
            return AugmentedSupply(self.spec.published, device)
        transformer = None if self.light else checkpoints.load_transformer(self, self.spec)
        return CachedSupply.of(self.folder, self.spec, checkpoints.load_trunk(self, self.spec), transformer, device)


@dataclass(frozen=True)
class Fill:
    store: int
    views: list[View]

    def carry_out(self, crew: Crew, supply: Supply, report: Callable[[float], None] = lambda share: None) -> None:
        store, own = supply.stores[self.store], crew.share_of_images(self.views)
        for done in store.fill(own):
            report(done / len(own))
        for unreadable in crew.gather(store.extractor.unreadable):
            store.extractor.unreadable = store.extractor.unreadable | unreadable


@dataclass(frozen=True)
class Drill:
    lesson: Lesson
    class_ids: list[int]
    shown: list[View]
    view_count: int
    recipe: Recipe
    allowance: loop.Allowance
    seed: tuple[int, int]
    start: Bookmark

    def carry_out(self, crew: Crew, supply: Supply, detector: Detector, watcher: loop.Watcher | None = None) -> float:
        feed = supply.feed(Examples(self.lesson, self.class_ids), self.shown, self.recipe.batch_size, self.view_count)
        rng = np.random.default_rng(self.seed)
        return loop.fit(crew, detector, feed, self.recipe, self.allowance, rng, self.start, watcher or loop.Watcher())


@dataclass(frozen=True)
class Exam:
    spec: ModelSpec
    snapshot: Snapshot
    plain: list[View]

    def carry_out(
        self, crew: Crew, supply: Supply, detector: Detector, on_batch: Callable[[], None] = lambda: None
    ) -> tuple[Boxes, Array | None, float]:
        """As `Examiner.examine`, for all the images."""
        examiner = Examiner(self.spec, supply, self.snapshot, self.plain)
        parts = crew.gather(examiner.examine(detector, crew.share_of_images(self.plain), on_batch))
        found, moves, seconds = zip(*parts, strict=True)
        corrected = self.snapshot.objects.xyxy + sum(moves) if detector.mil else None
        return Boxes.join(found), corrected, sum(seconds) / len(self.snapshot.images)


@dataclass(frozen=True)
class WithDetector:
    """An order, and the leader's detector as it then is."""

    order: Drill | Exam
    light: bool
    weights: dict[str, Tensor]


def send(crew: Crew, order: Drill | Exam, detector: Detector, light: bool) -> None:
    if crew.size > 1:
        crew.agree(WithDetector(order, light, {name: value.cpu() for name, value in detector.state_dict().items()}))


def follow(crew: Crew) -> None:
    """All that a process other than the leader does."""
    device = crew.fabric.device
    try:
        for message in crew.orders():
            match message:
                case Equipment():
                    equipment, supply = message, message.supply(device)
                case Fill():
                    message.carry_out(crew, supply)
                case WithDetector(order, light, weights):
                    if isinstance(order, Drill):  # or every process would drop the same channels
                        seeds = np.random.default_rng([*order.seed, crew.rank, order.start.steps])
                        torch.manual_seed(int(seeds.integers(2**31)))
                    order.carry_out(
                        crew, supply.light() if light else supply, equipment.detector(light, weights, device)
                    )
    except RuntimeError as error:
        if "Connection" not in str(error):  # gloo has no type for it
            raise
        raise UserError(f"Process {crew.rank} stops, because another has.") from None
    crew.dismiss()
