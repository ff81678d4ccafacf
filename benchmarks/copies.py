"""Smaller and larger datasets, made of copies of another's images."""

import json
import shutil
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path


def image_count(labels: Path) -> int:
    return len(json.loads(labels.read_text())["images"])


def resized(labels: Path, folder: Path, count: int) -> Path:
    """A COCO file of `count` images, which are in `folder`/images. Their first copies keep their names."""
    document, boxes = json.loads(labels.read_text()), defaultdict(list)
    for label in document["annotations"]:
        boxes[label["image_id"]].append(label)
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "images").mkdir(parents=True)
    originals, images, annotations = document["images"], [], []
    spread = originals[:: max(len(originals) // count, 1)]  # neighbours often show one scene
    for number, image in enumerate(islice(cycle(spread), count)):
        source, lap = labels.parent / image.get("path", image["file_name"]), number // len(spread)
        name = f"images/{f'{lap}-' * bool(lap)}{source.name}"
        # Decoders ignore what follows a picture, and no copy can be skipped as the same file.
        (folder / name).write_bytes(source.read_bytes() + bytes(lap))
        images.append({"id": number, "file_name": name, "width": image["width"], "height": image["height"]})
        for label in boxes[image["id"]]:
            annotations.append(label | {"id": len(annotations) + 1, "image_id": number})
    (file := folder / "labels.json").write_text(json.dumps(document | {"images": images, "annotations": annotations}))
    return file
