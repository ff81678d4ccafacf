"""Cutting big frames into overlapping tiles, and joining what is found on them so that no animal counts twice."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from core.analysis.matching import overlaps
from core.boxes import Array, Boxes, iou

Tile = tuple[int, int, int, int]  # corners in the frame's pixels

OVERLAP = 0.25  # of a tile's side, at least
SMALL_OBJECT_PIXELS = 23  # the side at which the smallest tenth of the objects should reach the network
INPUT_SIDES = (256, 544)  # least and most, as the side of a square of the same area
LEAST_SIDE_TO_TILE = 4 / 3 * INPUT_SIDES[1]  # a smaller gain in detail is not worth four times the work
MOST_ENLARGEMENT = 1.25  # of a tile, on its way to the network
EDGE = 0.02  # a box within this share of a tile's side from its edge has probably been cut
SAME_IOU = 0.35  # of two tiles' boxes, within what both tiles show
_LEAST_SHARE_OF_BOXES = 0.05
_MOST_BOX_IN_TILE = 0.4
_MOST_FITTED = 8


def zoom_of(across: int) -> float:
    """A frame's long side against a tile's, with so many tiles along it."""
    return 1 + (1 - OVERLAP) * (across - 1)


def across_for(zoom: float) -> float:
    return 1 + (zoom - 1) / (1 - OVERLAP)


def fit_across(frame_sides: Array, box_sides: Array) -> int:
    """How many tiles show the small animals, and still hold the large ones. Each box has a row in both arrays."""
    big = frame_sides > LEAST_SIDE_TO_TILE
    if big.sum() <= _LEAST_SHARE_OF_BOXES * len(big):
        return 1
    small, large = np.percentile(box_sides[big] / frame_sides[big], (10, 95))
    needed = min(SMALL_OBJECT_PIXELS / small, float(np.median(frame_sides[big])))
    if needed <= LEAST_SIDE_TO_TILE:
        return 1
    wanted, bearable = math.ceil(across_for(needed / INPUT_SIDES[1])), round(across_for(_MOST_BOX_IN_TILE / large))
    return max(min(wanted, bearable, _MOST_FITTED), 1)


@lru_cache(256)
def tiles_of(width: int, height: int, input_size: tuple[int, int], across: int) -> tuple[Tile, ...]:
    """Row by row, in the input's shape. A frame with too few pixels for so many gets fewer, or stays whole."""
    long, short = max(width, height), min(width, height)
    across = min(across, math.floor(across_for(long * MOST_ENLARGEMENT / max(input_size))))
    if across <= 1:
        return ((0, 0, width, height),)
    tile_long = math.ceil(long / zoom_of(across))
    tile_short = min(math.ceil(tile_long * min(input_size) / max(input_size)), short)
    tile_width, tile_height = (tile_long, tile_short) if width >= height else (tile_short, tile_long)
    return tuple(
        (x, y, x + tile_width, y + tile_height)
        for y in _starts(height, tile_height)
        for x in _starts(width, tile_width)
    )


def _starts(length: int, side: int) -> list[int]:
    gaps = math.ceil(across_for(length / side) - 1e-6) - 1
    return [step * (length - side) // max(gaps, 1) for step in range(gaps + 1)]


def stitch(found: Sequence[Boxes], tiles: Sequence[Tile]) -> Boxes:
    """One frame's detections from its tiles', all in the frame's pixels."""
    boxes = Boxes.join(found)
    if len(tiles) == 1:
        return boxes
    own = np.repeat(np.array(tiles, float), list(map(len, found)), axis=0)
    inner = own != (0, 0, *tiles[-1][2:])
    cut = (inner & (abs(boxes.xyxy - own) <= EDGE * np.tile(own[:, 2:] - own[:, :2], 2))).any(axis=1)
    order = np.lexsort((-boxes.scores, cut))
    boxes, own, cut = boxes[order], own[order], cut[order]
    pairs = overlaps(boxes, boxes, 1e-9)
    pairs = pairs.where((pairs.a < pairs.b) & (boxes.class_ids[pairs.a] == boxes.class_ids[pairs.b]))
    pairs = pairs.where((own[pairs.a] != own[pairs.b]).any(axis=1))
    low, high = np.maximum(own[pairs.a], own[pairs.b])[:, :2], np.minimum(own[pairs.a], own[pairs.b])[:, 2:]
    a, b = (np.clip(boxes.xyxy[rows], np.tile(low, 2), np.tile(high, 2)) for rows in (pairs.a, pairs.b))
    pairs = pairs.where(iou(a, b) >= SAME_IOU)
    return replace(boxes)[~np.isin(np.arange(len(boxes)), pairs.b)]
