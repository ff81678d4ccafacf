"""Cutting a frame into tiles and stitching their detections, as `core.analysis.tiling` does."""

from collections.abc import Callable

import numpy as np

from core.analysis import tiling
from core.training.portable.detections import CLASS, SCORE, gathered, in_parts, iou, sides_of, surest_first, table_of
from core.training.portable.symbols import Symbol, constant, joined, op, settled

_INWARDS = [1.0, 1.0, -1.0, -1.0]


def tiles_of(frame: Symbol, input_size: list[int], across: int, overlap: float) -> Symbol:
    """For a frame's width and height, a row of corners for each tile."""
    width, height = (frame[axis].astype(float) for axis in (0, 1))
    long, short = op.Max(width, height), op.Min(width, height)
    bearable = op.Floor(_across_for(long * tiling.MOST_ENLARGEMENT / max(input_size), overlap))
    count = op.Clip(bearable, 1.0, float(across))
    tile_long = op.Ceil(long / (1 + (1 - overlap) * (count - 1)))
    tile_short = op.Where(count > 1, op.Min(op.Ceil(tile_long * min(input_size) / max(input_size)), short), short)
    tile_width = op.Where(width < height, tile_short, tile_long)
    tile_height = op.Where(width < height, tile_long, tile_short)
    x, y = _starts(width, tile_width, overlap), _starts(height, tile_height, overlap)
    origins = x[:, None] * [1.0, 0.0, 1.0, 0.0] + y[:, None, None] * [0.0, 1.0, 0.0, 1.0]
    first = tile_width * [0.0, 0.0, 1.0, 0.0] + tile_height * [0.0, 0.0, 0.0, 1.0]
    return op.Reshape(origins + first, [-1, 4]).astype(np.int64)


def _across_for(zoom: Symbol, overlap: float) -> Symbol:
    return 1 + (zoom - 1) / (1 - overlap)


def _starts(length: Symbol, side: Symbol, overlap: float) -> Symbol:
    gaps = op.Ceil(_across_for(length / side, overlap) - 1e-6) - 1
    return op.Floor(op.Range(0.0, gaps + 1, 1.0) * (length - side) / op.Max(gaps, 1.0))


def on_each(image: Symbol, tiles: Symbol, detect: Callable[[Symbol], list[Symbol]], members: int) -> list[Symbol]:
    """Each member's detections on the frame, from `detect`, which gives theirs on one picture."""

    def on_tile(number: Symbol) -> list[Symbol]:
        tile = tiles[number]
        origin = op.Tile(tile[:2], [2]).astype(np.float32)
        tables = detect(op.Slice(image, tile[:2], tile[2:], [1, 0]))
        placed = [op.Concat(table[:, :4] + origin, table[:, 4:], axis=1) for table in tables]
        return [*placed, *(op.Expand(number, table.shape[:1]) for table in tables)]

    nothing = [constant(np.zeros((0, 6), np.float32))] * members + [constant([], np.int64)] * members
    found = joined(tiles.shape[0], on_tile, nothing)
    return [stitch(table, source, tiles) for table, source in zip(found[:members], found[members:], strict=True)]


def stitch(table: Symbol, source: Symbol, tiles: Symbol) -> Symbol:
    """`source` has the tile that each row was found on."""
    regions = tiles.astype(np.float32)
    margins = tiling.EDGE * op.Tile(regions[0, 2:], [2]) * _INWARDS
    clear = regions + op.Where(op.Equal(regions, regions[-1] * [0.0, 0.0, 1.0, 1.0]), 0 - margins, margins)
    shows = (op.ReduceMin((table[:, None, :4] - clear) * _INWARDS, [2], keepdims=0) >= 0).astype(np.float32)
    whole, showings = op.GatherElements(shows, source[:, None], axis=1), op.ReduceSum(shows, [1])
    rows = op.NonZero(((whole > 0) | (showings < 1))[:, 0])[0]
    rows = rows[surest_first((table[:, SCORE].astype(float) + 2 * whole[:, 0].astype(float))[rows])]
    table, whole, showings, source = table[rows], whole[rows], showings[rows], source[rows]
    corners, scores, own = table[:, :4], table[:, SCORE, None], op.Range(0, rows.shape[0], 1)
    leader = _leaders(table, source, regions, own)

    votes = scores * whole
    total = gathered(0 * votes, leader, votes, "add")
    voters = op.Max(gathered(0 * whole, leader, whole, "add"), showings, 1.0)
    mean = gathered(0 * corners, leader, corners * votes, "add") / op.Max(total, 1e-30)
    piece = (scores >= tiling.LEAST_PIECE * scores[leader])[:, 0]
    pieced = gathered(corners * _INWARDS, leader.where(piece), corners.where(piece) * _INWARDS, "min") * _INWARDS
    corners, scores = op.Where(whole > 0, mean, pieced), op.Where(whole > 0, total / voters, scores)
    return table_of(corners, scores[:, 0], table[:, CLASS]).where(op.Equal(leader, own))


def _leaders(table: Symbol, source: Symbol, regions: Symbol, own: Symbol) -> Symbol:
    """For each box, the first row that is the same animal, by way of any chain of tiles that agree on it."""

    def touching(rows: Symbol) -> list[Symbol]:
        near = iou(sides_of(table[rows][:, None]), sides_of(table)) >= 1e-9
        alike = op.Equal(table[rows][:, CLASS, None], table[:, CLASS])
        pairs = op.NonZero(near & alike & op.Not(op.Equal(source[rows][:, None], source)))
        return [rows[pairs[0]], pairs[1]]

    a, b = in_parts(table, touching, 2)
    first, second = regions[source[a]], regions[source[b]]
    low, high = op.Tile(op.Max(first, second)[:, :2], [1, 2]), op.Tile(op.Min(first, second)[:, 2:], [1, 2])
    same = iou(*(sides_of(op.Min(op.Max(table[rows][:, :4], low), high)) for rows in (a, b))) >= tiling.SAME_IOU
    a, b = a.where(same), b.where(same)
    return settled(lambda leader: gathered(leader, a, leader[b], "min"), own)
