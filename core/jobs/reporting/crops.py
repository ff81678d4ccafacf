"""Small pictures of places in the project's images. The page lays the boxes over them."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from core.boxes import Corners, surroundings
from core.events import Monitor, Notice
from core.formats.images import UnreadableImage
from core.project.store import Project, StoredImage

_SIDE = 280  # pixels, along a crop's longer side
_CONTEXT = 2.2
_MOST_NEIGHBOURS = 30


class Focus(NamedTuple):
    image_id: int
    object_id: int | None  # the label in question, which is not its own neighbour
    boxes: list[Corners]  # all that must be in view


@dataclass(frozen=True)
class Crop:
    image: StoredImage
    region: Corners
    neighbours: list[Corners]  # the other labels in view
    jpeg: bytes | None  # None if the image cannot be read

    def place(self, corners: Corners) -> list[float]:
        """A box's left, top, width and height, as percentages of the crop."""
        origin, size = np.array(self.region[:2]), np.subtract(self.region[2:], self.region[:2])
        return (100 * np.array([corners[:2] - origin, np.subtract(corners[2:], corners[:2])]) / size).ravel().tolist()


def cut_out(project: Project, foci: Sequence[Focus], monitor: Monitor) -> list[Crop]:
    """In the same order. Each image is decoded once."""
    crops, image_ids = {}, list(dict.fromkeys(focus.image_id for focus in foci))
    for done, image in enumerate(map(project.image, image_ids)):
        monitor.progress("Cutting out pictures", done / len(image_ids))
        regions = {index: _region(focus, image) for index, focus in enumerate(foci) if focus.image_id == image.id}
        try:
            picture = _decoded(image, max(map(_scale, regions.values())))
        except UnreadableImage as error:
            monitor.emit(Notice(str(error)))
            picture = None
        for index, region in regions.items():
            near = [
                each.corners for each in project.objects_touching(image.id, region) if each.id != foci[index].object_id
            ]
            crops[index] = Crop(
                image, region, near[:_MOST_NEIGHBOURS], _jpeg(picture, image, region) if picture else None
            )
    return [crops[index] for index in range(len(foci))]


def _region(focus: Focus, image: StoredImage) -> Corners:
    x0, y0, x1, y1 = zip(*focus.boxes, strict=True)
    return surroundings((min(x0), min(y0), max(x1), max(y1)), image.width, image.height, _CONTEXT)


def _scale(region: Corners) -> float:
    return _SIDE / max(region[2] - region[0], region[3] - region[1])


def _decoded(image: StoredImage, scale: float) -> Image.Image:
    return Image.fromarray(image.pixels(at_least=math.ceil(scale * min(image.width, image.height))))


def _jpeg(picture: Image.Image, image: StoredImage, region: Corners) -> bytes:
    width, height = (math.ceil(_scale(region) * (region[axis + 2] - region[axis]) - 1e-6) for axis in (0, 1))
    shares = np.clip(np.divide(region, (image.width, image.height) * 2), 0, 1)
    encoded = io.BytesIO()
    picture.resize((width, height), box=tuple(shares * (picture.size * 2))).save(encoded, "JPEG", quality=82)
    return encoded.getvalue()
