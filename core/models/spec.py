"""All that is needed to rebuild a run's network, and how it is fitted to the data."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from core.analysis.tiling import INPUT_SIDES, OVERLAP, SMALL_OBJECT_PIXELS, WIDE_OVERLAP
from core.boxes import Array

STRIDES = (8, 16, 32)  # of the three hyper feature maps
ANCHORS_PER_CELL = 3  # in torchvision's detectors; a thin SWIPENET has one, of their mean size

_MOST_ENLARGEMENT = 1.05

Size = tuple[int, int]


@dataclass(frozen=True)
class ModelSpec:
    profile: str
    detector: str
    trunk: str  # timm's name for the architecture
    trunk_digest: str  # of its pretrained weights, which the project keeps
    channels: list[int]  # of the trunk's maps
    input_size: list[int]  # the long side and the short
    anchor_sizes: list[list[list[float]]]  # for each of `STRIDES`, each fitted anchor's width and height
    class_ids: list[int]  # the project's class behind each output after any background
    transformer: str | None = None  # as for the trunk
    transformer_digest: str = ""
    transformer_channels: int = 0
    tiles: int = 1  # along a frame's long side
    teacher: int | None = None  # the run that it was distilled from

    @property
    def overlap(self) -> float:
        return OVERLAP if self.tiles > 1 else WIDE_OVERLAP

    @property
    def published(self) -> bool:
        return self.profile == "paper"

    @property
    def shares_trunk(self) -> bool:
        """Whether all rounds work on the maps of one frozen trunk, or each fine-tunes its own."""
        return self.profile == "fast"


def tapped_strides(profile: str, detector: str) -> tuple[int, ...]:
    """Where a detector reads its trunk."""
    if profile == "fast":
        return STRIDES[:2]  # later stages cost time and cache, and are too coarse for small animals
    return (4, *STRIDES) if profile == "paper" and detector not in ("retinanet", "fcos") else STRIDES


def oriented(input_size: list[int], width: int, height: int) -> Size:
    """The width and height that an image is resized to: upright images stay upright."""
    long, short = input_size
    return (long, short) if width >= height else (short, long)


def fit_input_size(image_sizes: Array, box_sizes: Array, long_side: int | None = None) -> list[int]:
    """The smallest input that still shows the small objects, or one with `long_side`, in the images' usual shape.

    Both arrays have a row of width and height for each box.
    """
    image_sides = np.sqrt(image_sizes.prod(axis=1))
    small = np.percentile(np.sqrt(box_sizes.prod(axis=1)) / image_sides, 10)
    side = np.clip(min(SMALL_OBJECT_PIXELS / small, _MOST_ENLARGEMENT * np.median(image_sides)), *INPUT_SIDES)
    stretch = math.sqrt(min(np.median(image_sizes.max(axis=1) / image_sizes.min(axis=1)), 4))
    side = long_side / stretch if long_side else side
    return [STRIDES[-1] * max(round(length / STRIDES[-1]), 2) for length in (side * stretch, side / stretch)]


def fit_anchor_sizes(box_sizes: Array) -> list[list[list[float]]]:
    """Cluster the boxes by log size, and give the smallest clusters to the finest map."""
    count = len(STRIDES) * ANCHORS_PER_CELL
    # Each box also counts a little smaller and larger, so that few or identical boxes still give a spread.
    sizes = np.log(np.vstack([np.maximum(box_sizes, 4) * factor for factor in np.geomspace(0.8, 1.25, count)]))
    sizes = sizes[:: len(sizes) // 50_000 + 1].astype(np.float32)
    cv2.setRNGSeed(1)
    until = (cv2.TERM_CRITERIA_MAX_ITER + cv2.TERM_CRITERIA_EPS, 50, 1e-3)
    centres = np.exp(cv2.kmeans(sizes, count, np.empty(0, np.int32), until, 3, cv2.KMEANS_PP_CENTERS)[2].astype(float))
    return centres[np.argsort(centres.prod(axis=1))].reshape(len(STRIDES), ANCHORS_PER_CELL, 2).round(1).tolist()
