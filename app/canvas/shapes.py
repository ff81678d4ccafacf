"""Boxes as they are drawn."""

from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QTransform

from app import theme
from core.boxes import Corners


@dataclass(frozen=True)
class Shape:
    rect: QRectF  # in image pixels
    colour: QColor
    caption: str = ""
    object_id: int | None = None  # only a shape with one can be selected
    dashed: bool = False
    faint: bool = False
    caption_below: bool = False


def rect_of(corners: Corners) -> QRectF:
    return QRectF(QPointF(*corners[:2]), QPointF(*corners[2:]))


def fitting(region: QRectF, frame: QRectF) -> QTransform:
    """Shows the region whole, in the middle of the frame."""
    scale = min(frame.width() / region.width(), frame.height() / region.height())
    offset = frame.center() - region.center() * scale
    return QTransform(scale, 0, 0, scale, offset.x(), offset.y())


def corners_of(rect: QRectF) -> Corners:
    return round(rect.left(), 2), round(rect.top(), 2), round(rect.right(), 2), round(rect.bottom(), 2)


def paint_shape(painter: QPainter, shape: Shape, on_screen: QRectF) -> None:
    painter.setOpacity(0.7 if shape.faint else 1)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    width = 1 if shape.faint else 2
    painter.setPen(QPen(QColor(0, 0, 0, 130), width + 2))  # keeps a light line visible on light sand
    painter.drawRect(on_screen)
    style = Qt.PenStyle.DashLine if shape.dashed else Qt.PenStyle.SolidLine
    painter.setPen(QPen(shape.colour, width, style))
    painter.drawRect(on_screen)
    painter.setOpacity(1)
    if shape.caption and not shape.faint:
        metrics = painter.fontMetrics()
        width, height = metrics.horizontalAdvance(shape.caption) + 8, metrics.height()
        top = on_screen.bottom() if shape.caption_below else on_screen.top() - height
        view = QRectF(painter.window())
        if view.intersects(on_screen):
            left = max(min(on_screen.left() - 1, view.right() - width), 0)
            tag = QRectF(left, max(min(top, view.bottom() - height), 0), width, height)
            painter.fillRect(tag, shape.colour)
            painter.setPen(QColor(theme.BASE))
            painter.drawText(tag, Qt.AlignmentFlag.AlignCenter, shape.caption)
