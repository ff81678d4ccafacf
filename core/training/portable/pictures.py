"""From a picture's bytes to the network's input, as `View.pixels` does it with OpenCV."""

import numpy as np

from core.training.portable.symbols import Symbol, constant, either, op, repeated
from core.training.views import BLANK_SPREAD, PHOTO_MEAN, PHOTO_SPREAD

_ONE = 2**11  # in OpenCV's fixed-point interpolation weights
_SLIVER = 1e-3  # of a pixel, which OpenCV leaves out of an area


def resized(pixels: Symbol, size: Symbol) -> Symbol:
    """To a width and height. ONNX's own Resize has no mean over areas, and rounds otherwise."""
    height, width = (pixels.shape[axis].astype(float) for axis in (0, 1))
    across, down = (size[axis].astype(float) for axis in (0, 1))
    shrinking = width > across
    return either(
        shrinking & (height >= down),
        lambda: _averaged(pixels, (width, across), (height, down)),
        lambda: _interpolated(pixels, (width, across), (height, down), shrinking),
    )


def _averaged(pixels: Symbol, widths: tuple[Symbol, Symbol], heights: tuple[Symbol, Symbol]) -> Symbol:
    """INTER_AREA. Each pair is a length before and after.

    Many means end in a half, so they round to OpenCV's byte only if they are summed in its order.
    """
    across, down = (1 / (after / before) for before, after in (widths, heights))
    in_blocks = (abs(across - op.Round(across)) < 1e-15) & (abs(down - op.Round(down)) < 1e-15)  # summed, then divided
    height = pixels.shape[:1]
    columns = op.Reshape(op.Transpose(op.Reshape(pixels, [0, -1])), op.Concat([-1], 3 * height, axis=0))
    columns = _summed_rows(columns, across, widths[1], op.Where(in_blocks, 1.0, across))
    rows = op.Transpose(op.Reshape(columns, op.Concat([-1], height, axis=0)))
    rows = _summed_rows(rows, down, heights[1], op.Where(in_blocks, 1.0, down))
    means = rows * (1 / op.Where(in_blocks, across * down, 1.0).astype(np.float32))
    halved = op.Equal(across, 2.0) & op.Equal(down, 2.0)  # only then does a half round up, and not to the even byte
    return op.Reshape(op.Round(means + halved.astype(np.float32) / 8).astype(np.uint8), [0, -1, 3])


def _summed_rows(rows: Symbol, step: Symbol, count: Symbol, divisor: Symbol) -> Symbol:
    """Over `count` spans, each `step` rows long."""
    starts = op.Range(0.0, count, 1.0) * step

    def add(turn: Symbol, total: Symbol) -> list[Symbol]:
        row = op.Floor(starts) + turn.astype(float)
        covered = op.Min(row + 1, starts + step) - op.Max(row, starts)
        weights = op.Where(covered > _SLIVER, covered / divisor, 0.0).astype(np.float32)
        return [total + rows[op.Min(row.astype(np.int64), rows.shape[0] - 1)].astype(np.float32) * weights[:, None]]

    return repeated(op.Ceil(step).astype(np.int64) + 1, add, [constant([[0]], np.float32)])[0]


def _interpolated(
    pixels: Symbol, widths: tuple[Symbol, Symbol], heights: tuple[Symbol, Symbol], by_area: Symbol
) -> Symbol:
    """INTER_LINEAR, with the digits that OpenCV drops; or what INTER_AREA does when only one side shrinks."""
    left, right = (
        op.Reshape(pixels[:, columns], [0, -1]).astype(float) * op.Reshape(op.Tile(weights[:, None], [1, 3]), [-1])
        for columns, weights in _neighbours(*widths, by_area)
    )
    lines = op.Floor((left + right) * 2**-4)
    upper, lower = (
        op.Floor(lines[rows] * (weights * 2**-16)[:, None]) for rows, weights in _neighbours(*heights, by_area)
    )
    return op.Reshape(((upper + lower + 2) * 2**-2).astype(np.uint8), [0, -1, 3])


def _neighbours(before: Symbol, after: Symbol, by_area: Symbol) -> list[tuple[Symbol, Symbol]]:
    """For each new pixel along a side, the two old ones that it is made of, with their weights."""
    places, growth = op.Range(0.0, after, 1.0), after / before
    step = 1 / growth
    centres = ((places + 0.5) * step - 0.5).astype(np.float32)
    starts = op.Floor(places * step)
    overhang = op.Relu((places + 1 - (starts + 1) * growth).astype(np.float32))
    first = op.Where(by_area, starts.astype(np.float32), op.Floor(centres))
    share = op.Where(by_area, overhang - op.Floor(overhang), centres - first)
    return [
        (op.Clip(rows.astype(float), 0.0, before - 1).astype(np.int64), op.Round(weights * _ONE).astype(float))
        for rows, weights in ((first, 1 - share), (first + 1, share))
    ]


def levelled(pixels: Symbol) -> Symbol:
    channels = op.Transpose(pixels, perm=[2, 0, 1]).astype(float)
    mean = op.ReduceMean(channels, [1, 2])
    spread = op.Sqrt(op.ReduceMean((channels - mean) * (channels - mean), [1, 2]))
    gain = PHOTO_SPREAD / (spread + BLANK_SPREAD)
    shifted = channels * gain + (constant(PHOTO_MEAN[:, None, None], float) - gain * mean)
    return op.Transpose(op.Round(op.Clip(shifted, 0.0, 255.0)).astype(np.uint8), perm=[1, 2, 0])
