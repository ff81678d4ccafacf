"""The GPU targets: `paper`'s training speed beside plain PyTorch, and the accuracy of five minutes of `full`.

    python benchmarks/gpu.py DATA TOOLS

DATA and TOOLS are as for noisy_labels.py. The labels are clean. Plain PyTorch is the same network and loss with
PyTorch's defaults, on one batch that is already on the GPU. Those defaults let convolutions round to TF32, so it is
also timed with that forbidden. Our loop reads and augments every batch. Speed does not depend on the weights, so
VGG16 is untrained.
"""

import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from harness import SWIPENET, kept, noisy_project, output, parser_for, table, test_scores

from core.errors import Cancelled
from core.models import catalogue, precision
from core.models.detector import Detector
from core.models.spec import ModelSpec
from core.models.trunk import Trunk
from core.project.snapshot import Snapshot
from core.project.store import Project
from core.settings import PAPER_SIDE, TrainSettings
from core.training import devices, loop
from core.training.augmented import AugmentedSupply
from core.training.bookmarks import Bookmark
from core.training.crew import Crew
from core.training.feed import Examples, Feed
from core.training.inference import views_of
from core.training.paradigms import Lesson
from core.training.recipes import recipe_for

NO_GPU = "There is no CUDA GPU here, so the GPU targets were not measured."
FIGURES = {
    "paper_images_per_second": "`paper` in our loop, images/s",
    "eager_images_per_second": "Plain PyTorch, images/s",
    "strict_images_per_second": "Plain PyTorch without TF32, images/s",
    "full_ap50": "Test AP50 of `--profile full --minutes 5`",
}
RECIPE = recipe_for(TrainSettings(profile="paper"))
TIMED_SECONDS = 5
WARM_UP_STEPS = 5


class Meter:
    """Images a second, after a warm-up."""

    def __init__(self, warm_up_images: int) -> None:
        self._images, self._started = -warm_up_images, 0.0

    def count(self, images: int) -> bool:
        """Whether that is enough."""
        self._images += images
        if not self._started and self._images >= 0:
            torch.cuda.synchronize()
            self._images, self._started = 0, time.monotonic()
        return self._images > 0 and time.monotonic() - self._started > TIMED_SECONDS

    def rate(self) -> float:
        torch.cuda.synchronize()
        return self._images / (time.monotonic() - self._started)


def paper_parts(folder: Path, device: torch.device) -> tuple[Detector, Feed]:
    with Project(folder) as project:
        snapshot, images = Snapshot.take(project), project.images()
    trunk = Trunk("vgg16", "paper", "swipenet", pretrained=False)
    class_ids = np.unique(snapshot.objects.class_ids).tolist()
    spec = ModelSpec("paper", "swipenet", "vgg16", "", trunk.channels, [PAPER_SIDE] * 2, [], class_ids)
    examples = Examples(Lesson.of(snapshot, snapshot.counted_in("train")), class_ids)
    views = views_of(spec, (images[i] for i in snapshot.images_in("train").tolist()))
    return catalogue.build(spec, trunk), AugmentedSupply(True, device).feed(examples, views, RECIPE.batch_size, 1)


def our_speed(folder: Path, crew: Crew) -> float:
    """From the second epoch on, as in 119 of a round's 120."""
    detector, feed = paper_parts(folder, crew.fabric.device)
    meter = Meter(len(feed))

    def on_step(position: float, loss: float | None) -> None:
        if meter.count(feed.last_batch):
            raise Cancelled

    detector = devices.on_device(detector, crew.fabric.device)
    allowance, rng = loop.Allowance(RECIPE.most_epochs(len(feed))), np.random.default_rng(0)
    with suppress(Cancelled):
        loop.fit(crew, detector, feed, RECIPE, allowance, rng, Bookmark(), loop.Watcher(on_step))
    return meter.rate()


def plain_speed(folder: Path, crew: Crew, tf32: bool) -> float:
    detector, feed = paper_parts(folder, crew.fabric.device)
    inputs, targets = next(feed.batches(np.random.default_rng(0), crew))
    planes = inputs.tensors[0].permute(0, 3, 1, 2).contiguous()  # or the convolutions would be channels-last
    inputs = inputs._replace(tensors=[planes.permute(0, 2, 3, 1)])
    optimiser = torch.optim.Adam(detector.to(crew.fabric.device).train().parameters(), RECIPE.rate(0))
    meter = Meter(WARM_UP_STEPS * len(planes))
    with (
        patch.object(precision, "quick_type", lambda device: torch.float32),
        torch.backends.cudnn.flags(enabled=True, benchmark=False, allow_tf32=tf32),
    ):
        while True:
            detector(inputs, targets, 0.5).backward()
            optimiser.step()
            optimiser.zero_grad()
            if meter.count(len(planes)):
                return meter.rate()


def paper_speeds(project: Path) -> dict[str, float]:
    crew = Crew.launched("cuda")
    eager, strict = (plain_speed(project, crew, tf32) for tf32 in (True, False))
    torch.cuda.empty_cache()
    # Ours comes last, so that the others inherit none of the kernels that cuDNN has picked for it.
    ours = our_speed(project, crew)
    return {"paper_images_per_second": ours, "eager_images_per_second": eager, "strict_images_per_second": strict}


def full_accuracy(data: Path, tools: Path, project: Path) -> dict[str, float]:
    output(SWIPENET, "train", project, "--profile", "full", "--minutes", 5, "--device", "cuda")
    return {"full_ap50": test_scores(data, tools, project, "cuda")["ap50"]}


def measure(data: Path, tools: Path, work: Path) -> dict[str, Any]:
    """The GPU's name, and `FIGURES`. Without a GPU, each is None. `work` must hold no project yet."""
    if not torch.cuda.is_available():
        return dict.fromkeys(["gpu", *FIGURES])
    project = noisy_project(data, tools, work)
    speeds = paper_speeds(project)
    torch.cuda.empty_cache()  # for the process that trains next
    return {"gpu": devices.available()[0].description} | speeds | full_accuracy(data, tools, project)


def main() -> None:
    options = parser_for(__doc__).parse_args()
    if not torch.cuda.is_available():
        print(NO_GPU)
        return
    folder = options.results.resolve() / f"gpu-{options.data.name}"
    shutil.rmtree(work := folder / "work", ignore_errors=True)
    result = kept(folder / "figures.json", lambda: measure(options.data, options.tools, work))
    print(table([result["gpu"], ""], [[title, result[key]] for key, title in FIGURES.items()]))


if __name__ == "__main__":
    main()
