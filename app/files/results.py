"""The forms that write labels, detections and counts, and that use another project's model."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QLineEdit, QSpinBox, QWidget

from app import preferences
from app.files.forms import JobForm, browsing, path_in, saving_as, split_choice
from app.session import Session
from app.widgets import Choice
from core.formats.catalogue import FORMATS
from core.formats.images import IMAGE_SUFFIXES
from core.formats.video import VIDEO_SUFFIXES
from core.jobs.borrowing import borrow_model
from core.jobs.exporting import export_labels
from core.jobs.process import Job
from core.jobs.surveying import counting, predicting
from core.jobs.surveying.detecting import Method
from core.settings import MOST_TILES

MEDIA = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in sorted(IMAGE_SUFFIXES | VIDEO_SUFFIXES))
Done = Callable[[Any], object]


def _ending_in(field: QLineEdit, *suffixes: str) -> Path:
    path = path_in(field)
    return path if path.suffix.lower() in suffixes else Path(f"{path}{suffixes[0]}")


def _tiles_field() -> QSpinBox:
    field = QSpinBox(maximum=MOST_TILES)
    field.setSpecialValueText("By the animals’ size")
    field.setToolTip("Big frames are cut into so many tiles along their long side. With 1 they stay whole.")
    return field


class ExportDialog(JobForm):
    def __init__(self, parent: QWidget, session: Session, succeeded: Done) -> None:
        super().__init__(parent, "Export labels", "The labelled images, with every edit.", succeeded)
        self._folder, self._run_id = session.project.folder, session.run.id if session.run else None
        self.format, self.split, self.out = Choice(), split_choice("All"), QLineEdit(str(self._folder / "labels"))
        self.format.offer([(each.title, name) for name, each in FORMATS.items()], preferences.recall("format", ""))
        self.repaired = QCheckBox("Also apply the model’s fixes of likely errors, in the export alone")
        self.repaired.setEnabled(session.run is not None)
        self.form.addRow("Format", self.format)
        self.form.addRow("Split", self.split)
        self.form.addRow("Write to", saving_as(self.out))
        self.form.addRow("", self.repaired)
        self.format.currentIndexChanged.connect(self._follow_format)
        self._follow_format()
        self._needs(self.out)
        self.open()

    def _follow_format(self) -> None:
        name, path = self.format.currentData(), path_in(self.out)
        preferences.remember("format", name)
        stem = next((path.stem.removesuffix(f"-{old}") for old in FORMATS if path.stem.endswith(f"-{old}")), path.stem)
        self.out.setText(str(path.parent / f"{stem}-{name}{FORMATS[name].suffix or ''}"))

    def _outputs(self) -> Iterable[Path]:
        return [path_in(self.out)]

    def _job(self, overwrite: bool) -> Job:
        repaired = self.repaired.isChecked()
        return partial(
            export_labels,
            folder=self._folder,
            out=path_in(self.out),
            label_format=self.format.currentData(),
            split=self.split.currentData(),
            overwrite=overwrite,
            repaired=repaired,
            run_id=self._run_id if repaired else None,
        )


class _SurveyForm(JobForm):
    def __init__(self, parent: QWidget, title: str, about: str, session: Session, device: str, succeeded: Done) -> None:
        super().__init__(parent, title, about, succeeded)
        self._folder, self._run_id, self._device = (
            session.project.folder,
            session.run.id if session.run else None,
            device,
        )
        self.source, self.out = QLineEdit(placeholderText="A video, an image, or a folder of them"), QLineEdit()
        self.rate = QDoubleSpinBox(maximum=240, decimals=1, suffix=" frames a second")
        self.rate.setSpecialValueText("Every frame")
        self.tiles, self.least = _tiles_field(), QDoubleSpinBox(maximum=1, singleStep=0.05)
        self._source_row = browsing(self.source, f"Videos and images ({MEDIA})", folders=True)

    def _add_source(self) -> None:
        self.form.addRow("Look in", self._source_row)
        self.form.addRow("In videos", self.rate)
        self.form.addRow("Tiles across", self.tiles)
        self.form.addRow("Scores from", self.least)

    def _method(self) -> Method:
        return Method(self._run_id, self._device, self.tiles.value() or None, self.rate.value() or None)


class DetectDialog(_SurveyForm):
    def __init__(self, parent: QWidget, session: Session, device: str, succeeded: Done) -> None:
        about = "Writes every detection with its score, as CSV, or as COCO for a name that ends in .json."
        super().__init__(parent, "Detect animals", about, session, device, succeeded)
        self.out.setText(str(self._folder / "detections.csv"))
        self.annotated = QCheckBox("Also copy each video with its boxes drawn, into a folder beside that")
        self._add_source()
        self.form.addRow("Write to", saving_as(self.out))
        self.form.addRow("", self.annotated)
        self._needs(self.source, self.out)
        self.open()

    def _outputs(self) -> list[Path]:
        out = _ending_in(self.out, ".csv", ".json")
        return [out, *[out.with_name(f"{out.stem}-videos")] * self.annotated.isChecked()]

    def _job(self, overwrite: bool) -> Job:
        out, *copies = self._outputs()
        return partial(
            predicting.predict,
            folder=self._folder,
            inputs=[path_in(self.source)],
            out=out,
            method=self._method(),
            min_score=self.least.value(),
            annotated=next(iter(copies), None),
            overwrite=overwrite,
        )


class CountDialog(_SurveyForm):
    _OWN, _OTHER, _LABELS = range(3)

    def __init__(self, parent: QWidget, session: Session, device: str, succeeded: Done) -> None:
        about = (
            "Writes the animals of each class on each image, the most on one frame of each video (MaxN), and a plot. "
            "Detections count from a score that is chosen on validation. On verified images, the labels count."
        )
        super().__init__(parent, "Count animals", about, session, device, lambda census: succeeded((census, self._out)))
        entries = [("Detections on this project’s images", self._OWN)] * bool(session.run)
        entries += [("Detections in other videos or images", self._OTHER)] * bool(
            session.run and not session.run.imported
        )
        self.what = Choice([*entries, ("This project’s labels", self._LABELS)])
        self.out.setText(str(self._folder / "counts.csv"))
        self.least.setSpecialValueText("Chosen on validation")
        self.form.addRow("Count", self.what)
        self._add_source()
        self.form.addRow("Write to", saving_as(self.out))
        for changed in (self.what.currentIndexChanged, self.source.textChanged, self.out.textChanged):
            changed.connect(self._follow)
        self._follow()
        self.open()

    def _follow(self) -> None:
        other = self.what.currentData() == self._OTHER
        self._out = _ending_in(self.out, ".csv")
        for place in (1, 2, 3):
            self.form.setRowVisible(place, other)
        self.form.setRowVisible(self.least, self.what.currentData() != self._LABELS)
        self.go.setEnabled(bool(self.out.text().strip() and (self.source.text().strip() or not other)))

    def _outputs(self) -> Iterable[Path]:
        return counting.files_for(self._out)

    def _job(self, overwrite: bool) -> Job:
        other = self.what.currentData() == self._OTHER
        return partial(
            counting.count,
            folder=self._folder,
            inputs=[path_in(self.source)] * other,
            out=self._out,
            method=self._method() if other else Method(self._run_id, self._device),
            from_labels=self.what.currentData() == self._LABELS,
            min_score=(self.least.isVisible() and self.least.value()) or None,
            overwrite=overwrite,
        )


class BorrowDialog(JobForm):
    def __init__(self, parent: QWidget, project: Path, device: str, succeeded: Done) -> None:
        about = (
            "Runs the newest ensemble of another project on all images here. Its detections become a run, "
            "which gives suggestions, suspects and counts. Classes are matched by name."
        )
        super().__init__(parent, "Use the model", about, succeeded)
        self._project, self._device, self.tiles = project, device, _tiles_field()
        self.lender = QLineEdit(next((str(each) for each in preferences.recent_projects() if each != project), ""))
        self.form.addRow("Other project", browsing(self.lender, folders=True))
        self.form.addRow("Tiles across", self.tiles)
        self._needs(self.lender)
        self.open()

    def _job(self, overwrite: bool) -> Job:
        method = Method(device=self._device, tiles=self.tiles.value() or None)
        return partial(borrow_model, folder=self._project, lender=path_in(self.lender), method=method)
