"""Getting through very many files and records quickly."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from core.errors import UserError

_WORTH_PROCESSES = 5000  # items; fewer are done before the processes have started
_MOST_WORKERS = 8  # the one process that gathers the results keeps up with no more
_CHUNK = 128


def in_parallel[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> Generator[Result]:
    """The results in order. `function` and the items must be picklable."""
    workers = min(os.process_cpu_count() or 1, _MOST_WORKERS)
    pool: Executor = (
        ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _follow_parent)
        if workers > 1 and len(items) >= _WORTH_PROCESSES
        else ThreadPoolExecutor(workers)
    )
    try:
        yield from pool.map(function, items, chunksize=_CHUNK, buffersize=8 * workers)
    except BrokenExecutor:
        raise UserError("A process that was reading files ended suddenly. It may have run out of memory.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to handle
    threading.Thread(target=exit_with_parent, daemon=True).start()


@contextmanager
def collecting(enabled: bool) -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.enable() if enabled else gc.disable()
    try:
        yield
    finally:
        gc.enable() if was_enabled else gc.disable()


# Millions of new objects, none in a cycle, would have the garbage collector look through them again and again.
without_collecting = partial(collecting, False)
