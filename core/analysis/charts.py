"""Charts as plain data, so that the window and the figure files draw the same thing."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

# Okabe and Ito's colours for every kind of colour vision, with grey for their black.
COLOURS = ("#e69f00", "#56b4e9", "#cc79a7", "#f0e442", "#009e73", "#d55e00", "#0072b2", "#bbbbbb")
_LEAST_SPAN = 4.0  # points of AP


def brightness(colour: str) -> float:
    red, green, blue = bytes.fromhex(colour[1:])
    return (0.3 * red + 0.59 * green + 0.11 * blue) / 255


def on_white(colour: str) -> str:
    """Darker, if it would hardly show there."""
    darker = bytes(round(part / 1.3) for part in bytes.fromhex(colour[1:]))
    return f"#{darker.hex()}" if brightness(colour) > 0.7 else colour


class Style(StrEnum):
    LINES = "lines"
    STEPS = "steps"  # lines through marked points, at whole numbers
    POINTS = "points"
    BARS = "bars"
    STACKS = "stacks"
    MATRIX = "matrix"  # a series is a row


@dataclass(frozen=True)
class Series:
    name: str
    y: Sequence[float | None]
    x: Sequence[float] = ()  # without it, a value for each of the panel's categories


@dataclass(frozen=True)
class Panel:
    title: str
    style: Style
    x_label: str
    y_label: str
    series: list[Series]
    categories: list[str] = field(default_factory=list)

    def bars(self) -> list[tuple[list[float], list[float], list[float], float]]:
        """For each series: the centres, bottoms and heights of its bars, and their width."""
        stacked, count = self.style is Style.STACKS, len(self.series)
        width, bottoms, bars = 0.7 if stacked else 0.8 / count, [0.0] * len(self.categories), []
        for index, series in enumerate(self.series):
            heights = [value or 0.0 for value in series.y]
            shift = 0 if stacked else (index - (count - 1) / 2) * width
            bars.append(([place + shift for place in range(len(heights))], bottoms, heights, width))
            if stacked:
                bottoms = [bottom + height for bottom, height in zip(bottoms, heights, strict=True)]
        return bars

    def y_range(self) -> tuple[float, float]:
        """For marked points: never so narrow that chance looks like a trend."""
        values = [value for series in self.series for value in series.y if value is not None]
        margin = max(_LEAST_SPAN - (max(values) - min(values)), 0) / 2 + 0.08 * (max(values) - min(values))
        return min(values) - margin, max(values) + margin

    def marker_sizes(self) -> list[float]:
        """The first series' are larger, so that it shows where the second lies on it."""
        return [11 if index == 0 else 7 for index in range(len(self.series))]

    def shades(self) -> list[list[float]]:
        """Each cell of a matrix as a share of its row."""
        totals = [max(sum(value or 0 for value in row.y), 1) for row in self.series]
        return [[(value or 0) / total for value in row.y] for row, total in zip(self.series, totals, strict=True)]


@dataclass(frozen=True)
class Chart:
    name: str  # fit for a file
    title: str
    explanation: str
    panels: list[Panel]

    @property
    def legend(self) -> list[str]:
        """A series has the same colour in every panel: that of its place here."""
        drawn = (panel for panel in self.panels if panel.style is not Style.MATRIX)
        return list(dict.fromkeys(series.name for panel in drawn for series in panel.series))

    @property
    def columns(self) -> int:
        return len(self.panels) if len(self.panels) <= 3 else 2 if len(self.panels) == 4 else 3
