"""The time by which jobs measure themselves. It stands still while the user has paused the job."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_paused_seconds = 0.0  # a job that can be paused has its process to itself


def now() -> float:
    return time.monotonic() - _paused_seconds


@contextmanager
def paused() -> Iterator[None]:
    global _paused_seconds
    since = time.monotonic()
    try:
        yield
    finally:
        _paused_seconds += time.monotonic() - since
