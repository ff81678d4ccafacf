"""Running a job in a process of its own, so that a crash or a full GPU cannot take the caller down."""

import multiprocessing
import os
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from core import stopwatch
from core.errors import STORAGE_ERRORS, Cancelled, UserError, explain
from core.events import Event, Monitor, Question

Job = Callable[[Monitor], Any]  # must be picklable: a module's function, or a partial of one

_SECONDS_TO_STOP = 3.0  # then the process is killed, which is safe: all that it writes is whole or absent
_POLL_SECONDS = 0.05
_GO, _PAUSE, _STOP = "go", "pause", "stop"


@dataclass(frozen=True)
class Succeeded:
    result: Any


@dataclass(frozen=True)
class Failed:
    message: str
    details: str = ""
    worth_retrying: bool = False  # once the user has seen to the disk


@dataclass(frozen=True)
class Stopped:
    pass


Outcome = Succeeded | Failed | Stopped


@dataclass(frozen=True)
class Reins:
    """What the caller wants of a running job."""

    stop: threading.Event = field(default_factory=threading.Event)
    pause: threading.Event = field(default_factory=threading.Event)


def outcome_of(job: Job, monitor: Monitor) -> Outcome:
    """Run it here."""
    try:
        return Succeeded(job(monitor))
    except Cancelled, KeyboardInterrupt:
        return Stopped()
    except UserError as error:
        return Failed(str(error))
    except STORAGE_ERRORS as error:
        return Failed(explain(error), worth_retrying=True)
    except Exception as error:
        return Failed(f"Something unexpected went wrong: {error}", traceback.format_exc())


def run_in_process(job: Job, listener: Callable[[Event], None], reins: Reins) -> Outcome:
    """Relay the job's events until it ends. Its process is gone when this returns."""
    context = multiprocessing.get_context("spawn")  # a fork would inherit Qt's threads and break CUDA
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(job, theirs), name="swipenet-job")
    process.start()
    theirs.close()
    kill_at, told = None, _GO
    try:
        while kill_at is None or time.monotonic() < kill_at:
            wish = _STOP if reins.stop.is_set() else _PAUSE if reins.pause.is_set() else _GO
            if wish != told:
                kill_at, told = time.monotonic() + _SECONDS_TO_STOP if wish == _STOP else None, wish
                with suppress(OSError):  # it may have just ended, with its outcome still to be read
                    ours.send(wish)
            if ours.poll(_POLL_SECONDS):
                message = ours.recv()
                if isinstance(message, Outcome):
                    return message
                if isinstance(message, Question) and told == _GO:
                    reins.pause.set()
                    told = _PAUSE
                listener(message)
        return Stopped()
    except EOFError, ConnectionError:
        process.join()
        return Failed(
            f"The job's process ended suddenly (exit code {process.exitcode}). It may have run out of memory."
        )
    finally:
        process.kill()
        process.join()
        ours.close()


def _serve(job: Job, connection: Any) -> None:
    if hasattr(os, "nice"):
        os.nice(10)  # the window comes first
    wish = _GO

    def should_stop() -> bool:
        nonlocal wish
        while wish == _PAUSE or (wish == _GO and connection.poll()):
            try:
                with stopwatch.paused():
                    wish = connection.recv()
            except EOFError, ConnectionError:  # the caller has died
                wish = _STOP
        return wish == _STOP

    def send(event: Event) -> None:
        nonlocal wish
        wish = _PAUSE if isinstance(event, Question) and wish == _GO else wish
        connection.send(event)

    outcome = outcome_of(job, Monitor(send, should_stop))
    with suppress(OSError):
        connection.send(outcome)
