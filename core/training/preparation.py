"""All that comes before the first round: fitting the model to the labels, and measuring speeds."""

import time

import numpy as np
from lightning_fabric import Fabric

from core.errors import UserError
from core.models.spec import STRIDES, ModelSpec, fit_anchor_sizes, fit_input_size, oriented
from core.models.swipenet import Swipenet
from core.models.trunk import Trunk
from core.project.runs import newest_run
from core.project.snapshot import Snapshot
from core.project.store import Project, StoredImage
from core.training import checkpoints, loop
from core.training.budget import Costs
from core.training.features import FeatureCache, in_batches
from core.training.feed import BATCH_SIZE, Feed
from core.training.inference import Geometry, on_device
from core.training.paradigms import Lesson
from core.training.views import View

_PROBE_IMAGES = 2 * BATCH_SIZE
_BOOKKEEPING = 1.6  # an assessment's whole time, against that of running the detector


def fit_spec(project: Project, snapshot: Snapshot, images: dict[int, StoredImage], trunk: Trunk) -> ModelSpec:
    objects = snapshot.objects[snapshot.counted_in("train")]
    image_sizes = np.array([(images[i].width, images[i].height) for i in objects.image_ids.tolist()], float)
    input_size = fit_input_size(image_sizes, objects.sizes)
    previous = newest_run(project)
    if previous and np.abs(np.subtract(previous.model["input_size"], input_size)).max() <= STRIDES[-1]:
        input_size = previous.model["input_size"]  # a few edits must not tip the size over and void the cache
    scales = np.array([oriented(input_size, *size) for size in image_sizes]) / image_sizes
    return ModelSpec(
        trunk.architecture,
        checkpoints.keep_trunk(project, trunk),
        trunk.channels,
        input_size,
        fit_anchor_sizes(objects.sizes * scales),
        np.unique(objects.class_ids).tolist(),
    )


def views_that_fit(cache: FeatureCache, wanted: list[list[View]]) -> list[list[View]]:
    """As many of the lists, from the first, as the cache has room for."""
    cache.keep_only(view for views in wanted for view in views)
    fitting = int(np.sum(np.cumsum([len(views) for views in wanted]) <= cache.room()))
    if not fitting:
        raise UserError(
            f"The features of {len(wanted[0]):,} images need {len(wanted[0]) * cache.view_bytes / 2**30:.1f} GB of "
            f"disk beside the project, and only {cache.room() * cache.view_bytes / 2**30:.1f} GB may be used."
        )
    return wanted[:fitting]


def measure_costs(
    fabric: Fabric, geometry: Geometry, cache: FeatureCache, wanted: list[list[View]], snapshot: Snapshot
) -> Costs:
    """Time a little of each kind of work. The first batch of each warms it up, and is not counted."""
    plain = max(in_batches(wanted[0], len(wanted[0])), key=len)
    extraction = _Stopwatch()
    probed: list[View] = []
    for batch, maps in cache.extractor.extract(plain):
        maps[-1].cpu()  # waits for a GPU to finish
        probed += batch
        extraction.lap(len(batch))
        if len(probed) >= _PROBE_IMAGES and extraction.laps > 2:
            break
    if not probed:
        raise UserError(f"The images cannot be read. {next(iter(cache.extractor.unreadable.values()))}")
    probed = probed[:BATCH_SIZE]
    list(cache.fill(cache.missing(probed)))

    spec = geometry.spec
    detector = on_device(Swipenet(spec.channels, len(spec.class_ids)), fabric.device)
    targets = snapshot.objects[snapshot.counted_in("train")].on_images([view.image.id for view in probed])
    lesson = Lesson(targets, np.ones(len(targets)), targets[:0], None)
    training, detection = _Stopwatch(), _Stopwatch()
    feed = Feed(geometry, cache, [view.image for view in probed], 1, lesson)
    loop.fit(fabric, detector, feed, loop.Allowance(6), np.random.default_rng(0), lambda *_: training.lap(len(probed)))
    for _ in range(3):
        geometry.detect(detector, probed, cache.load(probed))
        detection.lap(len(probed))
    return Costs(
        [len(cache.missing(views)) * extraction.seconds_each for views in wanted],
        len(snapshot.images_in("train")) * training.seconds_each,
        len(snapshot.images) * detection.seconds_each * _BOOKKEEPING,
    )


class _Stopwatch:
    def __init__(self) -> None:
        self._last = time.monotonic()
        self._rates: list[float] = []

    def lap(self, items: int) -> None:
        now = time.monotonic()
        self._rates.append((now - self._last) / items)
        self._last = now

    @property
    def laps(self) -> int:
        return len(self._rates)

    @property
    def seconds_each(self) -> float:
        return float(np.median(self._rates[1:] or self._rates))
