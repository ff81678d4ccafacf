"""The ensemble: how alike its candidates are, which were picked, and what each sees."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QSizePolicy, QSlider, QSplitter

from app import theme
from app.actions import COMPARE, Actions
from app.compare.heatmap import QHeatMap
from app.compare.panes import Panes
from app.session import Session
from app.widgets import Legend, Table, action_button, column, fill_splitter, panel, row, text
from core.wording import counted

_PICK_HEADINGS = {
    "Round": "In the order picked: the most accurate first, then each time the one least like those before it",
    "Alpha": "The detector's weight from its training error",
    "Diversity": "Its mean unlikeness to the other members, 0 to 1",
    "Lambda": "Its weight in the ensemble: alpha times diversity, scaled to a mean of 1",
    "AP50 so far": "On validation, of this detector fused with those above it",
}


class EnsemblePage(QSplitter):
    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__()
        self._session = session
        self.heat_map, self.picks, self.panes = QHeatMap(), Table(_PICK_HEADINGS), Panes(session)
        self.picks.setFixedHeight(132)
        self._verdict = text(role="muted", wrap=True)
        self.min_score = QSlider(Qt.Orientation.Horizontal)
        self.min_score.setRange(5, 95)
        self.min_score.setValue(30)
        self.min_score.setFixedWidth(140)
        self._score_text, self._caption = text(), text(role="muted")
        self._caption.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._legend = Legend()

        analysis = column(
            text("Q diversity", "heading"),
            text(
                "1 means that two rounds miss the same validation objects. Brighter pairs differ more.", "muted", True
            ),
            self.heat_map,
            text("The ensemble's picks ★", "heading"),
            self.picks,
            self._verdict,
            grow=self.heat_map,
        )
        paging = (action_button(actions[name]) for name in ("previous", "next", "fit"))
        tools = row(*paging, self._caption, self._score_text, self.min_score, grow=self._caption)
        pictures = column(tools, self.panes, self._legend, grow=self.panes)
        self._picking = panel(analysis)
        fill_splitter(self, {self._picking: 400, panel(pictures): 960})

        self.panes.panes[0].view.answer_zoom_keys(actions, COMPARE)
        self.heat_map.cell_clicked.connect(self._show_disagreement)
        self.min_score.valueChanged.connect(self._show_image)
        session.run_changed.connect(self._show_run)
        session.rivals_changed.connect(self._show_image)
        session.image_changed.connect(self._show_image)
        session.labels_changed.connect(self._show_image)

    def showEvent(self, event: QShowEvent) -> None:
        self._show_run()

    def _show_run(self) -> None:
        run = self._session.run
        if run is None or not self.isVisible():
            return
        self._picking.setVisible(not run.imported)
        self.heat_map.show_matrix(run.q_matrix(), run.members)
        self.picks.set_rows(
            [
                [
                    f"{pick.round}{' ★' * (pick.weight is not None)}",
                    f"{run.rounds[pick.round - 1].alpha:.2f}",
                    "–" if pick.diversity is None or len(run.members) == 1 else f"{pick.diversity:.3f}",
                    "not picked" if pick.weight is None else f"{pick.weight:.2f}",
                    f"{100 * pick.ap50:.1f}",
                ]
                for pick in run.picks
            ]
        )
        self._verdict.setText(
            f"{len(run.members)} of {counted(len(run.picks), 'candidate')} make the ensemble, with AP50 "
            f"{100 * run.ap50:.1f} on validation. Wrong labels there hold this figure down."
            + " So the picks were made on repaired labels, and leave a round out only for a clear gain."
            * run.settings.repairs
        )
        classes = self._session.classes.items()
        entries = [(name, theme.icon("square-outline", theme.class_colour(i).name())) for i, name in classes]
        self._legend.show_entries([*entries, ("your labels", theme.icon("select"))])
        self._show_image()

    def _show_image(self) -> None:
        image = self._session.image
        if image and self.isVisible():
            min_score = self.min_score.value() / 100
            self._score_text.setText(f"Score ≥ {min_score:.2f}")
            self._caption.setText(f"{image.path.name} · {image.split} · {self._session.filter.title}")
            self.panes.show_detections(min_score)

    def _show_disagreement(self, m: int, n: int) -> None:
        if run := self._session.run:
            mask = run.found_by_one(run.rounds[m - 1], run.rounds[n - 1])
            self._session.show_objects(f"Rounds {m} and {n} disagree", mask)
