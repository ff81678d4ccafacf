"""What a running job tells its front end, and how it learns that it should stop."""

from collections.abc import Callable, Iterator, Sequence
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
    """Sent again if the plan changes."""

    run_id: int
    stages: list[str]  # of each round that is planned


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


@dataclass(frozen=True)
class ImagesSeen:
    """Their detections are in the project."""

    image_ids: list[int]


@dataclass(frozen=True)
class Question:
    """In the window, the job then waits until it is let go on, or stopped."""

    about: object


Event = Progress | Notice | RunStarted | LossMeasured | RoundFinished | ImagesSeen | Question
_ITEMS_BETWEEN_REPORTS = 500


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

    def through[Item](self, items: Sequence[Item], task: str) -> Iterator[Item]:
        """Many quick items, with progress now and then."""
        for done, item in enumerate(items):
            if done % _ITEMS_BETWEEN_REPORTS == 0:
                self.progress(task, done / len(items))
            yield item
