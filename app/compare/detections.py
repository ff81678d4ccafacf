"""What the ensemble and each of its members see, or what several runs do."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPen, QPixmap, QShowEvent
from PySide6.QtWidgets import QWidget

from app import theme
from app.actions import COMPARE, Actions
from app.canvas.shapes import DASHED, DOTTED, SOLID
from app.compare.members import Members
from app.compare.panes import FALSE_ALARM, HIT, MISS, Panes, Source, source_colour
from app.session import Session
from app.widgets import Legend, action_button, button, column, panel, row, slider, split, text, yielding_text
from core.project.filters import EVERYTHING
from core.project.runs import Run

DISPUTED = "Most disputed first"


def _sample(colour: QColor, line: Qt.PenStyle) -> QIcon:
    picture = QPixmap(48, 48)
    picture.fill(theme.INK)
    with QPainter(picture) as painter:
        painter.setPen(QPen(colour, 5, line, Qt.PenCapStyle.FlatCap))
        painter.drawRect(7, 7, 34, 34)
    return QIcon(picture)


class DetectionsPage(QWidget):
    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__()
        self._session = session
        self.members, self.panes, self._legend = Members(session), Panes(session), Legend()
        self.min_score = slider(10, 95, 30, "Detections with a lower score are not shown")
        self.min_score.setFixedWidth(120)
        self._score_text, self._caption = text(), yielding_text("muted")
        self.overlay_button = button("Overlay", self._show_image, "layers-outline")
        self.overlay_button.setCheckable(True)
        self.disputed_button = button("Most disputed", self._rank, "sort-descending")
        self.disputed_button.setToolTip("Go through the images in the order of the members' disagreement")
        tools = row(
            *(action_button(actions[name]) for name in ("previous", "next", "fit")),
            *(self.disputed_button, self._caption, self._score_text, self.min_score, self.overlay_button),
            grow=self._caption,
        )
        pictures = panel(column(tools, self.panes, self._legend, grow=self.panes))
        layout = row(split("detections", {self.members: 270, pictures: 1090}))
        layout.setContentsMargins(0, 0, 0, 0)
        self.setLayout(layout)

        self.panes.panes[0].view.answer_zoom_keys(actions, COMPARE)
        session.run_changed.connect(self._show_run)
        for changed in (self.min_score.valueChanged, self.members.changed, session.selection_changed):
            changed.connect(self._show_image)

    def showEvent(self, event: QShowEvent) -> None:
        self._show_run()

    def _show_run(self) -> None:
        if (run := self._session.run) and self.isVisible():
            self.members.show_run()
            for part in (self.members, self.disputed_button):
                part.setVisible(not run.imported)
            self._show_image()

    def _sources(self, run: Run, image_id: int) -> list[Source]:
        def source(title: str, of: Run, members: dict[int, float]) -> Source:
            found = of.fused([image_id], members)
            return Source(title, found[found.scores >= least] if of.knows(image_id, members) else None)

        least, ticked, rivals = self.min_score.value() / 100, self.members.ticked, self._session.rivals
        if rivals or run.imported:
            return [source(run.title, run, ticked), *(source(each.title, each, each.members) for each in rivals)]
        alone = [source(f"Round {number}", run, {number: 1}) for number in sorted(ticked) if len(ticked) > 1]
        return [source("Ensemble", run, ticked), *alone]

    def _show_image(self) -> None:
        session, overlaid = self._session, self.overlay_button.isChecked()
        if not (session.run and session.image and self.isVisible()):
            return
        self._score_text.setText(f"Score ≥ {self.min_score.value() / 100:.2f}")
        place = "" if session.position is None else f"{session.position + 1:,} of {len(session.listing):,}"
        listed = session.filter.title * (session.filter.title != EVERYTHING and bool(place))
        standing = session.image.split if session.image.labelled else "unlabelled"
        self._caption.setText(" · ".join(filter(None, (listed, place, standing, session.image.path.name))))
        sources = self._sources(session.run, session.image.id)
        self.panes.show_sources(sources, overlaid)
        hit, alarm = (theme.GREY, theme.GREY) if overlaid else (HIT, FALSE_ALARM)
        entries = [("Hit", hit, SOLID), ("Missed label", MISS, DASHED), ("False alarm", alarm, DOTTED)]
        entries += [(each.title, source_colour(i), SOLID) for i, each in enumerate(sources) if overlaid]
        self._legend.show_entries([(title, _sample(colour, line)) for title, colour, line in entries])
        if upcoming := session.neighbour(1):
            self.panes.panes[0].view.prefetch(upcoming)

    def _rank(self) -> None:
        self._session.rank_images(DISPUTED, list(self.members.ticked), self._session.listing.image_ids)
