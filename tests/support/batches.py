"""Targets and detectors for tests that need no project."""

import numpy as np
import torch

from core.models import catalogue
from core.models.spec import ModelSpec, fit_anchor_sizes
from core.models.targets import Targets

SIZE = (128, 96)
ANCHOR_SIZES = fit_anchor_sizes(np.array([[16.0, 16], [32, 24], [56, 56]]))


def targets(boxes=(), classes=1, weights=1.0, images=0, trusted=False, ignored=()):
    """A scalar stands for every box. Ignored regions are on the first image."""
    boxes, ignored = (torch.tensor(np.array(each, np.float32)).reshape(-1, 4) for each in (boxes, ignored))
    images, classes, weights, trusted = (
        torch.tensor(each, dtype=dtype).expand(len(boxes)).clone()
        for each, dtype in ((images, torch.int64), (classes, torch.int64), (weights, torch.float32), (trusted, bool))
    )
    return Targets(boxes, images, classes, weights, trusted, ignored, torch.zeros(len(ignored), dtype=torch.int64))


def thin_detector(name, mil=None):
    torch.manual_seed(0)
    return catalogue.build(ModelSpec("fast", name, "", "", [8, 8], list(SIZE), ANCHOR_SIZES, [1, 2]), None, mil)
