"""How closely the exported ONNX model agrees with `predict` on a CPU, and how fast each is.

python benchmarks/onnx_agreement.py PROJECT DATASET
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np

from core.analysis import matching
from core.boxes import Boxes
from core.events import Monitor
from core.formats.discover import read_images
from core.formats.images import read_image
from core.jobs.deploying import export_model
from core.project.past_runs import usable_run
from core.project.store import Project, StoredImage
from core.training.inference import Ensemble

SAME_IOU = 0.95
ROUNDS = 3  # of timing, by turns; the best counts


def agreement(expected: Boxes, found: Boxes) -> dict[str, float]:
    partners = matching.match(found, expected, SAME_IOU)
    ours, theirs = found[partners >= 0], expected[partners[partners >= 0]]
    pixels, scores = abs(ours.xyxy - theirs.xyxy).max(axis=1), abs(ours.scores - theirs.scores)
    return {
        "by_predict": len(expected),
        "by_onnx": len(found),
        "paired": len(ours),
        "median_pixels_apart": float(np.median(pixels)),
        "most_pixels_apart": float(pixels.max()),
        "median_score_gap": float(np.median(scores)),
        "largest_score_gap": float(scores.max()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project", type=Path)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--images", type=int, default=60, help="how many, evenly spread")
    parser.add_argument("--tiles", type=int)
    options = parser.parse_args()

    paths = [picture.path for picture in read_images([options.dataset]).pictures]
    paths = paths[:: max(len(paths) // options.images, 1)][: options.images]
    images = [
        StoredImage(row, str(path), path.name, *read_image(path)[1], "test", "unlabelled")
        for row, path in enumerate(paths)
    ]
    with tempfile.TemporaryDirectory() as folder:
        model, started = Path(folder, "model.onnx"), time.perf_counter()
        export_model(Monitor(), options.project, model, tiles=options.tiles)
        report: dict = {"export_seconds": time.perf_counter() - started, "megabytes": model.stat().st_size / 1e6}
        import onnxruntime  # after `core`, which turns its telemetry off

        session = onnxruntime.InferenceSession(model)
    thresholds = np.array(json.loads(session.get_modelmeta().custom_metadata_map["thresholds"]))

    with Project(options.project) as project:
        run, class_ids = usable_run(project, trained=True), np.array(list(project.classes()))
        detectors = Ensemble(run, "cpu", tiles=options.tiles)

        def by_predict() -> Boxes:
            return Boxes.join(run.fuse(each) for _, each in detectors.detect_each(images, Monitor()))

        def by_onnx() -> Boxes:
            outputs = ((image.id, *session.run(None, {"image": image.pixels()})) for image in images)
            return Boxes.join(Boxes.of(xyxy, class_ids[classes], row, scores) for row, xyxy, scores, classes in outputs)

        found = {}
        for way in (by_predict, by_onnx) * ROUNDS:
            started, key = time.perf_counter(), f"images_a_second_{way.__name__}"
            found[way] = way()
            report[key] = max(report.get(key, 0), len(images) / (time.perf_counter() - started))

    counted = (each[each.scores >= thresholds[np.searchsorted(class_ids, each.class_ids)]] for each in found.values())
    print(json.dumps(report | {"all": agreement(*found.values()), "counted": agreement(*counted)}, indent=1))


if __name__ == "__main__":
    main()
