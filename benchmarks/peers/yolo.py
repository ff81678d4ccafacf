"""The Ultralytics peer: its trainer, with YOLO11n's neck and head, on an ImageNet MobileNetV3.

    python yolo.py TRAIN.json VAL.json TEST.json WORK MINUTES

Writes WORK/found.json. YOLO's COCO-pretrained weights, which its users would start from, are not used.
Wherever one of Ultralytics' defaults wastes a CPU's time, it is changed in the peer's favour.
"""

import json
import os
import sys
from collections import defaultdict
from pathlib import Path

os.environ |= {"YOLO_OFFLINE": "True", "YOLO_AUTOINSTALL": "False", "YOLO_CONFIG_DIR": sys.argv[4]}
os.environ["OMP_NUM_THREADS"] = str(os.process_cpu_count())

import timm
import torch
import yaml
from ultralytics import YOLO
from ultralytics.data.dataset import YOLODataset
from ultralytics.models.yolo.detect import DetectionTrainer
from ultralytics.nn import tasks

from core.allocation import hand_back_from
from core.models.pretrained import cap_wait_for_hub

SIZE, CORES = 416, os.process_cpu_count()


class MobileNet(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.maps = timm.create_model(
            "mobilenetv3_large_100.ra_in1k", pretrained=True, features_only=True, out_indices=(2, 3, 4)
        )
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(self.maps.pretrained_cfg[name]).view(3, 1, 1))

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        for layer in self.maps.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.eps = 1e-5  # Ultralytics sets its own, which does not suit the pretrained statistics
        return self.maps(((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last))


class Trainer(DetectionTrainer):
    def build_dataset(self, img_path: str, mode: str = "train", batch: int | None = None) -> YOLODataset:
        dataset = super().build_dataset(img_path, mode, batch)
        if mode == "train":  # rectangular batches are shuffled only if they all have one shape
            dataset.batch_shapes[:] = dataset.batch_shapes.max(axis=0)
        return dataset

    def _setup_train(self) -> None:
        super()._setup_train()
        torch.set_num_threads(CORES)  # Ultralytics leaves one core idle
        for network in (self.model, self.ema.ema):  # which it does only on a GPU, though a CPU gains as much
            network.to(memory_format=torch.channels_last)

    def final_eval(self) -> None:
        """It would only validate the same weights again."""


def schedule(minutes: float, class_count: int) -> dict:
    # This is Ultralytics' own choice for a short run. With `time`, it takes the run for 100 epochs long and picks
    # MuSGD, whose bfloat16 products take several times as long as the rest of a step on a CPU without that type.
    optimiser = {"optimizer": "AdamW", "lr0": 0.01 / (4 + class_count), "momentum": 0.9, "warmup_bias_lr": 0.0}
    thrift = {"val": False, "plots": False, "deterministic": False, "cache": "ram"}
    return {"time": minutes / 60, "batch": 8, "nbs": 8, "warmup_epochs": 0.5} | optimiser | thrift


def architecture(class_count: int) -> dict:
    """YOLO11's own, with the backbone's stages replaced, and the head's references to them renumbered."""
    model = tasks.yaml_model_load("yolo11n.yaml")
    taps = [[0, 1, "Index", [channels, index]] for index, channels in enumerate((40, 112, 960))]
    backbone = [[-1, 1, "TorchVision", [960]], *taps, *model["backbone"][-2:]]
    dropped = len(model["backbone"]) - len(backbone)
    for layer in model["head"]:
        if isinstance(layer[0], list):
            layer[0] = [{-1: -1, 4: 1, 6: 2}.get(source, source - dropped) for source in layer[0]]
    return model | {"backbone": backbone, "nc": class_count}


def image_file(labels: Path, image: dict) -> Path:
    return (labels.parent / image.get("path", image["file_name"])).resolve()


def lay_out(labels: Path, folder: Path, class_ids: list[int]) -> None:
    document, boxes = json.loads(labels.read_text()), defaultdict(list)
    for label in document["annotations"]:
        boxes[label["image_id"]].append(label)
    for kind in ("images", "labels"):
        (folder / kind).mkdir(parents=True)
    for image in document["images"]:
        source, across, down, lines = image_file(labels, image), image["width"], image["height"], []
        (folder / "images" / source.name).symlink_to(source)
        for label in boxes[image["id"]]:
            x, y, width, height = label["bbox"]
            sides = (x + width / 2) / across, (y + height / 2) / down, width / across, height / down
            lines.append(" ".join(map(str, (class_ids.index(label["category_id"]), *sides))))
        (folder / "labels" / f"{source.stem}.txt").write_text("\n".join(lines))


def main() -> None:
    train, val, test, work = map(Path, sys.argv[1:5])
    document = json.loads(test.read_text())
    class_ids = [category["id"] for category in document["categories"]]
    lay_out(train, work / "train", class_ids)
    lay_out(val, work / "val", class_ids)
    names = [category["name"] for category in document["categories"]]
    (work / "data.yaml").write_text(yaml.safe_dump({"path": str(work), "train": "train", "val": "val", "names": names}))
    (work / "yolo11n-mobilenet.yaml").write_text(yaml.safe_dump(architecture(len(names))))

    cap_wait_for_hub()
    tasks.TorchVision = MobileNet
    model = YOLO(work / "yolo11n-mobilenet.yaml", task="detect")
    model.add_callback("on_predict_start", lambda predictor: torch.set_num_threads(CORES))
    hand_back_from(2**30, 2**31 - 1)  # or every step faults its activations' pages in anew
    choices = schedule(float(sys.argv[5]), len(names))
    model.train(trainer=Trainer, data=work / "data.yaml", project=work, imgsz=SIZE, rect=True, device="cpu", **choices)

    document["annotations"] = []
    for image in document["images"]:
        (result,) = model.predict(image_file(test, image), imgsz=SIZE, conf=0.001, device="cpu", verbose=False)
        for x0, y0, x1, y1, score, number in result.boxes.data.tolist():
            box = {"bbox": [x0, y0, x1 - x0, y1 - y0], "category_id": class_ids[int(number)], "score": score}
            document["annotations"].append(box | {"image_id": image["id"]})
    (work / "found.json").write_text(json.dumps(document))


if __name__ == "__main__":
    main()
