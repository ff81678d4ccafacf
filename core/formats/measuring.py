"""What an import learns from an image: that it is whole, its size, and how it looks."""

import math
import os
import struct
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image
from simplejpeg import decode_jpeg, decode_jpeg_header  # type: ignore[import-untyped]

from core.boxes import Array
from core.errors import UserError
from core.formats.images import MISSING, UnreadableImage, check_pixels, read_image, upright_size

_FINGERPRINT_SIDE = 12
_DECODED_SIDE = 64
_SMALL_FILE = 2**20  # bytes
_HEAD, _TAIL = 2**16, 2**10
_JPEG_START, _JPEG_END, _PNG_START = b"\xff\xd8", b"\xff\xd9", b"\x89PNG\r\n\x1a\n"
_PNG_TURNERS = (b"exif", b"Raw profile type exif", b"XML:com.adobe.xmp")  # texts that may hold an orientation

Size = tuple[int, int]
Measures = tuple[Size, bytes, bytes, bytes]  # size, fingerprint, digest of the pixels, and mark of the file
Subject = tuple[str, Callable[[], bytes] | None]  # a path, and what gives its contents if it is embedded
Look = Callable[[Subject], Measures | str]  # text is the cause of a failure
BLANK = bytes(_FINGERPRINT_SIDE**2)


def measure(image: Subject) -> Measures | str:
    path, embedded = image
    try:
        if embedded:
            (grey, size), mark = _any_image(path, BytesIO(embedded())), b""
        else:
            with open(path, "rb") as file:  # noqa: PTH123
                head, _, mark = _ends(file)
                grey, size = _plain_jpeg(head, file) or _any_image(path, file)
    except UnreadableImage as error:
        return error.cause
    except FileNotFoundError:
        return MISSING
    except OSError as error:
        return f"the image cannot be read: {error.strerror}"
    except (UserError, ValueError) as error:
        return f"{'its embedded' if embedded else 'the'} image cannot be read: {error}"
    means = _shares(len(grey)) @ grey.astype(np.float32) @ _shares(grey.shape[1]).T
    fingerprint = np.rint(means).astype(np.uint8).tobytes()
    return size, fingerprint, zlib.crc32(grey.data).to_bytes(4) + fingerprint, mark


def glance(image: Subject) -> Measures | str:
    """Without a fingerprint, for a JPEG that begins and ends as it should. Its time does not grow with the image."""
    path, embedded = image
    with suppress(OSError, ValueError, UserError):
        if not embedded and path.lower().endswith((".jpg", ".jpeg")):
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123
                head, tail, mark = _ends(file)
            if tail.endswith(_JPEG_END):
                return _plain_size(head) or upright_size(Path(path)), b"", mark, mark
    return measure(image)


def skim(image: Subject) -> Measures | str:
    """Only the headers, for a caller that decodes the image afterwards and so learns whether it is whole."""
    path = image[0]
    with suppress(OSError, ValueError, UserError, struct.error), open(path, "rb") as file:  # noqa: PTH123
        head, _, mark = _ends(file)
        if head.startswith((_JPEG_START, _PNG_START)):
            size = _plain_png_size(file) if head.startswith(_PNG_START) else _plain_size(head)
            return size or upright_size(Path(path), file), b"", mark, mark
        # Uncompressed frames with a black border all have the same length and ends, so the mark finds no twins.
        return upright_size(Path(path), file), b"", os.fsencode(path), mark
    return measure(image)


def _ends(file: BinaryIO) -> tuple[bytes, bytes, bytes]:
    """The file's first and last bytes, and a mark by which it is known again."""
    head = file.read(_HEAD)
    length, tail = len(head), head[-_TAIL:]
    if length == _HEAD:
        length, tail = file.seek(-_TAIL, os.SEEK_END) + _TAIL, file.read()
    return head, tail, struct.pack("<QII", length, zlib.crc32(head), zlib.crc32(tail))


def _plain_png_size(file: BinaryIO) -> Size | None:
    """Of a PNG that is certainly upright. Pillow decodes every pixel to see whether an orientation follows them."""
    file.seek(place := len(_PNG_START))
    width, height = struct.unpack(">8xII", file.read(16))
    check_pixels(width, height)
    kind = b""
    while kind != b"IEND":
        file.seek(place)
        length, kind = struct.unpack(">I4s", file.read(8))
        if kind == b"eXIf" or file.read(32).startswith(_PNG_TURNERS):
            return None
        place += length + 12
    return (width, height) if width and height else None


def _plain_size(head: bytes) -> Size | None:
    """Of a JPEG that is certainly upright, and in ordinary colours."""
    if b"Exif\0" in head or b"tiff:Orientation" in head:
        return None
    height, width, colours, _ = decode_jpeg_header(head)
    check_pixels(width, height)
    return (width, height) if colours in ("YCbCr", "Gray") else None


def _any_image(path: str, file: BinaryIO) -> tuple[Array, Size]:
    pixels, size = read_image(Path(path), _DECODED_SIDE, file)
    return np.asarray(Image.fromarray(pixels).convert("L")), size


def _plain_jpeg(head: bytes, file: BinaryIO) -> tuple[Array, Size] | None:
    """The same, four times as fast, for a small JPEG that is sound and upright. Of others, Pillow is the judge."""
    if not head.startswith(_JPEG_START) or file.seek(0, os.SEEK_END) > _SMALL_FILE:
        return None
    file.seek(len(head))
    contents = head + file.read()
    try:
        if (size := _plain_size(contents)) is None:
            return None
        width, height = size
        scale = next((each for each in (8, 4, 2) if min(width, height) >= each * _DECODED_SIDE), 1)
        smaller = decode_jpeg(
            contents, "GRAY", min_height=math.ceil(height / scale), min_width=math.ceil(width / scale)
        )
        return smaller[:, :, 0], (width, height)
    except ValueError:
        return None


@lru_cache(maxsize=64)
def _shares(pixels: int) -> Array:
    """(12, pixels): how much of each cell along one side each pixel makes up."""
    edges, starts = np.linspace(0, pixels, _FINGERPRINT_SIDE + 1)[:, None], np.arange(pixels)
    overlaps = np.minimum(edges[1:], starts + 1) - np.maximum(edges[:-1], starts)
    return (overlaps.clip(0) * _FINGERPRINT_SIDE / pixels).astype(np.float32)
