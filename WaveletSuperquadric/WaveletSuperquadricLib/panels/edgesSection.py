"""The section that segments by image edges, with no training, and tracks through scans."""

from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from ..logic.result import Result
from ..mrml import markups
from ..mrml.nodes import Node
from ..mrml.transforms import transformPoints
from ..mrml.volumes import isScan
from ..widgets.controls import ComboBox, Widget, createCheckBox, createNodeSelector, createRow
from .section import Context, Section


class EdgesSection(Section):
    def __init__(self, context: Context) -> None:
        super().__init__(context, "edges", _("New structures and tracking"), collapsed=True)

    def buildForm(self, form: Widget) -> None:
        """Add the data term, the seed node selector and the buttons to `form`."""
        scheduleRefresh = self.context.scheduleRefresh
        self._dataTermComboBox = ComboBox("force", _("What draws the surface."), scheduleRefresh)
        self._dataTermComboBox.setItems(
            {
                "edges": _("Edges, with no training"),
                "prior": _("Edges, with the chosen model's shape"),
                "learned": _("The chosen model"),
            }
        )
        toolTip = _("A box (ROI) around the structure or a point in it, from the Markups toolbar.")
        nodeTypes = ["vtkMRMLMarkupsROINode", "vtkMRMLMarkupsFiducialNode"]
        self._seedSelector = createNodeSelector("edgesStart", toolTip, nodeTypes, scheduleRefresh)
        self._seedSelector.noneEnabled = True
        self._seedSelector.setMRMLScene(slicer.mrmlScene)
        toolTip = _("Show the surface as it evolves.")
        self._watchCheckBox = createCheckBox("edgesWatch", _("Watch"), toolTip)
        toolTip = _("Segment the chosen scan. Then correct the result, accept it and train.")
        self._segmentButton = self.createButton("edgesFind", _("Find"), toolTip, self._segmentScan)
        toolTip = _(
            "Segment the chosen scan and those loaded after it, each starting from the last."
        )
        self._trackButton = self.createButton("track", _("Track"), toolTip, self._trackStructure)
        form.addRow(_("Follow:"), self._dataTermComboBox.widget)
        form.addRow(_("Start from:"), self._seedSelector)
        form.addRow(createRow(self._segmentButton, self._trackButton, self._watchCheckBox))

    def updateWidgets(self) -> None:
        """Enable the buttons if the scans and the seed node that they need exist."""
        needsSeed = not self._usesModel and not self._seedSelector.currentNode()
        reasons = (
            self.noScanReason,
            needsSeed and _("Place a box or a point, and choose it here first."),
        )
        self._segmentButton.updateEnabled(*reasons, self.busyReason)
        self._trackButton.updateEnabled(
            *reasons,
            len(self._listFrames()) < 2 and _("Load the later scans and choose the first."),
            self.busyReason,
        )

    @property
    def _usesModel(self) -> bool:
        return self._dataTermComboBox.currentKey != "edges"

    def _listFrames(self) -> list[Node]:
        """Return the selected scan and those that were loaded after it."""
        scans = list(filter(isScan, slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")))
        return scans[scans.index(self.parameters.scan) :] if self.parameters.scan in scans else []

    def _getOptions(self) -> dict[str, Any]:
        options: dict[str, Any] = {
            "model": self.modelName if self._usesModel else None,
            "edges": self._dataTermComboBox.currentKey != "learned",
            "watch": self._watchCheckBox.checked,
        }
        seedNode = self._seedSelector.currentNode()
        if seedNode and not self._usesModel and seedNode.IsA("vtkMRMLMarkupsROINode"):
            seedNode.GetRASBounds(bounds := [0.0] * 6)
            options["box"] = np.reshape(bounds, (3, 2)).T
        elif seedNode:
            worldPoints = transformPoints(markups.getDefinedPoints(seedNode), seedNode, None)
            options["at"] = next(iter(worldPoints), None)
        return options

    def _segmentScan(self) -> None:
        steps = self.logic.segment.steps(self.parameters.scan, **self._getOptions())
        self.startTask(steps, self._selectResult)

    def _trackStructure(self) -> None:
        steps = self.logic.track.steps(self._listFrames(), **self._getOptions())
        self.startTask(steps, self._handleTrackingFinished)

    def _selectResult(self, result: Result) -> str:
        self.parameters.setNode("Result", result.segmentationNode)
        return ""

    def _handleTrackingFinished(self, results: list[Result]) -> str:
        self._selectResult(results[0])
        volumesMl = (
            sum(side.volumeMm3 or 0 for side in result.segmentedSides) / 1000 for result in results
        )
        volumeList = ", ".join(f"{volumeMl:.2f}" for volumeMl in volumesMl)
        return _("Volumes in mL: {volumes}.").format(volumes=volumeList)
