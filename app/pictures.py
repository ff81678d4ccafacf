"""Decoding images for display, off the window's thread and within a memory bound."""

from collections import OrderedDict
from concurrent.futures import Future, ThreadPoolExecutor

from PySide6.QtCore import QObject, QRectF, Qt, Signal
from PySide6.QtGui import QImage

from core.formats.images import UnreadableImage, read_image
from core.project.store import StoredImage

_FULL_IMAGES_KEPT = 4
_PREVIEWS_KEPT = 600
_PREVIEW_SIDE = 176  # twice what is shown, for dense screens


class Pictures(QObject):
    preview_ready = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        # Two pools, so that the image on the canvas never queues behind thumbnails.
        self._full_pool, self._preview_pool = ThreadPoolExecutor(2), ThreadPoolExecutor(1)
        self._full: OrderedDict[object, Future[QImage]] = OrderedDict()
        self._previews: OrderedDict[object, Future[QImage]] = OrderedDict()

    def prefetch(self, image: StoredImage) -> Future[QImage]:
        if image.id not in self._full:
            self._full[image.id] = self._full_pool.submit(_decode, image)
        return _touch(self._full, image.id, _FULL_IMAGES_KEPT)

    def full(self, image: StoredImage) -> QImage:
        try:
            return self.prefetch(image).result()
        except UnreadableImage:
            del self._full[image.id]  # the drive may be back next time
            raise

    def preview(self, image: StoredImage, region: QRectF | None = None) -> QImage | None:
        """A small picture of the image or a part of it. None until `preview_ready`, or if it cannot be read."""
        key = image.id, region and region.getRect()
        if key not in self._previews:
            self._previews[key] = self._preview_pool.submit(_shrink, image, region)
            self._previews[key].add_done_callback(lambda _: self.preview_ready.emit())
        future = _touch(self._previews, key, _PREVIEWS_KEPT)
        return future.result() if future.done() and not future.exception() else None

    def close(self) -> None:
        self.blockSignals(True)
        for pool in (self._full_pool, self._preview_pool):
            pool.shutdown(cancel_futures=True)


def _touch(cache: OrderedDict[object, Future[QImage]], key: object, limit: int) -> Future[QImage]:
    cache.move_to_end(key)
    while len(cache) > limit:
        cache.popitem(last=False)[1].cancel()
    return cache[key]


def _decode(image: StoredImage, at_least: int | None = None) -> QImage:
    pixels, _ = read_image(image.path, at_least)
    height, width, _ = pixels.shape
    rgb = QImage(pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888)
    return rgb.convertToFormat(QImage.Format.Format_RGB32)


def _shrink(image: StoredImage, region: QRectF | None) -> QImage:
    region = region or QRectF(0, 0, image.width, image.height)
    longest = max(region.width(), region.height())
    decoded = _decode(image, round(_PREVIEW_SIDE * min(image.width, image.height) / longest) + 1)
    scale = decoded.width() / image.width
    part = decoded.copy(QRectF(region.topLeft() * scale, region.size() * scale).toRect())
    return part.scaled(
        _PREVIEW_SIDE, _PREVIEW_SIDE, Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
    )
