"""YOLO11n through Ultralytics, from image files to a file of detections.

    python yolo11n.py WORK WIDTH HEIGHT make CLASS_COUNT
    python yolo11n.py WORK WIDTH HEIGHT {default,every-core,onnx} IMAGES OUT.json

`make` puts the model and its ONNX export in WORK. They are untrained, so NMS has nothing to do, in the peer's favour.
"""

import json
import os
import sys
from pathlib import Path

os.environ |= {"YOLO_OFFLINE": "True", "YOLO_AUTOINSTALL": "False", "YOLO_CONFIG_DIR": sys.argv[1]}
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import torch
import yaml
from ultralytics import YOLO
from ultralytics.nn import tasks


def make(work: Path, shape: list[int], class_count: int) -> None:
    (work / "yolo11n.yaml").write_text(yaml.safe_dump(tasks.yaml_model_load("yolo11n.yaml") | {"nc": class_count}))
    YOLO(work / "yolo11n.yaml", task="detect").save(work / "yolo11n.pt")
    YOLO(work / "yolo11n.pt").export(format="onnx", imgsz=shape, device="cpu")


def detect(work: Path, shape: list[int], way: str, images: str, out: Path) -> None:
    model = YOLO(work / ("yolo11n.onnx" if way == "onnx" else "yolo11n.pt"), task="detect")
    if way == "every-core":  # by default, Ultralytics leaves one idle
        model.add_callback("on_predict_start", lambda predictor: torch.set_num_threads(os.process_cpu_count()))
    results = model.predict(images, imgsz=shape, device="cpu", stream=True, verbose=False)
    out.write_text(json.dumps({"images": [{"file": each.path, "boxes": each.boxes.data.tolist()} for each in results]}))


def main() -> None:
    work, width, height, way, *rest = sys.argv[1:]
    shape = [int(height), int(width)]
    if way == "make":
        make(Path(work), shape, int(rest[0]))
    else:
        detect(Path(work), shape, way, rest[0], Path(rest[1]))


if __name__ == "__main__":
    main()
