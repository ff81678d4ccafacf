"""What an analysis hands to the window, or to the figure files."""

from dataclasses import dataclass
from typing import NamedTuple

from core.analysis import diagnosis
from core.analysis.charts import Chart
from core.boxes import Corners, surroundings
from core.jobs.evaluating import Evaluation

WORST_TITLE = "Worst false positives"
_CONTEXT = 3  # a picture of a false positive shows this many box sizes


class Blunder(NamedTuple):
    """A false positive."""

    image_id: int
    class_id: int
    corners: Corners
    score: float
    kind: str  # one of `FALSE_TYPES`
    overlap: float
    outranked: float  # the share of its class's labels that were found with a lower score, or not at all

    @property
    def caption(self) -> str:
        return f"{self.kind}, score {self.score:.2f}, IoU {self.overlap:.2f}, above {self.outranked:.0%} of labels"

    def surroundings(self, width: int, height: int) -> Corners:
        return surroundings(self.corners, width, height, _CONTEXT)


@dataclass(frozen=True)
class Analysis:
    evaluation: Evaluation
    charts: list[Chart]
    worst: list[Blunder]  # surest first
    confusion: diagnosis.Confusion
