"""Every command, declared once. Menus, keys and buttons all come from this table."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenuBar, QWidget

from app import theme

WELCOME = "Welcome"
WORKSPACES = LABEL, TRAIN, REVIEW, COMPARE = "Label", "Train", "Review", "Compare"
_ANYWHERE = (WELCOME, *WORKSPACES)
_EDITING = (LABEL, REVIEW)
_VIEWING = (LABEL, REVIEW, COMPARE)


class Command(NamedTuple):
    name: str
    menu: str
    title: str
    keys: str  # alternatives, separated by spaces
    icon: str
    places: tuple[str, ...]
    checkable: bool = False


COMMANDS = [
    Command("open_folder", "File", "Open a dataset or project…", "Ctrl+O", "folder-open-outline", _ANYWHERE),
    Command("open_file", "File", "Open a label file…", "Ctrl+Shift+O", "file-document-outline", _ANYWHERE),
    Command("open_sample", "File", "Open the synthetic sample", "", "waves", _ANYWHERE),
    Command("add_file", "File", "Add a label file to this project…", "", "file-plus-outline", WORKSPACES),
    Command("import_predictions", "File", "Import predictions…", "", "import", WORKSPACES),
    Command("noisy_copy", "File", "Make a copy with box noise…", "", "blur", WORKSPACES),
    Command("problems", "File", "Show import problems", "", "alert-outline", WORKSPACES),
    Command("export", "File", "Export labels as COCO…", "Ctrl+E", "export", WORKSPACES),
    Command("export_repaired", "File", "Export labels with the model’s repairs…", "", "auto-fix", WORKSPACES),
    Command("export_suspects", "File", "Export suspects…", "", "table-arrow-right", WORKSPACES),
    Command("predict", "File", "Detect animals in a folder…", "", "image-search-outline", WORKSPACES),
    Command("quit", "File", "Quit", "Ctrl+Q", "", _ANYWHERE),
    Command("undo", "Edit", "Undo", "Ctrl+Z", "undo", WORKSPACES),
    Command("redo", "Edit", "Redo", "Ctrl+Shift+Z Ctrl+Y", "redo", WORKSPACES),
    Command("draw", "Edit", "Draw a box", "W R", "vector-rectangle", _EDITING, checkable=True),
    Command("deselect", "Edit", "Deselect", "Esc", "", _EDITING),
    Command("delete", "Edit", "Delete the box", "Del Backspace", "trash-can-outline", _EDITING),
    Command("flag", "Edit", "Flag or unflag the box", "F", "flag-outline", _EDITING),
    Command("verify_image", "Edit", "Verify the image", "Space", "check-all", (LABEL,)),
    Command("add_class", "Edit", "Add a class…", "", "plus", _EDITING),
    *(Command(f"class_{n}", "", f"Class {n}", str(n), "", _EDITING) for n in range(1, 10)),
    Command("accept", "Review", "Accept the fix", "Return Enter", "", (REVIEW,)),
    Command("keep", "Review", "Keep as it is", "K", "check", (REVIEW,)),
    Command("adjust", "Review", "Edit by hand", "E", "pencil-outline", (REVIEW,)),
    Command("previous", "View", "Previous", "A Left", "chevron-left", _VIEWING),
    Command("next", "View", "Next", "D Right", "chevron-right", _VIEWING),
    Command("zoom_in", "View", "Zoom in", "+ =", "magnify-plus-outline", _VIEWING),
    Command("zoom_out", "View", "Zoom out", "-", "magnify-minus-outline", _VIEWING),
    Command("fit", "View", "Fit the image", "0", "fit-to-screen-outline", _VIEWING),
    *(Command(place, "View", place, f"Ctrl+{n}", "", WORKSPACES) for n, place in enumerate(WORKSPACES, 1)),
]


class Actions(QObject):
    """A command works when its workspace is showing and nothing has disallowed it."""

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.place = WELCOME
        self._disallowed: set[str] = set()
        self._handlers: dict[tuple[str, str | None], Callable[[], object]] = {}
        self._actions = {command.name: self._build(command) for command in COMMANDS}
        window.addActions(list(self._actions.values()))
        self._refresh()

    def _build(self, command: Command) -> QAction:
        action = QAction(command.title, self)
        action.setCheckable(command.checkable)
        action.setShortcuts([QKeySequence(keys) for keys in command.keys.split()])
        action.setAutoRepeat(command.menu != "Review")  # a held key must not decide a dozen suspects
        if command.keys:
            action.setToolTip(f"{command.title} ({action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)})")
        if command.icon:
            action.setIcon(theme.icon(command.icon))
        action.triggered.connect(lambda: self._run(command.name))
        return action

    def __getitem__(self, name: str) -> QAction:
        return self._actions[name]

    def on(self, name: str, handler: Callable[[], object], place: str | None = None) -> None:
        """Say what a command does, everywhere or in one workspace."""
        self._handlers[name, place] = handler

    def _run(self, name: str) -> None:
        if handler := self._handlers.get((name, self.place)) or self._handlers.get((name, None)):
            handler()

    def enter(self, place: str) -> None:
        self.place = place
        self._refresh()

    def allow(self, allowed: object, *names: str) -> None:
        self._disallowed = self._disallowed.difference(names) if allowed else self._disallowed.union(names)
        self._refresh()

    def _refresh(self) -> None:
        for command in COMMANDS:
            self[command.name].setEnabled(self.place in command.places and command.name not in self._disallowed)

    def fill(self, bar: QMenuBar) -> None:
        for title in dict.fromkeys(command.menu for command in COMMANDS if command.menu):
            bar.addMenu(f"&{title}").addActions([self[command.name] for command in COMMANDS if command.menu == title])
