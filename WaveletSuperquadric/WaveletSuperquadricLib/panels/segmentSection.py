"""The section that selects a scan and a model, and segments."""

import slicer
from slicer.i18n import tr as _

from waveletshape.core import defaults

from ..logic.result import Result
from ..logic.resultDisplay import isScanDisplayed
from ..mrml import markups, views
from ..mrml.nodes import Node, isInScene
from ..mrml.transforms import transformPoints
from ..mrml.volumes import getDisplayedScan, isScan, loadSampleHead
from ..widgets.controls import Widget, createNodeSelector, createRow
from .qualityText import needsAttention
from .section import Context, ModelSelector, Section

_SEED_COLOR = (0.4, 1, 0.4)
_HIPPOCAMPUS_MODEL = "hippocampus"


class SegmentSection(Section):
    def __init__(self, context: Context) -> None:
        self._requestedScan: Node | None = None
        self._unfinishedScan: Node | None = None
        super().__init__(context, "segment", _("Segment"))

    def buildForm(self, form: Widget) -> None:
        """Add the scan and model selectors and the buttons to `form`."""
        toolTip = _("The MRI to segment. The panel follows the scan that the views show.")
        self._scanSelector = createNodeSelector(
            "scan", toolTip, ["vtkMRMLScalarVolumeNode"], self._handleScanSelected
        )
        self._scanSelector.noneDisplay = _("Load a scan first")
        self._scanSelector.blockSignals(True)
        self._scanSelector.setMRMLScene(slicer.mrmlScene)
        self._scanSelector.blockSignals(False)
        toolTip = _("No scan at hand? Try the sample head that comes with the extension.")
        self._sampleButton = self.createButton(
            "sample", _("Load sample"), toolTip, self._loadSample
        )
        self._modelSelector = ModelSelector("model", self)
        toolTip = _("Find the structure in the scan, on both sides.")
        self._segmentButton = self.createButton("segment", _("Segment"), toolTip, self._segmentScan)
        toolTip = _("Optional: if the structure is not found, click inside it, then press Segment.")
        self._seedButton = self.createButton("point", "", toolTip, self._toggleSeedPoint)
        self._seedButton.widget.checkable = True
        form.addRow(_("Scan:"), createRow(self._scanSelector, self._sampleButton))
        modelRow = createRow(self._modelSelector.widget, self._segmentButton, self._seedButton)
        for index in range(2):
            modelRow.setStretch(index, 1)
        form.addRow(_("Model:"), modelRow)
        toolTip = _("Segment again with the model for any contrast, thick slices and tilted heads.")
        self._brainButton = self.createButton(
            "tryBrain", _("Try the brain model"), toolTip, self._segmentWithBrainModel
        )
        form.addRow(self._brainButton.widget)

    def updateWidgets(self) -> None:
        """Show the selected scan and model, and the state of the seed point."""
        scan, seedNode = self.parameters.scan, self.parameters.getNode("Point")
        self._scanSelector.blockSignals(True)
        self._scanSelector.setCurrentNode(scan)
        self._scanSelector.blockSignals(False)
        self._sampleButton.widget.visible = not scan
        self._modelSelector.updateWidgets()
        self._segmentButton.updateEnabled(self.noScanReason, self.busyReason)
        self._seedButton.updateEnabled(self.noScanReason, self.busyReason)
        self._brainButton.widget.visible = self._needsBrainModel()
        self._brainButton.updateEnabled(self.busyReason)
        hasSeed = bool(seedNode and len(markups.getDefinedPoints(seedNode)))
        self._seedButton.widget.checked = markups.isPlacing(seedNode)
        self._seedButton.widget.text = _("Remove point") if hasSeed else _("Point...")

    def requestScan(self, volumeNode: Node | None) -> None:
        """Select `volumeNode` at the next refresh, since the scene may be changing now."""
        if volumeNode and not slicer.mrmlScene.IsBatchProcessing():
            self._requestedScan = volumeNode
        self.context.scheduleRefresh()

    def updateSelectedScan(self) -> None:
        """Select and show the requested scan, or else follow the scan that the views show."""
        previousScan, requestedScan = self.parameters.scan, self._requestedScan
        self._requestedScan = None
        scan = requestedScan if isInScene(requestedScan) else self._findScanOnScreen()
        if scan == previousScan:
            return
        self._removeSeedPoint()  # it belongs to the previous scan
        self.parameters.setNode("Scan", scan)
        result = self.parameters.result
        if scan != requestedScan and scan in views.listDisplayedVolumes():
            if result:  # the user has arranged the views, so they stay as they are
                result.setVisible(True)
        elif scan and (previousScan or Result.listAll()):
            self.logic.show(result or scan)

    def _findScanOnScreen(self) -> Node | None:
        scan, displayedNodes = self.parameters.scan, views.listDisplayedVolumes()
        isShown = scan in displayedNodes or (self.parameters.result and isScanDisplayed(scan))
        if scan and (isShown or not any(map(isScan, displayedNodes))):
            return scan
        return getDisplayedScan()

    def _handleScanSelected(self) -> None:
        if not self.context.isSceneLoading:
            self.requestScan(self._scanSelector.currentNode())

    def _loadSample(self) -> None:
        loadSampleHead()

    def _toggleSeedPoint(self) -> None:
        seedNode = self.parameters.getNode("Point")
        wasActive = seedNode and (
            markups.isPlacing(seedNode) or len(markups.getDefinedPoints(seedNode))
        )
        self._removeSeedPoint()
        if not wasActive:
            name = _("Point in the structure")
            seedNode = markups.addPointList(name, _SEED_COLOR, self.parameters.scan)
            seedNode.SetMaximumNumberOfControlPoints(1)
            self.parameters.setNode("Point", seedNode)
            markups.startPlacing(seedNode, several=False)

    def _removeSeedPoint(self) -> None:
        if seedNode := self.parameters.getNode("Point"):
            markups.stopPlacing(seedNode)
            slicer.mrmlScene.RemoveNode(seedNode)

    def _needsBrainModel(self) -> bool:
        """Return whether the hippocampus model gave no result, or a doubtful one, for this scan."""
        scan, result = self.parameters.scan, self.parameters.result
        if not scan or self.busyReason:
            return False
        isHippocampus = result and result.modelName == _HIPPOCAMPUS_MODEL
        isDoubtful = result and isHippocampus and any(map(needsAttention, result.sides))
        return scan == self._unfinishedScan or bool(isDoubtful)

    def _segmentWithBrainModel(self) -> None:
        self._removeSeedPoint()
        self._segmentScan(defaults.BRAIN_MODEL)

    def _segmentScan(self, modelName: str = "") -> None:
        seedPoint, scan, modelName = None, self.parameters.scan, modelName or self.modelName
        if seedNode := self.parameters.getNode("Point"):
            markups.stopPlacing(seedNode)
            worldPoints = transformPoints(markups.getDefinedPoints(seedNode), seedNode, None)
            seedPoint = next(iter(worldPoints), None)
        self._unfinishedScan = scan if modelName == _HIPPOCAMPUS_MODEL else None
        steps = self.logic.segment.steps(scan, modelName, seedPoint, "both")
        self.startTask(steps, self._selectResult)

    def _selectResult(self, result: Result) -> str:
        self._unfinishedScan = None
        self._removeSeedPoint()
        self.parameters.setNode("Scan", result.volumeNode)
        self.parameters.setNode("Result", result.segmentationNode)
        return ""
