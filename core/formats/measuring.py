"""What an import learns from an image: that it is whole, its size, and how it looks."""

import math
import os
import zlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image
from simplejpeg import decode_jpeg, decode_jpeg_header  # type: ignore[import-untyped]

from core.boxes import Array
from core.errors import UserError
from core.formats.images import UnreadableImage, check_pixels, read_image

_FINGERPRINT_SIDE = 12
_DECODED_SIDE = 64
_SMALL_FILE = 2**20  # bytes

Size = tuple[int, int]
Measures = tuple[Size, bytes, bytes]  # size, fingerprint and digest


def measure(image: tuple[str, Callable[[], bytes] | None]) -> Measures | str:
    """Of a path, and what gives its contents if it is embedded. Text is the cause of a failure."""
    path, embedded = image
    try:
        grey, size = _plain_jpeg(path) or _any_image(path, embedded() if embedded else None)
    except UnreadableImage as error:
        return error.cause
    except (UserError, ValueError) as error:
        return f"its embedded image cannot be read: {error}"
    means = _shares(len(grey)) @ grey.astype(np.float32) @ _shares(grey.shape[1]).T
    fingerprint = np.rint(means).astype(np.uint8).tobytes()
    return size, fingerprint, zlib.crc32(grey.data).to_bytes(4) + fingerprint


def _any_image(path: str, contents: bytes | None) -> tuple[Array, Size]:
    pixels, size = read_image(Path(path), _DECODED_SIDE, contents)
    return np.asarray(Image.fromarray(pixels).convert("L")), size


def _plain_jpeg(path: str) -> tuple[Array, Size] | None:
    """The same, four times as fast, for a small JPEG that is sound and upright. Of others, Pillow is the judge."""
    try:
        if not path.lower().endswith((".jpg", ".jpeg")) or os.stat(path).st_size > _SMALL_FILE:  # noqa: PTH116
            return None
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            contents = file.read()
        height, width, colours, _ = decode_jpeg_header(contents)
        if b"Exif\0" in contents or b"tiff:Orientation" in contents or colours not in ("YCbCr", "Gray"):
            return None
        check_pixels(width, height)
        scale = next((each for each in (8, 4, 2) if min(width, height) >= each * _DECODED_SIDE), 1)
        smaller = decode_jpeg(
            contents, "GRAY", min_height=math.ceil(height / scale), min_width=math.ceil(width / scale)
        )
        return smaller[:, :, 0], (width, height)
    except OSError, ValueError:
        return None


@lru_cache(maxsize=64)
def _shares(pixels: int) -> Array:
    """(12, pixels): how much of each cell along one side each pixel makes up."""
    edges, starts = np.linspace(0, pixels, _FINGERPRINT_SIDE + 1)[:, None], np.arange(pixels)
    overlaps = np.minimum(edges[1:], starts + 1) - np.maximum(edges[:-1], starts)
    return (overlaps.clip(0) * _FINGERPRINT_SIDE / pixels).astype(np.float32)
