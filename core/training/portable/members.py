"""The members of an ensemble, as the part of a graph that detects in one picture."""

from copy import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.export import Dim

from core.errors import UserError
from core.events import Monitor
from core.models.anchored import AnchoredDetector
from core.models.detector import MOST_DETECTIONS, Found, Inputs
from core.models.pretrained import SideBySide
from core.models.spec import STRIDES, ModelSpec, oriented
from core.project.runs import Run
from core.settings import SWIPENETS
from core.training import checkpoints
from core.training.portable import pictures
from core.training.portable.detections import CLASS, SCORE, suppress, table_of, unsuppressed
from core.training.portable.symbols import Symbol, constant, op
from core.training.portable.tracing import Example, Traced


class Members:
    def __init__(self, run: Run, monitor: Monitor) -> None:
        self.spec = spec = ModelSpec(**run.model)
        if spec.detector not in SWIPENETS:
            raise UserError(f"Run {run.id} uses {spec.detector}. Only {', '.join(SWIPENETS)} can be exported to ONNX.")
        self._light = {number: run.rounds[number - 1].light for number in run.members}
        self.detectors: dict[int, Any] = {n: checkpoints.load_detector(run, n).eval() for n in run.members}
        long, short = spec.input_size
        self._size = long, short
        self._cells = Dim("rows", min=2), Dim("columns", min=2)  # of the coarsest map

        # The sides differ, or the trace would take them to be equal for good.
        self._example_size = STRIDES[-1] * 5, STRIDES[-1] * 3
        inputs, self._shared = [torch.zeros((1, *self._example_size[::-1], 3), dtype=torch.uint8)], None
        if spec.shares_trunk:
            monitor.progress("Converting the trunk", 0.1)
            transformer = None if all(self._light.values()) else checkpoints.load_transformer(run.project, spec)
            shared = SideBySide([checkpoints.load_trunk(run.project, spec), *filter(None, [transformer])])
            self._shared = Traced(
                lambda pixels: [each.half() for each in shared(pixels)], self._either_way(inputs), shared
            )
            inputs = [each.half() for each in shared(*inputs)]
        monitor.progress("Converting the members", 0.4)
        builds = {self._light[number]: detector for number, detector in self.detectors.items()}
        self._networks = {light: self._traced(detector, inputs) for light, detector in builds.items()}
        monitor.progress("Converting the decoding", 0.6)
        self._decoding = _Decoding(next(iter(builds.values())), spec)

    def _either_way(self, inputs: list[Tensor]) -> list[Example]:
        """Pixels or maps, of a landscape or an upright picture."""
        examples = []
        for each in inputs:
            down = 1 if each.dtype == torch.uint8 else 2
            fineness = each.shape[down] * STRIDES[-1] // self._example_size[1]
            examples.append((each, {down: fineness * self._cells[0], down + 1: fineness * self._cells[1]}))
        return examples

    def _traced(self, detector: AnchoredDetector, inputs: list[Tensor]) -> Traced:
        def outputs(*tensors: Tensor) -> tuple[Tensor, Tensor]:
            return detector.network(detector.see(Inputs(list(tensors), self._size)).maps)

        return Traced(outputs, self._either_way(inputs), detector)

    def detect(self, picture: Symbol) -> list[Symbol]:
        """Each member's table, as `inference.detections_in` gives it."""
        height, width = picture.shape[0], picture.shape[1]
        upright = width < height
        size = op.Where(upright, constant(self._size[::-1]), constant(self._size))
        pixels = pictures.resized(picture, size)
        inputs = [(pixels if self.spec.published else pictures.levelled(pixels))[None]]
        inputs = self._shared(*inputs) if self._shared else inputs
        scale = op.Tile(size.astype(np.float32) / op.Concat(width[None], height[None], axis=0).astype(np.float32), [2])
        tables = []
        for number, detector in self.detectors.items():
            logits, offsets = self._networks[self._light[number]](*inputs, network=detector)
            table = self._decoding(logits, offsets, upright)
            table = table.where(op.Min(table[:, 2] - table[:, 0], table[:, 3] - table[:, 1]) >= 1)
            tables.append(suppress(table_of(table[:, :4] / scale, table[:, SCORE], table[:, CLASS])))
        return tables


class _Decoding:
    """`Anchors.detect`. Its suppression cannot be traced, so the steps before and after it are."""

    def __init__(self, detector: AnchoredDetector, spec: ModelSpec) -> None:
        sizes = oriented(spec.input_size, 2, 1), oriented(spec.input_size, 1, 2)
        landscape, upright = (detector.anchors(size, torch.device("cpu")) for size in sizes)
        self._layouts, self._class_ids = (landscape, upright), spec.class_ids
        placed = copy(landscape)

        def likeliest(logits: Tensor, offsets: Tensor, centred: Tensor) -> Found:
            placed.centred = centred
            return placed.likeliest(placed.chances(logits)[0], offsets[0])

        def chosen(boxes: Tensor, classes: Tensor, scores: Tensor, kept: Tensor, limits: Tensor) -> Found:
            placed.limits = limits
            return placed.chosen(Found(boxes, classes, scores), kept)

        logits = torch.zeros(1, len(landscape), len(spec.class_ids) + spec.published)  # there with the background
        outputs = logits, torch.zeros(1, len(landscape), 4), landscape.centred
        self._likeliest = Traced(likeliest, [(each, {}) for each in outputs])
        found = torch.zeros(9, 4), torch.ones(9, dtype=torch.int64), torch.ones(9), torch.arange(7)
        self._chosen = Traced(chosen, [*((each, {0: Dim.DYNAMIC}) for each in found), (landscape.limits, {})])

    def __call__(self, logits: Symbol, offsets: Symbol, upright: Symbol) -> Symbol:
        wide, tall = self._layouts
        centred = op.Where(upright, constant(tall.centred), constant(wide.centred))
        boxes, classes, scores = self._likeliest(logits, offsets, centred)
        kept = unsuppressed(table_of(boxes, scores, classes), wide.nms_iou)[:MOST_DETECTIONS]
        limits = op.Where(upright, constant(tall.limits), constant(wide.limits))
        boxes, classes, scores = self._chosen(boxes, classes, scores, kept, limits)
        return table_of(boxes, scores, constant(self._class_ids)[classes - 1])
