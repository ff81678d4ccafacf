"""The ranked suspects: one at a time, or many in a grid."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QSize, QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedWidget

from app.actions import REVIEW, TRAIN, Handlers
from app.canvas.commands import LabelCommands
from app.canvas.labels import ClassChooser, LabelCanvas, label_shape
from app.canvas.shapes import Shape
from app.cards import Cards
from app.review.presentation import around, outcome_of, proposal_shape, suspect_card
from app.review.sieve import Sieve
from app.session import MOST_CHANGES_AT_ONCE
from app.widgets import (
    STRETCH,
    EmptyOr,
    action_button,
    button,
    centred,
    column,
    confirm,
    panel,
    row,
    split,
    text,
    yielding_text,
)
from core.analysis.suspects import LIKELY, TITLES, Kind, Suspect
from core.boxes import Array
from core.events import Monitor
from core.project import edits, review
from core.project.history import Edit
from core.project.review import Verdict
from core.wording import counted

Decision = Callable[[Edit, Suspect], None]
_MOST_UNLIKELY_UNASKED = 10
_LETTERS_FOR_CLASSES = 70
_CONTEXT = 4.5  # the canvas shows this many box sizes around a suspect


class ReviewWorkspace(EmptyOr):
    def __init__(self, commands: LabelCommands) -> None:
        super().__init__()
        self._commands = commands
        self._session = session = commands.session
        self._actions = actions = commands.actions
        self.rows: Array = np.zeros(0, int)  # of the queue's table, as listed
        self.position: int | None = None
        self.current: Suspect | None = None
        self._editing = self._moving_on = False
        self._listed_from = session.queue

        self.sieve = Sieve(session)
        self.cards = Cards(session.pictures, lambda at: suspect_card(session, self.rows[at], False), QSize(84, 84))
        self.grid = Cards(
            session.pictures, lambda at: suspect_card(session, self.rows[at], True), QSize(156, 156), 2, many=True
        )
        self.canvas = LabelCanvas(commands, REVIEW, self._shapes, may_nudge=lambda: self._by_hand)
        self._title, self.reason, self._fix = text(role="heading"), yielding_text(), yielding_text("muted")
        self._accept = button("Accept the fix (Enter)", actions["accept"].trigger, role="primary")
        self._numbers = text(role="muted")
        self._why_empty = text(role="muted")
        self._lay_out()

        self._prefetching = QTimer(self, singleShot=True, interval=30)
        self._prefetching.timeout.connect(self._prefetch)
        handlers: Handlers = {
            "accept": partial(self._decide, "accept", review.accept),
            "keep": partial(self._decide, "keep", review.keep),
            "delete": self._delete,
            "skip": lambda: self._present(self._next_open(self.position)),
            "adjust": self._adjust,
            "select_all": self._select_all,
            "deselect": self._stop_editing,
            "previous": partial(self._step, -1),
            "next": partial(self._step, 1),
            **{f"class_{index + 1}": partial(self._relabel, index) for index in range(9)},
        }
        actions.on_each(handlers, REVIEW)
        actions["grid"].toggled.connect(self._arrange)
        self.sieve.changed.connect(self._sift)
        self.cards.chosen.connect(self._present)
        self.grid.chosen.connect(partial(self._present, follow=False))
        self.grid.opened.connect(lambda: actions["grid"].setChecked(False))
        session.queue_changed.connect(self._take_queue)
        session.labels_changed.connect(self._describe)
        session.history_replayed.connect(self._follow_history)
        session.classes_changed.connect(self._list_numbers)
        self._list_numbers()
        self._take_queue()

    def _list_numbers(self) -> None:
        names = list(self._session.classes.values())[:9]
        letters = _LETTERS_FOR_CLASSES // max(len(names), 1)
        self._numbers.setText("   ".join(f"{number} {name[:letters]}" for number, name in enumerate(names, 1)))

    def _lay_out(self) -> None:
        actions = self._actions
        decisions = row(
            self._accept,
            action_button(actions["keep"], "Keep (K)"),
            ClassChooser(self._session, self._relabel),
            action_button(actions["delete"], "Delete"),
            action_button(actions["skip"], "Skip (S)"),
            action_button(actions["adjust"], "Edit (E)"),
            STRETCH,
            *(action_button(actions[name]) for name in ("flag", "note", "undo", "fit", "previous", "next")),
        )
        self._pages = QStackedWidget()
        self._pages.addWidget(split("review", {self.cards: 300, self.canvas: 1040}))
        self._pages.addWidget(self.grid)
        top = row(self.sieve, action_button(actions["grid"], "Grid (G)"), grow=self.sieve)
        about = row(self._title, self.reason, grow=self.reason)
        self.set_pages(
            centred(
                text("Nothing to review", "heading"),
                self._why_empty,
                button("Go to Train", lambda: self._session.workspace_wanted.emit(TRAIN), role="primary"),
            ),
            panel(
                column(
                    top, self._pages, about, row(self._fix, self._numbers, grow=self._fix), decisions, grow=self._pages
                )
            ),
        )

    @property
    def _in_grid(self) -> bool:
        return self._actions["grid"].isChecked()

    @property
    def _by_hand(self) -> bool:
        """Whether keys edit the selected boxes, as in Label, rather than decide."""
        own = self.current and self.current.object_id
        return (
            not self._in_grid and bool(self._session.selection) and (self._editing or self._session.selection != [own])
        )

    def showEvent(self, event: QShowEvent) -> None:
        still_open = self.position is not None and self._verdict(self.position) is Verdict.OPEN
        self.position = self.position if still_open else self._next_open(None)
        self._arrange()

    def _arrange(self) -> None:
        self._pages.setCurrentIndex(self._in_grid)
        if self.isVisible():
            (self.grid if self._in_grid else self.canvas).setFocus()
        self._present(self.position)

    def _verdict(self, position: int) -> Verdict:
        return Verdict(self._session.queue.verdicts[self.rows[position]])

    def _first_position(self, table_rows: list[int]) -> int | None:
        return next(iter(np.flatnonzero(np.isin(self.rows, table_rows)).tolist()), None)

    def _relist(self) -> None:
        self.rows, self.position = self.sieve.rows(), None
        for view in (self.cards, self.grid):
            view.empty_text = "No suspect passes these filters."
            view.set_count(len(self.rows))

    def _sift(self) -> None:
        self._relist()
        self._present(self._next_open(None))

    def _take_queue(self) -> None:
        """A new round reorders the list, but never swaps the suspect under the user's finger."""
        session, held = self._session, None
        if self.current:
            under_finger = self.isVisible() and session.queue is not self._listed_from
            held = (
                session.queue.hold(session.project, self.current)
                if under_finger
                else session.queue.row_about(self.current)
            )
        moving_on, self._moving_on, self._listed_from = self._moving_on, False, session.queue
        self._relist()
        self.show_content(len(session.queue.order) > 0)
        self._why_empty.setText(
            "The detectors agree with every label."
            if session.run
            else "Suspects appear here after the first round of training, and labels that you flag at once."
        )
        position = None if held is None else self._first_position([held])
        if (
            held is not None
            and position is not None
            and not (moving_on and self._verdict(position) is not Verdict.OPEN)
        ):
            self.position, self.current = position, session.queue.table[held]
            self._follow()
            self._describe()
        else:
            self._present(self._next_open(position))

    def _step(self, by: int) -> None:
        position = 0 if self.position is None else self.position + by
        if 0 <= position < len(self.rows):
            self._present(position)

    def _next_open(self, after: int | None) -> int | None:
        """Round the end of the list if need be; `after` itself if no other is left."""
        undecided = np.flatnonzero(self._session.queue.verdicts[self.rows] == Verdict.OPEN.value)
        if not len(undecided):
            return after if after is not None or not len(self.rows) else 0
        return int(undecided[np.searchsorted(undecided, -1 if after is None else after, "right") % len(undecided)])

    def _present(self, position: int | None, follow: bool = True) -> None:
        session, self.position, self._editing = self._session, position, False
        self.current = suspect = None if position is None else session.queue.table[self.rows[position]]
        if suspect and self.isVisible():
            session.go_to(suspect.image_id, suspect.object_id or 0)
            if session.image and not self._in_grid:
                self.canvas.look_at(around(suspect, session.image, _CONTEXT))
                self._prefetching.start()
        if follow:
            self._follow()
        self._describe()

    def _follow(self) -> None:
        (self.grid if self._in_grid else self.cards).follow(self.position)

    def _prefetch(self) -> None:
        position = self.position
        for _ in range(2):
            if (position := self._next_open(position)) is not None:
                suspect = self._session.queue.table[self.rows[position]]
                image = self._session.project.image(suspect.image_id)
                self.canvas.prefetch(image, around(suspect, image, _CONTEXT))

    def _follow_history(self) -> None:
        """Undo shows the suspect whose decision it took back."""
        session = self._session
        if self.isVisible() and session.image:
            stays = self.current is not None and self.current.image_id == session.image.id
            if changed := session.queue.last_changed or (
                [] if stays else session.queue.rows_on(session.image.id).tolist()
            ):
                self._present(self._first_position(changed))
            elif not stays:
                self._present(None)

    def _stop_editing(self) -> None:
        self._commands.deselect()
        self._present(self.position)

    def _select_all(self) -> None:
        if self._in_grid:
            self.grid.select_all()
            self._describe()
        else:
            self._session.select(*(stored.id for stored in self._session.objects))

    def _chosen(self) -> Array:
        """The positions that a decision would apply to."""
        return (
            np.flatnonzero(self.grid.selection)
            if self._in_grid
            else np.array([self.position] * bool(self.current), int)
        )

    def _describe(self) -> None:
        if not self.isVisible():
            return
        session, suspect, chosen = self._session, self.current, self._chosen()
        undecided = int(np.count_nonzero(session.queue.verdicts[self.rows[chosen]] == Verdict.OPEN.value))
        self.cards.refresh()
        self.grid.refresh()
        self._accept.setEnabled(undecided > 0)
        self._accept.setText(f"Accept {counted(undecided, 'fix') if len(chosen) > 1 else 'the fix'} (Enter)")
        self._actions.allow(suspect, "keep", "adjust", "skip")
        if len(chosen) > 1:
            lines = (
                f"{len(chosen):,} selected",
                "",
                "One key decides all that are undecided, and one Ctrl+Z takes that back.",
            )
        elif suspect is None or self.position is None:
            lines = "No suspect chosen", "", ""
        else:
            image, stored = session.project.image(suspect.image_id), session.project.find_object(suspect.object_id)
            fix = f"Proposed fix: {suspect.fix_in_words(session.project.class_names())}."
            notes = "".join(f"  Note: {each.note}" for each in (stored, image) if each and each.note)
            done = outcome_of(session, self.rows[self.position])
            outcome = f"{f'{done.capitalize()}.' if done else fix}  ({image.path.name}, {image.split}){notes}"
            lines = TITLES[suspect.kind], suspect.reason, outcome
        for label, line in zip((self._title, self.reason, self._fix), lines, strict=True):
            label.setText(line)
        self.canvas.refresh()

    def _shapes(self) -> list[Shape]:
        session, suspect = self._session, self.current
        shapes = [label_shape(session, stored, faint=True) for stored in session.objects]
        here = suspect and session.image and suspect.image_id == session.image.id
        if suspect and here and self.position is not None and self._verdict(self.position) is Verdict.OPEN:
            shapes.append(proposal_shape(session, suspect))
        return shapes

    def _decide(self, verb: str, decision: Decision) -> None:
        session, chosen = self._session, self._chosen()
        if len(chosen) > 1 or decision is review.accept:  # only a suspect that is chosen alone can be decided anew
            chosen = chosen[session.queue.verdicts[self.rows[chosen]] == Verdict.OPEN.value]
        if not len(chosen) or not self._meant(decision, chosen):
            return
        title, table, rows = (
            f"{verb} {counted(len(chosen), 'suspect')}",
            session.queue.table,
            self.rows[chosen].tolist(),
        )

        def change(edit: Edit, monitor: Monitor) -> None:
            for table_row in monitor.through(rows, "Deciding"):
                decision(edit, table[table_row])

        if len(rows) > MOST_CHANGES_AT_ONCE:
            self._moving_on = True
            session.edit_at_length(title, change, on_images=True)
        elif session.edit(title, lambda edit: change(edit, Monitor())):
            upcoming = self._next_open(int(chosen[-1]))
            self._present(upcoming)
            if upcoming is None or self._verdict(upcoming) is not Verdict.OPEN:
                session.said.emit("That was the last one here. Train again to use your fixes, or export them.")

    def _meant(self, decision: Decision, chosen: Array) -> bool:
        unlikely = int(np.count_nonzero(self._session.queue.table.scores[self.rows[chosen]] < LIKELY))
        if decision is review.keep or unlikely <= _MOST_UNLIKELY_UNASKED:
            return True
        question = f"{unlikely:,} of these {len(chosen):,} suspects are probably no errors. Change them all the same?"
        return confirm(self, question, "Change them all", "Cancel")

    def _relabel(self, index: int) -> None:
        if self._by_hand:
            self._commands.choose_class(index)
        elif index < len(self._session.classes):
            self._decide("relabel", partial(review.relabel, class_id=list(self._session.classes)[index]))

    def _delete(self) -> None:
        if self._by_hand:
            self._commands.delete()
        else:
            self._decide("delete", review.delete)

    def _adjust(self) -> None:
        """Put handles on the label. A missing one is added first, as proposed."""
        self._actions["grid"].setChecked(False)
        self.canvas.setFocus()
        if suspect := self.current:
            self._editing = True
            if stored := review.answer_to(self._session.project, suspect):
                self._session.select(stored.id)
            elif suspect.kind is Kind.MISSING:
                self._session.edit(
                    "add a box",
                    lambda edit: [edits.add_object(edit, suspect.image_id, suspect.class_id, suspect.corners)],
                )
            self._session.said.emit("Drag or nudge the box, press 1 to 9 for its class, then K when it is right.")
