"""What an import learns from an image: that it is whole, its size, and how it looks."""

import math
import os
import struct
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image
from simplejpeg import decode_jpeg, decode_jpeg_header  # type: ignore[import-untyped]

from core.boxes import Array
from core.errors import UserError
from core.formats.images import UnreadableImage, check_pixels, read_image, upright_size

_FINGERPRINT_SIDE = 12
_DECODED_SIDE = 64
_SMALL_FILE = 2**20  # bytes
_HEAD, _TAIL = 2**16, 2**10
_JPEG_END = b"\xff\xd9"

Size = tuple[int, int]
Measures = tuple[Size, bytes, bytes, bytes]  # size, fingerprint, digest of the pixels, and mark of the file
BLANK = bytes(_FINGERPRINT_SIDE**2)


def measure(image: tuple[str, Callable[[], bytes] | None]) -> Measures | str:
    """Of a path, and what gives its contents if it is embedded. Text is the cause of a failure."""
    path, embedded = image
    try:
        grey, size = _plain_jpeg(path) or _any_image(path, embedded() if embedded else None)
        mark = b"" if embedded else _ends(path)[2]
    except UnreadableImage as error:
        return error.cause
    except OSError as error:
        return f"the image cannot be read: {error.strerror}"
    except (UserError, ValueError) as error:
        return f"its embedded image cannot be read: {error}"
    means = _shares(len(grey)) @ grey.astype(np.float32) @ _shares(grey.shape[1]).T
    fingerprint = np.rint(means).astype(np.uint8).tobytes()
    return size, fingerprint, zlib.crc32(grey.data).to_bytes(4) + fingerprint, mark


def glance(image: tuple[str, Callable[[], bytes] | None]) -> Measures | str:
    """Without a fingerprint, for a JPEG that begins and ends as it should. Its time does not grow with the image."""
    path, embedded = image
    with suppress(OSError, ValueError, UserError):
        if not embedded and path.lower().endswith((".jpg", ".jpeg")):
            head, tail, mark = _ends(path)
            if tail.endswith(_JPEG_END):
                return _plain_size(head) or upright_size(Path(path)), b"", mark, mark
    return measure(image)


def _ends(path: str) -> tuple[bytes, bytes, bytes]:
    """The file's first and last bytes, and a mark by which it is known again."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        head = file.read(_HEAD)
        length, tail = len(head), head[-_TAIL:]
        if length == _HEAD:
            length, tail = file.seek(-_TAIL, os.SEEK_END) + _TAIL, file.read()
    return head, tail, struct.pack("<QII", length, zlib.crc32(head), zlib.crc32(tail))


def _plain_size(head: bytes) -> Size | None:
    """Of a JPEG that is certainly upright, and in ordinary colours."""
    if b"Exif\0" in head or b"tiff:Orientation" in head:
        return None
    height, width, colours, _ = decode_jpeg_header(head)
    check_pixels(width, height)
    return (width, height) if colours in ("YCbCr", "Gray") else None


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
        if (size := _plain_size(contents)) is None:
            return None
        width, height = size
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
