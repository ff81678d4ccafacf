"""The gestures that select, draw, move and resize boxes."""

from dataclasses import dataclass
from functools import reduce

from PySide6.QtCore import QEvent, QLineF, QMarginsF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen, QTransform

from app import theme
from app.canvas.shapes import DASHED, Shape, Sheet, corners_of
from app.canvas.view import ImageView
from app.pictures import Pictures

_REACH = 10  # screen pixels around a handle
_LEAST_DRAG = 4  # screen pixels; less is a click
_ADDING = Qt.KeyboardModifier.ShiftModifier | Qt.KeyboardModifier.ControlModifier

Handle = tuple[int, int]  # -1, 0 or 1 across and down from the centre
BODY: Handle = (0, 0)
FAR_CORNER: Handle = (1, 1)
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
    start: QPointF  # in the image
    handle: Handle
    outline: QRectF  # of what is dragged, at the press
    outlining: bool = False  # a new box, or a band that selects
    on_click: list[int] | None = None  # the selection, should the pointer not move
    rect: QRectF | None = None  # the outline now; None until the pointer has really moved


class BoxEditor(ImageView):
    picked = Signal(list)  # object ids
    drawn = Signal(object)  # corners
    moved = Signal(object)  # new corners by object id

    def __init__(self, pictures: Pictures) -> None:
        super().__init__(pictures)
        self._selected, self._others = Sheet(), Sheet()
        self._drawing = False
        self._drag: _Drag | None = None
        self._pointer: QPointF | None = None
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

    def show_selection(self, shapes: list[Shape], selection: list[int]) -> None:
        ids = set(selection)
        self._selected = Sheet([shape._replace(faint=False) for shape in shapes if shape.object_id in ids])
        self._others = Sheet([shape for shape in shapes if shape.object_id not in ids])
        self.show_shapes(shapes)

    @property
    def still(self) -> Sheet:
        return self._others

    @property
    def _selection(self) -> list[int]:
        return [shape.object_id or 0 for shape in self._selected.shapes]

    @property
    def _outline(self) -> QRectF:
        return reduce(QRectF.united, (shape.rect for shape in self._selected.shapes), QRectF())

    def set_drawing(self, drawing: bool) -> None:
        self._drawing, self._drag = drawing, None
        self.setCursor(Qt.CursorShape.CrossCursor if drawing else Qt.CursorShape.ArrowCursor)
        self.update()

    def cancel_drag(self) -> None:
        self._drag = None

    def _handle_at(self, point: QPointF) -> Handle | None:
        if len(self._selected.shapes) != 1:
            return None
        rect = self.to_screen.mapRect(self._outline)
        distance, handle = min(((_place(rect, each) - point).manhattanLength(), each) for each in (*_CURSORS, BODY))
        return handle if distance <= _REACH and handle != BODY else None

    def _boxes_at(self, point: QPointF) -> list[int]:
        """Smallest first, so that nested boxes can be reached."""
        near = self.to_screen.inverted()[0].mapRect(QRectF(point, point) + QMarginsF(2, 2, 2, 2))
        shapes = sorted(self.sheet.touching(near), key=lambda shape: shape.rect.width() * shape.rect.height())
        return [shape.object_id for shape in shapes if shape.object_id is not None]

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point, under, selection = self.to_image(event.position()), self._boxes_at(event.position()), self._selection
        corner = self.clamped(point)
        if event.button() != Qt.MouseButton.LeftButton:
            super().mousePressEvent(event)
        elif self._drawing:
            self._drag = _Drag(corner, FAR_CORNER, QRectF(corner, corner), outlining=True)
        elif event.modifiers() & _ADDING:
            self._drag = _Drag(corner, FAR_CORNER, QRectF(corner, corner), True, list(set(selection) ^ set(under[:1])))
        elif handle := self._handle_at(event.position()):
            self._drag = _Drag(point, handle, self._outline)
        elif held := [each for each in under if each in selection]:
            beneath = under[(under.index(held[0]) + (len(selection) == 1)) % len(under)]
            self._drag = _Drag(point, BODY, self._outline, on_click=[beneath])
        else:
            self.picked.emit(under[:1])
            if under:
                self._drag = _Drag(point, BODY, self._outline)
            else:
                super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer = point = event.position()
        if drag := self._drag:
            if drag.rect is not None or (point - self.to_screen.map(drag.start)).manhattanLength() >= _LEAST_DRAG:
                drag.rect = self._dragged(drag.outline, drag.handle, self.to_image(point) - drag.start)
        else:
            super().mouseMoveEvent(event)
            if not self._drawing:
                plain = Qt.CursorShape.SizeAllCursor if self._boxes_at(point) else Qt.CursorShape.ArrowCursor
                self.setCursor(_CURSORS.get(self._handle_at(point) or BODY, plain))
        if self._drag or self._drawing:
            self.update()

    def _dragged(self, rect: QRectF, handle: Handle, by: QPointF) -> QRectF:
        if handle == BODY:
            by = self.clamped(rect.topLeft() + by) - rect.topLeft()
            return rect.translated(self.clamped(rect.bottomRight() + by) - rect.bottomRight())
        across, down = handle
        moved = rect.adjusted(by.x() * (across < 0), by.y() * (down < 0), by.x() * (across > 0), by.y() * (down > 0))
        return QRectF(self.clamped(moved.topLeft()), self.clamped(moved.bottomRight())).normalized()

    def nudged(self, handle: Handle, by: QPointF) -> dict:
        """The selection's corners by id, as if that handle had been dragged."""
        if handle == BODY:
            return self._reshaped(self._outline, self._dragged(self._outline, handle, by))
        rects = {shape.object_id: self._dragged(shape.rect, handle, by) for shape in self._selected.shapes}
        return {each: corners_of(rect) for each, rect in rects.items() if min(rect.width(), rect.height()) >= 1}

    def _reshaped(self, outline: QRectF, rect: QRectF) -> dict:
        if rect == outline:
            return {}
        change = _taking(outline, rect)
        return {shape.object_id: corners_of(change.mapRect(shape.rect)) for shape in self._selected.shapes}

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        drag, self._drag = self._drag, None
        self.update()
        if drag is None:
            return
        if drag.rect is None:
            if drag.on_click is not None:
                self.picked.emit(drag.on_click)
        elif drag.outlining and not self._drawing:
            inside = [shape for shape in self.sheet.touching(drag.rect) if shape.object_id is not None]
            inside = [shape for shape in inside if not shape.faint] or inside
            self.picked.emit(list({*self._selection, *(shape.object_id for shape in inside)}))
        elif drag.handle == BODY or min(drag.rect.width(), drag.rect.height()) >= 1:
            if drag.outlining:
                self.drawn.emit(corners_of(drag.rect))
            else:
                self.moved.emit(self._reshaped(drag.outline, drag.rect))

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = None
        self.update()

    def paint_over(self, painter: QPainter) -> None:
        to_screen, drag, view = self.to_screen, self._drag, QRectF(self.rect())
        placing = to_screen
        if drag and drag.rect is not None:
            if drag.outlining:
                size = f"{drag.rect.width():.0f} × {drag.rect.height():.0f}"
                new = (
                    Shape(drag.rect, theme.WHITE, size) if self._drawing else Shape(drag.rect, theme.WHITE, line=DASHED)
                )
                Sheet([new]).paint(painter, to_screen, view)
            else:
                placing = _taking(drag.outline, drag.rect) * to_screen
        self._selected.paint(painter, placing, view)
        rects = [placing.mapRect(shape.rect) for shape in self._selected.shapes]
        if len(rects) == 1:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(theme.INK)
            painter.setBrush(theme.WHITE)
            for handle in _CURSORS:
                painter.drawEllipse(_place(rects[0], handle), 4, 4)
        elif rects:
            painter.setPen(theme.WHITE)
            painter.setBrush(QColor(255, 255, 255, 60))
            painter.drawRects(rects)
        if self._drawing and self._pointer is not None:
            x, y = self._pointer.x(), self._pointer.y()
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
            for pen in (QPen(QColor(0, 0, 0, 150), 1), QPen(theme.WHITE, 1, DASHED)):
                painter.setPen(pen)
                painter.drawLines([QLineF(x, 0, x, self.height()), QLineF(0, y, self.width(), y)])


def _taking(before: QRectF, after: QRectF) -> QTransform:
    across, down = after.width() / before.width(), after.height() / before.height()
    return QTransform(across, 0, 0, down, after.left() - across * before.left(), after.top() - down * before.top())


def _place(rect: QRectF, handle: Handle) -> QPointF:
    return rect.center() + QPointF(handle[0] * rect.width() / 2, handle[1] * rect.height() / 2)
