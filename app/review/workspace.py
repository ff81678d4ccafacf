"""The ranked suspects, one decision at a time."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QSize
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QSplitter

from app.actions import REVIEW, TRAIN
from app.canvas.labels import ClassChooser, LabelCanvas, LabelCommands, label_shape
from app.canvas.shapes import Shape
from app.cards import Card, CardList
from app.review.presentation import TITLES, proposal_shape, surroundings, suspect_card
from app.widgets import STRETCH, EmptyOr, action_button, button, centred, column, fill_splitter, panel, row, text
from core.analysis.suspects import Kind, Suspect
from core.project import edits, review
from core.project.history import Edit
from core.project.review import Verdict

_CONTEXT = 4.5  # the canvas shows this many box sizes around a suspect
_DECIDED = {Verdict.FIXED: "Fixed.", Verdict.KEPT: "Kept as it is."}


class ReviewWorkspace(EmptyOr):
    def __init__(self, commands: LabelCommands) -> None:
        super().__init__()
        self._session = session = commands.session
        self._actions = actions = commands.actions
        self.listed: list[Suspect] = []
        self._listed_from = session.queue
        self.current: Suspect | None = None

        self.kind = QComboBox()
        self.kind.addItem("All kinds", None)
        for kind, title in TITLES.items():
            self.kind.addItem(title, kind.value)
        self.cards = CardList(session.pictures, self._card, QSize(84, 84))
        self.canvas = LabelCanvas(commands, self._shapes)
        self.progress = text(role="muted", wrap=True)
        self.outlook = text(wrap=True)
        self.outlook.setToolTip("From the suspects' chances, corrected by how your decisions have gone so far")
        self._title, self.reason, self._fix = text(role="heading"), text(wrap=True), text(role="muted", wrap=True)
        for name, title in (("accept", "Accept the fix (Enter)"), ("keep", "Keep (K)"), ("adjust", "Edit (E)")):
            actions[name].setIconText(title)
        decisions = row(
            action_button(actions["accept"], titled=True, role="primary"),
            action_button(actions["keep"], titled=True),
            action_button(actions["adjust"], titled=True),
            STRETCH,
            ClassChooser(commands),
            *(action_button(actions[name]) for name in ("draw", "delete", "undo", "fit", "previous", "next")),
        )
        queue = panel(column(self.kind, self.cards, self.outlook, self.progress))
        detail = panel(column(self._title, self.reason, self.canvas, self._fix, decisions, grow=self.canvas))
        self._why_empty = text(role="muted")
        self.set_pages(
            centred(
                text("Nothing to review", "heading"),
                self._why_empty,
                button("Go to Train", lambda: session.workspace_wanted.emit(TRAIN), role="primary"),
            ),
            fill_splitter(QSplitter(), {queue: 340, detail: 1000}),
        )

        self.canvas.answer_zoom_keys(actions, REVIEW)
        actions.on("accept", lambda: self._decide("accept a fix", review.accept))
        actions.on("keep", lambda: self._decide("keep a label", review.keep))
        actions.on("adjust", self._adjust)
        actions.on("previous", lambda: self._step(-1), REVIEW)
        actions.on("next", lambda: self._step(1), REVIEW)
        self.kind.activated.connect(self._relist)
        self.cards.chosen.connect(self._choose)
        session.queue_changed.connect(self._relist)
        session.labels_changed.connect(self._describe)
        session.history_replayed.connect(self._follow_history)
        self._relist()

    def showEvent(self, event: QShowEvent) -> None:
        still_open = self.current and self._verdict(self.current) is Verdict.OPEN
        self._present(self.current if still_open else self._next_open(-1) or self.current)

    def _verdict(self, suspect: Suspect) -> Verdict:
        return self._session.queue.verdicts[suspect]

    def _card(self, position: int) -> Card:
        suspect = self.listed[position]
        return suspect_card(self._session, suspect, self._verdict(suspect))

    def _relist(self) -> None:
        """A new round reorders the list, but never swaps the suspect under the user's finger."""
        queue, kind = self._session.queue, self.kind.currentData()
        if self.current and self.isVisible() and queue is not self._listed_from:
            queue.hold(self.current)
        self._listed_from = queue
        self.listed = [suspect for suspect in queue.suspects if kind in (None, suspect.kind)]
        self.cards.set_count(len(self.listed))
        self.show_content(bool(queue.suspects))
        self._why_empty.setText(
            "The detectors agree with every label."
            if self._session.run
            else "Suspects appear here after the first round of training, and labels that you flag at once."
        )
        if self.isVisible() and self.current in self.listed:
            self._describe()
        else:
            self._present(self._next_open(-1))

    def _choose(self, position: int) -> None:
        self._present(self.listed[position])

    def _step(self, by: int) -> None:
        position = self._position() + by
        if 0 <= position < len(self.listed):
            self._choose(position)

    def _position(self) -> int:
        return self.listed.index(self.current) if self.current in self.listed else -1

    def _next_open(self, after: int) -> Suspect | None:
        onwards = self.listed[after + 1 :] + self.listed[: max(after, 0)]
        return next((suspect for suspect in onwards if self._verdict(suspect) is Verdict.OPEN), None)

    def _present(self, suspect: Suspect | None) -> None:
        self.current = suspect
        if suspect and self.isVisible():
            self._session.go_to(suspect.image_id)
            self._session.select(None if suspect.kind is Kind.MISSING else suspect.object_id)
            self.canvas.look_at(surroundings(suspect, self._session.images[suspect.image_id], _CONTEXT))
            if upcoming := self._next_open(self._position()):
                self._session.pictures.prefetch(self._session.images[upcoming.image_id])
        self._describe()

    def _follow_history(self) -> None:
        """Undo shows the suspect whose decision it took back."""
        if self.isVisible():
            image = self._session.image
            changed = self._session.queue.last_changed
            here = changed or [s for s in (self.current, *self.listed) if s and image and s.image_id == image.id]
            self._present(next((suspect for suspect in here if suspect in self.listed), None))

    def _describe(self) -> None:
        suspect, queue = self.current, self._session.queue
        verdict = self._verdict(suspect) if suspect in queue.verdicts and suspect else None
        decided = sum(verdict is not Verdict.OPEN for verdict in queue.verdicts.values())
        likely = len(queue.likely())
        others = len(queue.verdicts) - decided - likely
        self.progress.setText(f"{decided:,} decided · {likely:,} likely errors · {others:,} less likely")
        self.outlook.setText(str(queue.outlook()))
        self.cards.follow(self._position() if suspect else None)
        self.cards.repaint_cards()
        self._actions.allow(verdict is Verdict.OPEN, "accept")
        self._actions.allow(suspect, "keep", "adjust")
        self._actions["keep"].setIconText("Done (K)" if verdict is Verdict.FIXED else "Keep (K)")
        if suspect is None or verdict is None:
            self._title.setText("No suspect to show")
            self.reason.setText("Choose one on the left, or another kind.")
            self._fix.clear()
        else:
            image = self._session.images[suspect.image_id]
            self._title.setText(TITLES[suspect.kind])
            self.reason.setText(suspect.reason)
            outcome = _DECIDED.get(verdict) or f"Proposed fix: {suspect.fix_in_words(self._session.classes)}."
            self._fix.setText(f"{outcome}  ({image.path.name}, {image.split})")
        self.canvas.refresh()

    def _shapes(self) -> list[Shape]:
        session, suspect = self._session, self.current
        shapes = [replace(label_shape(session, stored), faint=True) for stored in session.objects]
        if suspect and session.image and suspect in session.queue.undecided(session.image.id):
            shapes.append(proposal_shape(session, suspect))
        return shapes

    def _decide(self, title: str, decision: Callable[[Edit, Suspect], None]) -> None:
        suspect = self.current
        if suspect and self._session.edit(title, lambda edit: decision(edit, suspect)):
            upcoming = self._next_open(self._position())
            self._present(upcoming or suspect)
            if upcoming is None:
                self._session.said.emit("That was the last one here. Train again to use your fixes, or export them.")

    def _adjust(self) -> None:
        """Put handles on the label. A missing one is added first, as proposed."""
        if suspect := self.current:
            if stored := review.answer_to(self._session.project, suspect):
                self._session.select(stored.id)
            elif suspect.kind is Kind.MISSING:
                self._session.edit(
                    "add a box",
                    lambda edit: edits.add_object(edit, suspect.image_id, suspect.class_id, suspect.corners),
                )
            self._session.said.emit("Drag the box or its handles, press 1 to 9 for its class, then K when it is right.")
