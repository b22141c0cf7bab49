"""Aids to reading one result: its table, its uncertainty, left against right, and the long axis."""

from __future__ import annotations

import numpy as np
import slicer
from numpy.typing import ArrayLike

from waveletshape.core.arrays import Array
from waveletshape.core.errors import InputError
from waveletshape.io.validation import Record
from waveletshape.workflows.case_reading import compute_long_axis_rotation, compute_side_difference
from waveletshape.workflows.correct import as_points

from ..mrml import markups, views
from ..mrml.nodes import Node
from ..mrml.surfaces import MARKER_ROLE
from ..mrml.transforms import applyAffine
from .correcting import applyPendingEdits
from .result import Result, ResultSide
from .resultParts import ensurePartsNode
from .resultTable import buildTableRows
from .surfacePreviews import showCalibratedUncertainty, showSurfaceMaps

SIDE_DIFFERENCE_TITLE = "This side minus the other (mm)"
_SIDE_DIFFERENCE_LIMIT_MM = 3
_MARKER_COLOR = (1, 1, 1)


class ReadingLogic:
    """The actions that show or export a result without changing it.

    Their `structure` is a name in the result, by default its first.
    """

    def getTable(self, result: Result) -> list[Record]:
        """Return a row for each structure and side of `result`, as the panel exports them."""
        applyPendingEdits(result)
        return buildTableRows(result)

    def splitParts(self, result: Result) -> Node:
        """Return the segmentation of the subregions of `result`, which follows its corrections."""
        applyPendingEdits(result)
        return ensurePartsNode(result)

    def showUncertainty(self, result: Result, structure: str | None = None) -> None:
        """Colour both sides of `structure` in `result` by their deviation, with its 90% band."""
        showCalibratedUncertainty([side.modelNode for side in _selectSides(result, structure)])

    def showLeastCertain(
        self, result: Result, besides: ArrayLike = (), structure: str | None = None
    ) -> Array:
        """Mark the least certain world point (3,) of `result`, centre the views, and return it.

        Its boundary points count as checked, and so do the world points `besides` (n, 3). Without
        a `structure`, all are searched.
        """
        applyPendingEdits(result)
        candidates, checkedPoints = [], result.fromWorld(as_points(besides))
        for side in _selectSides(result, structure) if structure else result.segmentedSides:
            if uncertainty := side.getSurface().getCalibratedUncertainty():
                point, deviation = uncertainty.condition_on_points(
                    checkedPoints
                ).least_certain_point
                candidates.append((deviation, point, side))
        if not candidates:
            raise InputError(
                f"{result.segmentationNode.GetName()} has no surface with an uncertainty: "
                "segment the scan again."
            )
        _, point, side = max(candidates, key=lambda candidate: candidate[0])
        if not side.modelNode.GetDisplayVisibility():
            result.showInViews(side.structureId)
        _markPoint(side, point, "least certain")
        views.centreViewsOn(worldPoint := result.toWorld(point[None])[0])
        return worldPoint

    def showSideDifference(self, result: Result, structure: str | None = None) -> Array:
        """Colour both sides of `structure` in `result` by how far each lies outside the other.

        Returns those distances (V,) in mm for the right side; the left has their negatives.
        """
        sides = {side.side: side for side in _selectSides(result, structure)}
        if sides.keys() != {"left", "right"}:
            name = next(iter(sides.values())).structure
            raise InputError(f"The {name} has no two sides to compare: choose a paired structure.")
        left, right = sides["left"], sides["right"]
        values = compute_side_difference(left.shape, right.shape) * np.cbrt(result.volumeScale)
        valuesByNode = {left.modelNode: -values, right.modelNode: values}
        showSurfaceMaps(valuesByNode, SIDE_DIFFERENCE_TITLE, _SIDE_DIFFERENCE_LIMIT_MM)
        return values

    def alignViews(self, result: Result, structure: str | None = None) -> None:
        """Turn the slice views perpendicular and parallel to the long axis of `structure`.

        It is a name in `result`.
        """
        sides = _selectSides(result, structure)
        pointSets = [side.getSurface().getWorldPoints() for side in sides]
        weights = [side.shape.area_weights for side in sides]
        views.rotateSlices(compute_long_axis_rotation(pointSets, weights))
        views.fitViewsTo(pointSets)


def _selectSides(result: Result, structure: str | None) -> list[ResultSide]:
    applyPendingEdits(result)
    sides = result.segmentedSides
    name = structure or next((side.structure for side in sides), "structure")
    if not (sides := [side for side in sides if side.structure == name]):
        raise InputError(
            f"{result.segmentationNode.GetName()} has no surface of the {name}: choose another "
            "structure, or segment the scan again."
        )
    return sides


def _markPoint(side: ResultSide, point: Array, label: str) -> None:
    """Replace the result's marker by one at `point` (3,), in the frame of the shape of `side`."""
    for modelNode in side.result.modelNodes:
        if marker := modelNode.GetNodeReference(MARKER_ROLE):
            slicer.mrmlScene.RemoveNode(marker)
    name = f"{side.modelNode.GetName()} {label}"
    marker = markups.addMarker(name, label, _MARKER_COLOR, side.modelNode)
    marker.SetNthControlPointPosition(0, *applyAffine(side.result.shapeToScan, point))
    side.modelNode.SetNodeReferenceID(MARKER_ROLE, marker.GetID())
