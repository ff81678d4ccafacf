"""The one image loader, for viewing, crops, training and prediction alike."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from core.boxes import Array
from core.errors import UserError

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp"}
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
_QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations that swap width and height


class UnreadableImage(UserError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.path, self.cause = path, cause

    def __reduce__(self) -> tuple[type, tuple[Path, str]]:
        return UnreadableImage, (self.path, self.cause)  # so that it can come back from a worker process


def read_image(path: Path, at_least: int | None = None) -> tuple[Array, tuple[int, int]]:
    """Upright 8-bit RGB pixels, and the upright image's full width and height.

    With `at_least`, a JPEG may be decoded smaller, and much faster, but with neither side under that many pixels.
    """
    try:
        with Image.open(path, formats=_FORMATS) as image:
            width, height = image.size
            # Pillow's TIFF reader already reports the upright size.
            if image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS:
                width, height = height, width
            if at_least:
                image.draft(None, (at_least, at_least))
            ImageOps.exif_transpose(image, in_place=True)
            return _to_rgb(image), (width, height)
    except FileNotFoundError:
        raise UnreadableImage(path, "the image file is missing") from None
    except UnidentifiedImageError:
        raise UnreadableImage(path, "this is not a JPEG, PNG, TIFF, BMP or WebP image") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UnreadableImage(path, f"the image cannot be read: {error}") from None


def _to_rgb(image: Image.Image) -> Array:
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips deep grey at 255. Cameras often fill only 12 of the 16 bits.
        grey = np.asarray(image, np.float32)
        white = next((level for level in (1, 255, 4095) if grey.max() <= level), 65535)
        image = Image.fromarray(np.clip(grey * (255 / white) + 0.5, 0, 255).astype(np.uint8))
    return np.asarray(image.convert("RGB"))


def files_under(folder: Path, depth: int | None = None) -> Iterator[Path]:
    """Files in name order, without hidden ones. Linked folders are followed, each once."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        if here.resolve() in seen:
            folders.clear()
            continue
        seen.add(here.resolve())
        deep_enough = depth is not None and len(here.relative_to(folder).parts) >= depth
        folders[:] = [] if deep_enough else sorted(name for name in folders if not name.startswith("."))
        yield from (here / name for name in sorted(names) if not name.startswith("."))


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def images_under(folder: Path) -> list[Path]:
    return [path for path in files_under(folder) if is_image(path)]
