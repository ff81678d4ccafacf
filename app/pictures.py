"""Decoding images for display: off the window's thread, no larger than they are shown, and within a memory bound."""

import math
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from PySide6.QtCore import QObject, QRectF, Signal
from PySide6.QtGui import QImage

from app.look import Look
from core.boxes import Array
from core.formats.images import read_image
from core.project.store import StoredImage

_FRAME_BYTES, _PREVIEW_BYTES = 56 * 2**20, 24 * 2**20
_MOST_REDUCTION = 8
_STRETCH = 1.25  # a picture may be shown this much larger than it was decoded


@dataclass
class _Entry:
    future: Future[QImage]
    look: Look
    size: int
    stale: QImage | None  # in an earlier look, to show meanwhile

    @property
    def picture(self) -> QImage | None:
        return self.future.result() if self.future.done() and not self.future.exception() else self.stale


class _Shelf:
    def __init__(self, threads: int, room: int, announce: Callable[[], None]) -> None:
        self.pool, self._room, self._announce = ThreadPoolExecutor(threads), room, announce
        self.entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._used = 0

    def get(self, key: Hashable, size: int, look: Look, make: Callable[[Look], QImage]) -> _Entry:
        old = self.entries.get(key)
        # One change of look at a time, or a dragged slider would queue dozens.
        if old is None or (old.look != look and old.future.done()):
            self._used += 0 if old else size
            self.entries[key] = _Entry(self.pool.submit(make, look), look, size, old.picture if old else None)
            self.entries[key].future.add_done_callback(lambda done: done.cancelled() or self._announce())
        self.entries.move_to_end(key)
        while self._used > self._room and len(self.entries) > 2:
            self.drop(next(iter(self.entries)))
        return self.entries[key]

    def drop(self, key: Hashable) -> None:
        entry = self.entries.pop(key)
        entry.future.cancel()
        self._used -= entry.size

    def drop_failures(self) -> None:
        for key, entry in list(self.entries.items()):
            if entry.future.done() and entry.future.exception():
                self.drop(key)

    def abandon(self, keys: set) -> None:
        """Those of these that have not been begun."""
        for key in keys & self.entries.keys():
            if self.entries[key].future.cancel():
                self.drop(key)


class Pictures(QObject):
    frame_ready = Signal()
    preview_ready = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.look = Look()
        # Two pools, so that the image on the canvas never queues behind thumbnails.
        self._frames = _Shelf(2, _FRAME_BYTES, self.frame_ready.emit)
        self._previews = _Shelf(1, _PREVIEW_BYTES, self.preview_ready.emit)
        self._wanted: dict[int, set] = {}

    def set_look(self, look: Look) -> None:
        self.look = look
        self.frame_ready.emit()
        self.preview_ready.emit()

    def forget_failures(self) -> None:
        self._frames.drop_failures()
        self._previews.drop_failures()
        self.set_look(self.look)

    def prefetch(self, image: StoredImage, scale: float) -> _Entry:
        """`scale` is the device pixels that it will have for each of its own."""
        reduction = _reduction(scale)
        size = 4 * image.width * image.height // reduction**2
        return self._frames.get((image.id, reduction), size, self.look, partial(_frame, image, reduction))

    def turn_to(self, image: StoredImage) -> None:
        """A held key leaves no backlog, and an image that could not be read gets another try."""
        self._frames.drop_failures()
        self._frames.abandon({key for key in self._frames.entries if key[0] != image.id})  # type: ignore[index]

    def frame(self, image: StoredImage, scale: float, patience: float = 0.0) -> QImage | None:
        """The best that there is so far; `frame_ready` tells of better. Raises if the image cannot be read."""
        entry = self.prefetch(image, scale)
        if wait([entry.future], patience).done:
            return entry.future.result()
        others = (self._frames.entries.get((image.id, 2**power)) for power in range(4))
        return next((picture for each in (entry, *others) if each and (picture := each.picture) is not None), None)

    def previews(self, view: object, wanted: Sequence[tuple[StoredImage, QRectF]], side: int) -> list[QImage | None]:
        """Parts of images, for all that a view shows now. None until `preview_ready`, or if one cannot be read."""
        keys = [(image.id, region.getRect(), side) for image, region in wanted]
        self._previews.abandon(self._wanted.get(id(view), set()) - set(keys))
        self._wanted[id(view)] = set(keys)
        size = min(4 * side**2, _PREVIEW_BYTES // (2 * len(keys) + 1))  # what is in view always fits
        return [
            self._previews.get(key, size, self.look, partial(_preview, *each, side)).picture
            for key, each in zip(keys, wanted, strict=True)
        ]

    def close(self) -> None:
        self.blockSignals(True)
        for shelf in (self._frames, self._previews):
            shelf.pool.shutdown(cancel_futures=True)


def _reduction(scale: float) -> int:
    return min(2 ** max(math.floor(math.log2(_STRETCH / scale)), 0), _MOST_REDUCTION)


def _decode(image: StoredImage, reduction: int) -> Array:
    return read_image(image.path, max(min(image.width, image.height) // reduction, 1))[0]


def _shrunk(pixels: Array, factor: float) -> Array:
    size = max(round(pixels.shape[1] * factor), 1), max(round(pixels.shape[0] * factor), 1)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA) if factor < 0.9 else pixels


def _frame(image: StoredImage, reduction: int, look: Look) -> QImage:
    pixels = _decode(image, reduction)
    pixels = _shrunk(pixels, image.width / reduction / pixels.shape[1])  # only a JPEG decodes smaller
    return _for_qt(look.applied(pixels, pixels))


def _preview(image: StoredImage, region: QRectF, side: int, look: Look) -> QImage:
    whole = _decode(image, _reduction(side / max(region.width(), region.height())))
    scale = whole.shape[1] / image.width
    left, top = min(int(region.left() * scale), whole.shape[1] - 1), min(int(region.top() * scale), len(whole) - 1)
    part = whole[
        top : max(round(region.bottom() * scale), top + 1), left : max(round(region.right() * scale), left + 1)
    ]
    return _for_qt(look.applied(_shrunk(part, side / max(part.shape[:2])), whole))


def _for_qt(pixels: Array) -> QImage:
    height, width, _ = pixels.shape
    picture = QImage(width, height, QImage.Format.Format_RGB32)
    cv2.cvtColor(pixels, cv2.COLOR_RGB2BGRA, np.frombuffer(picture.bits(), np.uint8).reshape(height, width, 4))
    return picture
