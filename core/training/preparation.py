"""All that comes before the first round: fitting the model to the labels, and measuring speeds."""

import time
from contextlib import suppress

import numpy as np
import torch
from lightning_fabric import Fabric

from core.errors import Cancelled, UserError
from core.models.detector import Detector
from core.models.spec import STRIDES, ModelSpec, fit_anchor_sizes, fit_input_size, oriented
from core.models.trunk import Trunk
from core.project.runs import Run, run_ids
from core.project.snapshot import Snapshot
from core.project.store import Project, StoredImage
from core.settings import TrainSettings
from core.training import checkpoints, loop
from core.training.augmented import AugmentedSupply
from core.training.budget import Costs
from core.training.cached import CachedSupply
from core.training.features import Extractor, in_batches
from core.training.feed import Examples, Supply
from core.training.inference import detections_in
from core.training.paradigms import Lesson
from core.training.recipes import Recipe
from core.training.views import View

_PROBE_IMAGES = 16
_PROBE_SECONDS = 2.0  # for each kind of work, once it has been timed twice
_BOOKKEEPING = 1.6  # an assessment's whole time, against that of running the detector


def fit_spec(
    project: Project, settings: TrainSettings, snapshot: Snapshot, images: dict[int, StoredImage], trunk: Trunk
) -> ModelSpec:
    objects = snapshot.objects[snapshot.counted_in("train")]
    image_sizes = np.array([(images[i].width, images[i].height) for i in objects.image_ids.tolist()], float)
    side = settings.value("input_size")
    input_size = [side, side] if settings.profile == "paper" else fit_input_size(image_sizes, objects.sizes, side)
    if side is None:
        input_size = _as_before(project, input_size)
    scales = np.array([oriented(input_size, *size) for size in image_sizes]) / image_sizes
    return ModelSpec(
        settings.profile,
        settings.detector,
        trunk.architecture,
        checkpoints.keep_trunk(project, trunk),
        trunk.channels,
        input_size,
        fit_anchor_sizes(objects.sizes * scales),
        np.unique(objects.class_ids).tolist(),
    )


def _as_before(project: Project, input_size: list[int]) -> list[int]:
    """A few edits must not tip the fitted size over, and so void the cache."""
    runs = (Run(project, run_id) for run_id in reversed(run_ids(project, trained=True)))
    before = next((run.model["input_size"] for run in runs if run.settings.input_size is None), input_size)
    return before if np.abs(np.subtract(before, input_size)).max() <= STRIDES[-1] else input_size


def supply_for(project: Project, spec: ModelSpec, trunk: Trunk, device: torch.device) -> Supply:
    if spec.shares_trunk:
        return CachedSupply(project.folder / "cache", spec, Extractor(trunk, device))
    return AugmentedSupply(spec.published, device)


def measure_costs(
    fabric: Fabric,
    spec: ModelSpec,
    detector: Detector,
    recipe: Recipe,
    supply: Supply,
    wanted: list[list[View]],
    snapshot: Snapshot,
) -> Costs:
    """Time a little of each kind of work, on a detector to throw away. The first batch of each only warms it up."""
    extraction = _Stopwatch()
    probed: list[View] = []
    commonest_shape = max(in_batches(wanted[0], len(wanted[0])), key=len)
    for batch, inputs in supply.extractor.extract(commonest_shape):
        inputs.tensors[-1].cpu()  # waits for a GPU to finish
        probed += batch
        extraction.lap(len(batch))
        if len(probed) >= _PROBE_IMAGES and extraction.laps > 2:
            break
    if not probed:
        raise UserError(f"The images cannot be read. {next(iter(supply.extractor.unreadable.values()))}")
    # A CPU can take minutes over a whole batch through a heavy trunk, and gains little from batches.
    probed = probed[: 1 if fabric.device.type == "cpu" and not spec.shares_trunk else recipe.batch_size]
    list(supply.fill(supply.missing(probed)))

    examples = Examples(Lesson.of(snapshot, snapshot.counted_in("train")), spec.class_ids)
    feed, training = supply.feed(examples, probed, recipe.batch_size, 1), _Stopwatch()

    def on_step(position: float, loss: float | None) -> None:
        training.lap(len(probed))
        if training.enough:
            raise Cancelled

    with suppress(Cancelled):
        loop.fit(fabric, detector, feed, recipe, loop.Allowance(6), np.random.default_rng(0), on_step)
    detection = _Stopwatch()
    while detection.laps < 3 and not detection.enough:
        for batch, inputs in supply.read(probed):
            with torch.no_grad():
                detections_in(spec, detector, batch, detector.eval().see(inputs))
        detection.lap(len(probed))
    return Costs(
        [len(supply.missing(views)) * extraction.seconds_each for views in wanted],
        len(snapshot.images_in("train")) * training.seconds_each,
        len(snapshot.images) * detection.seconds_each * (_BOOKKEEPING + bool(detector.mil)),
        extraction.seconds_each,
        guessed=True,
    )


class _Stopwatch:
    def __init__(self) -> None:
        self._started = self._last = time.monotonic()
        self._rates: list[float] = []

    def lap(self, items: int) -> None:
        now = time.monotonic()
        self._rates.append((now - self._last) / items)
        self._last = now

    @property
    def laps(self) -> int:
        return len(self._rates)

    @property
    def enough(self) -> bool:
        return self.laps >= 2 and self._last - self._started > _PROBE_SECONDS

    @property
    def seconds_each(self) -> float:
        return float(np.median(self._rates[1:] or self._rates))
