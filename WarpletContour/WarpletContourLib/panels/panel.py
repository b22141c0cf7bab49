"""The WarpletContour panel."""

from collections.abc import Sequence

import slicer

from waveletshape.core.errors import WaveletShapeError
from WaveletSuperquadricLib.mrml.nodes import Node
from WaveletSuperquadricLib.widgets.base import BasePanel
from WaveletSuperquadricLib.widgets.controls import Widget, createSingleShotTimer

from ..logic.curveDisplay import observeCurves
from ..logic.curves import CURVE_CLASS
from ..logic.moduleLogic import WarpletContourLogic
from ..logic.ownership import getOwnersByNode
from .colorSection import ColorSection
from .curveSection import CurveSection
from .figuresSection import FiguresSection
from .groupsSection import GroupsSection
from .methodSection import MethodSection
from .section import CurveParameters
from .shapeSection import ShapeSection
from .surfaceSection import SurfaceSection


class Panel(BasePanel[WarpletContourLogic, CurveParameters]):
    """Adds the module's sections to `layout`, and keeps the overlays of `logic` up to date."""

    def __init__(self, layout: Widget, logic: WarpletContourLogic) -> None:
        super().__init__(logic, CurveParameters("WarpletContour"))
        self._curveSection = CurveSection(self.context)
        self._curveObserver = observeCurves(self._handleCurveUpdated)
        self._overlayTimer = createSingleShotTimer(self._updateOverlays)
        sectionClasses = (
            *(ColorSection, ShapeSection, FiguresSection, MethodSection),
            *(SurfaceSection, GroupsSection),
        )
        otherSections = [sectionClass(self.context) for sectionClass in sectionClasses]
        self.installSections(layout, [self._curveSection, *otherSections])

    def updateParameters(self) -> None:
        """Update the overlays, the selected curve and its result, and observe the owner nodes."""
        self.context.parameters.isDragging = self._curveObserver.dragging
        self.context.logic.followScene()
        self._curveSection.applySelection()
        self.context.parameters.updateResult()
        self.removeObservers(self._handleOwnerModified)
        for owner in set(filter(None, getOwnersByNode().values())):
            events = [owner.TransformModifiedEvent, owner.DisplayModifiedEvent]
            for event in events + ([] if owner.IsA(CURVE_CLASS) else [owner.MeshModifiedEvent]):
                self.addObserver(owner, event, self._handleOwnerModified)

    def handleNodeAdded(self, node: Node) -> None:
        """Select the new `node` at the next refresh, if it is a curve."""
        if node.IsA(CURVE_CLASS):
            self._curveSection.requestSelection(node)

    def getPlacementNodes(self) -> Sequence[Node | None]:
        """Return the selected curve and its picked point's node."""
        parameters = self.context.parameters
        return (parameters.curveNode, parameters.state.pickNode) if parameters.curveNode else ()

    def cleanup(self) -> None:
        """Remove the observers, and stop the timers."""
        self._curveObserver.removeObservers()
        self._overlayTimer.stop()
        super().cleanup()

    def _handleOwnerModified(self, *_: object) -> None:
        self._overlayTimer.start(0)  # unlike a refresh, also while another module is active

    def _updateOverlays(self) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self._curveSection.runWithErrorDisplay(self.context.logic.followScene)

    def _handleCurveUpdated(self, _error: WaveletShapeError | None) -> None:
        self.deferRendering()
        self.scheduleRefresh()  # the refresh displays any error of the selected curve
