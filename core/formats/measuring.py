"""What an import learns from an image: that it is whole, its size, and how it looks."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import cv2

from core.errors import UserError
from core.formats.images import UnreadableImage, read_image

_FINGERPRINT_SIDE = 12
_DECODED_SIDE = 64

Measures = tuple[tuple[int, int], bytes, bytes]  # size, fingerprint and digest


def measure(image: tuple[str, Callable[[], bytes] | None]) -> Measures | str:
    """Of a path, and what gives its contents if it is embedded. Text is the cause of a failure."""
    path, embedded = image
    try:
        pixels, size = read_image(Path(path), _DECODED_SIDE, embedded() if embedded else None)
    except UnreadableImage as error:
        return error.cause
    except (UserError, ValueError) as error:
        return f"its embedded image cannot be read: {error}"
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    fingerprint = cv2.resize(grey, (_FINGERPRINT_SIDE, _FINGERPRINT_SIDE), interpolation=cv2.INTER_AREA)
    return size, fingerprint.tobytes(), hashlib.sha256(grey.tobytes()).digest()
