"""Suppression and fusion, as `core.analysis.ensemble` does them, for one image.

Detections are a float32 table, with a row of x0, y0, x1, y1, score and class for each.
"""

from collections.abc import Callable, Sequence

import numpy as np

from core.analysis.ensemble import CLUSTER_IOU, NMS_IOU
from core.training.portable.symbols import Symbol, constant, joined, op

SCORE, CLASS = 4, 5
_ROWS_AT_ONCE = 256  # a tiled frame has too many boxes to compare all with all


def table_of(boxes: Symbol, scores: Symbol, classes: Symbol) -> Symbol:
    return op.Concat(boxes, scores[:, None], classes.astype(np.float32)[:, None], axis=1)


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


def sides_of(table: Symbol) -> list[Symbol]:
    return [op.Gather(table, side, axis=-1) for side in range(4)]


def iou(a: Sequence[Symbol], b: Sequence[Symbol]) -> Symbol:
    """From the four sides of each, whose shapes broadcast."""
    width, height = (op.Relu(op.Min(a[low + 2], b[low + 2]) - op.Max(a[low], b[low])) for low in (0, 1))
    area_a, area_b = ((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in (a, b))
    shared = width * height
    return shared / op.Max(area_a + area_b - shared, 1e-12)


def in_parts(table: Symbol, indices_for: Callable[[Symbol], list[Symbol]], count: int) -> list[Symbol]:
    """The `count` vectors of indices that a function of row numbers gives, for a few rows at a time."""
    length = table.shape[0]

    def part(turn: Symbol) -> list[Symbol]:
        return indices_for(op.Range(turn * _ROWS_AT_ONCE, op.Min((turn + 1) * _ROWS_AT_ONCE, length), 1))

    return joined((length + _ROWS_AT_ONCE - 1) / _ROWS_AT_ONCE, part, [constant([], np.int64)] * count)


def gathered(start: Symbol, rows: Symbol, values: Symbol, reduction: str) -> Symbol:
    """As `np.add.at`, for "add", "min" or "max"."""
    places = op.Transpose(op.Expand(rows, op.Transpose(values).shape))
    return op.ScatterElements(start, places, values, axis=0, reduction=reduction)


def fuse(tables: Sequence[Symbol], weights: Sequence[float], fusion: str) -> Symbol:
    """From each member's detections and lambda."""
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
    seeds = suppress(pooled, CLUSTER_IOU)

    def closest_seeds(rows: Symbol) -> list[Symbol]:
        alike = op.Equal(pooled[rows][:, CLASS, None], seeds[:, CLASS]).astype(np.float32)
        return [op.ArgMax(iou(sides_of(pooled[rows][:, None]), sides_of(seeds)) * alike, axis=1, keepdims=0)]

    def by_cluster(values: Symbol, reduction: str) -> Symbol:
        zeros = op.ConstantOfShape(op.Concat(seeds.shape[:1], values.shape[1:], axis=0))
        return gathered(zeros, clusters, values, reduction)

    (clusters,) = in_parts(pooled, closest_seeds, 1)
    scores, say = pooled[:, SCORE, None], (pooled[:, SCORE] * shares[members] + 1e-12)[:, None]
    best = by_cluster(scores * constant(np.eye(len(tables)), np.float32)[members], "max")
    corners = by_cluster(pooled[:, :4] * say, "add") / by_cluster(say, "add")
    return table_of(corners, op.ReduceSum(best * shares, [1], keepdims=0), seeds[:, CLASS])
