"""supervision's loading of a dataset. Prints the number of boxes.

python supervision_loading.py voc|yolo FOLDER
"""

import sys
from pathlib import Path

from supervision import DetectionDataset


def main() -> None:
    kind, folder = sys.argv[1], Path(sys.argv[2])
    if kind == "voc":
        dataset = DetectionDataset.from_pascal_voc(str(folder / "JPEGImages"), str(folder / "Annotations"))
    else:
        dataset = DetectionDataset.from_yolo(str(folder / "images"), str(folder / "labels"), str(folder / "data.yaml"))
    print(sum(map(len, dataset.annotations.values())))


if __name__ == "__main__":
    main()
