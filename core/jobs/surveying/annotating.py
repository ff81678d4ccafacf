"""A copy of a video with the counted animals drawn on it."""

import colorsys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import cv2

from core.analysis.counting import counted_among
from core.boxes import Array, Boxes
from core.formats.footage import recording
from core.jobs.surveying.detecting import Painter

_GOLDEN_TURN = 0.618  # keeps the hues of neighbouring classes far apart


@contextmanager
def annotated_copy(
    path: Path, rate: float, names: Mapping[int, str], least_scores: Mapping[int, float]
) -> Iterator[Painter]:
    with recording(path, rate) as add:
        yield lambda pixels, time, found: add(drawn(pixels, counted_among(found, least_scores), names), time)


def drawn(pixels: Array, animals: Boxes, names: Mapping[int, str]) -> Array:
    canvas, font = pixels.copy(), cv2.FontFace("sans")
    size = max(round(max(pixels.shape) / 80), 11)
    for row in reversed(range(len(animals))):
        class_id, (x0, y0, x1, y1) = int(animals.class_ids[row]), map(round, animals.corners(row))
        colour = [255 * part for part in colorsys.hsv_to_rgb(class_id * _GOLDEN_TURN % 1, 0.55, 1)]
        caption, top = f"{names[class_id]} {animals.scores[row]:.2f}", max(y0 - size - 4, 0)
        width = cv2.getTextSize((0, 0), caption, (0, 0), font, size)[2] + 6
        left = max(min(x0, canvas.shape[1] - width), 0)
        cv2.rectangle(canvas, (x0, y0), (x1, y1), colour, max(size // 10, 2))
        cv2.rectangle(canvas, (left, top), (left + width, top + size + 4), colour, cv2.FILLED)
        cv2.putText(canvas, caption, (left + 3, top + size), (0, 0, 0), font, size)
    return canvas
