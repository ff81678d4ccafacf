"""All that comes before the first round: fitting the model to the labels, and measuring speeds."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, pairwise

import numpy as np
import torch

from core import stopwatch
from core.analysis import tiling
from core.errors import Cancelled, UserError
from core.files import replacing
from core.models.detector import Detector
from core.models.spec import STRIDES, ModelSpec, fit_anchor_sizes, fit_input_size, oriented
from core.models.transformer import Transformer
from core.models.trunk import Trunk
from core.project.past_runs import run_ids
from core.project.runs import Run
from core.project.snapshot import Snapshot
from core.project.store import Project, StoredImage
from core.settings import TrainSettings
from core.training import checkpoints, loop
from core.training.bookmarks import Bookmark
from core.training.budget import Costs
from core.training.cached import NoRoom
from core.training.crew import Crew
from core.training.extraction import in_batches
from core.training.features import FeatureCache
from core.training.feed import Examples, Store, Supply
from core.training.inference import detections_in
from core.training.paradigms import Lesson
from core.training.recipes import Recipe
from core.training.stock import Stock
from core.training.views import View

_PROBE_IMAGES, _MOST_PROBED = 8, 64
_PROBE_SECONDS = 2.0  # for each kind of work, once it has been timed twice
_BOOKKEEPING = 1.6  # an assessment's whole time, against that of running the detector


def fit_spec(
    project: Project,
    settings: TrainSettings,
    snapshot: Snapshot,
    images: dict[int, StoredImage],
    trunk: Trunk,
    transformer: Transformer | None,
) -> ModelSpec:
    objects = snapshot.objects[snapshot.counted_in("train")]
    image_sizes = np.array([(images[i].width, images[i].height) for i in objects.image_ids.tolist()], float)
    side = settings.value("input_size")
    frame_sides, box_sides = (np.sqrt(sizes.prod(axis=1)) for sizes in (image_sizes, objects.sizes))
    across = settings.tiles or (1 if side else tiling.fit_across(frame_sides, box_sides))
    zooms = np.clip(frame_sides / tiling.INPUT_SIDES[0], 1, tiling.zoom_of(across))
    fitted = fit_input_size(image_sizes / zooms[:, None], objects.sizes, side)
    input_size = [side, side] if settings.profile == "paper" else fitted
    if side is None:
        input_size = _as_before(project, input_size)
    scales = np.array([_scale(width, height, input_size, across) for width, height in image_sizes.astype(int).tolist()])
    spec = ModelSpec(
        settings.profile,
        settings.detector,
        trunk.architecture,
        checkpoints.keep_trunk(project, trunk),
        trunk.channels,
        input_size,
        fit_anchor_sizes(objects.sizes * scales),
        np.unique(objects.class_ids).tolist(),
        tiles=across,
    )
    if transformer is None:
        return spec
    digest, (channels,) = checkpoints.keep_trunk(project, transformer), transformer.channels
    return replace(spec, transformer=transformer.architecture, transformer_digest=digest, transformer_channels=channels)


def _scale(width: int, height: int, input_size: list[int], across: int) -> tuple[float, float]:
    size = oriented(input_size, width, height)
    _, _, tile_width, tile_height = tiling.tiles_of(width, height, size, across)[0]
    return size[0] / tile_width, size[1] / tile_height


def _as_before(project: Project, input_size: list[int]) -> list[int]:
    """A few edits must not tip the fitted size over, and so void the cache."""
    runs = (Run(project, run_id) for run_id in reversed(run_ids(project, trained=True)))
    before = next((run.model["input_size"] for run in runs if run.settings.input_size is None), input_size)
    return before if np.abs(np.subtract(before, input_size)).max() <= STRIDES[-1] else input_size


def stock_of(supply: Supply, wanted: list[list[View]]) -> tuple[Stock, list[View]]:
    """What the disk has room for, with how long it will take to make; and some readable views of one shape."""
    try:
        wanted = supply.affordable(wanted)
    except NoRoom:
        supply = supply.light()
        wanted = supply.affordable(wanted)
    probed, seconds = max(in_batches(wanted[0], len(wanted[0])), key=len), []
    for store in supply.stores:
        if isinstance(store, FeatureCache) and not supply.uncached_share:
            probed, each = _recall_extraction(store, probed)
        else:
            probed, each = _time_extraction(store, probed)
        seconds.append(each)
    return Stock(supply, wanted, seconds), probed


def _recall_extraction(cache: FeatureCache, views: list[View]) -> tuple[list[View], float]:
    """What is timed is kept, and the speed noted beside it, so that no image goes through a trunk twice."""
    note = cache.folder.with_name(f"{cache.folder.name}.{cache.extractor.device.type}.seconds")
    missing = cache.missing(views)
    if len(missing) < min(len(views), _PROBE_IMAGES):
        with suppress(OSError, ValueError):
            return _cached_among(cache, views), float(note.read_text())
    seconds = _seconds_each(cache.fill(missing)) or _time_extraction(cache, views)[1]
    with replacing(note, durable=False) as partial:
        partial.write_text(str(seconds))
    return _cached_among(cache, views), seconds


def _cached_among(cache: FeatureCache, views: list[View]) -> list[View]:
    return list(islice((view for view in views if not cache.missing([view])), _MOST_PROBED))


def _time_extraction(store: Store, views: list[View]) -> tuple[list[View], float]:
    probed: list[View] = []

    def progress() -> Iterator[int]:
        for batch, inputs in store.extractor.extract(views):
            inputs.tensors[-1].cpu()  # waits for a GPU to finish
            probed.extend(batch)
            yield len(probed)

    if not (seconds := _seconds_each(progress())):
        raise UserError(f"The images cannot be read. {next(iter(store.extractor.unreadable.values()))}")
    return probed, seconds


def _seconds_each(progress: Iterator[int]) -> float | None:
    """From the first few counts of views that are done. None if there are none."""
    watch = _Stopwatch()
    for before, done in pairwise(chain([0], progress)):
        watch.lap(done - before)
        if done >= _PROBE_IMAGES and watch.laps >= 2:
            break
    return watch.seconds_each if watch.laps else None


def measure_costs(
    crew: Crew,
    spec: ModelSpec,
    detector: Detector,
    recipe: Recipe,
    stock: Stock,
    probed: list[View],
    snapshot: Snapshot,
) -> Costs:
    """Time a little of each kind of work, on a detector to throw away. The first batch of each only warms it up."""
    # A CPU can take minutes over a whole batch through a heavy trunk, and gains little from batches.
    probed = probed[: 1 if crew.fabric.device.type == "cpu" and not spec.shares_trunk else recipe.batch_size]
    supply = stock.supply
    for store in supply.stores:
        list(store.fill(store.missing(probed)))

    examples = Examples(Lesson.of(snapshot, snapshot.counted_in("train")), spec.class_ids)
    feed, training = supply.feed(examples, probed, recipe.batch_size, 1), _Stopwatch()

    def on_step(position: float, loss: float | None) -> None:
        training.lap(len(probed))
        if training.enough:
            raise Cancelled

    with suppress(Cancelled):
        loop.fit(
            crew, detector, feed, recipe, loop.Allowance(6), np.random.default_rng(0), Bookmark(), loop.Watcher(on_step)
        )
    detection = _Stopwatch()
    while detection.laps < 3 and not detection.enough:
        for batch, inputs in supply.read(probed):
            with torch.no_grad():
                detections_in(spec, detector, batch, detector.eval().see(inputs))
        detection.lap(len(probed))
    # With no cache at all, the timings hold this already.
    again = supply.uncached_share * stock.image_seconds[0] * (supply.uncached_share < 1)
    return Costs(
        stock.seconds,
        len(stock.plain_on(snapshot.images_in("train"))) * (training.seconds_each + again),
        len(stock.wanted[0]) * (detection.seconds_each * (_BOOKKEEPING + bool(detector.mil)) + again),
        guessed=True,
    )


class _Stopwatch:
    def __init__(self) -> None:
        self._started = self._last = stopwatch.now()
        self._rates: list[float] = []

    def lap(self, items: int) -> None:
        now = stopwatch.now()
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
