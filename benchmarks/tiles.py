"""Tiled prediction on 4K mosaics of a dataset's images, beside prediction on the images themselves.

    python benchmarks/tiles.py LABELS.json TOOLS PROJECT [--seed 0]

PROJECT has a run that was trained on other images of that kind. The images keep their size, and lie in rows at random
offsets on grey, so that seams cut animals. No option is given to `predict`. Exits with 1 if the target is missed.
"""

import json
import random
import sys
import time
from collections import defaultdict
from pathlib import Path

from harness import SWIPENET, output, parser_for, scored, table
from PIL import Image

WIDTH, HEIGHT = 3840, 2160
MOST_GAP, MOST_LOSS = 60, 3


def write_mosaics(labels: Path, folder: Path, seed: int) -> Path:
    document, chance, boxes = json.loads(labels.read_text()), random.Random(seed), defaultdict(list)
    for label in document["annotations"]:
        boxes[label["image_id"]].append(label)
    sheets, annotations = [], []
    x = top = bottom = WIDTH
    for image in chance.sample(document["images"], len(document["images"])):
        x, down = x + chance.randrange(MOST_GAP), chance.randrange(MOST_GAP)
        if x + image["width"] > WIDTH:
            x, top = chance.randrange(4 * MOST_GAP), bottom
        if top + down + image["height"] > HEIGHT:
            sheets.append(Image.new("RGB", (WIDTH, HEIGHT), (114, 114, 114)))
            top = bottom = 0
        sheets[-1].paste(Image.open(labels.parent / image.get("path", image["file_name"])), (x, top + down))
        for label in boxes[image["id"]]:
            left, upper, *size = label["bbox"]
            annotations.append(label | {"image_id": len(sheets), "bbox": [left + x, upper + top + down, *size]})
        x, bottom = x + image["width"], max(bottom, top + down + image["height"])
    folder.mkdir(parents=True, exist_ok=True)
    images = [{"id": n, "file_name": f"{n}.png", "width": WIDTH, "height": HEIGHT} for n in range(1, len(sheets) + 1)]
    for sheet, image in zip(sheets, images, strict=True):
        sheet.save(folder / image["file_name"], compress_level=1)
    (folder / "mosaics.json").write_text(json.dumps(document | {"images": images, "annotations": annotations}))
    return folder / "mosaics.json"


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    work = options.results / "tiles"
    mosaics, rows = write_mosaics(options.data, work, options.seed), []
    for title, labels, choices in (
        ("Single images", options.data, ()),
        ("Mosaics", mosaics, ()),
        ("Mosaics, whole", mosaics, ("--tiles", 1)),
    ):
        started, found = time.monotonic(), work / "found.json"
        output(
            SWIPENET,
            "predict",
            options.project,
            labels,
            "--out",
            found,
            "--overwrite",
            "--device",
            options.device,
            *choices,
        )
        seconds, scores = time.monotonic() - started, scored(options.tools, "detections", labels, found)
        rows.append(
            [title, scores["ap50"], scores["ap"], ", ".join(map(str, scores["ap50_by_class"].values())), seconds]
        )
    print(table(["", "AP50", "COCO AP", "AP50 by class", "Seconds"], rows))
    loss = rows[0][1] - rows[1][1]
    print(f"\nTiles lose {loss:.1f} AP50, of at most {MOST_LOSS}: {'met' if loss <= MOST_LOSS else 'MISSED'}")
    sys.exit(int(loss > MOST_LOSS))


if __name__ == "__main__":
    main()
