"""Boxes as they are drawn."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QTransform

from app import theme
from core.boxes import Array, Corners, intersection

SOLID, DASHED, DOTTED = Qt.PenStyle.SolidLine, Qt.PenStyle.DashLine, Qt.PenStyle.DotLine
_ROOM_FOR_A_CAPTION = 12_000  # square pixels of the view; with less, captions would hide the animals
_MOST_BOLD = 250  # in view; more get thin lines, which are far quicker to draw
_SHADOW = QColor(0, 0, 0, 130)


class Shape(NamedTuple):
    rect: QRectF  # in image pixels
    colour: QColor
    caption: str = ""
    object_id: int | None = None  # only a shape with one can be selected
    line: Qt.PenStyle = SOLID
    faint: bool = False
    caption_below: bool = False


def rect_of(corners: Corners) -> QRectF:
    x0, y0, x1, y1 = corners
    return QRectF(x0, y0, x1 - x0, y1 - y0)


def fitting(region: QRectF, frame: QRectF) -> QTransform:
    """Shows the region whole, in the middle of the frame."""
    scale = min(frame.width() / region.width(), frame.height() / region.height())
    offset = frame.center() - region.center() * scale
    return QTransform(scale, 0, 0, scale, offset.x(), offset.y())


def corners_of(rect: QRectF) -> Corners:
    return round(rect.left(), 2), round(rect.top(), 2), round(rect.right(), 2), round(rect.bottom(), 2)


def _pen(colour: QColor, width: float, line: Qt.PenStyle = SOLID) -> QPen:
    pen = QPen(colour, width, line, Qt.PenCapStyle.FlatCap, Qt.PenJoinStyle.MiterJoin)
    pen.setCosmetic(True)
    return pen


class Sheet:
    """Shapes sorted by pen, so that a thousand take a few calls."""

    def __init__(self, shapes: Sequence[Shape] = ()) -> None:
        self.shapes = shapes
        self._by_pen: dict[tuple[bool, int, Qt.PenStyle], list[QRectF]] = defaultdict(list)
        for shape in shapes:
            self._by_pen[shape.faint, shape.colour.rgba(), shape.line].append(shape.rect)

    @cached_property
    def corners(self) -> Array:
        return np.array([shape.rect.getCoords() for shape in self.shapes]).reshape(-1, 4)

    def touching(self, region: QRectF) -> list[Shape]:
        rows = np.flatnonzero(intersection(self.corners, np.array(region.getCoords())) > 0)
        return [self.shapes[row] for row in rows.tolist()]

    def paint(self, painter: QPainter, to_screen: QTransform, view: QRectF) -> None:
        most_captions = max(view.width() * view.height() / _ROOM_FOR_A_CAPTION, 2)
        few = len(self.shapes) <= most_captions
        in_view = self.shapes if few else self.touching(to_screen.inverted()[0].mapRect(view))
        crowded = len(in_view) > _MOST_BOLD
        ratio = painter.device().devicePixelRatioF()  # these pens count in device pixels
        painter.save()
        painter.setTransform(to_screen, combine=True)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for (faint, colour, line), rects in self._by_pen.items():
            width = 1 if faint else 2
            if not crowded and line != Qt.PenStyle.NoPen:
                painter.setOpacity(0.4 if faint else 1)
                painter.setPen(_pen(_SHADOW, (width + 2) * ratio))  # keeps a light line visible on light sand
                painter.drawRects(rects)
            painter.setOpacity(0.6 if faint and crowded else 1)
            painter.setPen(_pen(QColor.fromRgba(colour), 1 if crowded else width * ratio, line))
            painter.drawRects(rects)
        painter.restore()
        captioned = [shape for shape in in_view if shape.caption and not shape.faint]
        for shape in captioned if len(captioned) <= most_captions else ():
            _paint_caption(painter, shape, to_screen.mapRect(shape.rect), view)


def _paint_caption(painter: QPainter, shape: Shape, on_screen: QRectF, view: QRectF) -> None:
    if view.intersects(on_screen):
        metrics = painter.fontMetrics()
        width, height = metrics.horizontalAdvance(shape.caption) + 8, metrics.height()
        top = on_screen.bottom() if shape.caption_below else on_screen.top() - height
        left = max(min(on_screen.left() - 1, view.right() - width), view.left())
        tag = QRectF(left, max(min(top, view.bottom() - height), view.top()), width, height)
        painter.fillRect(tag, shape.colour)
        painter.setPen(theme.ink_on(shape.colour))
        painter.drawText(tag, Qt.AlignmentFlag.AlignCenter, shape.caption)
