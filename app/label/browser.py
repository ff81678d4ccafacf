"""The thumbnails, and the filter that chooses them."""

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QWidget

from app import theme
from app.cards import Card, Cards
from app.filters import ClassFilter, SplitFilter
from app.session import Session
from app.widgets import Choice, column, row, text
from core.analysis.suspects import LIKELY
from core.project.filters import NAMED, SUSPECTED, UNDETECTED
from core.wording import counted


class Browser(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.filter, self.split, self.class_filter = Choice(), SplitFilter(session), ClassFilter(session)
        self.cards = Cards(session.pictures, self._card, QSize(80, 60))
        self._count = text(role="muted")
        self.setLayout(column(self.filter, row(self.split, self.class_filter), self.cards, self._count))

        self.filter.activated.connect(lambda: session.filter_by(title=self.filter.currentData()))
        self.cards.chosen.connect(lambda position: session.go_to(int(session.listing.image_ids[position])))
        session.listing_changed.connect(self._relist)
        session.image_changed.connect(self._follow)
        session.labels_changed.connect(self.cards.refresh)
        session.queue_changed.connect(self.cards.refresh)
        self._relist()

    def _relist(self) -> None:
        session, title = self._session, self._session.filter.title
        self.filter.offer([(each, each) for each in dict.fromkeys((*NAMED, title))], title)
        untrained = session.run is None and title in (UNDETECTED, SUSPECTED)
        self.cards.empty_text = (
            "Train first: these come from the detectors." if untrained else "No image passes this filter."
        )
        self.cards.set_count(len(session.listing))
        self._follow()

    def _follow(self) -> None:
        position = self._session.position
        self.cards.follow(position)
        which = "" if position is None else f"{position + 1:,} of "
        self._count.setText(which + counted(len(self._session.listing), "image"))

    def _card(self, position: int) -> Card:
        session = self._session
        image = session.project.image(int(session.listing.image_ids[position]))
        contents = f"{image.split} · {counted(session.project.count_on(image.id), 'box')}"
        lines = [(image.path.name, theme.TEXT), (contents if image.labelled else "unlabelled", theme.MUTED)]
        if image.status == "verified":
            lines.append(("verified", theme.ACCENT))
        elif suspects := sum(each.score >= LIKELY for each in session.queue.undecided(image.id)):
            lines.append((counted(suspects, "suspect"), theme.WARNING))
        return Card(image, lines)
