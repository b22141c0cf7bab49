"""Base classes of both modules' panels: the shared context, collapsible sections, and the panel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import ctk
import qt
import slicer
import vtk
from slicer.i18n import tr as _

from ..mrml import markups, segments, views
from ..mrml.nodes import Node
from ..mrml.tasks import ProgressGenerator
from .controls import Button, Widget, createSingleShotTimer
from .dialogs import Dialogs
from .shortcuts import Shortcuts
from .tabGroup import TabGroup
from .taskRunner import StatusBar, TaskRunner

_BUSY_REFRESH_MS = 250


class BaseContext[Logic, Parameters]:
    """The `logic`, the module `parameters`, the task runner and the dialogs of one panel.

    `scheduleRefresh` updates the panel in the next iteration of the event loop.
    """

    def __init__(
        self, logic: Logic, parameters: Parameters, scheduleRefresh: Callable[[], object]
    ) -> None:
        self.logic, self.parameters, self.scheduleRefresh = logic, parameters, scheduleRefresh
        self.dialogs = Dialogs()
        self.sections: Sequence[BaseSection[Logic, Parameters]] = ()
        self.tabGroups: Sequence[TabGroup] = ()
        self.shortcuts = Shortcuts()
        self.isSceneLoading = False
        """True from the start of a scene load to the next refresh, while selectors auto-select."""
        self.taskRunner = TaskRunner(lambda: self.dialogs, scheduleRefresh)

    def isSectionShown(self, section: BaseSection[Logic, Parameters]) -> bool:
        """Return whether `section` is expanded, and on the current tab."""
        if section.isCollapsible and section.widget.collapsed:
            return False
        return not any(group.hidesWidget(section.widget) for group in self.tabGroups)

    def revealSection(self, section: BaseSection[Logic, Parameters]) -> None:
        """Switch to the tab of `section`, and expand it."""
        for group in self.tabGroups:
            group.revealWidget(section.widget)
        if section.isCollapsible:
            section.widget.collapsed = False


class BaseSection[Logic, Parameters]:
    """A form with a `title` and a status bar. `name` prefixes their object names.

    Given its initial state `collapsed`, it has a header that collapses it; otherwise it is compact.
    Subclasses implement `buildForm` and `updateWidgets`.
    """

    isAlwaysUpdated = False
    """Whether it is refreshed even while it is hidden, as its keyboard shortcuts need."""

    def __init__(
        self,
        context: BaseContext[Logic, Parameters],
        name: str,
        title: str,
        *,
        collapsed: bool | None = None,
    ) -> None:
        self.context, self.logic, self.parameters = context, context.logic, context.parameters
        self.title, self.isCollapsible = title, collapsed is not None
        self.widget = ctk.ctkCollapsibleButton() if self.isCollapsible else qt.QWidget()
        self.widget.objectName = f"{name}Section"
        self.form = qt.QFormLayout(self.widget)
        self.statusBar = StatusBar(name, context.taskRunner.cancelTask)
        self.buildForm(self.form)
        self.form.addRow(self.statusBar.widget)
        if self.isCollapsible:
            self.widget.text, self.widget.collapsed = title, collapsed
            self.widget.connect("contentsCollapsed(bool)", lambda _state: context.scheduleRefresh())
        else:
            self.form.setContentsMargins(0, 0, 0, 0)
            self.form.setVerticalSpacing(3)

    def buildForm(self, form: Widget) -> None:
        """Create the section's widgets, and add them to the `QFormLayout` `form`."""
        raise NotImplementedError

    def updateWidgets(self) -> None:
        """Update the widgets from the scene and the parameters."""
        raise NotImplementedError

    @property
    def busyReason(self) -> str:
        """The reason for `Button.updateEnabled` while a task runs; otherwise empty."""
        isBusy = self.context.taskRunner.isBusy
        return _("Wait for the running work, or cancel it.") if isBusy else ""

    def createButton(
        self,
        name: str,
        text: str,
        toolTip: str,
        action: Callable[[], str | None],
        *,
        isCheckBox: bool = False,
    ) -> Button:
        """Return a button with the object `name`, `text` and `toolTip` that calls `action`.

        The message that `action` returns, or its error, appears in this section's status bar.
        With `isCheckBox`, it is a check box.
        """

        def handleClick() -> None:
            self.statusBar.setMessage("")
            self.runWithErrorDisplay(action)
            self.context.scheduleRefresh()

        return Button(name, text, toolTip, handleClick, isCheckBox=isCheckBox)

    def runWithErrorDisplay(self, action: Callable[[], str | None]) -> None:
        """Call `action` now, and show its message or its error in this section's status bar."""
        self.context.taskRunner.runWithErrorDisplay(action, self.statusBar)

    def startTask[T](self, steps: ProgressGenerator[T], onFinished: Callable[[T], str]) -> None:
        """Run `steps` from the event loop. `onFinished` maps the result to a status message."""
        self.context.taskRunner.startTask(steps, self.statusBar, onFinished)


class BasePanel[Logic, Parameters](slicer.util.VTKObservationMixin):
    """Observes the scene and refreshes the sections, which cache no scene state."""

    def __init__(self, logic: Logic, parameters: Parameters) -> None:
        super().__init__()
        self.isEntered = False
        self.context = BaseContext(logic, parameters, self.scheduleRefresh)
        self._refreshTimer = createSingleShotTimer(self.refreshSections)
        self._renderPause, self._wasBusy = ExitStack(), False
        self._renderTimer = createSingleShotTimer(self._renderPause.close)

    @property
    def sections(self) -> Sequence[BaseSection[Logic, Parameters]]:
        return self.context.sections

    def installSections(
        self,
        layout: Widget,
        sections: Sequence[BaseSection[Logic, Parameters]],
        containers: Sequence[Widget] = (),
    ) -> None:
        """Add `sections` to the module's `layout`, start observing the scene, and enter.

        If the sections are already inside `containers`, those are added instead.
        """
        self.context.sections = sections
        for widget in containers or [section.widget for section in sections]:
            layout.addWidget(widget)
        layout.addStretch(1)
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self.handleSceneClosing)
        self.addObserver(scene, scene.StartBatchProcessEvent, self._handleSceneLoading)
        self.addObserver(scene, scene.NodeAddedEvent, self._dispatchNodeAdded)
        for event in (scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            self.addObserver(scene, event, self.scheduleRefresh)
        self.addObserver(
            markups.getInteractionNode(), vtk.vtkCommand.ModifiedEvent, self.scheduleRefresh
        )
        self.enter()

    def updateParameters(self) -> None:
        """Update the parameters from the scene, before the sections read them."""

    def handleNodeAdded(self, node: Node) -> None:
        """Record the new `node`. The scene is being modified, so an override must not change it."""

    def getPlacementNodes(self) -> Sequence[Node | None]:
        """Return the markups nodes for which this panel can activate place mode."""
        return ()

    def enter(self) -> None:
        """Refresh now, and from now on whenever the scene changes."""
        self.isEntered = True
        self.refreshSections()

    def exit(self) -> None:
        """Stop refreshing, and end place mode so that clicks in another module add no points."""
        self.isEntered = False
        self.stopPlacing()

    def stopPlacing(self) -> None:
        """End place mode, if this panel started it."""
        for node in self.getPlacementNodes():
            markups.stopPlacing(node)

    def cleanup(self) -> None:
        """Cancel the running task, remove the observers and stop the timers."""
        self.context.taskRunner.cancelTask()
        self.removeObservers()
        self.isEntered = False
        self._refreshTimer.stop()
        self._renderPause.close()

    def refreshSections(self) -> None:
        """Update the parameters and every section that is shown, except during batch processing."""
        if slicer.mrmlScene.IsBatchProcessing():
            return
        self.sections[0].runWithErrorDisplay(self.updateParameters)
        for section in self.sections:
            if section.isAlwaysUpdated or self.context.isSectionShown(section):
                section.runWithErrorDisplay(section.updateWidgets)
        self._observeSegmentations()
        self.context.isSceneLoading = False
        self.context.taskRunner.deferTimeSlice()

    def scheduleRefresh(self, *_: object) -> None:
        """Refresh once in the next iteration of the event loop, if the module is entered.

        During a task, whose steps each change the scene, refreshes are `_BUSY_REFRESH_MS` apart.
        """
        isBusy, timer = self.context.taskRunner.isBusy, self._refreshTimer
        if self.isEntered and not (isBusy and timer.active):
            timer.start(_BUSY_REFRESH_MS if isBusy and self._wasBusy else 0)
        self._wasBusy = isBusy

    def deferRendering(self) -> None:
        """Render in the next iteration of the event loop, so that one mouse event renders once."""
        self._renderPause.enter_context(views.pauseRendering())
        self._renderTimer.start(0)

    @property
    def isIdle(self) -> bool:
        """Whether no task and no refresh is pending."""
        return not self.context.taskRunner.isBusy and not self._refreshTimer.active

    def handleSegmentationModified(self, *_: object) -> None:
        """Schedule a refresh after any change to a segmentation node or its segments."""
        self.scheduleRefresh()

    def handleSceneClosing(self, *_: object) -> None:
        """Cancel the running task, and clear every section's message."""
        self.context.taskRunner.cancelTask()
        for section in self.sections:
            section.statusBar.setMessage("")

    def _observeSegmentations(self) -> None:
        """Segments can be edited or renamed from the console while the panel shows them."""
        self.removeObservers(self.handleSegmentationModified)
        for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
            for event in segments.SEGMENTATION_EVENTS:
                self.addObserver(node, event, self.handleSegmentationModified)

    def _handleSceneLoading(self, *_: object) -> None:
        self.context.isSceneLoading = True

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _dispatchNodeAdded(self, _scene: object, _event: object, node: Node) -> None:
        self.handleNodeAdded(node)
        self.scheduleRefresh()


type AnySection = BaseSection[Any, Any]
type AnyPanel = BasePanel[Any, Any]
