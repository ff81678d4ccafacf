"""A list or grid of pictures with a few lines of text. Only what is in view costs anything, however long it is."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from PySide6.QtCore import QPoint, QRect, QRectF, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea

from app import theme
from app.canvas.shapes import Shape, Sheet, corners_of, fitting, rect_of
from app.pictures import Pictures
from core import boxes
from core.boxes import Array
from core.project.store import StoredImage

_PADDING = 5
_REPAINT_MILLISECONDS = 40  # while previews arrive


@dataclass(frozen=True)
class Card:
    image: StoredImage
    lines: list[tuple[str, QColor]]
    region: QRectF | None = None  # the part of the image to show
    shapes: list[Shape] = field(default_factory=list)
    faded: bool = False

    @property
    def shown(self) -> QRectF:
        return self.region or QRectF(0, 0, self.image.width, self.image.height)


def surroundings(focus: QRectF, image: StoredImage, context: float) -> QRectF:
    return rect_of(boxes.surroundings(corners_of(focus), image.width, image.height, context))


class Cards(QAbstractScrollArea):
    """With `lines_below` a grid, and otherwise a list. With `many`, Shift and Ctrl select ranges."""

    chosen = Signal(int)  # the user went to this position
    opened = Signal(int)  # by a double click

    def __init__(
        self, pictures: Pictures, card_at: Callable[[int], Card], size: QSize, lines_below: int = 0, many: bool = False
    ) -> None:
        super().__init__()
        self._pictures, self._card_at, self._size = pictures, card_at, size
        self._lines_below, self._many = lines_below, many
        self.empty_text = ""
        self.current: int | None = None
        self.selection: Array = np.zeros(0, bool)
        self._anchor = 0
        self._cards: dict[int, Card] = {}
        self._tiles: dict[int, tuple[object, QPixmap]] = {}  # as last painted, with what each showed
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setProperty("role", "cards")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.verticalScrollBar().setSingleStep(30)
        self._repaint = QTimer(self, singleShot=True, interval=_REPAINT_MILLISECONDS)
        self._repaint.timeout.connect(self.viewport().update)
        pictures.preview_ready.connect(self._repaint_soon)

    def _repaint_soon(self) -> None:
        if not self._repaint.isActive():
            self._repaint.start()

    @property
    def count(self) -> int:
        return len(self.selection)

    def set_count(self, count: int) -> None:
        self.selection, self.current, self._anchor = np.zeros(count, bool), None, 0
        self._fit()
        self.verticalScrollBar().setValue(0)
        self.refresh()

    def refresh(self) -> None:
        """What the cards say may have changed."""
        self._cards = {}
        self.viewport().update()

    def follow(self, position: int | None) -> None:
        """Highlight a card that was chosen elsewhere."""
        self.selection[:] = False
        self.current = position
        if position is not None:
            self.selection[position], self._anchor = True, position
            self._reveal(min(position + 2 * (not self._lines_below), self.count - 1))  # and what comes next
            self._reveal(position)
        self.viewport().update()

    def select_all(self) -> None:
        self.selection[:] = True
        self.viewport().update()

    @property
    def _columns(self) -> int:
        return max(self.viewport().width() // (self._size.width() + 2 * _PADDING), 1) if self._lines_below else 1

    @property
    def _line(self) -> int:
        return self.fontMetrics().height() + 2

    @property
    def _cell(self) -> QSize:
        height = self._size.height() + 2 * _PADDING + self._lines_below * self._line
        return QSize(max(self.viewport().width() // self._columns, 1), height)

    def rect_of(self, position: int) -> QRect:
        (row, column), cell = divmod(position, self._columns), self._cell
        return QRect(QPoint(column * cell.width(), row * cell.height() - self.verticalScrollBar().value()), cell)

    def _position_at(self, point: QPoint) -> int:
        row = (point.y() + self.verticalScrollBar().value()) // self._cell.height()
        return row * self._columns + min(point.x() // self._cell.width(), self._columns - 1)

    def _fit(self) -> None:
        rows, height = -(-self.count // self._columns), self.viewport().height()
        self.verticalScrollBar().setRange(0, max(rows * self._cell.height() - height, 0))
        self.verticalScrollBar().setPageStep(height)

    def _reveal(self, position: int) -> None:
        rect, bar = self.rect_of(position), self.verticalScrollBar()
        bar.setValue(bar.value() + min(max(rect.bottom() + 1 - self.viewport().height(), 0), rect.top()))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()
        if self.current is not None:
            self._reveal(self.current)

    def _go(self, position: int, modifiers: Qt.KeyboardModifier) -> None:
        if self._many and modifiers & Qt.KeyboardModifier.ShiftModifier:
            if not modifiers & Qt.KeyboardModifier.ControlModifier:
                self.selection[:] = False
            self.selection[min(self._anchor, position) : max(self._anchor, position) + 1] = True
        elif self._many and modifiers & Qt.KeyboardModifier.ControlModifier:
            self.selection[position], self._anchor = not self.selection[position], position
        else:
            self.selection[:] = False
            self.selection[position], self._anchor = True, position
        self.current = position
        self._reveal(position)
        self.viewport().update()
        self.chosen.emit(position)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (position := self._position_at(event.position().toPoint())) < self.count:
            self._go(position, event.modifiers())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.current is not None and self.selection[self.current]:
            self.opened.emit(self.current)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        page = max(self.viewport().height() // self._cell.height(), 1) * self._columns
        steps = {
            (Qt.Key.Key_Left, Qt.Key.Key_Right): 1,
            (Qt.Key.Key_Up, Qt.Key.Key_Down): self._columns,
            (Qt.Key.Key_PageUp, Qt.Key.Key_PageDown): page,
            (Qt.Key.Key_Home, Qt.Key.Key_End): self.count,
        }
        for (back, on), step in steps.items():
            if self.count and event.key() in (back, on):
                position = (self.current or 0) + (step if event.key() == on else -step)
                self._go(min(max(position, 0), self.count - 1), event.modifiers())
                return
        super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        view = self.viewport().rect()
        positions = range(self._position_at(view.topLeft()), min(self._position_at(view.bottomRight()) + 1, self.count))
        self._cards = {position: self._cards.get(position) or self._card_at(position) for position in positions}
        side = round(max(self._size.width(), self._size.height()) * self.devicePixelRatioF())
        previews = self._pictures.previews(self, [(card.image, card.shown) for card in self._cards.values()], side)
        with QPainter(self.viewport()) as painter:
            painter.fillRect(view, theme.BASE)
            if not self.count:
                painter.setPen(theme.MUTED)
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(view.adjusted(12, 0, -12, 0), flags, self.empty_text)
            before, self._tiles, cell = self._tiles, {}, self._cell
            for (position, card), preview in zip(self._cards.items(), previews, strict=True):
                selected = bool(self.selection[position])
                contents = card, preview and preview.cacheKey(), selected, cell, side, theme.BASE.rgb()
                known = before.get(position)
                tile = known[1] if known and known[0] == contents else self._tile(card, preview, selected)
                self._tiles[position] = contents, tile
                painter.drawPixmap(self.rect_of(position).topLeft(), tile)

    def _tile(self, card: Card, preview: QImage | None, selected: bool) -> QPixmap:
        tile = QPixmap(self._cell * self.devicePixelRatioF())
        tile.setDevicePixelRatio(self.devicePixelRatioF())
        tile.fill(theme.SELECTION if selected else theme.BASE)
        with QPainter(tile) as painter:
            painter.setFont(self.font())
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            self._paint_card(painter, card, preview, QRectF(QRect(QPoint(), self._cell)), selected)
        return tile

    def _paint_card(self, painter: QPainter, card: Card, preview: QImage | None, cell: QRectF, selected: bool) -> None:
        if selected and self._many:
            painter.setPen(QPen(theme.ACCENT, 2))
            painter.drawRect(cell.adjusted(1, 1, -1, -1))
        frame, line = QRectF(cell.left() + _PADDING, cell.top() + _PADDING, *self._size.toTuple()), self._line
        if self._lines_below:
            frame.moveLeft(cell.center().x() - frame.width() / 2)
            words = QRectF(frame.left(), frame.bottom() + 2, frame.width(), line)
        else:
            top, left = cell.center().y() - line * len(card.lines) / 2, frame.right() + 2 * _PADDING
            words = QRectF(left, top, cell.right() - _PADDING - left, line)
        for number, (content, colour) in enumerate(card.lines):
            painter.setPen(colour)
            shown = painter.fontMetrics().elidedText(content, Qt.TextElideMode.ElideMiddle, int(words.width()))
            painter.drawText(words.translated(0, number * line), 0, shown)
        if preview is None:
            painter.fillRect(frame, theme.RAISED)
            return
        to_card = fitting(card.shown, frame)
        frame = to_card.mapRect(card.shown)
        painter.drawImage(frame, preview)
        painter.setClipRect(frame)
        Sheet(card.shapes).paint(painter, to_card, frame)
        painter.setClipping(False)
        if card.faded:
            painter.setOpacity(0.6)
            painter.fillRect(frame, theme.BASE)
            painter.setOpacity(1)
