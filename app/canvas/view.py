"""An image with shapes on it, which can be zoomed and panned."""

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QTransform, QWheelEvent
from PySide6.QtWidgets import QWidget

from app import theme
from app.actions import Actions
from app.canvas.shapes import Shape, fitting, paint_shape
from app.pictures import Pictures
from core.formats.images import UnreadableImage
from core.project.store import StoredImage

_ZOOM_STEP = 1.25
_FEWEST_PIXELS_IN_VIEW = 16


class ImageView(QWidget):
    looked = Signal(QRectF)  # the user moved the view

    def __init__(self) -> None:
        super().__init__()
        self.shapes: list[Shape] = []
        self.bounds = QRectF(0, 0, 1, 1)
        self.region = self.bounds  # the part of the image that is fitted into the widget
        self.message = "No image"
        self._image_id: int | None = None
        self._picture: QImage | None = None
        self._grabbed_at: QPointF | None = None
        self.setMinimumSize(160, 120)

    def answer_zoom_keys(self, actions: Actions, place: str) -> None:
        actions.on("zoom_in", lambda: self.zoom(_ZOOM_STEP, self.region.center()), place)
        actions.on("zoom_out", lambda: self.zoom(1 / _ZOOM_STEP, self.region.center()), place)
        actions.on("fit", lambda: self._move_view(self.bounds), place)

    def show_image(self, image: StoredImage | None, pictures: Pictures) -> None:
        if image is None or image.id == self._image_id:
            return
        self._image_id = image.id
        self.bounds = self.region = QRectF(0, 0, image.width, image.height)
        try:
            self._picture = pictures.full(image)
        except UnreadableImage as error:
            self._picture, self.message = None, str(error)
        self.update()

    def show_shapes(self, shapes: list[Shape]) -> None:
        self.shapes = shapes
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

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.BASE))
            if self._picture is None:
                painter.setPen(QColor(theme.MUTED))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self.message)
                return
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(self.to_screen.mapRect(self.bounds), self._picture)
            self.paint_over(painter)

    def paint_over(self, painter: QPainter) -> None:
        to_screen = self.to_screen
        for shape in self.shapes:
            paint_shape(painter, shape, to_screen.mapRect(shape.rect))

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom(_ZOOM_STEP ** (event.angleDelta().y() / 120), self.to_image(event.position()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._grabbed_at = self.to_image(event.position())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._grabbed_at is not None and self.region != self.bounds:
            self._move_view(self.region.translated(self._grabbed_at - self.to_image(event.position())))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._grabbed_at = None
