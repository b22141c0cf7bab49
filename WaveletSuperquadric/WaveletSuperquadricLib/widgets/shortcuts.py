"""Keyboard shortcuts that work in all of Slicer's window, while their panel is on screen."""

import qt

from .controls import Callback, Widget


class Shortcuts:
    """The keys of one panel. A text field that has the focus keeps its own."""

    def __init__(self) -> None:
        self._actionsByKey: dict[str, Callback] = {}
        self.shortcutsByKey: dict[str, Widget] = {}

    def addKey(self, key: str, action: Callback) -> None:
        """Make `key`, such as "Ctrl+Z", call `action` on any tab."""
        self._actionsByKey[key] = action

    def setKeyEnabled(self, key: str, isEnabled: bool) -> None:
        """Capture the installed `key` if `isEnabled`, or else leave it to Slicer's views."""
        self.shortcutsByKey[key].enabled = isEnabled

    def installOn(self, parent: Widget) -> None:
        """Activate the keys whenever the widget `parent` is visible."""
        for key, action in self._actionsByKey.items():
            self.shortcutsByKey[key] = shortcut = qt.QShortcut(parent)
            shortcut.setKey(qt.QKeySequence(key))
            shortcut.setContext(qt.Qt.ApplicationShortcut)
            shortcut.setAutoRepeat(False)  # a held key must not accept one case after another
            shortcut.connect("activated()", action)
