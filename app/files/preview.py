"""Showing what an import has found, before anything is written."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QDialog, QDoubleSpinBox, QFormLayout, QLineEdit, QPlainTextEdit, QWidget

from app.files.forms import browsing, path_in, split_choice
from app.widgets import STRETCH, Table, button, column, row, text, yielding_text
from app.worker import ProgressBar, Worker
from core.events import Event, Progress, Question
from core.formats.text import DEFAULT_ENCODING
from core.formats.video import IMPORT_RATE
from core.jobs.importing import ImportReport, ImportRequest, Preview, import_dataset
from core.jobs.process import Failed, Outcome, Succeeded
from core.wording import counted

_CLASSES_SHOWN = 500


class ImportDialog(QDialog):
    """The job that read the source waits for the answer, so nothing is read twice unless an option changes."""

    def __init__(
        self, parent: QWidget, project: Path, source: Path, imported: Callable[[ImportReport], object], opening: bool
    ) -> None:
        """When `opening` a source that brings its project nothing new, there is nothing to ask."""
        super().__init__(parent)
        self._owner, self._project, self._path, self._imported, self._opening = (
            parent,
            project,
            source,
            imported,
            opening,
        )
        self._worker: Worker | None = None
        self._source: ImportRequest | None = None
        self.summary, self._problem_count = text(wrap=True), text(role="heading")
        self.classes = Table({"Class": "", "Boxes": "", "Perhaps the same as": "The Classes menu can merge them"})
        self.problems = QPlainTextEdit(readOnly=True)
        self.split = split_choice("As found")
        self.images = QLineEdit(placeholderText="Near the labels")
        self.encoding = QLineEdit(placeholderText=f"{DEFAULT_ENCODING}; or one such as cp1252, gbk or utf-16")
        self.rate = QDoubleSpinBox(minimum=0.01, maximum=240, value=IMPORT_RATE, suffix=" frames a second")
        self.rate.setKeyboardTracking(False)
        self._rate_chosen = False
        self._form, self._bar = QFormLayout(), ProgressBar()
        self._form.addRow("From videos", self.rate)
        self._form.addRow("Split", self.split)
        self._form.addRow("Images are in", browsing(self.images, folders=True))
        self._form.addRow("Text encoding", self.encoding)
        self._form.setRowVisible(self.rate, False)
        self.go = button("Import", self._go_on, role="primary")
        name = yielding_text("heading")
        name.setText(source.absolute().name)
        found = column(self.summary, self._bar, self.classes, self._problem_count, self.problems, STRETCH)
        buttons = row(
            text("Your files are read, never changed.", "muted"), STRETCH, button("Cancel", self.reject), self.go
        )
        self.setLayout(column(name, found, self._form, buttons, grow=found))
        self.setWindowTitle("Import")
        self.resize(720, 600)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.go.setDefault(True)

        self._pause = QTimer(self, singleShot=True, interval=300)  # while a number is being stepped
        self._pause.timeout.connect(self._look)
        self.rate.valueChanged.connect(self._choose_rate)
        for changed in (self.split.activated, self.images.editingFinished, self.encoding.editingFinished):
            changed.connect(self._look)
        self._look()
        self.open()

    @property
    def working(self) -> bool:
        return self._bar.isVisible()

    def _choose_rate(self) -> None:
        self._rate_chosen = True
        self._stop()
        self._show_only("Reading labels", working=True)
        self._source = None
        self._pause.start()

    def _look(self) -> None:
        source = ImportRequest(
            self._path,
            self.split.currentData(),
            path_in(self.images) if self.images.text().strip() else None,
            self.encoding.text().strip() or DEFAULT_ENCODING,
            self.rate.value() if self._rate_chosen else None,
        )
        if source == self._source:
            return
        self._stop()
        self._source, self._opening = source, self._opening and self._source is None and not self._rate_chosen
        self._worker = Worker(partial(import_dataset, folder=self._project, source=source, asking=True), self._owner)
        self._worker.reported.connect(self._hear)
        self._worker.ended.connect(self._end)
        self._worker.start()
        self._show_only("Reading labels", working=True)

    def _stop(self) -> None:
        if self._worker:
            self._worker.stop()
        self._worker = None

    def _show_only(self, message: str, working: bool) -> None:
        self.summary.setText(message)
        self._bar.show_fraction(None)
        self._bar.setVisible(working)
        self.go.setEnabled(False)
        for part in (self.classes, self._problem_count, self.problems):
            part.hide()

    def _hear(self, event: Event) -> None:
        if self.sender() is not self._worker:
            return
        if isinstance(event, Progress):
            self.summary.setText(event.task)
            self._bar.show_fraction(event.fraction)
        elif isinstance(event, Question) and isinstance(event.about, Preview):
            self._go_on() if self._opening and not event.about.brings_news else self._show(event.about)

    def _show(self, preview: Preview) -> None:
        self._show_only("\n".join(preview.sentences), working=False)
        boxes = list(preview.boxes_by_class.items())[:_CLASSES_SHOWN]
        twins = {other: name for name, other in preview.twins.items()} | preview.twins
        self.classes.set_rows([(name, f"{count:,}", twins.get(name, "")) for name, count in boxes])
        self.classes.setColumnHidden(2, not twins)
        self.classes.fit_rows(7)
        self.classes.setVisible(bool(boxes))
        count, shown = preview.problem_count, len(preview.problems)
        first = f", of which the first {shown:,}" * (count > shown)
        self._problem_count.setText(f"{counted(count, 'problem')}{first}" if count else "No problems")
        self._problem_count.show()
        folder = str(self._path.resolve().parent / "_")[:-1]
        self.problems.setPlainText("\n".join(str(each).replace(folder, "") for each in preview.problems))
        self.problems.setVisible(count > 0)
        self._form.setRowVisible(self.rate, preview.has_videos)
        self.go.setEnabled(True)
        self.go.setFocus()

    def _go_on(self) -> None:
        if self._worker is None:  # saving has failed
            self._source = None
            self._look()
            return
        self._show_only("Importing", working=True)
        self._offer_options(False)
        self._worker.reins.pause.clear()

    def _offer_options(self, offered: bool) -> None:
        for field in (self.rate, self.split, self.images, self.encoding):
            field.setEnabled(offered)

    def _end(self, outcome: Outcome) -> None:
        if self.sender() is not self._worker:
            return
        self._worker = None
        if isinstance(outcome, Succeeded):
            self.accept()
            self._imported(outcome.result)
        elif isinstance(outcome, Failed):
            self._show_only(outcome.message, working=False)
            self.problems.setPlainText(outcome.details)
            self.problems.setVisible(bool(outcome.details))
            self._offer_options(True)
            self.go.setEnabled(outcome.worth_retrying)

    def reject(self) -> None:
        for part in (self._pause, self.images, self.encoding):  # a field that loses the keyboard would start a look
            part.blockSignals(True)
        self._stop()
        super().reject()
