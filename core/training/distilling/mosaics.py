"""The student's batches: pictures pieced together from four, each cut around an animal.

Most of a picture is seabed, so these show about twice the animals for the same work.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import batched, cycle, islice

import cv2
import numpy as np
import torch
from numpy.random import Generator

from core.boxes import Array
from core.models.detector import Inputs
from core.models.spec import STRIDES, Size
from core.models.targets import Targets
from core.training.crew import Crew
from core.training.devices import uploaded
from core.training.extraction import in_batches
from core.training.features import FeatureCache
from core.training.feed import Examples, Feed, Placed
from core.training.runtime import Network
from core.training.views import PHOTO_MEAN, View
from core.training.warps import Warp

_PIECES = 4
_PIECED_UNTIL = 0.85  # the end sees whole pictures, as prediction will
_MOST_LOG_ZOOM, _MOST_LOG_STRETCH, _CALM = 0.4, 0.15, 0.3  # whole pictures get that share of both
_MOST_OFF_CENTRE = 0.4  # of a piece
_MOST_LOG_CONTRAST, _MOST_LOG_CAST, _MOST_GLARE = 0.22, 0.075, 15
_BYTES_OF_PIXELS = 2**30


class MosaicFeed(Feed):
    def __init__(
        self,
        examples: Examples,
        plain: list[View],
        batch_size: int,
        frozen: Network,
        hints: FeatureCache | None,
        device: torch.device,
    ) -> None:
        super().__init__(examples, plain, batch_size)
        self._frozen, self._hints, self._device = frozen, hints, device
        self._pixels = lru_cache(_BYTES_OF_PIXELS // (3 * plain[0].size[0] * plain[0].size[1]))(View.pixels)
        self._appeal = examples.appeal()

    def batches(self, rng: Generator, crew: Crew, skip: int = 0) -> Iterator[tuple[Inputs, Targets]]:
        while True:
            drawn = [view for _ in range(_PIECES) for view in self._epoch(rng)]
            for views in in_batches(drawn, self._batch_size * _PIECES):
                size, pictures = views[0].size, []
                for four in batched(islice(cycle(views), max(len(views), _PIECES)), _PIECES, strict=False):
                    windows = _quarters(rng, size) if self.position < _PIECED_UNTIL else [np.array([0, 0, *size])]
                    pictures.append([(v, self._warp(rng, v, w)) for v, w in zip(cycle(four), windows, strict=False)])
                self.last_batch = len(pictures)
                yield self._batch(rng, pictures, size)

    def _warp(self, rng: Generator, view: View, window: Array) -> Warp:
        """One that brings some animal of the view into the window, and fills the window as far as the view can."""
        corner, extent = window[:2], window[2:] - window[:2]
        whole = tuple(extent) == view.size
        reach = _CALM if whole else 1
        zoom = np.exp(reach * (rng.uniform(-1, 1) * _MOST_LOG_ZOOM + rng.uniform(-1, 1, 2) * _MOST_LOG_STRETCH))
        centre, span = rng.random(2) * view.size, extent / zoom
        rows, boxes, _ = self._examples.in_view(view)
        if not whole and (appeal := self._appeal[rows]).any():
            chosen = rng.choice(boxes, p=appeal / appeal.sum())
            centre = (chosen[:2] + chosen[2:]) / 2 + rng.uniform(-1, 1, 2) * _MOST_OFF_CENTRE * span
        centre = np.clip(centre, *np.sort([span / 2, view.size - span / 2], axis=0))
        zoom = zoom * (rng.choice((1, -1)), 1 if whole else rng.choice((1, -1)))
        return Warp(zoom, corner + extent / 2 - centre * zoom, window)

    def _batch(self, rng: Generator, pictures: list[list[tuple[View, Warp]]], size: Size) -> tuple[Inputs, Targets]:
        pixels, placed = np.empty((len(pictures), *size[::-1], 3), np.uint8), []
        for canvas, pieces in zip(pixels, pictures, strict=True):
            for view, warp in pieces:
                _paste(rng, self._pixels(view), warp, canvas)
            placed.append(_joined([self._examples.in_view(*piece) for piece in pieces]))
        with torch.no_grad():
            maps = self._frozen(uploaded(pixels, self._device))
        if self._hints:  # each is zero outside its window
            layers = (self._hints.load(*zip(*layer, strict=True))[0] for layer in zip(*pictures, strict=True))
            maps.append(sum(layers, next(layers)))
        return Inputs(maps, size), self._examples.targets(placed, self._device)


def _quarters(rng: Generator, size: Size) -> list[Array]:
    """They meet near the middle, where cells of the transformer's map do."""
    x, y = STRIDES[1] * np.round(rng.uniform(0.38, 0.62, 2) * size / STRIDES[1]).astype(int)
    columns, rows = ((0, x), (x, size[0])), ((0, y), (y, size[1]))
    return [np.array([left, top, right, bottom]) for top, bottom in rows for left, right in columns]


def _paste(rng: Generator, pixels: Array, warp: Warp, canvas: Array) -> None:
    left, top, right, bottom = warp.bounds((canvas.shape[1], len(canvas)))
    shift = warp.shift - (left, top) + (warp.zoom - 1) / 2  # OpenCV counts from the middle of the first pixel
    matrix = np.column_stack([np.diag(warp.zoom), shift])
    piece = cv2.warpAffine(pixels, matrix, (right - left, bottom - top), borderValue=PHOTO_MEAN.tolist())
    gain = np.exp(rng.uniform(-1, 1) * _MOST_LOG_CONTRAST + rng.uniform(-1, 1, 3) * _MOST_LOG_CAST)
    offset = PHOTO_MEAN * (1 - gain) + rng.uniform(-1, 1) * _MOST_GLARE
    canvas[top:bottom, left:right] = cv2.transform(piece, np.column_stack([np.diag(gain), offset]))


def _joined(pieces: Sequence[Placed]) -> Placed:
    return Placed(*map(np.concatenate, zip(*pieces, strict=True)))
