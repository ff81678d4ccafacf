"""The ensemble's suggestions, and what to label next."""

from functools import partial

import numpy as np
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from app import preferences
from app.actions import Actions
from app.session import Session
from app.widgets import button, column, row, slider, text
from app.worker import JobDialog, ProgressBar, Worker
from core.events import Event, ImagesSeen, Progress
from core.jobs import suggesting
from core.jobs.process import Failed, Outcome
from core.settings import BEST_DEVICE
from core.wording import counted

NEXT_TO_LABEL = "What to label next"
_AHEAD, _ELSEWHERE = 60, 240  # unlabelled images that the detectors look at in one go


class SuggestionPanel(QWidget):
    """On nearing an image that the detectors have not seen, it has them look at the next few in the background."""

    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__()
        self._session, self._shown = session, actions["suggestions"]
        self._worker: Worker | None = None
        self._asked: set[int] = set()  # so that a stopped look, or an unreadable image, is not tried again unasked
        self._asked_of: object = None
        self._training = False
        self.device = BEST_DEVICE
        self.least_score = slider(10, 90, preferences.recall("least_suggested", 30), "The least score to suggest")
        self._score, self.status, self._bar = text(role="muted"), text(role="muted", wrap=True), ProgressBar()
        self.accept_button = button("", actions["accept"].trigger, role="primary")
        self.stop_button = button("Stop looking", self._stop, "stop")
        self.next_button = button(NEXT_TO_LABEL, self._rank, "sort-descending")
        self.next_button.setToolTip("Lists first the unlabelled images that the detectors disagree about most")
        heading = row(text("Suggestions", "heading"), self.least_score, self._score, grow=self.least_score)
        self.setLayout(column(heading, self.status, self.accept_button, self._bar, self.stop_button, self.next_button))

        self.least_score.valueChanged.connect(self._set_least)
        self._shown.toggled.connect(self._set_least)
        session.selection_changed.connect(self._follow)

    def showEvent(self, event: QShowEvent) -> None:
        self._set_least()

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self._session.least_suggested, self._session.suggested = None, {}
            self._session.selection = [each for each in self._session.selection if each > 0]

    def _set_least(self) -> None:
        least = self.least_score.value()
        preferences.remember("least_suggested", least)
        self._score.setText(f"{least / 100:.2f}")
        self._session.least_suggested = least / 100 if self._shown.isChecked() and self.isVisible() else None
        self._session.suggest()

    def make_way(self, training: bool) -> None:
        """Training has a time budget, and so gets the machine to itself."""
        self._training = training
        if training:
            self._break_off()
        self._follow()

    def _follow(self) -> None:
        session, run, image = self._session, self._session.run, self._session.image
        if not self.isVisible():
            return
        if (asked_of := run and (run.id, run.panel)) != self._asked_of:
            self._asked_of, self._asked = asked_of, set()
        unseen = bool(run and image and not run.knows(image.id))
        can_look = run is not None and not run.imported and not self._training and self._worker is None
        if run and can_look and self._shown.isChecked():
            soon = session.neighbour(_AHEAD // 4)
            due = [image] * unseen + [soon] * bool(soon and not soon.labelled and not run.knows(soon.id))
            if new := {each.id for each in due if each} - self._asked:
                self._asked |= new
                self._look_ahead()
        chosen = sum(each < 0 for each in session.selection)
        self.accept_button.setText(f"Accept {counted(chosen or len(session.suggested), 'suggestion')} (Enter)")
        self.accept_button.setVisible(bool(session.suggested))
        self.status.setText(self._standing(unseen))
        self._bar.setVisible(self._worker is not None)
        self.stop_button.setVisible(self._worker is not None)
        self.next_button.setVisible(bool(run and not run.imported and len(session.images.having("unlabelled"))))
        self.next_button.setEnabled(not self._training)

    def _standing(self, unseen: bool) -> str:
        if self._session.run is None:
            return "Label about 20 images and train. The detectors then suggest boxes on the rest."
        if not self._shown.isChecked():
            return "Hidden. Shift+S shows them."
        if unseen and self._training:
            return "They come here when training has ended."
        if unseen:
            return "Looking…" if self._worker else "The detectors have not seen this image."
        if self._session.suggested:
            return "Dashed boxes are not labels until you accept them. Click a wrong one and press Delete."
        return "None on this image."

    def _look_ahead(self) -> None:
        session = self._session
        assert session.run and session.image
        onwards = session.listing.image_ids[session.position or 0 :]
        unlabelled = onwards[np.isin(onwards, session.images.having("unlabelled"))][:_AHEAD].tolist()
        wanted = list(dict.fromkeys([session.image.id, *unlabelled]))
        self._asked.update(wanted)
        self._worker = Worker(self._job(wanted), self)
        self._worker.reported.connect(self._hear)
        self._worker.ended.connect(self._end)
        self._worker.start()
        self._bar.show_fraction(None)

    def _job(self, image_ids: list[int]) -> partial:
        assert self._session.run
        folder, run_id = self._session.project.folder, self._session.run.id
        return partial(suggesting.suggest, folder=folder, image_ids=image_ids, run_id=run_id, device=self.device)

    def _break_off(self) -> None:
        if self._worker:
            self._worker.stop()
            self._asked.clear()

    def _stop(self) -> None:
        if self._worker:
            self._shown.setChecked(False)
            self._break_off()

    def _hear(self, event: Event) -> None:
        if isinstance(event, Progress):
            self._bar.show_fraction(event.fraction)
        elif isinstance(event, ImagesSeen) and self._session.image and self._session.image.id in event.image_ids:
            self._session.suggest()

    def _end(self, outcome: Outcome) -> None:
        self._worker = None
        if isinstance(outcome, Failed):
            self._session.failed.emit(outcome.message)
        self._follow()

    def _rank(self) -> None:
        """Among many unlabelled images, an even sample is enough to find some that are worth labelling."""
        session, run = self._session, self._session.run
        assert run
        unlabelled = session.images.having("unlabelled")
        sample = unlabelled[:: -(-len(unlabelled) // _ELSEWHERE)]

        def rank(_: object) -> None:
            session.rank_images(NEXT_TO_LABEL, run.panel, unlabelled)

        self._break_off()
        JobDialog(self.window(), self._job(sample.tolist()), rank)
