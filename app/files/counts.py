"""The numbers and the plot of a count."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from app.compare.charts import ChartView
from app.session import Session
from app.widgets import STRETCH, Table, button, column, row, text
from core.jobs.surveying import counting
from core.jobs.surveying.census import Census
from core.project.filters import Filter
from core.wording import clock

_MOST_ROWS = 2000


class CountsView(QDialog):
    def __init__(self, parent: QWidget, session: Session, census: Census, out: Path) -> None:
        super().__init__(parent)
        self._session, self._peaks = session, census.max_n()[:_MOST_ROWS]
        self.chart = ChartView()
        self.chart.show_chart(census.chart())
        self.classes = Table({"Class": "", "On images": "Without the frames of videos", "From score": ""})
        totals, least = census.totals, [f"{score:.2f}" for score in census.thresholds]
        self.classes.set_rows(
            [
                (name, "" if totals is None else f"{totals[column]:,}", *least[column : column + 1])
                for column, name in enumerate(census.class_names)
            ]
        )
        self.classes.setColumnHidden(1, totals is None)
        self.classes.setColumnHidden(2, not least)
        headings = {"Video": "", "Class": "", "MaxN": "The most on any one frame", "Frame": "From 0", "Time": ""}
        self.max_n = Table(headings, selectable=True)
        self.max_n.set_rows(
            [
                (video, name, f"{count:,}", *((f"{spot.frame:,}", clock(spot.time or 0)) if spot else ()))
                for video, name, count, spot in self._peaks
            ]
        )
        self.max_n.cellActivated.connect(self._show_peak)
        for table in (self.classes, self.max_n):
            table.fit_rows(7)
        tables = row(self.classes, self.max_n, grow=self.max_n)
        tables.setAlignment(self.classes, Qt.AlignmentFlag.AlignTop)
        hint = " Double-click a MaxN to see its frame." * any(each.spot and each.spot.image_id for each in self._peaks)
        about = text(f"{str(census).splitlines()[0]} {counting.written(census, out)}.{hint}", wrap=True)
        self.setLayout(column(about, self.chart, tables, row(STRETCH, button("Close", self.accept)), grow=self.chart))
        self.max_n.setVisible(bool(self._peaks))
        self.setWindowTitle("Animals counted")
        self.resize(min(1000, parent.width()), min(680, parent.height()))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        session.destroyed.connect(self.close)
        self.show()

    def _show_peak(self, place: int) -> None:
        if (spot := self._peaks[place].spot) and spot.image_id:
            self._session.show_filter(Filter())
            self._session.go_to(spot.image_id)
