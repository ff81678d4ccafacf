"""Jobs for tests. They live in a module, because a spawned process has to import them."""

import os
import time

from core import stopwatch


def own_process_id(monitor):
    monitor.progress("working")
    return os.getpid()


def die(monitor, code):
    os._exit(code)


def hang(monitor):
    monitor.progress("stuck")
    time.sleep(600)


def work(monitor, seconds):
    """Returns how long it took by its own clock, and by the wall's."""
    own, real = stopwatch.now(), time.monotonic()
    monitor.progress("working")
    while stopwatch.now() - own < seconds:
        monitor.check()
    return stopwatch.now() - own, time.monotonic() - real
