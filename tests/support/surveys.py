"""Synthetic labels with known errors, and an imperfect detector's view of the same animals."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from core.analysis.inquiry import Case, Inquiry
from core.boxes import Boxes

SIDE = 600
NAMES = {1: "crab", 2: "urchin", 3: "scallop"}


class Survey(NamedTuple):
    truth: Boxes
    labels: Boxes  # a spurious one has an id that `truth` lacks
    detections: Boxes
    wrong: np.ndarray  # the ids of the labels with an error


def jittered(rng, boxes, scatter):
    centres = boxes.xyxy[:, :2] + boxes.sizes * (0.5 + scatter * rng.standard_normal((len(boxes), 2)))
    halves = boxes.sizes * np.exp(scatter * rng.standard_normal((len(boxes), 2))) / 2
    return replace(boxes, xyxy=np.hstack([centres - halves, centres + halves]))


def scattered(rng, count, images, first_id):
    corners, sizes = rng.uniform(0, SIDE - 60, (count, 2)), rng.uniform(25, 60, (count, 2))
    classes, ids = rng.integers(1, 3, count), first_id + np.arange(count)
    return Boxes.of(np.hstack([corners, corners + sizes]), classes, rng.integers(1, images + 1, count), ids=ids)


def survey(seed=0, count=1500, spurious=0.0, wrong_class=0.0, loose=0.0, missing=0.0):
    rng, images = np.random.default_rng(seed), count // 3
    truth = scattered(rng, count, images, 1000)
    scatter = 0.07 / np.sqrt(rng.chisquare(6, (count, 1)) / 6)  # now and then a detector is far off
    found = replace(jittered(rng, truth, scatter), scores=0.15 + 0.8 * rng.beta(4, 1.5, count))
    alarms = replace(scattered(rng, count, images, 0), scores=0.1 + 0.5 * rng.beta(1, 5, count))
    swapped, moved, dropped = (rng.random(count) < rate for rate in (wrong_class, loose, missing))
    labels = replace(
        jittered(rng, truth, np.where(moved, 0.3, 0.04)[:, None]),
        class_ids=np.where(swapped, 3 - truth.class_ids, truth.class_ids),
    )
    extra = scattered(rng, int(spurious * count), images, 1000 + count)
    wrong = np.concatenate([truth.ids[swapped | moved], extra.ids])
    return Survey(truth, Boxes.join([labels[~dropped], extra]), Boxes.join([found, alarms]), wrong)


def inquiry(labels, detections, verified=(), crowds=None, dismissed=None, complete=()):
    nothing, areas = Boxes.of(), np.full(len(labels), SIDE**2)
    case = Case(
        labels, np.isin(labels.ids, verified), areas, crowds or nothing, dismissed or nothing, np.array(complete)
    )
    return Inquiry(case, [detections], np.array(list(NAMES)))
