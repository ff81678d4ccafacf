"""Small datasets for tests."""

import json

import numpy as np
from PIL import Image

from core.events import Monitor
from core.jobs.importing import ImportRequest, import_dataset


def write_image(path, size=(64, 48), **options):
    """Blocks of colour that depend on the path, so that no two images look alike."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(list("/".join(path.parts[-3:]).encode()))
    blocks = Image.fromarray(rng.integers(0, 255, (8, 8, 3), np.uint8))
    blocks.resize(size, Image.Resampling.NEAREST).save(path, **options)
    return path


def coco_document(count=4, prefix="img"):
    """Each image has a crab and an urchin."""
    return {
        "images": [{"id": 10 + i, "file_name": f"{prefix}{i}.jpg", "width": 64, "height": 48} for i in range(count)],
        "categories": [{"id": 3, "name": "crab"}, {"id": 7, "name": "urchin"}],
        "annotations": [
            {"id": 100 + 2 * i + k, "image_id": 10 + i, "category_id": category, "bbox": box}
            for i in range(count)
            for k, (category, box) in enumerate([(3, [2, 4, 20, 10]), (7, [30.1, 20.2, 15.3, 16.4])])
        ],
    }


def write_coco(path, document=None):
    document = document or coco_document()
    for image in document["images"]:
        write_image(path.parent / image["file_name"].replace("\\", "/"))
    path.write_text(json.dumps(document, ensure_ascii=False), "utf-8")
    return path


def imported(folder, source, **options):
    return import_dataset(Monitor(), folder, ImportRequest(source, **options))
