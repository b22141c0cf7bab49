"""A GUI test driver: it finds a panel's widgets by object name, and responds to its dialogs."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import slicer

from ..widgets.base import AnyPanel, AnySection
from ..widgets.controls import Widget
from ..widgets.dialogs import Dialogs

_TIMEOUT_SECONDS = 300


class ScriptedDialogs(Dialogs):
    """Opens no dialog: each method returns the next of `responses`."""

    def __init__(self) -> None:
        self.responses: list[object] = []

    def getOpenFileName(self, title: str, nameFilter: str) -> str:
        """Return the next response, ignoring `title` and `nameFilter`."""
        return str(self.responses.pop(0))

    def getSaveFileName(self, title: str, defaultName: str, nameFilter: str) -> str:
        """Return the next response, ignoring `title`, `defaultName` and `nameFilter`."""
        return str(self.responses.pop(0))

    def getExistingDirectory(self, title: str) -> str:
        """Return the next response, ignoring `title`."""
        return str(self.responses.pop(0))

    def confirmAction(self, question: str) -> bool:
        """Return the next response, ignoring `question`."""
        return bool(self.responses.pop(0))

    def installPackage(self, requirement: str) -> bool:
        """Return the next response, and do not install `requirement`."""
        return bool(self.responses.pop(0))


class Driver:
    """Operates `panel`; `driver[name]` is a widget. `directory` is for temporary files.

    Looking a widget up switches to its tab and expands its section, as its user would have to.
    """

    def __init__(self, panel: AnyPanel, directory: Path) -> None:
        self.panel, self.logic, self.directory = panel, panel.context.logic, directory
        self.dialogs = ScriptedDialogs()
        self._widgets: dict[str, tuple[Widget, AnySection]] = {}

    def __getitem__(self, name: str) -> Widget:
        if name not in self._widgets:  # a section may have added widgets since the last lookup
            self._widgets = {
                widget.objectName: (widget, section)
                for section in self.panel.sections
                for widget in _iterDescendants(section.widget)
            }
        widget, section = self._widgets[name]
        if not self.panel.context.isSectionShown(section):
            self.panel.context.revealSection(section)
            self.panel.refreshSections()
        return widget

    @contextmanager
    def protectUserFiles(self) -> Iterator[None]:
        """Redirect the module's persistent files while a scenario runs; subclasses override it."""
        yield

    def clickButton(self, name: str, *responses: object, wait: bool = True) -> None:
        """Click the button `name`, and give its dialogs `responses`.

        With `wait`, return only when the panel is idle again.
        """
        assert self[name].enabled, f"The button {name} is disabled: {self[name].toolTip}"
        self.dialogs.responses = list(responses)
        self[name].click()
        if wait:
            self.waitUntilIdle()

    def pressKey(self, key: str) -> None:
        """Activate the panel's shortcut `key`, and wait until the panel is idle."""
        shortcut = self.panel.context.shortcuts.shortcutsByKey[key]
        assert shortcut.enabled, f"The key {key} is disabled."
        shortcut.activated()
        self.waitUntilIdle()

    def selectItem(self, name: str, text: str) -> None:
        """Select the item `text` in the combo box `name`, and wait until the panel is idle."""
        index = self[name].findText(text)
        assert index >= 0, f"The combo box {name} has no item {text!r}."
        self[name].currentIndex = index
        self.waitUntilIdle()

    def clearScene(self) -> None:
        """Close the scene, and wait until the panel is idle."""
        _clearScene()
        self.waitUntilIdle()

    def reloadScene(self) -> None:
        """Save the scene, close it and load it again."""
        assert slicer.mrmlScene.WriteToMRB(path := str(self.directory / "scene.mrb"))
        self.clearScene()
        assert slicer.mrmlScene.ReadFromMRB(path, True)
        self.waitUntilIdle()

    def waitUntilIdle(self) -> None:
        """Process events until no task and no refresh is pending."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        slicer.app.processEvents()
        while not self.panel.isIdle:
            assert time.monotonic() < deadline, f"The panel is not idle after {_TIMEOUT_SECONDS} s."
            slicer.app.processEvents()


@contextmanager
def drivePanel[D: Driver](moduleWidget: Widget, driverClass: type[D]) -> Iterator[D]:
    """Yield a `driverClass` instance for the panel of `moduleWidget`, with an empty scene.

    Dialogs are scripted. They, and which sections are collapsed, are restored on exit.
    """
    panel: AnyPanel = moduleWidget.panel
    originalDialogs, wasEntered = panel.context.dialogs, panel.isEntered
    collapsedStates = {s: s.widget.collapsed for s in panel.sections if s.isCollapsible}
    with (
        tempfile.TemporaryDirectory() as directory,
        (driver := driverClass(panel, Path(directory))).protectUserFiles(),
    ):
        try:
            _clearScene()
            panel.context.dialogs = driver.dialogs
            panel.enter()
            driver.waitUntilIdle()
            yield driver
        finally:
            _clearScene()
            panel.context.dialogs = originalDialogs
            for section, wasCollapsed in collapsedStates.items():
                section.widget.collapsed = wasCollapsed
            panel.context.revealSection(panel.sections[0])
            if not wasEntered:
                panel.exit()
    panel.scheduleRefresh()
    driver.waitUntilIdle()


def _clearScene() -> None:
    # Slicer 5.12 itself logs an error when any scene with two segmentations is closed.
    for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode")[1:]:
        slicer.mrmlScene.RemoveNode(node)
    slicer.mrmlScene.Clear(0)


def _iterDescendants(widget: Widget) -> Iterator[Widget]:
    yield widget
    for child in widget.children():
        yield from _iterDescendants(child)
