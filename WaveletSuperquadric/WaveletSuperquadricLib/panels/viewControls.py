"""The row of controls that choose how the current result is displayed."""

import numpy as np
from slicer.i18n import tr as _

from ..logic.reading import SIDE_DIFFERENCE_TITLE
from ..logic.result import Result, ResultSide
from ..mrml import markups, views
from ..mrml.nodes import readText, removeWithFolder
from ..widgets.controls import createRow
from .section import Section


class ViewControls:
    """Check boxes and buttons in `section`. They apply to the structure selected in the table."""

    def __init__(self, section: Section) -> None:
        self._section, self._logic = section, section.logic
        self._wasPlacing = False
        self._outlines = section.createButton(
            "showOutlines",
            _("Outlines (H)"),
            _("Hide the outlines to see the scan under them. The key H does the same."),
            self._toggleOutlines,
            isCheckBox=True,
        )
        self._uncertainty = section.createButton(
            "showUncertainty",
            _("Uncertainty"),
            _(
                "Colour the surface by how sure each place is, draw the band that should hold the "
                "true boundary nine times in ten, and mark the least certain place."
            ),
            self._toggleUncertainty,
            isCheckBox=True,
        )
        self._parts = section.createButton(
            "splitParts",
            _("Parts"),
            _("Show a segment for each part. They follow every correction."),
            self._toggleParts,
            isCheckBox=True,
        )
        toolTip = _("Turn the views perpendicular to the long axis of the selected structure.")
        self._axis = section.createButton("longAxis", _("Long axis"), toolTip, self._toggleAxis)
        toolTip = _("Map in 3D where each side is thinner (blue) or thicker (red) than the other.")
        self._difference = section.createButton(
            "sideDifference", _("Left vs right"), toolTip, self._toggleDifference
        )
        self._axis.widget.checkable = self._difference.widget.checkable = True
        section.context.shortcuts.addKey("H", self._outlines.click)
        buttons = self._outlines, self._uncertainty, self._parts, self._axis, self._difference
        self.layout = createRow(*buttons, isCompact=True)

    def updateWidgets(self) -> None:
        """Show what is displayed, and redraw the uncertainty if a correction has removed it."""
        result, sides = self._section.parameters.result, self._sides
        reason = not sides and _("Segment a scan first.")
        hasParts = any(side.subregions for side in result.segmentedSides) if result else False
        for button in (self._outlines, self._uncertainty, self._axis):
            button.updateEnabled(reason)
        self._parts.updateEnabled(reason, not hasParts and _("This model has no parts."))
        self._difference.updateEnabled(reason, len(sides) < 2 and _("It needs both sides."))
        self._outlines.widget.checked = bool(result and result.visible)
        self._parts.widget.checked = bool(result and result.partsNode)
        self._difference.widget.checked = self._isDifferenceShown
        if result and self._uncertainty.widget.checked and not self._section.parameters.isDragging:
            self._updateUncertainty(result)

    def handleResultChanged(self) -> None:
        """End the uncertainty display, and turn aligned views to the new result."""
        self._uncertainty.widget.checked = False
        if self._axis.widget.checked:
            self._axis.widget.checked = bool(self._sides)
            self._toggleAxis()

    @property
    def structureName(self) -> str | None:
        """The selected structure, or else the first that has a surface."""
        result, name = self._section.parameters.result, self._section.parameters.structureName
        names = [side.structure for side in result.segmentedSides] if result else []
        return name if name in names else next(iter(names), None)

    @property
    def _sides(self) -> list[ResultSide]:
        result, name = self._section.parameters.result, self.structureName
        return [side for side in result.segmentedSides if side.structure == name] if result else []

    @property
    def _isDifferenceShown(self) -> bool:
        mapNodes = filter(None, (side.modelNode.GetNodeReference("map") for side in self._sides))
        return any(
            node.GetDisplayNode().GetVisibility()
            and readText(node, "Title") == SIDE_DIFFERENCE_TITLE
            for node in mapNodes
        )

    def _updateUncertainty(self, result: Result) -> None:
        shownSides = [side for side in self._sides if side.modelNode.GetDisplayVisibility()]
        mapNodes = [side.modelNode.GetNodeReference("uncertainty") for side in shownSides]
        if not all(mapNodes):
            for side in set(result.segmentedSides).difference(shownSides):
                side.getSurface().removePreviewNodes()
            # After an error it stays unchecked, or every refresh would repeat that.
            self._uncertainty.widget.checked = False
            self._logic.showUncertainty(result, self.structureName)
            self._uncertainty.widget.checked = True
        elif not all(node.GetDisplayNode().GetVisibility() for node in mapNodes):
            self._uncertainty.widget.checked = False  # another map has replaced it

    def _toggleOutlines(self) -> None:
        if not (result := self._section.parameters.result):
            return
        if result.visible:
            self._wasPlacing = markups.isPlacing(result.pointsNode)
        result.setVisible(not result.visible)
        if result.visible and self._wasPlacing and result.pointsNode:
            markups.startPlacing(result.pointsNode, several=True)

    def _toggleUncertainty(self) -> None:
        if result := self._section.parameters.result:
            _removePreviews(result)
            if self._uncertainty.widget.checked:
                self._logic.showLeastCertain(result, structure=self.structureName)

    def _toggleParts(self) -> None:
        if not (result := self._section.parameters.result):
            return
        if result.partsNode:
            self._logic.synchronize()  # so that an edit of the parts is kept
            removeWithFolder([result.partsNode])
        else:
            self._logic.splitParts(result)

    def _toggleAxis(self) -> None:
        if self._axis.widget.checked and (result := self._section.parameters.result):
            self._logic.alignViews(result, self.structureName)
        else:
            views.rotateSlices(np.eye(3))
            views.alignSlicesWithVolumes()

    def _toggleDifference(self) -> None:
        if not (result := self._section.parameters.result):
            return
        wasShown, self._uncertainty.widget.checked = self._isDifferenceShown, False
        _removePreviews(result)
        if not wasShown:
            result.showInViews(self._sides[0].structureId)
            self._logic.showSideDifference(result, self.structureName)


def _removePreviews(result: Result) -> None:
    for side in result.segmentedSides:
        side.getSurface().removePreviewNodes()
