"""Cutting big frames into overlapping tiles, and joining what is found on them so that no animal counts twice."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from core.analysis.matching import overlaps
from core.boxes import Array, Boxes, iou, mean_corners

Tile = tuple[int, int, int, int]  # corners in the frame's pixels

OVERLAP = 0.25  # of a tile's side, at least
WIDE_OVERLAP = 0.5  # for a detector that has learnt on whole frames, and so needs more tiles to vote
SMALL_OBJECT_PIXELS = 23  # the side at which the smallest tenth of the objects should reach the network
INPUT_SIDES = (256, 544)  # least and most, as the side of a square of the same area
LEAST_SIDE_TO_TILE = 4 / 3 * INPUT_SIDES[1]  # a smaller gain in detail is not worth four times the work
MOST_ENLARGEMENT = 1.25  # of a tile, on its way to the network
EDGE = 0.02  # a box within this share of a tile's side from its edge has probably been cut
SAME_IOU = 0.5  # of two tiles' boxes, within what both tiles show
LEAST_PIECE = 0.5  # of the best piece's score, for another to widen its box
SURE = 0.4
_LEAST_SHARE_OF_BOXES = 0.05
_MOST_BOX_IN_TILE = 0.4
_MOST_FITTED = 8
_LOG_SIZE_SPREAD = 0.4


def zoom_of(across: int, overlap: float = OVERLAP) -> float:
    """A frame's long side against a tile's, with so many tiles along it."""
    return 1 + (1 - overlap) * (across - 1)


def across_for(zoom: float, overlap: float = OVERLAP) -> float:
    return 1 + (zoom - 1) / (1 - overlap)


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
def tiles_of(
    width: int, height: int, input_size: tuple[int, int], across: int, overlap: float = OVERLAP
) -> tuple[Tile, ...]:
    """Row by row, in the input's shape. A frame with too few pixels for so many gets fewer, or stays whole."""
    long, short = max(width, height), min(width, height)
    across = min(across, math.floor(across_for(long * MOST_ENLARGEMENT / max(input_size), overlap)))
    if across <= 1:
        return ((0, 0, width, height),)
    tile_long = math.ceil(long / zoom_of(across, overlap))
    tile_short = min(math.ceil(tile_long * min(input_size) / max(input_size)), short)
    tile_width, tile_height = (tile_long, tile_short) if width >= height else (tile_short, tile_long)
    return tuple(
        (x, y, x + tile_width, y + tile_height)
        for y in _starts(height, tile_height, overlap)
        for x in _starts(width, tile_width, overlap)
    )


def _starts(length: int, side: int, overlap: float) -> list[int]:
    gaps = math.ceil(across_for(length / side, overlap) - 1e-6) - 1
    return [step * (length - side) // max(gaps, 1) for step in range(gaps + 1)]


def aptness(sure: Boxes, learnt_side: float, tiles_tried: int, tile_count: int) -> float:
    """How well a scale suits a detector, from its SURE detections on some of the tiles, in the network's pixels."""
    if not len(sure):
        return 0.0
    misfit = math.log(np.median(np.sqrt(sure.sizes.prod(axis=1))) / learnt_side) / _LOG_SIZE_SPREAD
    # A sum over all tiles would favour many, which gather false alarms; a mean would favour few, which crowd animals.
    return float((sure.scores - SURE).sum()) / tiles_tried * tile_count ** (1 / 3) * math.exp(-(misfit**2) / 2)


def stitch(found: Sequence[Boxes], tiles: Sequence[Tile]) -> Boxes:
    """One frame's detections from its tiles', all in the frame's pixels.

    The tiles that show an animal whole vote on it, and silence counts as 0. One that no tile shows whole is pieced
    together.
    """
    boxes = Boxes.join(found)
    if len(tiles) == 1:
        return boxes
    regions, source = np.array(tiles, float), np.repeat(np.arange(len(tiles)), list(map(len, found)))
    margins = EDGE * np.tile(regions[0, 2:], 2) * (1, 1, -1, -1)
    clear = regions + np.where(regions == (0, 0, *tiles[-1][2:]), -margins, margins)  # the frame's edges cut nothing
    shows = ((boxes.xyxy[:, None] - clear) * np.sign(margins) >= 0).all(axis=2)
    whole, showings = shows[np.arange(len(boxes)), source], shows.sum(axis=1)
    rows = np.flatnonzero(whole | (showings == 0))
    rows = rows[np.lexsort((-boxes.scores[rows], ~whole[rows]))]
    boxes, whole, showings = boxes[rows], whole[rows], showings[rows]
    leader = _leaders(boxes, source[rows], regions)

    votes = boxes.scores * whole
    voters = np.maximum(np.bincount(leader, whole, len(boxes)), np.maximum(showings, 1))
    pieced, piece = boxes.xyxy.copy(), boxes.scores >= LEAST_PIECE * boxes.scores[leader]
    np.minimum.at(pieced[:, :2], leader[piece], boxes.xyxy[piece, :2])
    np.maximum.at(pieced[:, 2:], leader[piece], boxes.xyxy[piece, 2:])
    corners = np.where(whole[:, None], mean_corners(boxes.xyxy, leader, votes, len(boxes)), pieced)
    scores = np.where(whole, np.bincount(leader, votes, len(boxes)) / voters, boxes.scores)
    return replace(boxes, xyxy=corners, scores=scores)[leader == np.arange(len(boxes))]


def _leaders(boxes: Boxes, source: Array, regions: Array) -> Array:
    """For each box, the first row that is the same animal, by way of any chain of tiles that agree on it."""
    pairs = overlaps(boxes, boxes, 1e-9)
    pairs = pairs.where((source[pairs.a] != source[pairs.b]) & (boxes.class_ids[pairs.a] == boxes.class_ids[pairs.b]))
    first, second = regions[source[pairs.a]], regions[source[pairs.b]]
    low, high = np.tile(np.maximum(first, second)[:, :2], 2), np.tile(np.minimum(first, second)[:, 2:], 2)
    pairs = pairs.where(iou(*(np.clip(boxes.xyxy[rows], low, high) for rows in (pairs.a, pairs.b))) >= SAME_IOU)
    leader = np.arange(len(boxes))
    while (leader[pairs.a] != leader[pairs.b]).any():
        np.minimum.at(leader, pairs.a, leader[pairs.b])
    return leader
