"""The gestures that select, draw, move and resize boxes."""

from dataclasses import dataclass, replace

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen

from app import theme
from app.canvas.shapes import Shape, corners_of, paint_shape
from app.canvas.view import ImageView

_REACH = 7  # screen pixels around a handle
_LEAST_DRAG = 4  # screen pixels; less is a click

Handle = tuple[int, int]  # -1, 0 or 1 across and down from the centre
_BODY: Handle = (0, 0)
_CURSORS = {
    (-1, -1): Qt.CursorShape.SizeFDiagCursor,
    (1, 1): Qt.CursorShape.SizeFDiagCursor,
    (1, -1): Qt.CursorShape.SizeBDiagCursor,
    (-1, 1): Qt.CursorShape.SizeBDiagCursor,
    (-1, 0): Qt.CursorShape.SizeHorCursor,
    (1, 0): Qt.CursorShape.SizeHorCursor,
    (0, -1): Qt.CursorShape.SizeVerCursor,
    (0, 1): Qt.CursorShape.SizeVerCursor,
}


@dataclass
class _Drag:
    shape: Shape  # as it was at the press
    handle: Handle
    start: QPointF  # in the image
    rect: QRectF | None = None  # None until the pointer has really moved


class BoxEditor(ImageView):
    picked = Signal(object)  # an object id, or None
    drawn = Signal(object)  # corners
    moved = Signal(int, object)  # an object id and its new corners

    def __init__(self) -> None:
        super().__init__()
        self.selected_id: int | None = None
        self._drawing = False
        self._drag: _Drag | None = None
        self._pointer: QPointF | None = None
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

    def set_drawing(self, drawing: bool) -> None:
        self._drawing, self._drag = drawing, None
        self.setCursor(Qt.CursorShape.CrossCursor if drawing else Qt.CursorShape.ArrowCursor)
        self.update()

    def cancel_drag(self) -> None:
        self._drag = None

    def _under(self, point: QPointF) -> tuple[Shape, Handle] | None:
        """A handle of the selected box, else the smallest box there, so that nested boxes can be reached."""
        to_screen = self.to_screen
        editable = [(shape, to_screen.mapRect(shape.rect)) for shape in self.shapes if shape.object_id is not None]
        for shape, rect in editable:
            if shape.object_id == self.selected_id:
                distances = {handle: (_place(rect, handle) - point).manhattanLength() for handle in (*_CURSORS, _BODY)}
                nearest = min(distances, key=lambda handle: distances[handle])
                if distances[nearest] <= 1.5 * _REACH:
                    return shape, nearest
        hits = [shape for shape, rect in editable if rect.adjusted(-2, -2, 2, 2).contains(point)]
        return (min(hits, key=lambda shape: shape.rect.width() * shape.rect.height()), _BODY) if hits else None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = self.to_image(event.position())
        if event.button() != Qt.MouseButton.LeftButton:
            super().mousePressEvent(event)
        elif self._drawing:
            corner = self.clamped(point)
            self._drag = _Drag(Shape(QRectF(corner, corner), QColor(theme.PROPOSAL)), (1, 1), corner)
        elif under := self._under(event.position()):
            self.picked.emit(under[0].object_id)
            self._drag = _Drag(*under, point)
        else:
            self.picked.emit(None)
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position()
        if drag := self._drag:
            travelled = (event.position() - self.to_screen.map(drag.start)).manhattanLength()
            if drag.rect is not None or travelled >= _LEAST_DRAG:
                drag.rect = self._dragged(drag, self.to_image(event.position()) - drag.start)
        else:
            super().mouseMoveEvent(event)
            if not self._drawing:
                under = self._under(event.position())
                self.setCursor(
                    _CURSORS.get(under[1], Qt.CursorShape.SizeAllCursor) if under else Qt.CursorShape.ArrowCursor
                )
        if self._drag or self._drawing:
            self.update()

    def _dragged(self, drag: _Drag, by: QPointF) -> QRectF:
        rect = drag.shape.rect
        if drag.handle == _BODY:
            by = self.clamped(rect.topLeft() + by) - rect.topLeft()
            return rect.translated(self.clamped(rect.bottomRight() + by) - rect.bottomRight())
        across, down = drag.handle
        moved = rect.adjusted(by.x() * (across < 0), by.y() * (down < 0), by.x() * (across > 0), by.y() * (down > 0))
        return QRectF(self.clamped(moved.topLeft()), self.clamped(moved.bottomRight())).normalized()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        drag, self._drag = self._drag, None
        if drag and drag.rect is not None and min(drag.rect.width(), drag.rect.height()) >= 1:
            if drag.shape.object_id is None:
                self.drawn.emit(corners_of(drag.rect))
            else:
                self.moved.emit(drag.shape.object_id, corners_of(drag.rect))
        self.update()

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = None
        self.update()

    def paint_over(self, painter: QPainter) -> None:
        to_screen, drag = self.to_screen, self._drag
        selected = None
        for shape in self.shapes:
            if shape.object_id is not None and shape.object_id == self.selected_id:
                selected = shape
            else:
                paint_shape(painter, shape, to_screen.mapRect(shape.rect))
        if drag and drag.rect is not None:
            selected = replace(drag.shape, rect=drag.rect)
        if selected:
            rect = to_screen.mapRect(selected.rect)
            paint_shape(painter, replace(selected, faint=False), rect)
            painter.setPen(QColor(theme.BASE))
            painter.setBrush(QColor(theme.TEXT))
            for handle in _CURSORS:
                painter.drawEllipse(_place(rect, handle), 4, 4)
        if self._drawing and self._pointer is not None:
            x, y = self._pointer.x(), self._pointer.y()
            painter.setPen(QPen(QColor(255, 255, 255, 150), 1, Qt.PenStyle.DashLine))
            painter.drawLine(QPointF(x, 0), QPointF(x, self.height()))
            painter.drawLine(QPointF(0, y), QPointF(self.width(), y))


def _place(rect: QRectF, handle: Handle) -> QPointF:
    return rect.center() + QPointF(handle[0] * rect.width() / 2, handle[1] * rect.height() / 2)
