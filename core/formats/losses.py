"""What each format cannot hold."""

from collections import Counter

from core.formats import viame, voc
from core.formats.dataset import FRAME_FIELDS, Dataset
from core.wording import counted


def leave_out_crowds(dataset: Dataset) -> list[str]:
    """For a format in which a region to ignore would become an animal to learn."""
    crowds = sum(label.crowd for picture in dataset.pictures for label in picture.labels)
    for picture in dataset.pictures:
        picture.labels = [label for label in picture.labels if not label.crowd]
    return [f"{counted(crowds, 'box')} marked as crowd or difficult"] * bool(crowds)


def losses(dataset: Dataset, label_format: str) -> list[str]:
    """Phrases, each with its count."""
    if label_format == "coco":
        return []
    pictures, is_yolo = dataset.pictures, label_format == "yolo"
    held_of_boxes = ("area", *(viame.KEPT_FIELDS if label_format == "viame" else ()))  # the area follows from the box
    held_of_images = () if is_yolo else FRAME_FIELDS
    of_boxes = Counter(key for each in pictures for label in each.labels for key in label.extra)
    of_images = Counter(key for picture in pictures for key in picture.extra)
    lost = [(f"the field “{key}”", count, "box") for key, count in of_boxes.items() if key not in held_of_boxes]
    lost += [(f"the field “{key}”", count, "image") for key, count in of_images.items() if key not in held_of_images]
    if is_yolo:
        lost.append(("the group", sum(bool(picture.group) for picture in pictures), "image"))
    if label_format == "voc":
        pairs = (pair for each in pictures for pair in zip(each.labels, voc.whole_pixels(each.labels), strict=True))
        moved = sum(max(abs(a - b) for a, b in zip(label.corners, box, strict=True)) > 0.01 for label, box in pairs)
        lost.append(("the fractions of a pixel", moved, "box"))
    return [f"{what} of {counted(count, noun)}" for what, count, noun in lost if count]
