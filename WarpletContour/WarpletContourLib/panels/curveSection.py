"""Selecting a curve, drawing one, or extracting an outline."""

import slicer
from slicer.i18n import tr as _

from WaveletSuperquadricLib.mrml import markups
from WaveletSuperquadricLib.mrml.nodes import Node, isInScene
from WaveletSuperquadricLib.widgets.controls import (
    Button,
    ComboBox,
    Widget,
    createNodeSelector,
    createRow,
)
from WaveletSuperquadricLib.widgets.segmentSelector import SegmentSelector

from ..logic.curves import CLOSED_CURVE_CLASS, CURVE_CLASS, addCurve
from .section import Context, Section


class CurveSection(Section):
    def __init__(self, context: Context) -> None:
        super().__init__(context, "curve", _("Curve"), collapsed=False)

    def buildForm(self, form: Widget) -> None:
        """Add the curve selector, the drawing buttons and the outline controls to `form`."""
        self._requestedNode: Node | None = None
        self._curveSelector = createNodeSelector(
            "curve",
            _("The curve to analyse."),
            [CURVE_CLASS, CLOSED_CURVE_CLASS],
            self._handleCurveSelected,
        )
        self._curveSelector.noneDisplay = _("Draw one, or take an outline")
        self._curveSelector.setMRMLScene(slicer.mrmlScene)
        self._drawButtonByClosed = {
            True: self._createDrawButton("drawClosed", _("Draw a closed curve"), closed=True),
            False: self._createDrawButton("drawOpen", _("Draw an open curve"), closed=False),
        }
        toolTip = _("A segmentation or a surface model to take the outline of.")
        self._sourceSelector = SegmentSelector(
            "outline", toolTip, self.context.scheduleRefresh, ["vtkMRMLModelNode"]
        )
        self._viewComboBox = ComboBox("outlineView", _("The view whose current slice cuts it."))
        self._viewComboBox.setItems(
            {"Red": _("Red view"), "Green": _("Green view"), "Yellow": _("Yellow view")}
        )
        toolTip = _("Create a curve along its outline in that slice.")
        self._outlineButton = self.createButton(
            "outline", _("Take the outline"), toolTip, self._addOutlines
        )
        toolTip = _("Outline both hippocampi of the sample head, and compare them.")
        self._sampleButton = self.createButton(
            "sample", _("Load sample"), toolTip, self._loadSample
        )
        form.addRow(_("Curve:"), createRow(self._curveSelector, self._sampleButton))
        form.addRow(createRow(*self._drawButtonByClosed.values()))
        form.addRow(_("Or cut:"), self._sourceSelector.layout)
        form.addRow(_("in the:"), createRow(self._viewComboBox, self._outlineButton))

    def requestSelection(self, curveNode: Node | None) -> None:
        """Select `curveNode` at the next refresh, since the scene may be being modified now."""
        if curveNode and not slicer.mrmlScene.IsBatchProcessing():
            self._requestedNode = curveNode
        self.context.scheduleRefresh()

    def applySelection(self) -> None:
        """Select the requested curve, if any, and end place mode for the previous one."""
        requestedNode, self._requestedNode = self._requestedNode, None
        previousNode = self.parameters.curveNode
        curveNode = requestedNode if isInScene(requestedNode) else previousNode
        if previousNode and curveNode != previousNode:
            for node in (previousNode, self.parameters.state.pickNode):
                markups.stopPlacing(node)
        self.parameters.selectCurve(curveNode or self._curveSelector.currentNode())

    def updateWidgets(self) -> None:
        """Show the selected curve, its place mode and the sources of outlines."""
        curveNode = self.parameters.curveNode
        self._curveSelector.blockSignals(True)
        self._curveSelector.setCurrentNode(curveNode)
        self._curveSelector.blockSignals(False)
        for closed, button in self._drawButtonByClosed.items():
            button.widget.checked = bool(
                curveNode and markups.isPlacing(curveNode) and curveNode.GetCurveClosed() == closed
            )
        self._sampleButton.widget.visible = not curveNode
        self._sampleButton.updateEnabled(self.busyReason)
        self._sourceSelector.updateWidgets()
        self._outlineButton.updateEnabled(self._sourceSelector.disabledReason)

    def _loadSample(self) -> None:
        self.startTask(self.logic.loadSample.steps(), lambda _curveNodes: "")

    def _handleCurveSelected(self) -> None:
        if not self.context.isSceneLoading:
            self.requestSelection(self._curveSelector.currentNode())

    def _createDrawButton(self, name: str, text: str, *, closed: bool) -> Button:
        def toggleDrawing() -> None:
            if markups.isPlacing(self.parameters.curveNode):
                markups.stopPlacing(self.parameters.curveNode)
            else:
                curveNode = addCurve(_("Curve"), closed)
                self.requestSelection(curveNode)
                markups.startPlacing(curveNode, several=True)

        toolTip = _("Click along the contour in one slice. Press again, or right-click, to finish.")
        button = self.createButton(name, text, toolTip, toggleDrawing)
        button.widget.checkable = True
        return button

    def _addOutlines(self) -> str:
        source, viewName = self._sourceSelector, self._viewComboBox.currentKey
        curveNodes = self.logic.outline(source.node, source.segmentId, viewName)
        self.requestSelection(curveNodes[0])
        text = _("The outline has {count} components, and each is a curve now.")
        return text.format(count=len(curveNodes)) if len(curveNodes) > 1 else ""
