"""Loading a run's detectors, and with them torch."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from core.events import Monitor
from core.project.runs import Run

if TYPE_CHECKING:
    from core.training.inference import Ensemble


@contextmanager
def detectors_of(
    run: Run, device: str, monitor: Monitor, numbers: Iterable[int] | None = None, tiles: int | None = None
) -> Iterator[Ensemble]:
    monitor.progress("Starting PyTorch")
    from core.training.devices import explaining_memory_errors
    from core.training.inference import Ensemble

    with explaining_memory_errors():
        yield Ensemble(run, device, numbers, tiles)
