"""The label formats by name, for menus and options. It imports nothing that is slow."""

from typing import NamedTuple


class LabelFormat(NamedTuple):
    title: str
    suffix: str | None  # None for one that is a folder with the images in it


FORMATS = {
    "coco": LabelFormat("COCO", ".json"),
    "voc": LabelFormat("Pascal VOC", None),
    "yolo": LabelFormat("YOLO", None),
    "labelme": LabelFormat("LabelMe", None),
    "csv": LabelFormat("CSV", ".csv"),
    "viame": LabelFormat("VIAME CSV", ".csv"),
}
