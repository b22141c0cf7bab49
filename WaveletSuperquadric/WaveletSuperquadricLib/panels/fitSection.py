"""The section that fits a surface to a segment, a model node, points or contours."""

import slicer
from slicer.i18n import tr as _

from waveletshape.core import defaults

from ..mrml.nodes import Node
from ..widgets.controls import ComboBox, Widget, createCheckBox, createRow
from ..widgets.segmentSelector import SegmentSelector
from .section import Context, Section

_WAVELET_NAMES = ("sym4", "sym8", "db4", "db8", "coif3", "haar")


class FitSection(Section):
    def __init__(self, context: Context) -> None:
        super().__init__(context, "fit", _("Fit a smooth surface"), collapsed=False)

    def buildForm(self, form: Widget) -> None:
        """Add the target selector, the fit options and the buttons to `form`."""
        toolTip = _("A segmentation, a surface model, or a list of points on the boundary.")
        nodeTypes = ["vtkMRMLModelNode", "vtkMRMLMarkupsFiducialNode"]
        self._selector = SegmentSelector("fit", toolTip, self.context.scheduleRefresh, nodeTypes)
        toolTip = _("Less detail gives a smoother, simpler surface.")
        self._levelsComboBox = ComboBox("fitDetail", toolTip)
        self._levelsComboBox.setItems(
            {"6": _("Full"), "4": _("Medium"), "2": _("Coarse"), "0": _("Basic shape only")}
        )
        toolTip = _("Let the basic shape curve, like a banana.")
        self._bendingCheckBox = createCheckBox(
            "fitBending", _("Allow bending"), toolTip, checked=True
        )
        toolTip = _("Show the surface as it evolves.")
        self._watchCheckBox = createCheckBox("fitWatch", _("Watch"), toolTip)
        toolTip = _("The building blocks of the detail. Keep the standard unless you study them.")
        self._waveletComboBox = ComboBox("fitWavelet", toolTip)
        self._waveletComboBox.setItems(
            {defaults.WAVELET: _("Standard")} | {name: name for name in _WAVELET_NAMES}
        )
        toolTip = _("Make a new smooth, closed surface that follows it.")
        self._fitButton = self.createButton("fit", _("Fit"), toolTip, self._fitSurface)
        toolTip = _("Make a surface and a segment through all the closed curves that are shown.")
        self._contoursButton = self.createButton(
            "fitContours", _("Join closed curves"), toolTip, self._fitContours
        )
        form.addRow(_("Fit to:"), self._selector.layout)
        form.addRow(_("Detail:"), createRow(self._levelsComboBox, self._bendingCheckBox))
        form.addRow(_("Wavelet:"), self._waveletComboBox.widget)
        form.addRow(createRow(self._fitButton, self._watchCheckBox))
        form.addRow(self._contoursButton.widget)

    def handleResultChanged(self) -> None:
        """Select the new result."""
        if result := self.parameters.result:
            self._selector.selectNode(result.segmentationNode)

    def updateWidgets(self) -> None:
        """Update the selector, and enable each button whose input exists."""
        self._selector.updateWidgets()
        self._fitButton.updateEnabled(self._selector.disabledReason, self.busyReason)
        self._contoursButton.updateEnabled(
            self.noScanReason,
            len(_listVisibleCurves()) < 2 and _("Draw closed curves on two or more slices first."),
            self.busyReason,
        )

    def _fitContours(self) -> None:
        curveNodes = _listVisibleCurves()
        steps = self.logic.fitContours.steps(curveNodes, self.parameters.scan, _("Structure"))
        self.startTask(steps, lambda nodes: self._describeFit(nodes[0]))

    def _fitSurface(self) -> None:
        steps = self.logic.fit.steps(
            self._selector.node,
            self._selector.segmentId,
            levels=int(self._levelsComboBox.currentKey),
            bending=self._bendingCheckBox.checked,
            wavelet=self._waveletComboBox.currentKey,
            watch=self._watchCheckBox.checked,
        )
        self.startTask(steps, self._describeFit)

    def _describeFit(self, modelNode: Node) -> str:
        text = _("Made '{name}': {volume:.2f} mL, {misfit:.2f} mm from the original on average.")
        volumeMl = self.logic.shape(modelNode).volume / 1000
        rmsDistanceMm = self.logic.misfit(modelNode)
        return text.format(name=modelNode.GetName(), volume=volumeMl, misfit=rmsDistanceMm)


def _listVisibleCurves() -> list[Node]:
    return [
        curve
        for curve in slicer.util.getNodesByClass("vtkMRMLMarkupsClosedCurveNode")
        if curve.GetDisplayVisibility() and curve.GetNumberOfControlPoints()
    ]
