"""A node selector with a combo box of the selected node's segments."""

from collections.abc import Sequence

import slicer
from slicer.i18n import tr as _

from ..mrml import segments
from ..mrml.nodes import Node, readText
from .controls import Callback, ComboBox, createNodeSelector, createRow


class SegmentSelector:
    """Selects a segment, or a node of one of `extraNodeTypes`, which have no segments."""

    def __init__(
        self, name: str, toolTip: str, onChanged: Callback, extraNodeTypes: Sequence[str] = ()
    ) -> None:
        nodeTypes = ["vtkMRMLSegmentationNode", *extraNodeTypes]
        self._nodeSelector = createNodeSelector(f"{name}Node", toolTip, nodeTypes, onChanged)
        self._nodeSelector.setMRMLScene(slicer.mrmlScene)
        self._segmentComboBox = ComboBox(f"{name}Segment", _("Which of its segments."), onChanged)
        self._newestNode: Node | None = None
        self.layout = createRow(self._nodeSelector, self._segmentComboBox)
        for index in range(self.layout.count()):
            self.layout.setStretch(index, 1)

    @property
    def node(self) -> Node | None:
        return self._nodeSelector.currentNode()

    @property
    def segmentId(self) -> str | None:
        return self._segmentComboBox.currentKey or None

    @property
    def isSegmentation(self) -> bool:
        return bool(self.node and self.node.IsA("vtkMRMLSegmentationNode"))

    @property
    def disabledReason(self) -> str:
        """The reason for `Button.updateEnabled` while nothing is selected; otherwise empty."""
        if not self.node:
            return _("Draw a segment or load a surface model first.")
        return _("It has no segments.") if self.isSegmentation and not self.segmentId else ""

    def selectNode(self, node: Node) -> None:
        """Select `node`, until a newer segmentation is added."""
        self._nodeSelector.setCurrentNode(node)
        self._newestNode = _findNewestSegmentation()

    def updateWidgets(self) -> None:
        """Hide overlay nodes, select a newly added segmentation, and list the node's segments."""
        displayableNodes = slicer.util.getNodesByClass("vtkMRMLDisplayableNode")
        overlayIds = [node.GetID() for node in displayableNodes if readText(node, "Owned")]
        proxyModel = self._nodeSelector.sortFilterProxyModel()
        if overlayIds != list(proxyModel.hiddenNodeIDs):
            proxyModel.hiddenNodeIDs = overlayIds
        newestNode = _findNewestSegmentation()
        if newestNode and newestNode != self._newestNode:
            self._nodeSelector.setCurrentNode(newestNode)
        self._newestNode = newestNode
        segmentNames = segments.getSegmentNames(self.node) if self.isSegmentation else {}
        self._segmentComboBox.setItems(segmentNames)
        self._segmentComboBox.widget.visible = self.isSegmentation


def _findNewestSegmentation() -> Node | None:
    nodes = reversed(slicer.util.getNodesByClass("vtkMRMLSegmentationNode"))
    # A hidden result may be another patient's.
    return next((n for n in nodes if n.GetDisplayVisibility() or not readText(n, "Result")), None)
