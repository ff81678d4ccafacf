"""The exported graph against the product's own prediction: step by step, and whole."""

import json
import re
import shutil
import subprocess
import sys
from copy import copy, deepcopy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime
import pytest
import torch
from PIL import Image

from core.analysis import ensemble, matching, tiling
from core.boxes import Boxes
from core.errors import UserError
from core.events import Monitor
from core.jobs.deploying import export_model
from core.jobs.thresholds import thresholds
from core.models import catalogue, precision
from core.models.spec import ModelSpec
from core.models.trunk import Trunk
from core.project import classes, history, members
from core.project.past_runs import newest_run
from core.project.store import Project, StoredImage
from core.training import checkpoints
from core.training.inference import Ensemble
from core.training.portable import detections, exporting, pictures, symbols, tiles
from core.training.portable.members import Members
from core.training.views import View

MANUAL = Path(__file__).parents[2] / "docs" / "deployment.md"


def session_of(model):
    return onnxruntime.InferenceSession(ir.to_proto(model).SerializeToString())


def computed(function, *arrays):
    """By the graph of `function`, which is not told the arrays' lengths."""
    inputs = [ir.val(f"in{i}", ir.tensor(each).dtype, [None] * each.ndim) for i, each in enumerate(arrays)]
    model = symbols.model_of(
        lambda *values: [function(*values).astype(float)], inputs, [ir.val("out", ir.DataType.DOUBLE)]
    )
    return session_of(model).run(None, {value.name: each for value, each in zip(inputs, arrays, strict=True)})[0]


def table_of(boxes):
    return np.column_stack([boxes.xyxy, boxes.scores, boxes.class_ids]).astype(np.float32)


def stored(path, pixels, image_id=0):
    Image.fromarray(pixels).save(path, compress_level=0)
    return StoredImage(image_id, str(path), path.name, pixels.shape[1], len(pixels), "test", "unlabelled")


def predicted(run, images, across=None):
    batches = Ensemble(run, "cpu", tiles=across).detect_each(images, Monitor())
    return Boxes.join(run.fuse(found) for _, found in batches)


def assert_agrees(session, run, frames, across=1):
    images = [stored(run.project.folder / f"{row}.png", pixels, row) for row, pixels in enumerate(frames)]
    found = predicted(run, images, across)
    for image in images:
        expected, (boxes, scores, places) = found.on_images(image.id), session.run(None, {"image": image.pixels()})
        actual = Boxes.of(boxes, np.array(list(run.project.classes()))[places], image.id, scores)
        partners = matching.match(actual, expected)
        assert sorted(partners) == list(range(len(expected))) != []
        assert boxes == pytest.approx(expected.xyxy[partners], abs=0.05)
        assert scores == pytest.approx(expected.scores[partners], abs=2e-4)
        assert scores.tolist() == sorted(scores, reverse=True)


@pytest.mark.parametrize(
    ("width", "height"),
    [(96, 64), (90, 55), (1, 1), (50, 200), (150, 40), (192, 128), (576, 128), (192, 96), (960, 541)],
    ids=[
        "same",
        "enlarged",
        "one pixel",
        "only lower",
        "only narrower",
        "halved",
        "in blocks",
        "with many halves",
        "shrunk",
    ],
)
def test_it_resizes_and_levels_as_prediction_does(tmp_path, width, height):
    pixels = np.random.default_rng(0).integers((0, 60, 30), (40, 256, 200), (height, width, 3), np.uint8)
    plain = View(stored(tmp_path / "image.png", pixels), 0, (96, 64), levelled=False)
    resized = computed(pictures.resized, pixels, np.array(plain.size))
    levelled = computed(pictures.levelled, plain.pixels())
    for actual, view in ((resized, plain), (levelled, plain._replace(levelled=True))):
        assert np.array_equal(actual, view.pixels())


def sightings(rng, animals, count):
    """Of some of the animals, loosely and in any of three classes."""
    corners = animals[rng.integers(len(animals), size=count)] + rng.normal(0, 4, (count, 4))
    return Boxes.of(corners.astype(np.float32), rng.integers(3, size=count), 0, rng.random(count, np.float32))


@pytest.mark.parametrize("fusion", ["wbf", "nms"])
@pytest.mark.parametrize("counts", [(200, 150, 180), (30, 0, 1), (0, 0), (40,)], ids=str)
def test_it_fuses_as_prediction_does(fusion, counts):
    rng = np.random.default_rng(1)
    animals = np.tile(rng.uniform(0, 400, (40, 2)), 2) + np.array([0, 0, 45, 35])
    found = {number: ensemble.suppress(sightings(rng, animals, count)) for number, count in enumerate(counts)}
    weights = {number: rng.uniform(0.3, 2) for number in found}
    expected = ensemble.fuse(found, weights, fusion)
    actual = computed(
        lambda *tables: detections.fuse(tables, list(weights.values()), fusion), *map(table_of, found.values())
    )
    assert actual == pytest.approx(table_of(expected), rel=1e-5)


@pytest.mark.parametrize(("input_size", "across"), [((416, 320), 2), ((544, 288), 7), ((512, 512), 32)])
@pytest.mark.parametrize("overlap", [tiling.OVERLAP, tiling.WIDE_OVERLAP])
def test_it_cuts_the_tiles_that_prediction_does(input_size, across, overlap):
    whole_number = ir.DataType.INT64
    inputs, outputs = [ir.val("frame", whole_number, [2])], [ir.val("tiles", whole_number)]
    session = session_of(
        symbols.model_of(lambda frame: [tiles.tiles_of(frame, input_size, across, overlap)], inputs, outputs)
    )
    for frame in [(1, 1), (3840, 2160), (2160, 3840), *np.random.default_rng(2).integers(1, 5000, (300, 2)).tolist()]:
        expected = tiling.tiles_of(*frame, input_size, across, overlap)
        assert np.array_equal(session.run(None, {"frame": np.array(frame)})[0], expected)


@pytest.mark.parametrize(("across", "count"), [(5, 150), (2, 30), (1, 10), (3, 0)])
def test_it_stitches_as_prediction_does(across, count):
    rng, regions = np.random.default_rng(3), tiling.tiles_of(1920, 1080, (416, 320), across)
    centres, halves = rng.uniform(0, (1920, 1080), (count, 2)), np.exp(rng.uniform(2.5, 6, (count, 2)))
    animals, kinds, found = np.hstack([centres - halves, centres + halves]), rng.integers(3, size=count), []
    for tile in regions:
        corners = np.clip(animals + rng.normal(0, 3, animals.shape), tile[:2] * 2, tile[2:] * 2).astype(np.float32)
        seen = Boxes.of(corners, kinds, 0, rng.random(count, np.float32))
        found.append(seen[(seen.sizes.min(axis=1) > 5) & (rng.random(count) < 0.8)])
    source = np.repeat(np.arange(len(regions)), list(map(len, found)))
    actual = computed(tiles.stitch, table_of(Boxes.join(found)), source, np.array(regions))
    expected = table_of(tiling.stitch(found, regions))
    assert actual[actual[:, 4].argsort()] == pytest.approx(expected[expected[:, 4].argsort()], rel=1e-5)


@pytest.fixture(scope="module")
def _exported(_trained, tmp_path_factory):
    folder = shutil.copytree(_trained, tmp_path_factory.mktemp("exported") / "project")
    with Project(folder) as project:
        run = newest_run(project)
        members.choose(run, members.try_out(run, [4, 1, 2], Monitor()))
        assert [run.rounds[number - 1].light for number in (4, 1, 2)] == [False, True, False]
    file, events = folder.with_name("model.onnx"), []
    with (
        mock.patch.object(precision, "_has_bfloat16", lambda: True),  # which must not reach the graph
        mock.patch.object(exporting, "model", wraps=exporting.model) as joining,
    ):
        sentence = export_model(Monitor(events.append), folder, file)
    return SimpleNamespace(folder=folder, file=file, sentence=sentence, events=events, traced=joining.call_args[0][1])


@pytest.fixture
def run(_exported, tmp_path, exact):
    with Project(shutil.copytree(_exported.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("cache"))) as own:
        yield newest_run(own)


@pytest.fixture
def frames(run):
    return [image.pixels() for image in list(run.project.images().values())[:4]]


def rejoined(run, traced, across=None):
    """A model without the wait for tracing."""
    return session_of(exporting.model(run, traced, dict.fromkeys(run.project.classes(), 0.5), across))


def test_the_file_detects_what_prediction_does(_exported, run, frames):
    shapes = frames[0], np.rot90(frames[1]), np.hstack(frames[2:]), frames[0][20:250, :270]
    assert_agrees(onnxruntime.InferenceSession(_exported.file), run, shapes)


def test_the_file_describes_itself_and_nothing_of_this_machine(_exported, run):
    model = onnx.load(_exported.file)
    onnx.checker.check_model(model, full_check=True)
    assert ([each.domain for each in model.opset_import], list(model.functions)) == ([""], [])
    metadata = {each.key: each.value for each in model.metadata_props}
    assert json.loads(metadata["class_names"]) == list(run.project.classes().values())
    least = thresholds(run, Monitor())
    assert json.loads(metadata["thresholds"]) == [least[class_id] for class_id in run.project.classes()]
    assert all(f"`{each.name}`" in metadata["description"] for each in (*model.graph.input, *model.graph.output))
    data = _exported.file.read_bytes()
    assert not any(trace.encode() in data for trace in (str(_exported.folder), sys.prefix, '.py"', "stack_trace"))
    assert f"3 detectors to {_exported.file}" in _exported.sentence
    done = [each.fraction for each in _exported.events if each.fraction]
    assert done == sorted(done) != []


def test_the_manuals_example_runs_without_the_product(_exported, run):
    (example,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    assert len(example.splitlines()) <= 10
    image = next(iter(run.project.images().values()))
    barred = "import sys; sys.modules.update(dict.fromkeys(['core', 'torch', 'cv2', 'onnx']))\n"
    command = [sys.executable, "-c", barred + example, image.path]
    printed = subprocess.run(command, cwd=_exported.file.parent, capture_output=True, text=True, check=True)
    found, least, names = predicted(run, [image]), thresholds(run, Monitor()), run.project.classes()
    expected = [names[each] for each, score in zip(found.class_ids, found.scores, strict=True) if score >= least[each]]
    assert sorted(line.split("\t")[0] for line in printed.stdout.splitlines()) == sorted(expected) != []
    assert not printed.stderr


def test_tiles_and_merged_and_dropped_classes_are_as_in_prediction(_exported, run, frames):
    dropped, merged, *_, kept = run.project.classes()
    assert {dropped, merged} <= set(run.fused(list(run.project.images())[:2]).class_ids)
    with history.editing(run.project, "tidy", None) as edit:
        classes.merge(edit, dropped, classes.DROPPED, Monitor())
        classes.merge(edit, merged, kept, Monitor())
    traced = copy(_exported.traced)
    run.model["tiles"] = 3
    traced.spec = replace(traced.spec, tiles=3)
    assert_agrees(rejoined(run, traced), run, [np.hstack(frames[:2])], across=3)


def test_with_nothing_detected_the_outputs_are_empty(_exported, run, frames):
    blind = copy(_exported.traced)
    blind.detectors = deepcopy(blind.detectors)
    for detector in blind.detectors.values():
        for head in detector.output_layers():
            head.bias.data[:-4] = -1e4
    outputs = rejoined(run, blind, across=2).run(None, {"image": frames[0][:200, :200]})
    assert [each.shape for each in outputs] == [(0, 4), (0,), (0,)]


def test_published_members_keep_their_own_trunks_and_are_exported_quietly(run, frames, monkeypatch, capfd, recwarn):
    torch.manual_seed(0)
    trunk = Trunk("vgg16", "paper", "uwnet1", pretrained=False)
    run.model |= {"profile": "paper", "detector": "uwnet1", "channels": trunk.channels, "input_size": [64, 64]}
    run.chosen = {"members": {2: 1.3, 4: 0.7}}
    untrained = {2: catalogue.build(ModelSpec(**run.model), trunk)}
    untrained[4] = deepcopy(untrained[2])
    next(untrained[4].trunk.parameters()).data.neg_()
    monkeypatch.setattr(checkpoints, "load_detector", lambda _, number: untrained[number])
    monkeypatch.setattr(checkpoints, "load_transformer", lambda *_: None)
    session = rejoined(run, Members(run, Monitor()))
    assert (capfd.readouterr(), recwarn.list) == (("", ""), [])
    assert_agrees(session, run, frames[:1])


def test_a_torchvision_detector_is_refused(run):
    run.model["detector"] = "fcos"
    with pytest.raises(UserError, match=r"uses fcos\. Only swipenet, uwnet1, uwnet2"):
        Members(run, Monitor())


def test_a_file_is_replaced_only_if_asked_and_only_by_a_model_that_runs(_exported, tmp_path, monkeypatch):
    out = tmp_path / "out" / "model.onnx"
    out.parent.mkdir()
    out.write_text("earlier")
    with pytest.raises(UserError, match="exists"):
        export_model(Monitor(), _exported.folder, out)

    def failing(image):
        return [image[symbols.constant(10**6)]]

    byte = ir.DataType.UINT8
    broken = symbols.model_of(failing, [ir.val("image", byte, [None] * 3)], [ir.val("boxes", byte)])
    monkeypatch.setattr("core.training.portable.members.Members", lambda *_: None)
    monkeypatch.setattr(exporting, "model", lambda *_: broken)
    with pytest.raises(Exception, match="out of data bounds"):
        export_model(Monitor(), _exported.folder, out, overwrite=True)
    monkeypatch.setattr(exporting, "_MOST_BYTES", 4)
    with pytest.raises(UserError, match="too large"):
        export_model(Monitor(), _exported.folder, out, overwrite=True)
    assert [each.read_text() for each in out.parent.iterdir()] == ["earlier"]
