"""The whole graph, from an image to the ensemble's detections, and its file."""

import json
from pathlib import Path

import numpy as np
import onnx_ir as ir
import onnxruntime
from onnx_ir.passes import common as passes

from core.errors import UserError
from core.project.classes import DROPPED
from core.project.runs import Run
from core.project.store import Project
from core.training.portable import tiles
from core.training.portable.detections import CLASS, SCORE, fuse, suppress, surest_first, table_of
from core.training.portable.members import Members
from core.training.portable.symbols import Symbol, constant, either, model_of, op

DESCRIPTION = (
    "Input `image`: uint8 RGB, height x width x 3, of any size. Outputs, surest first: `boxes` (x0, y0, x1, y1 in the "
    "image's pixels), `scores` (0 to 1) and `classes` (indices into `class_names`). Count a detection if its score is "
    "at least its class's entry in `thresholds`."
)
_MOST_BYTES = 2**31 - 2**24  # of weights; a protobuf file ends at 2 GiB


def model(run: Run, members: Members, thresholds: dict[int, float], across: int | None = None) -> ir.Model:
    """With `across`, so many tiles in place of the run's own number."""
    across = across or members.spec.tiles
    names = run.project.classes()

    def detect(image: Symbol) -> list[Symbol]:
        if across > 1:
            regions = tiles.tiles_of(
                image.shape[constant([1, 0])], members.spec.input_size, across, members.spec.overlap
            )
            tables = tiles.on_each(image, regions, members.detect, len(run.members))
        else:
            tables = members.detect(image)
        tables = [_as_merged(run.project, table) for table in tables]
        fused = fuse(tables, list(run.members.values()), run.settings.value("fusion"))
        fused = fused[surest_first(fused[:, SCORE])]
        places = constant(np.searchsorted(list(names), range(max(names, default=0) + 1)), np.int64)
        return [fused[:, :4], fused[:, SCORE], places[fused[:, CLASS].astype(np.int64)]]

    built = model_of(
        detect,
        [ir.val("image", ir.DataType.UINT8, ["height", "width", 3])],
        [
            ir.val("boxes", ir.DataType.FLOAT, ["detections", 4]),
            ir.val("scores", ir.DataType.FLOAT, ["detections"]),
            ir.val("classes", ir.DataType.INT64, ["detections"]),
        ],
    )
    passes.RemoveUnusedNodesPass()(built)
    passes.ClearMetadataAndDocStringPass()(built)  # a trace's notes can hold this machine's paths
    built.producer_name, built.doc_string = "SWIPENET Studio", DESCRIPTION
    built.metadata_props.update(
        class_names=json.dumps(list(names.values())),
        thresholds=json.dumps([thresholds[class_id] for class_id in names]),
        tiles=str(across),
        description=DESCRIPTION,
    )
    return built


def _as_merged(project: Project, table: Symbol) -> Symbol:
    """`core.project.classes.as_merged`."""
    before = table[:, CLASS].astype(np.int64)
    after = constant(project.surviving_classes(), np.int64)[before]
    return either(
        op.ReduceSum(abs(after - before), keepdims=0) > 0,
        lambda: suppress(table_of(table[:, :4], table[:, SCORE], after).where(op.Not(op.Equal(after, DROPPED)))),
        lambda: table,
    )


def write(built: ir.Model, path: Path) -> None:
    """And run it once, so that a broken file is never handed over."""
    graphs = built.graph, *built.graph.subgraphs()
    weights = (each.const_value for graph in graphs for each in graph.initializers.values())
    if sum(each.nbytes for each in weights if each is not None) > _MOST_BYTES:
        raise UserError("These members are too large together for an ONNX file, which holds 2 GB. Choose fewer.")
    path.write_bytes(ir.to_proto(built).SerializeToString())
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    session.run(None, {"image": np.random.default_rng(0).integers(256, size=(480, 640, 3), dtype=np.uint8)})
