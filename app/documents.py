"""The File menu: opening, importing and exporting."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox

from app import preferences
from app.session import Session
from app.widgets import confirm, message_box, tell
from app.worker import JobDialog
from core.errors import EXPECTED_ERRORS, explain
from core.formats.dataset import Problem
from core.formats.images import is_image
from core.jobs.process import Job
from core.project import places
from core.project.store import FILE_NAME, Project, is_project
from core.wording import counted
lazy from app.dialogs import NoiseDialog, PredictionsDialog
lazy from app.window import MainWindow
lazy from core.jobs import exporting, importing, predicting
lazy from core.jobs.adopting import Adopted
lazy from core.jobs.noising import NoiseReport

_LABEL_FILES = "COCO or YOLO labels (*.json *.yaml *.yml);;All files (*)"
_PROBLEMS_SHOWN = 2000


class Documents(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        for name, handler in {
            "open_folder": lambda: self._with(self._ask_folder("Open a dataset or project"), self.open),
            "open_file": lambda: self._with(self._ask_file("Open a label file"), self.open),
            "open_sample": self.open_sample,
            "add_folder": lambda: self._with(self._ask_folder("Add a folder"), self._add),
            "add_file": lambda: self._with(self._ask_file("Add a label file"), self._add),
            "import_predictions": lambda: PredictionsDialog(window, self._project.folder, self._adopted),
            "noisy_copy": lambda: NoiseDialog(window, self._project.folder, self._copied),
            "export": self._export,
            "export_repaired": self._export_repaired,
            "export_suspects": self._export_suspects,
            "predict": lambda: self._with(self._ask_folder("Detect animals in a folder"), self._predict),
        }.items():
            window.commands.on(name, handler)

    @property
    def _session(self) -> Session:
        assert self._window.studio
        return self._window.studio.session

    @property
    def _project(self) -> Project:
        return self._session.project

    @property
    def _run_id(self) -> int | None:
        return self._session.run.id if self._session.run else None

    def _with(self, chosen: str, use: Callable[[Path], object]) -> None:
        if chosen:
            use(Path(chosen))

    def _ask_folder(self, title: str) -> str:
        return QFileDialog.getExistingDirectory(self._window, title)

    def _ask_file(self, title: str) -> str:
        return QFileDialog.getOpenFileName(self._window, title, "", _LABEL_FILES)[0]

    def open(self, path: Path) -> None:
        """Open a project, or import a dataset into the project that is kept for it."""
        folder = path.parent if path.name == FILE_NAME else path
        if not self._window.may_leave():
            return
        if is_project(folder):
            self._show_project(folder)
        else:
            job = partial(importing.import_dataset, folder=places.project_for(path), source=path)
            JobDialog(self._window, job, self._imported)

    def take_dropped(self, path: Path) -> None:
        """An image stands for its folder."""
        path = path.parent if is_image(path) or path.name == FILE_NAME else path
        if self._window.studio is None or is_project(path):
            self.open(path)
            return
        box = message_box(self._window, QMessageBox.Icon.Question, f"What should be done with {path}?")
        box.addButton("Add to this project", QMessageBox.ButtonRole.AcceptRole).clicked.connect(lambda: self._add(path))
        box.addButton("Open by itself", QMessageBox.ButtonRole.AcceptRole).clicked.connect(lambda: self.open(path))
        box.addButton(QMessageBox.StandardButton.Cancel)
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.open()

    def open_sample(self) -> None:
        if self._window.may_leave():
            JobDialog(self._window, partial(importing.create_sample, folder=places.sample_project()), self._imported)

    def _show_project(self, folder: Path) -> None:
        try:
            self._window.show_project(folder)
        except EXPECTED_ERRORS as error:
            tell(self._window, explain(error))
            return
        preferences.note_project(folder)

    def _imported(self, report: importing.ImportReport) -> None:
        self._show_project(report.project)
        self._tell_of(report)

    def _add(self, source: Path) -> None:
        JobDialog(
            self._window, partial(importing.import_dataset, folder=self._project.folder, source=source), self._added
        )

    def _added(self, report: importing.ImportReport) -> None:
        self._session.reload_labels()
        self._tell_of(report)

    def _adopted(self, report: Adopted) -> None:
        self._session.choose_run(report.run_id)
        tell(self._window, str(report), icon=QMessageBox.Icon.Information)

    def _copied(self, report: NoiseReport) -> None:
        if confirm(self._window, str(report), "Open the copy", "Stay here"):
            self.open(report.project)

    def _tell_of(self, report: importing.ImportReport) -> None:
        self._window.say(f"{' '.join(report.sentences())} The project is in {report.project}")
        if report.problems and report.added.images:
            self._list_problems("\n".join(report.sentences()), report.problems)

    def _list_problems(self, opening: str, problems: list[Problem]) -> None:
        lines = [str(problem) for problem in problems[:_PROBLEMS_SHOWN]]
        summary = f"The import met {counted(len(problems), 'problem')}{', such as:' if len(lines) > 2 else '.'}"
        tell(self._window, "\n\n".join([opening, summary, *lines[:2]]), "\n".join(lines), QMessageBox.Icon.Information)

    def _save(self, title: str, name: str, kinds: str, job: Callable[[Path], Job]) -> None:
        dialog = QFileDialog(self._window, title, str(self._project.folder / name), kinds)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(Path(name).suffix)  # so that the dialog asks about the file that is really written
        if dialog.exec():
            JobDialog(self._window, job(Path(dialog.selectedFiles()[0])), lambda report: self._window.say(str(report)))
        dialog.deleteLater()

    def _export(self) -> None:
        export = partial(exporting.export_labels, folder=self._project.folder)
        self._save(
            "Export labels",
            "labels.json",
            "COCO (*.json)",
            lambda out: partial(export, out=out, overwrite=out.is_file()),  # the dialog has asked
        )

    def _export_repaired(self) -> None:
        export = partial(exporting.export_labels, folder=self._project.folder, repaired=True, run_id=self._run_id)
        self._save(
            "Export repaired labels",
            "repaired-labels.json",
            "COCO (*.json)",
            lambda out: partial(export, out=out, overwrite=out.is_file()),
        )

    def _export_suspects(self) -> None:
        export = partial(exporting.export_suspects, folder=self._project.folder, run_id=self._run_id)
        self._save(
            "Export suspects", "suspects.csv", "CSV or JSON (*.csv *.json)", lambda out: partial(export, out=out)
        )

    def _predict(self, images: Path) -> None:
        predict = partial(predicting.predict, folder=self._project.folder, inputs=[images], run_id=self._run_id)
        self._save(
            "Save detections", "detections.json", "COCO or CSV (*.json *.csv)", lambda out: partial(predict, out=out)
        )
