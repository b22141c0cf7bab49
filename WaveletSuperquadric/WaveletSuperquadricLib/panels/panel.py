"""The WaveletSuperquadric panel."""

from collections.abc import Sequence

import slicer
from slicer.i18n import tr as _

from waveletshape.core.errors import WaveletShapeError

from ..logic.corrections import Corrections, observeCorrections
from ..logic.moduleLogic import WaveletSuperquadricLogic
from ..logic.result import Result
from ..logic.resultObserver import getResultObserver
from ..logic.scanParameters import ScanParameters
from ..mrml import markups
from ..mrml.nodes import Node, readText
from ..mrml.volumes import isScan
from ..widgets.base import BasePanel
from ..widgets.controls import Widget, createSingleShotTimer
from ..widgets.tabGroup import TabGroup
from ..widgets.taskRunner import TaskRunner
from . import tabs
from .correctSection import CorrectSection
from .reviewSection import ReviewSection
from .section import findSection, readModelSetting
from .segmentSection import SegmentSection

_REFIT_DELAY_MS = 250  # an effect of Segment Editor may change several segments in turn


class Panel(BasePanel[WaveletSuperquadricLogic, ScanParameters]):
    """Adds the tabs to the module's `layout`, and connects them to `logic`.

    It keeps the scene's results up to date even while another module is active.
    """

    def __init__(self, layout: Widget, logic: WaveletSuperquadricLogic) -> None:
        super().__init__(logic, ScanParameters("WaveletSuperquadric", readModelSetting()))
        context = self.context
        self._pointsObserver = observeCorrections(self._handlePointsModified)
        self._synchronizationTimer = createSingleShotTimer(self._synchronizeResults)
        self._refitTimer = createSingleShotTimer(self._startRefit)
        self._refitRunner = TaskRunner(lambda: context.dialogs, self.scheduleRefresh, isQuiet=True)
        self._selection: tuple[Node | None, Result | None] = None, None
        self._reviewSection = ReviewSection(context)
        patient, tools, cohort, train, shapes = (
            [createSection(context) for createSection in factories]
            for factories in (
                tabs.PATIENT_SECTIONS,
                tabs.PATIENT_TOOLS,
                tabs.COHORT_SECTIONS,
                tabs.TRAIN_SECTIONS,
                tabs.SHAPES_SECTIONS,
            )
        )
        self._scanSections = [*patient, *tools, *train, *shapes]
        self._segmentSection = findSection(patient, SegmentSection)
        self._correctSection = findSection(tools, CorrectSection)
        context.tabGroups = [TabGroup(name, self.scheduleRefresh) for name in ("tabs", "tools")]
        mainTabs, toolTabs = context.tabGroups
        for tool in tools:
            toolTabs.addPage(tool.title, [tool.widget])
        mainTabs.addPage(_("Patient"), [*(section.widget for section in patient), toolTabs.widget])
        for title, page in ((_("Cohort"), cohort), (_("Train"), train), (_("Shapes"), shapes)):
            mainTabs.addPage(title, [section.widget for section in page])
        context.shortcuts.addKey("Esc", self.stopPlacing)
        context.shortcuts.installOn(mainTabs.widget)
        sections = [*self._scanSections, self._reviewSection, *cohort]
        self.installSections(layout, sections, [self._reviewSection.widget, mainTabs.widget])
        getResultObserver().listeners.append(self._scheduleSynchronization)
        self._scheduleSynchronization()

    def updateParameters(self) -> None:
        """Select the scan on screen, and end place mode for all but the current result."""
        parameters = self.context.parameters
        parameters.isDragging = self._pointsObserver.dragging
        if self._synchronizationTimer.active:
            self._synchronizeResults()
        self._segmentSection.updateSelectedScan()
        previous, self._selection = self._selection, (parameters.scan, parameters.result)
        for result in Result.listAll():
            if result != self._selection[1]:
                markups.stopPlacing(result.pointsNode)
        if previous != self._selection:
            for section in self._scanSections:
                if previous[0] != parameters.scan:
                    section.statusBar.setMessage("")
                section.runWithErrorDisplay(section.handleResultChanged)

    def handleNodeAdded(self, node: Node) -> None:
        """Select `node` if it is a scan, since Slicer shows a newly loaded scan in the views."""
        if isScan(node) and not readText(node, "Cohort"):  # a case is shown once it is complete
            self._segmentSection.requestScan(node)

    def getPlacementNodes(self) -> Sequence[Node | None]:
        """Return the seed point's node, and every result's boundary points."""
        seedNode = self.context.parameters.getNode("Point")
        return seedNode, *(result.pointsNode for result in Result.listAll())

    def handleSceneClosing(self, *_arguments: object) -> None:
        """Also store the pending changes to cohort cases."""
        super().handleSceneClosing()
        self._refitRunner.cancelTask()
        self._reviewSection.storePendingChanges()

    @property
    def isIdle(self) -> bool:
        timers = self._synchronizationTimer, self._refitTimer
        isUpdating = self._refitRunner.isBusy or any(timer.active for timer in timers)
        return super().isIdle and not isUpdating and self._reviewSection.isIdle

    def cleanup(self) -> None:
        """Also store pending changes, and stop observing the results."""
        self._refitRunner.cancelTask()
        self._reviewSection.storePendingChanges()
        self._pointsObserver.removeObservers()
        getResultObserver().listeners.remove(self._scheduleSynchronization)
        self._synchronizationTimer.stop()
        self._refitTimer.stop()
        super().cleanup()

    def _scheduleSynchronization(self) -> None:
        if not self._pointsObserver.dragging:
            self._synchronizationTimer.start(0)
            self.scheduleRefresh()

    def _synchronizeResults(self) -> None:
        self._synchronizationTimer.stop()
        if not slicer.mrmlScene.IsBatchProcessing():
            self._correctSection.runWithErrorDisplay(self._updateResults)

    def _updateResults(self) -> None:
        getResultObserver().synchronizeResults()
        self._reviewSection.scheduleStore()
        if any(Corrections(result).hasPendingEdits for result in Result.listAll()):
            self._refitTimer.start(_REFIT_DELAY_MS)

    def _startRefit(self) -> None:
        if not self._refitRunner.isBusy and not slicer.mrmlScene.IsBatchProcessing():
            steps, statusBar = (
                self.context.logic.synchronize.steps(),
                self._correctSection.statusBar,
            )
            self._refitRunner.startTask(steps, statusBar, lambda _result: None)

    def _handlePointsModified(self, error: WaveletShapeError | None) -> None:
        if error:
            self._correctSection.statusBar.setError(str(error))
        self.deferRendering()
        self.scheduleRefresh()
