"""What the user chooses about a training run."""

from dataclasses import dataclass
from typing import NamedTuple

from core.errors import UserError

PROFILES = ("fast",)
PARADIGMS = ("cma",)
DETECTORS = ("swipenet",)
BEST_DEVICE = "auto"
MOST_MINUTES = 7 * 24 * 60
MOST_ROUNDS = 12  # in each stage


class Device(NamedTuple):
    name: str
    description: str


@dataclass(frozen=True)
class TrainSettings:
    minutes: float | None = None  # with neither this nor `epochs`, the size of the data decides
    epochs: int | None = None  # in each round
    necma_rounds: int = 3
    nlcma_rounds: int = 3
    seed: int = 0
    device: str = BEST_DEVICE
    trunk: str = "mobilenetv3_large_100.ra_in1k"
    profile: str = PROFILES[0]
    paradigm: str = PARADIGMS[0]
    detector: str = DETECTORS[0]

    def __post_init__(self) -> None:
        for holds, complaint in (
            (self.minutes is None or self.epochs is None, "Give minutes or epochs, not both."),
            (self.minutes is None or 0 < self.minutes <= MOST_MINUTES, "Minutes must be above 0, and a week at most."),
            (self.epochs is None or self.epochs >= 1, "A round needs at least 1 epoch."),
            (1 <= self.necma_rounds <= MOST_ROUNDS, f"There must be 1 to {MOST_ROUNDS} NECMA rounds."),
            (0 <= self.nlcma_rounds <= MOST_ROUNDS, f"There must be 0 to {MOST_ROUNDS} NLCMA rounds."),
            (0 <= self.seed < 2**32, "The seed must be from 0 to 4294967295."),
            (bool(self.trunk), "Name a trunk."),
            (self.profile in PROFILES, f"There is no profile {self.profile}. Choose from: {', '.join(PROFILES)}."),
            (self.paradigm in PARADIGMS, f"There is no paradigm {self.paradigm}. Choose from: {', '.join(PARADIGMS)}."),
            (self.detector in DETECTORS, f"There is no detector {self.detector}. Choose from: {', '.join(DETECTORS)}."),
        ):
            if not holds:
                raise UserError(complaint)


def suggested_minutes(labelled_images: int) -> float:
    return 1.5 if labelled_images <= 250 else float(min(round(labelled_images / 100), 60))
