"""Running a job in a terminal: progress and messages go to stderr."""

import sys
import time
from collections.abc import Callable

from core.events import Event, Monitor, Notice, Progress, RoundFinished
from core.wording import clock

_SECONDS_BETWEEN_LOG_LINES = 15


def run[Result](job: Callable[[Monitor], Result]) -> Result:
    """A terminal gets a live bar; a log gets a line now and then."""
    from rich.console import Console  # slow to import, and neither `--help` nor `info` runs a job
    from rich.progress import BarColumn, TextColumn
    from rich.progress import Progress as Display

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn()
    logged = time.monotonic()

    with Display(*columns, console=console, transient=True, disable=not console.is_terminal) as display:
        bar = display.add_task("", total=None)

        def show(event: Event) -> None:
            nonlocal logged
            match event:
                case Progress(task, fraction, seconds_left):
                    line = task if seconds_left is None else f"{task}, {clock(seconds_left)} left"
                    display.update(bar, description=line, completed=fraction, total=fraction and 1)
                    if not console.is_terminal and time.monotonic() - logged >= _SECONDS_BETWEEN_LOG_LINES:
                        logged = time.monotonic()
                        say(line)
                case Notice(text) | RoundFinished(summary=text):
                    say(text)

        return job(Monitor(show))


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
