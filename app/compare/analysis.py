"""The charts of a run, beside those that it is compared with."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QFileDialog, QLineEdit, QListWidget, QStackedWidget, QWidget

from app import theme
from app.canvas.shapes import DASHED, Shape, rect_of
from app.canvas.view import ImageView
from app.cards import Card, Cards
from app.compare.charts import ChartView
from app.session import Session
from app.widgets import button, column, panel, row, split, text
from app.worker import JobDialog, Worker
from core.events import Event, Notice, Progress
from core.formats.dataset import SPLITS
from core.jobs.analysing import job
from core.jobs.analysing.results import WORST_TITLE, Analysis, Blunder
from core.jobs.process import Failed, Outcome, Succeeded


class AnalysisPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.analysis: Analysis | None = None
        self._worker: Worker | None = None
        self._asked: object = None
        self._notices: list[str] = []
        self._wanted_chart = ""
        self.split = QComboBox()
        self.split.addItem("Test, or else val", None)
        for name in SPLITS:
            self.split.addItem(name.title(), name)
        self.similar = QLineEdit(placeholderText="Similar classes: all")
        self.similar.setToolTip("Tells Sim from Oth. Commas go between classes, semicolons between groups: a, b; c, d")
        self.names = QListWidget()
        self.status = text(role="muted", wrap=True)
        self.chart = ChartView()
        self.cards, self.picture = Cards(session.pictures, self._card, QSize(96, 96)), ImageView(session.pictures)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.chart)
        self._pages.addWidget(split("blunders", {self.cards: 400, self.picture: 700}))
        self.save_button = button("Save the figures…", self._save, "export")
        side = column(self.split, self.names, self.similar, self.save_button, grow=self.names)
        main = column(self.status, self._pages, grow=self._pages)
        self.setLayout(row(split("analysis", {panel(side, 0): 210, panel(main, 0): 1100})))

        self.names.currentTextChanged.connect(self._show_chart)
        self.split.activated.connect(self._refresh)
        self.similar.editingFinished.connect(self._refresh)
        self.chart.cell_clicked.connect(self._show_confused)
        self.cards.chosen.connect(self._show_blunder)
        for signal in (session.run_changed, session.labels_changed):
            signal.connect(self._refresh)
        theme.announcer.changed.connect(self._redraw)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _question(self) -> dict:
        assert self._session.run
        return {
            "folder": self._session.project.folder,
            "split": self.split.currentData(),
            "run_id": self._session.run.id,
            "against": [rival.id for rival in self._session.rivals],
            "similar": self.similar.text().split(";"),
        }

    def _refresh(self) -> None:
        run = self._session.run
        if run is None or not self.isVisible():
            return
        asked = (
            self._question(),
            [(len(each.rounds), each.members, each.name) for each in (run, *self._session.rivals)],
            self._session.project.revision,
        )
        if asked == self._asked:
            return
        if self._worker:
            self._worker.stop()
        self._asked, self._notices = asked, []
        self._worker = worker = Worker(partial(job.analyse, **self._question()), self)
        worker.reported.connect(self._hear)
        worker.ended.connect(self._end)
        worker.start()
        self.status.setText("Scoring…")
        self._pages.setEnabled(False)

    def _hear(self, event: Event) -> None:
        if self.sender() is self._worker:
            if isinstance(event, Progress):
                self.status.setText(f"{event.task}…")
            elif isinstance(event, Notice):
                self._notices.append(event.text)

    def _end(self, outcome: Outcome) -> None:
        if self.sender() is not self._worker:
            return
        self._worker = None
        self.analysis = analysis = outcome.result if isinstance(outcome, Succeeded) else None
        self.names.clear()
        self._pages.setEnabled(True)
        self._pages.setVisible(analysis is not None)
        self.save_button.setEnabled(analysis is not None)
        if analysis is None:
            self.status.setText(outcome.message if isinstance(outcome, Failed) else "")
            return
        self.status.setText(" ".join([". ".join(str(analysis.evaluation).splitlines()[:2]) + ".", *self._notices]))
        self.cards.set_count(len(analysis.worst))
        titles = [chart.title for chart in analysis.charts] + [WORST_TITLE] * bool(analysis.worst)
        self.names.addItems(titles)
        self.names.setCurrentRow(titles.index(self._wanted_chart) if self._wanted_chart in titles else 0)

    def _redraw(self) -> None:
        self._show_chart(self._wanted_chart)

    def _show_chart(self, title: str) -> None:
        if self.analysis and title:
            self._wanted_chart = title
            self._pages.setCurrentIndex(int(title == WORST_TITLE))
            if title == WORST_TITLE:
                self.cards.follow(0)
                self._show_blunder(0)
            for chart in self.analysis.charts:
                if chart.title == title:
                    self.chart.show_chart(chart)

    def _shapes(self, blunder: Blunder, caption: str = "") -> list[Shape]:
        labels = self._session.project.objects_on(blunder.image_id)
        shapes = [Shape(rect_of(label.corners), theme.WHITE, line=DASHED, faint=True) for label in labels]
        return [*shapes, Shape(rect_of(blunder.corners), self._session.class_colour(blunder.class_id), caption)]

    def _card(self, position: int) -> Card:
        assert self.analysis
        blunder = self.analysis.worst[position]
        image = self._session.project.image(blunder.image_id)
        lines = [
            (f"{self._session.class_name(blunder.class_id)}: {blunder.kind}", theme.TEXT),
            (f"score {blunder.score:.2f}, IoU {blunder.overlap:.2f}", theme.MUTED),
            (f"ranked above {blunder.outranked:.0%} of its labels", theme.MUTED),
        ]
        return Card(image, lines, rect_of(blunder.surroundings(image.width, image.height)), self._shapes(blunder))

    def _show_blunder(self, position: int) -> None:
        assert self.analysis
        blunder = self.analysis.worst[position]
        self.picture.show_image(self._session.project.image(blunder.image_id))
        self.picture.show_shapes(self._shapes(blunder, self._session.class_name(blunder.class_id)))

    def _show_confused(self, labelled: int, detected: int) -> None:
        assert self.analysis
        confusion, names = self.analysis.confusion, self.chart.plots[0].panel.categories
        boxes = confusion.boxes[(confusion.labelled == labelled) & (confusion.detected == detected)]
        self._session.show_boxes(f"{names[labelled]} detected as {names[detected]}", boxes)

    def _save(self) -> None:
        if chosen := QFileDialog.getExistingDirectory(self, "Save the figures in"):
            drawing = partial(job.save_figures, out=Path(chosen), **self._question())
            JobDialog(self, drawing, lambda _: self._session.said.emit(f"The figures are in {chosen}"))
