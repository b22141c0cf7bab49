"""Computing a curve's selected view, and drawing it as overlays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from warplets.applications.codebook import Codebook, Folds
from warplets.applications.reference_distance import map_reference_distance
from warplets.applications.search import Matches, find_similar
from warplets.applications.segment_windows import ContourMap
from warplets.contour import Contour
from warplets.method.analysis import Analysis
from warplets.reports import colors
from warplets.reports.canvas import compute_oriented_box
from warplets.reports.colors import ColorScale
from warplets.settings import DEFAULT_CODEBOOK_TERM_COUNT, DEFAULT_SEARCH_TERM_COUNT
from waveletshape.core.arrays import Array
from waveletshape.core.errors import InputError, WaveletShapeError
from waveletshape.geometry.mesh import Mesh
from WaveletSuperquadricLib.mrml import markups
from WaveletSuperquadricLib.mrml.markupsObserver import MarkupsObserver
from WaveletSuperquadricLib.mrml.nodes import Node
from WaveletSuperquadricLib.mrml.transforms import fromWorkingFrame

from . import overlays, plots
from .analysisState import (
    CODEBOOK_VIEW,
    OTHER_CURVES_ROLE,
    PICK_COLOR,
    REFERENCE_CURVES_ROLE,
    REFERENCE_VIEW,
    SEARCH_VIEW,
    CurveAnalysisState,
)
from .curves import CURVE_CLASS, extractContour, extractCurvePoints
from .ownership import ensureOwnedNode, isOwned, updateOwnedNodes

_HIT_COUNT = 3
_BOX_SCALE = ColorScale("marks", np.array([PICK_COLOR, (255, 255, 255)]), 0, 1)
_SIMILARITY_SCALE = ColorScale("likeness", overlays.DISTANCE_SCALE.palette[::-1], 0, 0.5)
_OVERLAY_ROLE, _BOXES_ROLE = "warpletOverlay", "warpletMarks"


@dataclass(frozen=True)
class DisplayedResult:
    """A curve's `analysis`, and the `viewResult` of any view but the error's."""

    analysis: Analysis
    viewResult: Matches | ContourMap | tuple[Codebook, Folds] | None


# The latest cache key and result, by curve ID: the panel repeats each update that a drag causes.
_RESULT_CACHE: dict[str, tuple[object, DisplayedResult]] = {}


def updateDisplay(state: CurveAnalysisState, *, skipPlots: bool = False) -> DisplayedResult:
    """Redraw the overlays of `state` and, unless `skipPlots`, its plots.

    An `InputError` clears the overlays, so that no stale result remains visible.
    """
    updateOwnedNodes()
    curveNode = state.curveNode
    cacheKey, result = _RESULT_CACHE.get(curveNode.GetID(), (None, None))
    if result is None or cacheKey != _computeCacheKey(state):
        try:
            result = _drawView(state, state.computeAnalysis())
        except InputError:
            for role in (_OVERLAY_ROLE, _BOXES_ROLE):
                overlays.clearOverlay(curveNode.GetNodeReference(role))
            raise
        _RESULT_CACHE.clear()
        _RESULT_CACHE[curveNode.GetID()] = _computeCacheKey(state), result
    if not skipPlots:
        plots.updateExistingCharts(curveNode, result.analysis)
    return result


def getOverlayNode(curveNode: Node) -> Node | None:
    """Return the model node that shows the coloured line of `curveNode`, if it exists."""
    return curveNode.GetNodeReference(_OVERLAY_ROLE)


def observeCurves(onUpdated: Callable[[WaveletShapeError | None], object]) -> MarkupsObserver:
    """Redraw every analysis when one of its curves or its picked point is edited.

    `onUpdated` is called after each update, with its error or None.
    """

    def updateDependents(node: Node, dragging: bool) -> None:
        if not markups.hasPreview(node):
            for state in CurveAnalysisState.findAll():
                if state.isDependentOn(node):
                    updateDisplay(state, skipPlots=dragging)

    return MarkupsObserver(
        lambda node: node.IsA(CURVE_CLASS) or isOwned(node), updateDependents, onUpdated
    )


def _computeCacheKey(state: CurveAnalysisState) -> object:
    """Return every input of the overlays, and the overlays' own modification times."""
    curveNodes = (
        state.curveNode,
        *state.getCurves(OTHER_CURVES_ROLE),
        None,  # separates the two roles
        *state.getCurves(REFERENCE_CURVES_ROLE),
    )
    overlayNodes = map(state.curveNode.GetNodeReference, (_OVERLAY_ROLE, _BOXES_ROLE))
    return (
        state.recordText,
        str(state.pickedPoint),
        [
            node and (node.GetName(), node.GetTransformNodeID(), extractCurvePoints(node).tobytes())
            for node in curveNodes
        ],
        [node and node.GetMesh() and node.GetMesh().GetMTime() for node in overlayNodes],
    )


def _drawView(state: CurveAnalysisState, analysis: Analysis) -> DisplayedResult:
    view = state.record["view"]
    if view == SEARCH_VIEW and (queryPoint := state.pickedPoint) is not None:
        return _drawMatches(state, analysis, queryPoint)
    if view == REFERENCE_VIEW:
        return _drawReferenceDistance(state, analysis)
    if view == CODEBOOK_VIEW:
        return _drawFolds(state, analysis)
    return _drawErrors(state.curveNode, analysis)


def _drawErrors(curveNode: Node, analysis: Analysis) -> DisplayedResult:
    errorMap = ContourMap(analysis.contour, analysis.reconstructed_samples, analysis.errors)
    box = _createPeakBox(errorMap, analysis.segment_length_mm, curveNode)
    _drawOverlays(curveNode, errorMap, overlays.DISTANCE_SCALE, [box], "Error (mm)")
    return DisplayedResult(analysis, None)


def _drawMatches(
    state: CurveAnalysisState, analysis: Analysis, queryPoint: Array
) -> DisplayedResult:
    nodesByContour = _collectContours(state, analysis.contour)
    matches = find_similar(
        analysis.contour,
        queryPoint,
        list(nodesByContour),
        analysis.segment_length_mm,
        DEFAULT_SEARCH_TERM_COUNT,
        _HIT_COUNT,
        mirrored=True,
    )
    boxes = [
        _createBox(match.contour, match.samples, nodesByContour[match.contour], state.curveNode)
        for match in (matches.query, *matches.hits)
    ]
    _drawOverlays(state.curveNode, matches.maps[0], _SIMILARITY_SCALE, boxes, "Difference (mm)")
    return DisplayedResult(analysis, matches)


def _drawReferenceDistance(state: CurveAnalysisState, analysis: Analysis) -> DisplayedResult:
    distanceMap = map_reference_distance(
        analysis.contour,
        [extractContour(node) for node in state.getCurves(REFERENCE_CURVES_ROLE)],
        analysis.segment_length_mm,
        DEFAULT_SEARCH_TERM_COUNT,
        mirrored=True,
    )
    box = _createPeakBox(distanceMap, analysis.segment_length_mm, state.curveNode)
    _drawOverlays(state.curveNode, distanceMap, overlays.DISTANCE_SCALE, [box], "Departure (mm)")
    return DisplayedResult(analysis, distanceMap)


def _drawFolds(state: CurveAnalysisState, analysis: Analysis) -> DisplayedResult:
    codebook = Codebook.from_contours(
        list(_collectContours(state, analysis.contour)),
        state.record["words"],
        analysis.segment_length_mm,
        DEFAULT_CODEBOOK_TERM_COUNT,
        seed=0,
    )
    folds = codebook.assign(analysis.contour)
    _drawOverlays(state.curveNode, folds.map, colors.WORD_SCALE, [], "")
    return DisplayedResult(analysis, (codebook, folds))


def _collectContours(state: CurveAnalysisState, contour: Contour) -> dict[Contour, Node]:
    """Return the curve's `contour` and those of the other curves, each with its node."""
    otherContours = {extractContour(node): node for node in state.getCurves(OTHER_CURVES_ROLE)}
    return {contour: state.curveNode} | otherContours


def _createBox(contour: Contour, samples: Array, sourceNode: Node, targetNode: Node) -> Mesh:
    """Return a box around `samples` of `sourceNode`, in the local frame of `targetNode`."""
    mesh = overlays.createRibbon(contour, compute_oriented_box(samples), closed=False)
    return replace(mesh, vertices=fromWorkingFrame(mesh.vertices, sourceNode, targetNode))


def _createPeakBox(contourMap: ContourMap, lengthMm: float, curveNode: Node) -> Mesh:
    """Return a box around the `lengthMm` of `contourMap` that are centred on its maximum."""
    contour, samples = contourMap.contour, contourMap.samples
    halfCount = max(round(len(samples) * lengthMm / contour.length / 2), 1)
    indices = contourMap.values.argmax() + np.arange(-halfCount, halfCount + 1)
    piece = samples.take(indices, mode="wrap" if contour.closed else "clip")
    return _createBox(contour, piece, curveNode, curveNode)


def _drawOverlays(
    curveNode: Node, contourMap: ContourMap, scale: ColorScale, boxes: Sequence[Mesh], title: str
) -> None:
    """Draw `contourMap`, with a colour bar if it has a `title`, and `boxes`.

    The first box is the peak or the query; the rest are hits.
    """
    ribbon = overlays.createRibbon(
        contourMap.contour, contourMap.samples, contourMap.contour.closed
    )
    ribbon = replace(ribbon, vertices=fromWorkingFrame(ribbon.vertices, curveNode, curveNode))
    overlayNode = ensureOwnedNode(curveNode, _OVERLAY_ROLE, "vtkMRMLModelNode", "warplets")
    overlays.updateOverlay(overlayNode, curveNode, ribbon, contourMap.values.repeat(2), scale, 3)
    overlays.setColorBar(overlayNode, title)
    ranks = np.repeat(np.arange(len(boxes)), [len(box.vertices) for box in boxes])
    boxesNode = ensureOwnedNode(curveNode, _BOXES_ROLE, "vtkMRMLModelNode", "marks")
    overlays.updateOverlay(boxesNode, curveNode, overlays.mergeMeshes(boxes), ranks, _BOX_SCALE, 2)
