"""The panel's parameters, and the shared base classes specialised for this module."""

import slicer
from slicer.i18n import tr as _

from waveletshape.core.errors import InputError
from WaveletSuperquadricLib.mrml import markups
from WaveletSuperquadricLib.mrml.nodes import Node
from WaveletSuperquadricLib.mrml.parameters import ModuleParameters
from WaveletSuperquadricLib.widgets.base import BaseContext, BaseSection

from ..logic.analysisState import CurveAnalysisState
from ..logic.curveDisplay import DisplayedResult, updateDisplay
from ..logic.curves import CURVE_CLASS
from ..logic.moduleLogic import WarpletContourLogic
from ..logic.ownership import activateCurve

_CURVE_ROLE = "Curve"


class CurveParameters(ModuleParameters):
    """The selected curve, and the `result` or the `errorMessage` of its latest update."""

    result: DisplayedResult | None = None
    errorMessage = ""
    isDragging = False

    @property
    def curveNode(self) -> Node | None:
        return self.getNode(_CURVE_ROLE)

    @property
    def state(self) -> CurveAnalysisState:
        return CurveAnalysisState(self.curveNode)

    @property
    def noCurveReason(self) -> str:
        """The reason for `Button.updateEnabled` while no curve is selected; otherwise empty."""
        return "" if self.curveNode else _("Draw or choose a curve first.")

    @property
    def noResultReason(self) -> str:
        """The reason for `Button.updateEnabled` while there is no result; otherwise empty."""
        return "" if self.result else self.noCurveReason or _("Fix the error shown above first.")

    def selectCurve(self, curveNode: Node | None) -> None:
        """Make `curveNode` the curve that the panel analyses."""
        self.setNode(_CURVE_ROLE, curveNode)

    def listOtherCurves(self) -> list[Node]:
        """Return the scene's other curves that have at least three control points."""
        return [
            node
            for node in slicer.util.getNodesByClass(CURVE_CLASS)
            if node != self.curveNode and node.GetNumberOfControlPoints() > 2
        ]

    def updateResult(self) -> None:
        """Redraw the selected curve's analysis, unless a point is being placed on it."""
        if self.curveNode and markups.hasPreview(self.curveNode):
            return
        self.result, self.errorMessage = None, ""
        if self.curveNode:
            try:
                activateCurve(self.curveNode)
                self.state.storeRecord(self.state.record)  # so that `findAll` includes a new curve
                self.result = updateDisplay(self.state, skipPlots=self.isDragging)
            except InputError as error:
                self.errorMessage = str(error)


type Context = BaseContext[WarpletContourLogic, CurveParameters]
Section = BaseSection[WarpletContourLogic, CurveParameters]  # a `type` alias cannot be a base class
