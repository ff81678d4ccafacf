"""Every command, declared once. Menus, keys, buttons and the list of keys all come from this table."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar, QWidget

from app import preferences, theme

Handlers = dict[str, Callable[[], object]]
WELCOME = "Welcome"
WORKSPACES = LABEL, TRAIN, REVIEW, COMPARE = "Label", "Train", "Review", "Compare"
ARROWS = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}
_ANYWHERE = (WELCOME, *WORKSPACES)
_EDITING = (LABEL, REVIEW)
_VIEWING = (LABEL, REVIEW, COMPARE)
_PAGING = ("previous", "next", "zoom_in", "zoom_out", "undo", "redo", "next_box", "previous_box")


class Command(NamedTuple):
    name: str
    menu: str  # or the heading that it is listed under, if it is `unlisted`
    title: str
    keys: str  # alternatives, separated by spaces
    icon: str
    places: tuple[str, ...]
    checkable: bool = False
    remembered: bool | None = None  # for a tick that lasts between launches: its first state
    unlisted: bool = False  # in no menu
    on_canvas: bool = False  # only while a canvas has the keyboard, as lists need these keys too


def _arrows(name: str, title: str, modifier: str = "") -> list[Command]:
    return [
        Command(f"{name}_{arrow}", "Edit", title, modifier + arrow, "", _EDITING, unlisted=True, on_canvas=True)
        for arrow in ARROWS
    ]


COMMANDS = [
    Command("open_folder", "File", "Open a dataset, images or a project…", "Ctrl+O", "folder-open-outline", _ANYWHERE),
    Command("open_file", "File", "Open a label file or a video…", "Ctrl+Shift+O", "file-document-outline", _ANYWHERE),
    Command("open_sample", "File", "Open the synthetic sample", "", "waves", _ANYWHERE),
    Command("add_folder", "File", "Add a folder to this project…", "", "folder-plus-outline", WORKSPACES),
    Command("add_file", "File", "Add a label file or a video to this project…", "", "file-plus-outline", WORKSPACES),
    Command("duplicates", "File", "Find near-duplicates across splits…", "", "image-multiple-outline", WORKSPACES),
    Command("relink", "File", "Find moved images…", "", "link-variant", WORKSPACES),
    Command("borrow", "File", "Use another project’s model…", "", "swap-horizontal", WORKSPACES),
    Command("import_predictions", "File", "Import predictions…", "", "import", WORKSPACES),
    Command("noisy_copy", "File", "Make a copy with box noise…", "", "blur", WORKSPACES),
    Command("quit", "File", "Quit", "Ctrl+Q", "", _ANYWHERE),
    Command("undo", "Edit", "Undo", "Ctrl+Z", "undo", WORKSPACES),
    Command("redo", "Edit", "Redo", "Ctrl+Shift+Z Ctrl+Y", "redo", WORKSPACES),
    Command("draw", "Edit", "Draw a box", "W R", "vector-rectangle", _EDITING, checkable=True),
    Command("keep_drawing", "Edit", "Draw several boxes", "Shift+W", "", _EDITING, checkable=True),
    Command("delete", "Edit", "Delete", "Del Backspace", "trash-can-outline", _EDITING),
    Command("flag", "Edit", "Flag or unflag", "F", "flag-outline", _EDITING),
    Command("note", "Edit", "Write a note…", "N", "note-edit-outline", _EDITING),
    Command("copy_on", "Edit", "Copy boxes to the next image", "C", "content-copy", (LABEL,)),
    Command("verify_image", "Edit", "Verify the image", "Space", "check-all", (LABEL,)),
    *(Command(f"class_{n}", "Edit", "Set the class", str(n), "", _EDITING, unlisted=True) for n in range(1, 10)),
    *_arrows("nudge", "Nudge by a pixel"),
    *_arrows("push", "Nudge by ten pixels", "Shift+"),
    *_arrows("stretch", "Resize by a pixel", "Alt+"),
    Command("select_all", "Select", "Select all", "Ctrl+A", "select-all", _EDITING),
    Command("next_box", "Select", "Select the next box", "Q", "", _EDITING),
    Command("previous_box", "Select", "Select the previous box", "Shift+Q", "", _EDITING),
    Command("deselect", "Select", "Deselect, and stop drawing", "Esc", "", _EDITING),
    Command("add_class", "Classes", "Add a class…", "Ctrl+N", "plus", _EDITING),
    Command("rename_class", "Classes", "Rename the class…", "F2", "rename-box", (LABEL,)),
    Command("recolour_class", "Classes", "Recolour the class…", "", "palette-outline", (LABEL,)),
    Command("merge_class", "Classes", "Merge the class into another…", "", "call-merge", (LABEL,)),
    Command("tidy_classes", "Classes", "Rename, merge and drop classes…", "", "broom", WORKSPACES),
    Command("accept", "Decide", "Accept the fix, or the suggestions", "Return Enter", "", _EDITING),
    Command("keep", "Decide", "Keep as it is", "K", "check", (REVIEW,)),
    Command("skip", "Decide", "Skip to the next undecided", "S", "debug-step-over", (REVIEW,)),
    Command("adjust", "Decide", "Edit by hand", "E", "pencil-outline", (REVIEW,)),
    Command("previous", "View", "Previous", "A", "chevron-left", _VIEWING),
    Command("next", "View", "Next", "D", "chevron-right", _VIEWING),
    Command("zoom_in", "View", "Zoom in", "+ =", "magnify-plus-outline", _VIEWING),
    Command("zoom_out", "View", "Zoom out", "-", "magnify-minus-outline", _VIEWING),
    Command("fit", "View", "Fit the image", "0", "fit-to-screen-outline", _VIEWING),
    Command("hide_boxes", "View", "Hide the boxes", "H", "", _EDITING, checkable=True),
    Command("suggestions", "View", "Show suggestions", "Shift+S", "", (LABEL,), remembered=True),
    Command("balance", "View", "Underwater white balance", "B", "", WORKSPACES, remembered=False),
    Command("table", "View", "Table of objects", "T", "table", (LABEL,), remembered=False),
    Command("overview", "View", "Dataset overview", "O", "chart-bar", (LABEL,), checkable=True),
    Command("grid", "View", "Grid of suspects", "G", "view-grid-outline", (REVIEW,), remembered=False),
    *(Command(place, "View", place, f"Ctrl+{n}", "", WORKSPACES) for n, place in enumerate(WORKSPACES, 1)),
    Command("count", "Results", "Count animals…", "Ctrl+K", "counter", WORKSPACES),
    Command("predict", "Results", "Detect animals in videos or images…", "", "image-search-outline", WORKSPACES),
    Command("export", "Results", "Export labels…", "Ctrl+E", "export", WORKSPACES),
    Command("export_suspects", "Results", "Export suspects…", "", "table-arrow-right", WORKSPACES),
    Command("report", "Results", "Write a report…", "", "file-chart-outline", WORKSPACES),
    Command("export_model", "Results", "Export the model as ONNX…", "", "cube-outline", WORKSPACES),
    Command(theme.SYSTEM, "Theme", "Follow the system", "", "", _ANYWHERE, checkable=True),
    Command(theme.LIGHT, "Theme", "Light", "", "", _ANYWHERE, checkable=True),
    Command(theme.DARK, "Theme", "Dark", "", "", _ANYWHERE, checkable=True),
    Command("keys", "Help", "List of keys", "? F1", "keyboard-outline", _ANYWHERE),
]


class Actions(QObject):
    """A command works when its workspace is showing and nothing has disallowed it."""

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.place = WELCOME
        self._disallowed: set[str] = set()
        self._handlers: dict[tuple[str, str | None], Callable[[], object]] = {}
        self._commands = {command.name: command for command in COMMANDS}
        self._actions = {command.name: self._build(command) for command in COMMANDS}
        window.addActions([self[command.name] for command in COMMANDS if not command.on_canvas])
        themes = QActionGroup(self)
        for name in theme.CHOICES:
            themes.addAction(self[name]).setChecked(name == theme.choice())
        self.enter(WELCOME)

    def _build(self, command: Command) -> QAction:
        action = QAction(command.title, self)
        action.setCheckable(command.checkable or command.remembered is not None)
        action.setShortcuts([QKeySequence(keys) for keys in command.keys.split()])
        action.setAutoRepeat(command.on_canvas or command.name in _PAGING)  # a held key must not decide a dozen times
        if command.on_canvas:
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        if command.remembered is not None:
            action.setChecked(preferences.recall(f"ticks/{command.name}", command.remembered))
            action.toggled.connect(lambda ticked: preferences.remember(f"ticks/{command.name}", ticked))
        if command.keys:
            action.setToolTip(f"{command.title} ({action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)})")
        if command.icon:
            action.setIcon(theme.icon(command.icon))
        action.triggered.connect(lambda: self._run(command.name))
        return action

    def __getitem__(self, name: str) -> QAction:
        return self._actions[name]

    def serve_canvas(self, canvas: QWidget) -> None:
        canvas.addActions([self[command.name] for command in COMMANDS if command.on_canvas])

    def on(self, name: str, handler: Callable[[], object], place: str | None = None) -> None:
        """Say what a command does, everywhere or in one workspace."""
        self._handlers[name, place] = handler

    def on_each(self, handlers: Handlers, place: str | None = None) -> None:
        self._handlers |= {(name, place): handler for name, handler in handlers.items()}

    def _run(self, name: str) -> None:
        if handler := self._handlers.get((name, self.place)) or self._handlers.get((name, None)):
            handler()

    def enter(self, place: str) -> None:
        self.place = place
        self._refresh(*self._commands)

    def allow(self, allowed: object, *names: str) -> None:
        self._disallowed = self._disallowed.difference(names) if allowed else self._disallowed.union(names)
        self._refresh(*names)

    def _refresh(self, *names: str) -> None:
        for name in names:
            self[name].setEnabled(self.place in self._commands[name].places and name not in self._disallowed)

    def fill(self, bar: QMenuBar) -> dict[str, QMenu]:
        menus = {title: bar.addMenu(title) for title in dict.fromkeys(command.menu for command in COMMANDS)}
        for command in COMMANDS:
            if not command.unlisted:
                menus[command.menu].addAction(self[command.name])
        return menus
