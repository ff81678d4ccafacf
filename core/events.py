"""What a running job tells its front end, and how it learns that it should stop."""

from collections.abc import Callable
from dataclasses import dataclass

from core.errors import Cancelled


@dataclass(frozen=True)
class Progress:
    task: str
    fraction: float | None = None  # of the whole job; None while unknown
    seconds_left: float | None = None


@dataclass(frozen=True)
class Notice:
    """Something that the user should know, though the job goes on."""

    text: str


@dataclass(frozen=True)
class RunStarted:
    run_id: int


@dataclass(frozen=True)
class LossMeasured:
    round: int
    stage: str
    position: float  # how far through the round, 0 to 1
    loss: float


@dataclass(frozen=True)
class RoundFinished:
    """The round's weights, predictions and suspects are in the project."""

    run_id: int
    round: int
    summary: str


Event = Progress | Notice | RunStarted | LossMeasured | RoundFinished


@dataclass(frozen=True)
class Monitor:
    listener: Callable[[Event], None] = lambda event: None
    should_stop: Callable[[], bool] = lambda: False

    def emit(self, event: Event) -> None:
        self.listener(event)

    def check(self) -> None:
        """Call wherever it is safe to stop."""
        if self.should_stop():
            raise Cancelled

    def progress(self, task: str, fraction: float | None = None, seconds_left: float | None = None) -> None:
        self.check()
        self.emit(Progress(task, fraction, seconds_left))
