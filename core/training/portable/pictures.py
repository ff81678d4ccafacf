"""From a picture's bytes to the network's input, as `View.pixels` does it with OpenCV."""

import numpy as np

from core.training.portable.symbols import Symbol, constant, either, op
from core.training.views import PHOTO_MEAN

_PHOTO_SPREAD, _BLANK_SPREAD = 55, 4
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
    """INTER_AREA. Each pair is a length before and after."""
    for before, after in (heights, widths):
        step = before / after
        starts = op.Range(0.0, after, 1.0)[:, None] * step
        rows = op.Floor(starts) + op.Range(0.0, op.Ceil(step) + 1, 1.0)
        covered = op.Min(rows + 1, starts + step) - op.Max(rows, starts)
        weights = (covered * (covered > _SLIVER).astype(float) / step).astype(np.float32)
        taken = op.Reshape(pixels[op.Min(rows, before - 1).astype(np.int64)], [0, 0, -1]).astype(np.float32)
        pixels = op.Transpose(op.Reshape(weights[:, None] @ taken, [0, -1, 3]), perm=[1, 0, 2])
    # OpenCV rounds a half to the even byte, except when it halves both sides: then it rounds up.
    halved = op.Equal(widths[0], 2 * widths[1]) & op.Equal(heights[0], 2 * heights[1])
    return op.Round(pixels + halved.astype(np.float32) / 8).astype(np.uint8)


def _interpolated(
    pixels: Symbol, widths: tuple[Symbol, Symbol], heights: tuple[Symbol, Symbol], by_area: Symbol
) -> Symbol:
    """INTER_LINEAR, with the digits that OpenCV drops; or what INTER_AREA does when only one side shrinks."""
    (left, of_left), (right, of_right) = _neighbours(*widths, by_area)
    lines = pixels[:, left].astype(float) * of_left[:, None] + pixels[:, right].astype(float) * of_right[:, None]
    lines = op.Floor(lines * 2**-4)
    upper, lower = (
        op.Floor(lines[rows] * (weights * 2**-16)[:, None, None]) for rows, weights in _neighbours(*heights, by_area)
    )
    return ((upper + lower + 2) * 2**-2).astype(np.uint8)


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
    gain = _PHOTO_SPREAD / (spread + _BLANK_SPREAD)
    shifted = channels * gain + (constant(PHOTO_MEAN[:, None, None], float) - gain * mean)
    return op.Transpose(op.Round(op.Clip(shifted, 0.0, 255.0)).astype(np.uint8), perm=[1, 2, 0])
