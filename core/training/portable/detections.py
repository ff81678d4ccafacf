"""Suppression and fusion, as `core.analysis.ensemble` does them, for one image.

Detections are a float32 table, with a row of x0, y0, x1, y1, score and class for each.
"""

from collections.abc import Sequence

import numpy as np

from core.analysis.ensemble import NMS_IOU
from core.training.portable.symbols import Symbol, constant, joined, op

SCORE, CLASS = 4, 5
_CLUSTER_IOU = 0.4
_ROWS_AT_ONCE = 256  # a tiled frame has too many boxes to compare all with all


def table_of(boxes: Symbol, scores: Symbol, classes: Symbol) -> Symbol:
    return op.Concat(boxes, scores[:, None], classes.astype(np.float32)[:, None], axis=1)


def no_rows(columns: int) -> Symbol:
    return constant(np.zeros((0, columns), np.float32))


def surest_first(scores: Symbol) -> Symbol:
    """The order. Ties keep theirs."""
    return op.TopK(scores, scores.shape, _outputs=2)[1]


def unsuppressed(table: Symbol, max_iou: float) -> Symbol:
    """The rows that non-maximum suppression keeps within each class, surest first."""
    classes, scores = table[:, CLASS], table[:, SCORE]
    by_class = op.Equal(op.Unique(classes)[:, None], classes).astype(np.float32) * scores
    rows = op.NonMaxSuppression(table[None, :, :4], by_class[None], scores.shape, [max_iou], [0.0])[:, 2]
    return rows[surest_first(scores[rows])]


def suppress(table: Symbol, max_iou: float = NMS_IOU) -> Symbol:
    return table[unsuppressed(table, max_iou)]


def area(table: Symbol) -> Symbol:
    return (table[:, 2] - table[:, 0]) * (table[:, 3] - table[:, 1])


def iou(a: Symbol, b: Symbol) -> Symbol:
    """Between each row of `a` and each of `b`."""
    width, height = (
        op.Relu(op.Min(a[:, side + 2, None], b[:, side + 2]) - op.Max(a[:, side, None], b[:, side])) for side in (0, 1)
    )
    shared = width * height
    return shared / op.Max(area(a)[:, None] + area(b) - shared, 1e-12)


def fuse(tables: Sequence[Symbol], weights: Sequence[float], fusion: str) -> Symbol:
    """From each member's detections and lambda. Surest first."""
    if len(tables) == 1:
        return tables[0]
    return (_averaged if fusion == "wbf" else _suppressed)(tables, weights)


def _suppressed(tables: Sequence[Symbol], weights: Sequence[float]) -> Symbol:
    weighted = (
        table_of(table[:, :4], table[:, SCORE] * (weight / max(weights)), table[:, CLASS])
        for table, weight in zip(tables, weights, strict=True)
    )
    return suppress(op.Concat(*weighted, axis=0))


def _averaged(tables: Sequence[Symbol], weights: Sequence[float]) -> Symbol:
    pooled = op.Concat(*tables, axis=0)
    members = op.Concat(*(op.Expand(constant(i), table.shape[:1]) for i, table in enumerate(tables)), axis=0)
    shares = constant(np.divide(weights, sum(weights)), np.float32)
    seeds = suppress(pooled, _CLUSTER_IOU)
    clusters = _closest(pooled, seeds)[:, None]

    def zeros(columns: int) -> Symbol:
        return op.ConstantOfShape(op.Concat(seeds.shape[:1], [columns], axis=0))

    places = op.Concat(clusters, members[:, None], axis=1)
    scores = op.ScatterND(zeros(len(tables)), places, pooled[:, SCORE], reduction="max") @ shares
    say = (pooled[:, SCORE] * shares[members] + 1e-12)[:, None]
    sums = op.ScatterND(zeros(5), clusters, op.Concat(pooled[:, :4] * say, say, axis=1), reduction="add")
    return table_of(sums[:, :4] / sums[:, 4:], scores, seeds[:, CLASS])[surest_first(scores)]


def _closest(table: Symbol, seeds: Symbol) -> Symbol:
    """For each row, the seed of its class that it overlaps most."""

    def of_part(number: Symbol) -> list[Symbol]:
        start = number[None] * _ROWS_AT_ONCE
        part = op.Slice(table, start, start + _ROWS_AT_ONCE)
        alike = op.Equal(part[:, CLASS, None], seeds[:, CLASS]).astype(np.float32)
        return [op.ArgMax(iou(part, seeds) * alike, axis=1, keepdims=0)]

    return joined((table.shape[0] + _ROWS_AT_ONCE - 1) / _ROWS_AT_ONCE, of_part, [constant([], np.int64)])[0]
