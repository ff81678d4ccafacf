"""The thumbnails, and the filter that chooses them."""

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QComboBox, QWidget

from app import theme
from app.cards import Card, CardList
from app.session import FILTERS, SUSPECTED, UNDETECTED, Session
from app.widgets import column, row, text
from core.formats.dataset import SPLITS
from core.wording import counted


class Browser(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.filter, self.split = QComboBox(), QComboBox()
        self.filter.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.split.addItem("All splits", None)
        for split in SPLITS:
            self.split.addItem(split, split)
        self.cards = CardList(session.pictures, self._card, QSize(80, 60))
        self._count = text(role="muted", wrap=True)
        self.setLayout(column(row(self.filter, self.split, grow=self.filter), self.cards, self._count))

        self.filter.activated.connect(self._apply)
        self.split.activated.connect(self._apply)
        self.cards.chosen.connect(self._choose)
        session.listing_changed.connect(self._relist)
        session.image_changed.connect(self._follow)
        session.labels_changed.connect(self.cards.repaint_cards)
        session.queue_changed.connect(self.cards.repaint_cards)
        self._relist()

    def _apply(self) -> None:
        self._session.filter_by(self.filter.currentText(), self.split.currentData())

    def _choose(self, position: int) -> None:
        self._session.go_to(self._session.listing[position])

    def _relist(self) -> None:
        session = self._session
        self.filter.clear()
        self.filter.addItems(list(dict.fromkeys((*FILTERS, session.filter.title))))
        self.filter.setCurrentText(session.filter.title)
        self.split.setCurrentIndex(max(self.split.findData(session.split), 0))
        self.cards.set_count(len(session.listing))
        self._follow()

    def _follow(self) -> None:
        session, position = self._session, self._session.position
        self.cards.follow(position)
        if session.run is None and session.filter.title in (UNDETECTED, SUSPECTED) and not session.listing:
            self._count.setText("Train first: these come from the detectors.")
        else:
            which = "" if position is None else f"{position + 1:,} of "
            self._count.setText(which + counted(len(session.listing), "image"))

    def _card(self, position: int) -> Card:
        session = self._session
        image = session.images[session.listing[position]]
        contents = counted(session.project.count_on(image.id), "box") if image.labelled else "unlabelled"
        lines = [(image.path.name, theme.TEXT), (f"{image.split} · {contents}", theme.MUTED)]
        if image.status == "verified":
            lines.append(("verified", theme.ACCENT))
        elif suspects := session.queue.likely(image.id):
            lines.append((counted(len(suspects), "suspect"), theme.WARNING))
        return Card(image, lines)
