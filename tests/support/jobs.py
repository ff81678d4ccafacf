"""Jobs for tests. They live in a module, because a spawned process has to import them."""

import os
import time


def own_process_id(monitor):
    monitor.progress("working")
    return os.getpid()


def die(monitor, code):
    os._exit(code)


def hang(monitor):
    monitor.progress("stuck")
    time.sleep(600)
