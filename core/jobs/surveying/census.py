"""How many animals of each class are on each image, and the most on any one frame of each video."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from core.analysis.charts import COLOURS, Chart, Panel, Series, Style
from core.boxes import Array
from core.wording import counted

_MOST_CLASSES, _MOST_VIDEOS, _MOST_POINTS = len(COLOURS), 5, 1500  # in the chart


class Spot(NamedTuple):
    """An image, or a frame."""

    image: str
    counted_from: str
    video: str | None = None
    frame: int | None = None
    time: float | None = None
    image_id: int | None = None  # if the project has it


class MaxN(NamedTuple):
    video: str
    class_name: str
    most: int
    spot: Spot | None  # the first with so many; None for a class that was never seen


@dataclass(frozen=True)
class Census:
    class_names: list[str]
    thresholds: list[float]  # for each class; empty if nothing was detected
    spots: list[Spot]
    counts: Array  # a row for each spot, and a column for each class

    @cached_property
    def videos(self) -> dict[str, list[int]]:
        """Each one's rows, in the order of time."""
        rows = defaultdict(list)
        for row in sorted(range(len(self.spots)), key=lambda row: self.spots[row].frame or 0):
            if video := self.spots[row].video:
                rows[video].append(row)
        return dict(sorted(rows.items()))

    def max_n(self) -> list[MaxN]:
        return [
            MaxN(video, name, int(column.max()), self.spots[rows[column.argmax()]] if column.any() else None)
            for video, rows in self.videos.items()
            for name, column in zip(self.class_names, self.counts[rows].T, strict=True)
        ]

    @property
    def totals(self) -> Array | None:
        """On the images that are not frames. A sum over frames would count each animal many times."""
        stills = [spot.video is None for spot in self.spots]
        return self.counts[stills].sum(axis=0) if any(stills) else None

    def __str__(self) -> str:
        frames, totals = sum(map(len, self.videos.values())), self.totals
        parts = [counted(len(self.spots) - frames, "image")] * (totals is not None)
        parts += [f"{counted(frames, 'frame')} of {counted(len(self.videos), 'video')}"] * bool(frames)
        lines = [f"Counted on {' and '.join(parts)}."]
        peaks = self.counts[[row for rows in self.videos.values() for row in rows]].max(axis=0, initial=0)
        for column, name in enumerate(self.class_names):
            figures = [] if totals is None else [f"{totals[column]:,} on the images"]
            figures += [f"MaxN {peaks[column]:,}"] * bool(frames)
            figures += [f"scores from {score:.2f}" for score in self.thresholds[column : column + 1]]
            lines.append(f"  {name}: {', '.join(figures)}")
        return "\n".join(lines)

    def chart(self) -> Chart:
        shown = np.sort(np.argsort(-self.counts.sum(axis=0), kind="stable")[:_MOST_CLASSES]).tolist()
        names, panels = [self.class_names[column] for column in shown], []
        if (totals := self.totals) is not None:
            # A series for each class, so that it has one colour in every panel.
            bars = list(map(Series, names, np.diag(totals[shown]).tolist(), strict=True))
            panels.append(Panel("All images together", Style.STACKS, "", "Animals", bars, names))
        for video, rows in list(self.videos.items())[:_MOST_VIDEOS]:
            starts = np.arange(0, len(rows), -(-len(rows) // _MOST_POINTS))
            times = [self.spots[rows[start]].time or 0.0 for start in starts]
            peaks = np.maximum.reduceat(self.counts[rows][:, shown], starts).T.tolist()
            lines = [Series(name, peak, times) for name, peak in zip(names, peaks, strict=True)]
            panels.append(Panel(video[-40:], Style.LINES, "Seconds", "Animals in view", lines))
        remarks = [
            "The highest point of a line is its class's MaxN." * bool(self.videos),
            f"These are the {_MOST_CLASSES} commonest classes." * (len(self.class_names) > _MOST_CLASSES),
            f"These are the first {_MOST_VIDEOS} videos." * (len(self.videos) > _MOST_VIDEOS),
        ]
        return Chart("counts", "Animals counted", " ".join(filter(None, remarks)), panels)
