"""cleanlab's ObjectLab box scores, as a list of suspects.

python objectlab.py LABELS.json DETECTIONS.json THRESHOLD OUT.json
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from cleanlab.object_detection import rank


def by_image(document: dict, classes: list[str]) -> dict[str, np.ndarray]:
    """Rows of corners, score and class."""
    images = {image["id"]: Path(image["file_name"]).name for image in document["images"]}
    numbers = {category["id"]: classes.index(category["name"]) for category in document["categories"]}
    rows = defaultdict(list)
    for box in document["annotations"]:
        x, y, width, height = box["bbox"]
        rows[box["image_id"]].append((x, y, x + width, y + height, box.get("score", 1), numbers[box["category_id"]]))
    return {name: np.array(rows[image_id], float).reshape(-1, 6) for image_id, name in images.items()}


def main() -> None:
    documents = [json.loads(Path(name).read_text()) for name in sys.argv[1:3]]
    classes, threshold = [category["name"] for category in documents[0]["categories"]], float(sys.argv[3])
    labelled, found = (by_image(document, classes) for document in documents)
    grouped = {name: [found[name][found[name][:, 5] == k, :5] for k in range(len(classes))] for name in labelled}
    inputs = {
        "labels": [{"bboxes": rows[:, :4], "labels": rows[:, 5].astype(int)} for rows in labelled.values()],
        "predictions": list(grouped.values()),
    }
    overlooked = rank.compute_overlooked_box_scores(**inputs, high_probability_threshold=threshold)
    swapped = rank.compute_swap_box_scores(**inputs, high_probability_threshold=threshold)
    misplaced = rank.compute_badloc_box_scores(**inputs, low_probability_threshold=threshold)

    suspects = []
    for name, *qualities in zip(labelled, overlooked, swapped, misplaced, strict=True):
        candidates = [("missing", *each) for each in zip(np.vstack(grouped[name]), qualities[0], strict=True)]
        for box, of_class, of_place in zip(labelled[name], *qualities[1:], strict=True):
            candidates.append(("class", box, of_class) if of_class < of_place else ("location", box, of_place))
        for kind, (x0, y0, x1, y1, *_), quality in candidates:
            if quality < 1:
                suspects.append({"image": name, "kind": kind, "bbox": [x0, y0, x1 - x0, y1 - y0], "score": 1 - quality})
    Path(sys.argv[4]).write_text(json.dumps(suspects))


if __name__ == "__main__":
    main()
