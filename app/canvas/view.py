"""An image with shapes on it, which can be zoomed and panned."""

import time

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QImage, QMouseEvent, QPainter, QPaintEvent, QPixmap, QTransform, QWheelEvent
from PySide6.QtWidgets import QWidget

from app import theme
from app.actions import Actions
from app.canvas.shapes import Shape, Sheet, fitting
from app.pictures import Pictures
from core.formats.images import UnreadableImage
from core.project.store import StoredImage

_ZOOM_STEP = 1.25
_FEWEST_PIXELS_IN_VIEW = 16
_SECONDS_FOR_A_NEW_IMAGE = 0.035  # a short wait is calmer than a blank frame


def whole(image: StoredImage) -> QRectF:
    return QRectF(0, 0, image.width, image.height)


class ImageView(QWidget):
    looked = Signal(QRectF)  # the user moved the view

    def __init__(self, pictures: Pictures) -> None:
        super().__init__()
        self._pictures = pictures
        self.image: StoredImage | None = None
        self.picture: QImage | None = None  # as last painted
        self.sheet = Sheet()
        self.bounds = QRectF(0, 0, 1, 1)
        self.region = self.bounds  # the part of the image that is fitted into the widget
        self.message = "No image"
        self._wait_until = 0.0
        self._backdrop = QPixmap()
        self._backdrop_of: object = None
        self._grabbed_at: QPointF | None = None
        self.setMinimumSize(160, 100)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        pictures.frame_ready.connect(self.update)

    def answer_zoom_keys(self, actions: Actions, place: str) -> None:
        actions.on("zoom_in", lambda: self.zoom(_ZOOM_STEP, self.region.center()), place)
        actions.on("zoom_out", lambda: self.zoom(1 / _ZOOM_STEP, self.region.center()), place)
        actions.on("fit", lambda: self._move_view(self.bounds), place)

    def show_image(self, image: StoredImage | None) -> None:
        if image and (self.image is None or (image.id, image.location) != (self.image.id, self.image.location)):
            self.image, self.message, self._wait_until = image, "", time.monotonic() + _SECONDS_FOR_A_NEW_IMAGE
            self.bounds = self.region = whole(image)
            self._pictures.turn_to(image)
            self.update()

    def prefetch(self, image: StoredImage, region: QRectF | None = None) -> None:
        self._pictures.prefetch(image, self._scale_of(region or whole(image)))

    def _scale_of(self, region: QRectF) -> float:
        return fitting(region, QRectF(self.rect())).m11() * self.devicePixelRatioF()

    @property
    def shapes(self) -> list[Shape]:
        return list(self.sheet.shapes)

    def show_shapes(self, shapes: list[Shape]) -> None:
        self.sheet = Sheet(shapes)
        self.update()

    def look_at(self, region: QRectF) -> None:
        self.region = region
        self.update()

    def _move_view(self, region: QRectF) -> None:
        region = QRectF(region)
        region.moveCenter(self.clamped(region.center()))  # the image cannot be lost off screen
        self.look_at(region)
        self.looked.emit(region)

    def zoom(self, factor: float, around: QPointF) -> None:
        region = QRectF(around + (self.region.topLeft() - around) / factor, self.region.size() / factor)
        if region.width() >= self.bounds.width() and region.height() >= self.bounds.height():
            self._move_view(self.bounds)
        elif factor < 1 or min(region.width(), region.height()) >= _FEWEST_PIXELS_IN_VIEW:
            self._move_view(region)

    def clamped(self, point: QPointF) -> QPointF:
        return QPointF(min(max(point.x(), 0), self.bounds.width()), min(max(point.y(), 0), self.bounds.height()))

    @property
    def to_screen(self) -> QTransform:
        return fitting(self.region, QRectF(self.rect()))

    def to_image(self, point: QPointF) -> QPointF:
        return self.to_screen.inverted()[0].map(point)

    @property
    def still(self) -> Sheet:
        """The shapes that do not change from one frame of a gesture to the next."""
        return self.sheet

    def paintEvent(self, event: QPaintEvent) -> None:
        patience = max(self._wait_until - time.monotonic(), 0)
        try:
            self.picture = (
                self._pictures.frame(self.image, self._scale_of(self.region), patience) if self.image else None
            )
        except UnreadableImage as error:
            self.picture, self.message = None, str(error)
        ratio = self.devicePixelRatioF()
        picture = self.picture.cacheKey() if self.picture else self.message
        contents = picture, self.still, self.region, self.size(), ratio, theme.BASE.rgb()
        if contents != self._backdrop_of:
            if self._backdrop.size() != self.size() * ratio:
                self._backdrop = QPixmap(self.size() * ratio)
            self._backdrop.setDevicePixelRatio(ratio)
            self._backdrop_of = contents
            self._paint_backdrop()
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._backdrop)
            if self.picture:
                self.paint_over(painter)

    def _paint_backdrop(self) -> None:
        with QPainter(self._backdrop) as painter:
            painter.setFont(self.font())
            painter.fillRect(self.rect(), theme.BASE)
            if self.picture is None:
                painter.setPen(theme.MUTED)
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self.message)
                return
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(self.to_screen.mapRect(self.bounds), self.picture)
            self.still.paint(painter, self.to_screen, QRectF(self.rect()))

    def paint_over(self, painter: QPainter) -> None:
        """What a gesture changes."""

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom(_ZOOM_STEP ** (event.angleDelta().y() / 120), self.to_image(event.position()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._grabbed_at = self.to_image(event.position())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._grabbed_at is not None and self.region != self.bounds:
            self._move_view(self.region.translated(self._grabbed_at - self.to_image(event.position())))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._grabbed_at = None
