"""Running a job in a process of its own, so that a crash or a full GPU cannot take the caller down."""

import multiprocessing
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from core.errors import EXPECTED_ERRORS, Cancelled, explain
from core.events import Event, Monitor

Job = Callable[[Monitor], Any]  # must be picklable: a module's function, or a partial of one

_SECONDS_TO_STOP = 3.0  # then the process is killed, which is safe: all that it writes is whole or absent
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Succeeded:
    result: Any


@dataclass(frozen=True)
class Failed:
    message: str
    details: str = ""


@dataclass(frozen=True)
class Stopped:
    pass


Outcome = Succeeded | Failed | Stopped


def run_in_process(job: Job, listener: Callable[[Event], None], stop: threading.Event) -> Outcome:
    """Relay the job's events until it ends. Its process is gone when this returns."""
    context = multiprocessing.get_context("spawn")  # a fork would inherit Qt's threads and break CUDA
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(job, theirs), name="swipenet-job")
    process.start()
    theirs.close()
    kill_at = None
    try:
        while kill_at is None or time.monotonic() < kill_at:
            if stop.is_set() and kill_at is None:
                kill_at = time.monotonic() + _SECONDS_TO_STOP
                with suppress(OSError):  # it may have just ended, with its outcome still to be read
                    ours.send("stop")
            if ours.poll(_POLL_SECONDS):
                message = ours.recv()
                if isinstance(message, Outcome):
                    return message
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
    # The pipe also turns readable when the caller dies, so an orphaned job stops by itself.
    outcome: Outcome
    try:
        outcome = Succeeded(job(Monitor(connection.send, connection.poll)))
    except Cancelled, KeyboardInterrupt:
        outcome = Stopped()
    except EXPECTED_ERRORS as error:
        outcome = Failed(explain(error))
    except Exception as error:
        outcome = Failed(f"Something unexpected went wrong: {error}", traceback.format_exc())
    with suppress(OSError):
        connection.send(outcome)
