"""The one image loader, for viewing, crops, training and prediction alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from core.boxes import Array
from core.errors import UserError
from core.formats import limits
from core.formats.folders import suffix_of, walk

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp"}
MISSING = "the image file is missing"
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
_TURNS = range(2, 9)  # EXIF orientations other than upright
_QUARTER_TURNS = (5, 6, 7, 8)  # those that swap width and height

Image.MAX_IMAGE_PIXELS = None  # Pillow would warn of sizes that are within our own limit


class UnreadableImage(UserError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.path, self.cause = path, cause

    def __reduce__(self) -> tuple[type, tuple[Path, str]]:
        return UnreadableImage, (self.path, self.cause)  # so that it can come back from a worker process


@contextmanager
def _opened(path: Path, file: BinaryIO | None = None) -> Iterator[Image.Image]:
    try:
        with Image.open(file or path, formats=_FORMATS) as image:
            check_pixels(*image.size)
            yield image
    except FileNotFoundError:
        raise UnreadableImage(path, MISSING) from None
    except UnidentifiedImageError:
        raise UnreadableImage(path, "this is not a JPEG, PNG, TIFF, BMP or WebP image") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise UnreadableImage(path, f"the image cannot be read: {error}") from None


def check_pixels(width: int, height: int) -> None:
    if width * height > limits.MEGAPIXELS * 1_000_000:
        raise ValueError(f"it is {width}×{height}, and the limit is {limits.MEGAPIXELS} million pixels")


def read_image(path: Path, at_least: int | None = None, file: BinaryIO | None = None) -> tuple[Array, tuple[int, int]]:
    """Upright 8-bit RGB pixels, and the upright image's full width and height. `file` is read in place of `path`.

    With `at_least`, a JPEG may be decoded smaller, and much faster, but with neither side under that many pixels.
    """
    with _opened(path, file) as image:
        size = _upright_size(image)
        if at_least:
            image.draft(None, (at_least, at_least))
        ImageOps.exif_transpose(image, in_place=True)
        return _to_rgb(image), size


def upright_size(path: Path, file: BinaryIO | None = None) -> tuple[int, int]:
    with _opened(path, file) as image:
        return _upright_size(image)


def _upright_size(image: Image.Image) -> tuple[int, int]:
    # Pillow's TIFF reader already reports it.
    turned = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
    return (image.height, image.width) if turned else image.size


def _to_rgb(image: Image.Image) -> Array:
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips deep grey at 255. Cameras often fill only 12 of the 16 bits.
        grey = np.asarray(image, np.float32)
        white = next((level for level in (1, 255, 4095) if grey.max() <= level), 65535)
        image = Image.fromarray(np.clip(grey * (255 / white) + 0.5, 0, 255).astype(np.uint8))
    return np.asarray(image.convert("RGB"))


def upright_file(path: Path) -> tuple[bytes, str]:
    """An image file's contents and suffix. One that EXIF turns is encoded anew, since many readers ignore that tag."""
    with _opened(path) as image:
        kind = "JPEG" if image.format == "MPO" else str(image.format)
        suffix = path.suffix.lower() if is_image(path) else _suffix_of(image)
        if image.getexif().get(ExifTags.Base.Orientation) not in _TURNS:
            return path.read_bytes(), suffix
        upright, encoded = ImageOps.exif_transpose(image), BytesIO()
        options = {} if kind == "TIFF" else {"quality": 95, "exif": upright.getexif()}
        upright.save(encoded, kind, icc_profile=image.info.get("icc_profile"), **options)
        return encoded.getvalue(), suffix


def suffix_for(contents: bytes) -> str:
    with _opened(Path(), BytesIO(contents)) as image:
        return _suffix_of(image)


def _suffix_of(image: Image.Image) -> str:
    return ".jpg" if image.format in ("JPEG", "MPO") else f".{image.format}".lower()


def files_under(folder: Path) -> Iterator[Path]:
    return map(Path, walk(folder))


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def images_in(folder: Path) -> list[str]:
    return [file for file in walk(folder) if suffix_of(file) in IMAGE_SUFFIXES]


def images_under(folder: Path) -> list[Path]:
    return list(map(Path, images_in(folder)))
