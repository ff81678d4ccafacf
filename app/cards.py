"""A long list of rows with a picture and two or three lines of text, painted only as they come into view."""

from collections.abc import Callable
from dataclasses import dataclass, field

from PySide6.QtCore import (
    QAbstractListModel,
    QItemSelection,
    QModelIndex,
    QPersistentModelIndex,
    QRectF,
    QSize,
    QSizeF,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from app import theme
from app.canvas.shapes import Shape, fitting, paint_shape
from app.pictures import Pictures
from core.project.store import StoredImage

Index = QModelIndex | QPersistentModelIndex
_PADDING = 5


@dataclass(frozen=True)
class Card:
    image: StoredImage
    lines: list[tuple[str, str]]  # text and colour
    region: QRectF | None = None  # the part of the image to show
    shapes: list[Shape] = field(default_factory=list)
    faded: bool = False


class CardList(QListView):
    chosen = Signal(int)  # the user picked this row

    def __init__(self, pictures: Pictures, card_at: Callable[[int], Card], picture_size: QSize) -> None:
        super().__init__()
        self._rows = _Rows(self)
        self._following = False
        self.setModel(self._rows)
        self.setItemDelegate(_CardPainter(self, pictures, card_at, picture_size))
        self.setUniformItemSizes(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        pictures.preview_ready.connect(self.repaint_cards)

    def repaint_cards(self) -> None:
        self.viewport().update()

    def set_count(self, count: int) -> None:
        self._rows.beginResetModel()
        self._rows.count = count
        self._rows.endResetModel()

    def follow(self, row: int | None) -> None:
        """Highlight a row that was chosen elsewhere."""
        self._following = True
        self.setCurrentIndex(QModelIndex() if row is None else self._rows.index(row))
        self._following = False
        if row is not None:
            for shown in (min(row + 2, self._rows.count - 1), row):  # what comes next is in view too
                self.scrollTo(self._rows.index(shown))

    def selectionChanged(self, selected: QItemSelection, deselected: QItemSelection) -> None:
        super().selectionChanged(selected, deselected)
        if selected.indexes() and not self._following:
            self.chosen.emit(selected.indexes()[0].row())


class _Rows(QAbstractListModel):
    count = 0

    def rowCount(self, parent: Index | None = None) -> int:
        return self.count

    def data(self, index: Index, role: int = 0) -> None:
        return None


class _CardPainter(QStyledItemDelegate):
    def __init__(self, view: QListView, pictures: Pictures, card_at: Callable[[int], Card], size: QSize) -> None:
        super().__init__(view)
        self._pictures, self._card_at, self._size = pictures, card_at, size

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self._size + QSize(2 * _PADDING, 2 * _PADDING)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        card, cell = self._card_at(index.row()), QRectF(option.rect)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(cell, QColor(theme.SELECTION))
        cell.adjust(_PADDING, _PADDING, -_PADDING, -_PADDING)
        frame = QRectF(cell.topLeft(), QSizeF(self._size))
        self._paint_lines(painter, card, cell.adjusted(frame.width() + 2 * _PADDING, 0, 0, 0))
        self._paint_picture(painter, card, frame)
        painter.restore()

    def _paint_lines(self, painter: QPainter, card: Card, space: QRectF) -> None:
        metrics = painter.fontMetrics()
        spacing = metrics.height() + 2
        top = space.center().y() - spacing * len(card.lines) / 2
        for number, (line, colour) in enumerate(card.lines):
            painter.setPen(QColor(colour))
            shown = metrics.elidedText(line, Qt.TextElideMode.ElideMiddle, int(space.width()))
            painter.drawText(QRectF(space.left(), top + number * spacing, space.width(), spacing), 0, shown)

    def _paint_picture(self, painter: QPainter, card: Card, frame: QRectF) -> None:
        preview = self._pictures.preview(card.image, card.region)
        if preview is None:
            painter.fillRect(frame, QColor(theme.RAISED))
            return
        region = card.region or QRectF(0, 0, card.image.width, card.image.height)
        to_card = fitting(region, frame)
        painter.setClipRect(frame, Qt.ClipOperation.IntersectClip)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(to_card.mapRect(region), preview)
        for shape in card.shapes:
            paint_shape(painter, shape, to_card.mapRect(shape.rect))
        if card.faded:
            painter.fillRect(frame, QColor(16, 22, 27, 150))
