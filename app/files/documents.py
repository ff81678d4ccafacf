"""The File menu: opening, importing and exporting."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QFileDialog, QMessageBox

from app import preferences
from app.files.counts import CountsView
from app.files.experiments import NoiseDialog, PredictionsDialog
from app.files.preview import ImportDialog
from app.files.results import MEDIA, BorrowDialog, CountDialog, DetectDialog, ExportDialog
from app.session import Session
from app.widgets import confirm, offer, tell
from app.worker import JobDialog
from core.errors import EXPECTED_ERRORS, explain
from core.formats.images import is_image
from core.jobs.adopting import Adopted
from core.jobs.deploying import export_model
from core.jobs.exporting import export_suspects
from core.jobs.importing import ImportReport, create_sample
from core.jobs.noising import NoiseReport
from core.jobs.reporting.job import write_report
from core.project import places
from core.project.store import FILE_NAME, is_project

if TYPE_CHECKING:
    from app.window import MainWindow

_SOURCES = f"Labels, videos and images (*.json *.yaml *.yml *.xml *.csv *.tsv *.txt {MEDIA});;All files (*)"


class Documents(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        for name, handler in {
            "open_folder": lambda: self._with(self._ask_folder("Open a dataset or project"), self.open),
            "open_file": lambda: self._with(self._ask_file("Open a label file or a video"), self.open),
            "open_sample": self.open_sample,
            "add_folder": lambda: self._with(self._ask_folder("Add a folder"), self._add),
            "add_file": lambda: self._with(self._ask_file("Add a label file or a video"), self._add),
            "borrow": lambda: BorrowDialog(window, self._folder, self._device, self._adopted),
            "import_predictions": lambda: PredictionsDialog(window, self._folder, self._adopted),
            "noisy_copy": lambda: NoiseDialog(window, self._folder, self._copied),
            "count": lambda: CountDialog(window, self._session, self._device, self._counted),
            "predict": lambda: DetectDialog(window, self._session, self._device, self._written),
            "export": lambda: ExportDialog(window, self._session, self._written),
            "export_suspects": lambda: self._save("suspects.csv", "CSV or JSON (*.csv *.json)", export_suspects),
            "report": lambda: self._save("report.html", "HTML (*.html)", partial(write_report, device=self._device)),
            "export_model": lambda: self._save("model.onnx", "ONNX (*.onnx)", export_model),
        }.items():
            window.commands.on(name, handler)

    @property
    def _session(self) -> Session:
        assert self._window.studio
        return self._window.studio.session

    @property
    def _folder(self) -> Path:
        return self._session.project.folder

    @property
    def _device(self) -> str:
        assert self._window.studio
        return self._window.studio.train.controls.device.currentData()

    def _with(self, chosen: str, use: Callable[[Path], object]) -> None:
        if chosen:
            use(Path(chosen))

    def _ask_folder(self, title: str) -> str:
        return QFileDialog.getExistingDirectory(self._window, title)

    def _ask_file(self, title: str) -> str:
        options = QFileDialog.Option.HideNameFilterDetails
        return QFileDialog.getOpenFileName(self._window, title, "", _SOURCES, options=options)[0]

    def open(self, path: Path) -> None:
        """Open a project, or import a dataset into the project that is kept for it."""
        folder = path.parent if path.name == FILE_NAME else path
        if not self._window.may_leave():
            return
        if is_project(folder):
            self._show_project(folder)
        else:
            ImportDialog(self._window, places.project_for(path), path, self._imported, opening=True)

    def take_dropped(self, path: Path) -> None:
        """An image stands for its folder."""
        path = path.parent if is_image(path) or path.name == FILE_NAME else path
        if self._window.studio is None or is_project(path):
            self.open(path)
            return
        choices = {"Add to this project": partial(self._add, path), "Open by itself": partial(self.open, path)}
        offer(self._window, f"What should be done with {path}?", choices, "Cancel")

    def open_sample(self) -> None:
        if self._window.may_leave():
            JobDialog(self._window, partial(create_sample, folder=places.sample_project()), self._imported)

    def _show_project(self, folder: Path) -> bool:
        try:
            self._window.show_project(folder)
        except EXPECTED_ERRORS as error:
            tell(self._window, explain(error))
            return False
        preferences.note_project(folder)
        return True

    def _imported(self, report: ImportReport) -> None:
        if self._show_project(report.project):
            self._tell_of(report)

    def _add(self, source: Path) -> None:
        ImportDialog(self._window, self._folder, source, self._added, opening=False)

    def _added(self, report: ImportReport) -> None:
        self._session.reload()
        self._tell_of(report)

    def _tell_of(self, report: ImportReport) -> None:
        self._window.say(f"{' '.join(report.sentences())} The project is in {report.project}")
        commands = self._window.commands
        remedies = [("See the near-duplicates…", commands["duplicates"].trigger)] * bool(report.leaking_images)
        remedies += [("Tidy the classes…", commands["tidy_classes"].trigger)] * bool(report.twins)
        if remedies or report.later_problems:
            lines = [*report.sentences(), *map(str, report.later_problems[:3])]
            offer(self._window, "\n".join(lines), dict(remedies))

    def _adopted(self, report: Adopted) -> None:
        self._session.reload_classes()
        self._session.choose_run(report.run_id)
        tell(self._window, str(report), icon=QMessageBox.Icon.Information)

    def _copied(self, report: NoiseReport) -> None:
        if confirm(self._window, str(report), "Open the copy", "Stay here"):
            self.open(report.project)

    def _counted(self, counted: Any) -> None:
        CountsView(self._window, self._session, *counted)

    def _written(self, report: object) -> None:
        first, *remarks = str(report).splitlines()
        self._window.say(first)
        if remarks:
            tell(self._window, str(report), icon=QMessageBox.Icon.Information)

    def _save(self, name: str, kinds: str, job: Callable[..., object]) -> None:
        """A job that writes one file about the run."""
        assert self._session.run
        dialog = QFileDialog(self._window, f"Save the {Path(name).stem}", str(self._folder / name), kinds)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(Path(name).suffix)  # so that the dialog asks about the file that is really written
        if dialog.exec():
            out, run_id = Path(dialog.selectedFiles()[0]), self._session.run.id
            writing = partial(job, folder=self._folder, out=out, run_id=run_id, overwrite=out.is_file())
            JobDialog(self._window, writing, self._written)
        dialog.deleteLater()
