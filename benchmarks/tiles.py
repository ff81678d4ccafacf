"""Tiled prediction on 4K mosaics of a dataset's images, beside prediction on the images themselves.

    python benchmarks/tiles.py LABELS.json TOOLS PROJECT [--seed 0]

PROJECT has a run that was trained on other images of that kind. The images keep their size, and lie in rows at random
offsets on grey, so that seams cut animals. No option is given to `predict`. COCO's scoring takes only 100 detections
from an image, so each goes back to the image nearest to it, false alarms on the grey too. Exits with 1 on a miss.
"""

import json
import random
import shutil
import sys
import time
from collections import defaultdict
from pathlib import Path

from harness import SWIPENET, output, parser_for, scored, table
from PIL import Image

WIDTH, HEIGHT = 3840, 2160
MOST_GAP, MOST_LOSS = 60, 3


def write_mosaics(labels: Path, folder: Path, seed: int) -> dict[str, list[dict]]:
    """For each mosaic's name, its images with their places."""
    document, chance = json.loads(labels.read_text()), random.Random(seed)
    sheets, places = [], defaultdict(list)
    x = top = bottom = WIDTH
    for image in chance.sample(document["images"], len(document["images"])):
        x, down = x + chance.randrange(MOST_GAP), chance.randrange(MOST_GAP)
        if x + image["width"] > WIDTH:
            x, top = chance.randrange(4 * MOST_GAP), bottom
        if top + down + image["height"] > HEIGHT:
            sheets.append(Image.new("RGB", (WIDTH, HEIGHT), (114, 114, 114)))
            top = bottom = 0
        sheets[-1].paste(Image.open(labels.parent / image.get("path", image["file_name"])), (x, top + down))
        places[f"{len(sheets)}.png"].append(image | {"x": x, "y": top + down})
        x, bottom = x + image["width"], max(bottom, top + down + image["height"])
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for sheet, name in zip(sheets, places, strict=True):
        sheet.save(folder / name, compress_level=1)
    return places


def hand_back(found: Path, places: dict[str, list[dict]]) -> None:
    document = json.loads(found.read_text())
    on_sheet = {sheet["id"]: places[sheet["file_name"]] for sheet in document["images"]}
    for detection in document["annotations"]:
        x, y, width, height = detection["bbox"]
        images, middle = on_sheet[detection["image_id"]], (x + width / 2, y + height / 2)
        gaps = [
            max(
                abs(middle[0] - each["x"] - each["width"] / 2) - each["width"] / 2,
                abs(middle[1] - each["y"] - each["height"] / 2) - each["height"] / 2,
            )
            for each in images
        ]
        image = images[gaps.index(min(gaps))]
        detection |= {"image_id": image["id"], "bbox": [x - image["x"], y - image["y"], width, height]}
    found.write_text(json.dumps(document | {"images": [image for images in places.values() for image in images]}))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    work = options.results / "tiles"
    mosaics = work / "mosaics"
    places, rows = write_mosaics(options.data, mosaics, options.seed), []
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
        seconds = time.monotonic() - started
        if labels == mosaics:
            hand_back(found, places)
        scores = scored(options.tools, "detections", options.data, found)
        rows.append(
            [title, scores["ap50"], scores["ap"], ", ".join(map(str, scores["ap50_by_class"].values())), seconds]
        )
    print(table(["", "AP50", "COCO AP", "AP50 by class", "Seconds"], rows))
    loss = rows[0][1] - rows[1][1]
    print(f"\nTiles lose {loss:.1f} AP50, of at most {MOST_LOSS}: {'met' if loss <= MOST_LOSS else 'MISSED'}")
    sys.exit(int(loss > MOST_LOSS))


if __name__ == "__main__":
    main()
