"""The student's batches: warped and tinted pictures, with a tutor's advice on each."""

from collections.abc import Iterator
from functools import lru_cache

import cv2
import numpy as np
import torch
from numpy.random import Generator

from core.boxes import Array
from core.models.detector import Inputs
from core.models.spec import Size
from core.models.targets import Targets
from core.training.crew import Crew
from core.training.devices import uploaded
from core.training.distilling.tutor import Tutor
from core.training.extraction import in_batches
from core.training.feed import Examples, Feed
from core.training.runtime import Network
from core.training.views import PHOTO_MEAN, View
from core.training.warps import Warp

_MOST_LOG_ZOOM, _MOST_LOG_STRETCH = 0.4, 0.15
_MOST_LOG_CONTRAST, _MOST_LOG_CAST, _MOST_GLARE = 0.22, 0.075, 15
_BYTES_OF_PIXELS = 2**30


class StudentFeed(Feed):
    def __init__(
        self,
        examples: Examples,
        plain: list[View],
        batch_size: int,
        frozen: Network,
        tutor: Tutor,
        device: torch.device,
    ) -> None:
        super().__init__(examples, plain, batch_size)
        self._frozen, self._tutor, self._device = frozen, tutor, device
        self._pixels = lru_cache(_BYTES_OF_PIXELS // (3 * plain[0].size[0] * plain[0].size[1]))(View.pixels)

    def batches(self, rng: Generator, crew: Crew, skip: int = 0) -> Iterator[tuple[Inputs, Targets]]:
        while True:
            for batch in in_batches(self._epoch(rng), self._batch_size):
                warps, self.last_batch = [_warp(rng, view.size) for view in batch], len(batch)
                shown = [_shown(rng, self._pixels(view), warp) for view, warp in zip(batch, warps, strict=True)]
                pixels = uploaded(np.stack(shown), self._device)
                maps = [*self._frozen(pixels), *self._tutor.advice(pixels, batch, warps)]
                placed = list(map(self._examples.in_view, batch, warps, strict=True))
                yield Inputs(maps, batch[0].size), self._examples.targets(placed, self._device)


def _warp(rng: Generator, size: Size) -> Warp:
    """It shows no border if it zooms in, and cuts nothing off if it zooms out."""
    zoom = np.exp(rng.uniform(-1, 1) * _MOST_LOG_ZOOM + rng.uniform(-1, 1, 2) * _MOST_LOG_STRETCH)
    half = np.divide(size, 2)
    centre = np.clip(rng.random(2) * size, *np.sort([half / zoom, size - half / zoom], axis=0))
    zoom = zoom * rng.choice((1, -1), 2)
    return Warp(zoom, half - centre * zoom)


def _shown(rng: Generator, pixels: Array, warp: Warp) -> Array:
    shift = warp.shift + (warp.zoom - 1) / 2  # OpenCV counts from the middle of the first pixel
    matrix = np.column_stack([np.diag(warp.zoom), shift])
    warped = cv2.warpAffine(pixels, matrix, pixels.shape[1::-1], borderValue=PHOTO_MEAN.tolist())
    gain = np.exp(rng.uniform(-1, 1) * _MOST_LOG_CONTRAST + rng.uniform(-1, 1, 3) * _MOST_LOG_CAST)
    offset = PHOTO_MEAN * (1 - gain) + rng.uniform(-1, 1) * _MOST_GLARE
    return cv2.transform(warped, np.column_stack([np.diag(gain), offset]))
