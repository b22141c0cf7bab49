"""Every action of the module, on MRML nodes."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from numpy.typing import ArrayLike
from PIL.Image import Image

import warplets
from warplets.applications.codebook import Codebook, Folds
from warplets.applications.search import Matches
from warplets.applications.segment_windows import ContourMap
from warplets.applications.surface import SurfaceAnalysis
from warplets.io.spaces import encode_space
from warplets.method.analysis import Analysis
from warplets.method.pyramid import build_pyramid
from warplets.method.space import ShapeSpace
from warplets.reports import figures
from warplets.settings import DEFAULT_PATCH_SIZE, DEFAULT_PATCH_TERM_COUNT, DEFAULT_WORD_COUNT
from waveletshape.core.errors import InputError
from waveletshape.io.atomic import PathLike
from waveletshape.io.cases import sanitize_name
from WaveletSuperquadricLib.mrml import markups
from WaveletSuperquadricLib.mrml.nodes import Node, readText, removeNode, requireNode, writeRecord
from WaveletSuperquadricLib.mrml.surfaces import Surface
from WaveletSuperquadricLib.mrml.tasks import ProgressGenerator, cancellableTask
from WaveletSuperquadricLib.mrml.transforms import transformPoints

from .analysisState import (
    CODEBOOK_VIEW,
    ERROR_VIEW,
    OTHER_CURVES_ROLE,
    REFERENCE_CURVES_ROLE,
    REFERENCE_VIEW,
    SEARCH_VIEW,
    CurveAnalysisState,
)
from .curveDisplay import updateDisplay
from .curves import CURVE_CLASS, addOutlines, extractContour
from .groups import ContourGroupLogic
from .overlays import DISTANCE_SCALE, setColorBar, updateOverlay
from .ownership import activateCurve, ensureOwnedNode, updateOwnedNodes
from .plots import updateChart
from .sampleCurves import addSampleCurves

_SAMPLE_PIECE_LENGTH_MM = 40  # a shorter piece of so smooth an outline matches anywhere
# Saved scenes store these strings.
_SURFACE_OVERLAY_ROLE = "warpletSurface"
_SURFACE_SETTINGS_KEY = "SurfaceWarplets"
_MESH_HASH_KEY = "WarpletsOf"


class WarpletContourLogic(ContourGroupLogic):
    """Analyses, searches, compares and clusters curves, without a widget.

        logic = WarpletContourLogic()
        print(logic.analyze(curveNode, modes=2).rms_mm)
        hits = logic.findSimilar(curveNode, [-40, -20, 40]).hits

    Points are world RAS in mm. Each call shows its result as a model over the slice, and stores its
    settings on the curve. A call that fails changes no setting.
    """

    @cancellableTask
    def loadSample(self) -> ProgressGenerator[list[Node]]:
        """Outline both hippocampi of the sample head, and compare the right with the left.

        Returns the left and the right curve.
        """
        left, right = yield from addSampleCurves()
        CurveAnalysisState(right).updateSettings(length=_SAMPLE_PIECE_LENGTH_MM)
        self.compare(right, [left])
        return [left, right]

    def outline(
        self, node: Node, segment: str | None = None, view: str | Node = "Red"
    ) -> list[Node]:
        """Add curves along the outline of `node` in the slice of `view`, longest first.

        `node` is a model, or a segmentation with that `segment`. `view` is a name or a slice node.
        """
        return addOutlines(node, segment, view)

    def analyze(self, curveNode: Node, **settings: Any) -> Analysis:
        """Show the reconstruction of `curveNode`, coloured by its error.

        `settings` update the stored ones. They are those of `warplets.analyze`, and the prototype
        can also be "picked".
        """
        with _editState(curveNode) as state:
            state.updateRecord({"view": ERROR_VIEW})
            state.updateSettings(**settings)
            return updateDisplay(state).analysis

    def pick(self, curveNode: Node, at: ArrayLike) -> None:
        """Move the picked point of `curveNode` to `at`, for a search or a "picked" prototype."""
        pickNode = _getState(curveNode).ensurePickNode()
        markups.setPoints(pickNode, transformPoints(np.reshape(at, (1, 3)), None, pickNode))

    def findSimilar(self, curveNode: Node, at: ArrayLike, others: Sequence[Node] = ()) -> Matches:
        """Colour `curveNode` by similarity to its segment at the point `at`.

        Boxes mark the best hits on it and on the curves `others`.
        """
        with _editState(curveNode) as state:
            self.pick(curveNode, at)
            state.setCurves(OTHER_CURVES_ROLE, others)
            return _showView(state, SEARCH_VIEW)

    def compare(self, curveNode: Node, references: Sequence[Node]) -> ContourMap:
        """Colour `curveNode` by the distance to the most similar segment of any of `references`."""
        with _editState(curveNode) as state:
            state.setCurves(REFERENCE_CURVES_ROLE, references)
            return _showView(state, REFERENCE_VIEW)

    def codebook(
        self, curveNode: Node, words: int = DEFAULT_WORD_COUNT, others: Sequence[Node] = ()
    ) -> tuple[Codebook, Folds]:
        """Colour the folds of `curveNode` by `words` codewords, trained on it and on `others`."""
        with _editState(curveNode) as state:
            state.setCurves(OTHER_CURVES_ROLE, others)
            state.updateRecord({"words": words})
            return _showView(state, CODEBOOK_VIEW)

    def trainSpace(self, curveNode: Node, others: Sequence[Node] = ()) -> ShapeSpace:
        """Train one shape space on `curveNode` and `others`, with the settings of `curveNode`."""
        analysis = _getState(curveNode).computeAnalysis()
        # A fixed length in mm makes segments comparable between curves of different lengths.
        settings = replace(analysis.settings, length=analysis.segment_length_mm, modes=None)
        otherContours = [extractContour(node) for node in others if node != curveNode]
        return ShapeSpace.from_contours([analysis.contour, *otherContours], settings)

    def useSpace(self, curveNode: Node, space: ShapeSpace | PathLike | None) -> Analysis:
        """Analyse `curveNode` in a trained `space` or its file, or in its own modes if None."""
        space = (
            space if space is None or isinstance(space, ShapeSpace) else warplets.load_space(space)
        )
        with _editState(curveNode) as state:
            state.updateRecord({"space": space and encode_space(space)})
            return updateDisplay(state).analysis

    def figure(self, curveNode: Node, name: str) -> Image:
        """Draw the paper's figure `name` for `curveNode`, as a Pillow image."""
        drawFunctions: dict[str, Callable[[Analysis], Image]] = {
            "segments": figures.draw_segments,
            "modes": figures.draw_modes,
            "reconstruction": figures.draw_reconstruction,
            "pyramid": _drawPyramid,
        }
        if name not in drawFunctions:
            raise InputError(f"name must be one of {', '.join(drawFunctions)}; got {name!r}.")
        return drawFunctions[name](_getState(curveNode).computeAnalysis())

    def plot(self, curveNode: Node, kind: str) -> Node:
        """Return a chart node of `kind` "spectra" or "errors" that is updated with `curveNode`."""
        return updateChart(curveNode, kind, _getState(curveNode).computeAnalysis())

    def export(self, node: Node, folder: PathLike) -> Path:
        """Write the tables and figures of a curve or surface `node`, and return their directory.

        It is a subdirectory of `folder`, named after the node.
        """
        requireNode(node, "vtkMRMLTransformableNode", "curve or surface")
        results: list[Any]
        if node.IsA(CURVE_CLASS):
            displayed = updateDisplay(CurveAnalysisState(node))
            results = [displayed.analysis]
            if isinstance(displayed.viewResult, tuple):
                results += displayed.viewResult
            elif displayed.viewResult:
                results.append(displayed.viewResult)
        else:
            shape = Surface(node).shape
            results = [warplets.analyze_surface(shape, **self.getSurfaceSettings(node))]
        outputDirectory = Path(folder, sanitize_name(node.GetName()))
        for result in results:
            warplets.save(result, outputDirectory)
        return outputDirectory

    def analyzeSurface(self, modelNode: Node, **settings: Any) -> SurfaceAnalysis:
        """Show the fitted surface `modelNode` as reconstructed from patches, coloured by error.

        `settings` update the `patch`, `terms` and `modes` that are stored on the node.
        """
        requireNode(modelNode, "vtkMRMLModelNode", "model")
        surface, settings = Surface(modelNode), self.getSurfaceSettings(modelNode) | settings
        analysis = warplets.analyze_surface(surface.shape, **settings)
        mesh, errors = analysis.reconstruction, analysis.errors
        mesh = replace(mesh, vertices=surface.toNode(mesh.vertices, modelNode))
        node = ensureOwnedNode(modelNode, _SURFACE_OVERLAY_ROLE, "vtkMRMLModelNode", "warplets")
        updateOverlay(node, modelNode, mesh, errors, DISTANCE_SCALE, 2)
        setColorBar(node, "Error (mm)")
        writeRecord(modelNode, _SURFACE_SETTINGS_KEY, settings)
        writeRecord(modelNode, _MESH_HASH_KEY, _hashMesh(modelNode))
        modelNode.GetDisplayNode().SetVisibility3D(False)
        return analysis

    def closeSurface(self, modelNode: Node) -> None:
        """Remove the reconstruction of `modelNode`, and show the fitted surface again."""
        if node := self.getSurfaceOverlay(modelNode):
            removeNode(node)
        writeRecord(modelNode, _MESH_HASH_KEY, None)
        modelNode.GetDisplayNode().SetVisibility3D(True)

    def followScene(self) -> None:
        """Update the overlays of corrected surfaces and transformed curves.

        The panel calls this automatically.
        """
        updateOwnedNodes()
        for node in slicer.util.getNodesByClass("vtkMRMLModelNode"):
            if analyzedHash := json.loads(readText(node, _MESH_HASH_KEY) or "null"):
                if not self.getSurfaceOverlay(node):
                    self.closeSurface(node)
                elif analyzedHash != _hashMesh(node):
                    self.analyzeSurface(node)

    def getSurfaceOverlay(self, modelNode: Node) -> Node | None:
        """Return the model node that shows the reconstruction of `modelNode`, if it exists."""
        return modelNode.GetNodeReference(_SURFACE_OVERLAY_ROLE)

    def getSurfaceSettings(self, modelNode: Node) -> dict[str, Any]:
        """Return the `patch`, `terms` and `modes` stored on `modelNode`, or their defaults."""
        defaults = {"patch": DEFAULT_PATCH_SIZE, "terms": DEFAULT_PATCH_TERM_COUNT, "modes": 4}
        return defaults | json.loads(readText(modelNode, _SURFACE_SETTINGS_KEY) or "{}")


def _hashMesh(modelNode: Node) -> str:
    return hashlib.sha256(slicer.util.arrayFromModelPoints(modelNode).tobytes()).hexdigest()


def _drawPyramid(analysis: Analysis) -> Image:
    return figures.draw_pyramid(analysis, build_pyramid(analysis.contour, analysis.settings))


def _getState(curveNode: Node) -> CurveAnalysisState:
    requireNode(curveNode, CURVE_CLASS, "curve")
    return CurveAnalysisState(curveNode)


def _showView(state: CurveAnalysisState, view: str) -> Any:
    state.updateRecord({"view": view})
    return updateDisplay(state).viewResult


@contextmanager
def _editState(curveNode: Node) -> Iterator[CurveAnalysisState]:
    """Yield the state of `curveNode`, and roll it back if the block raises."""
    state = _getState(curveNode)
    activateCurve(curveNode)
    record = state.record
    curvesByRole = {
        role: state.getCurves(role) for role in (OTHER_CURVES_ROLE, REFERENCE_CURVES_ROLE)
    }
    try:
        yield state
    except Exception:
        state.storeRecord(record)
        for role, curveNodes in curvesByRole.items():
            state.setCurves(role, curveNodes)
        with suppress(InputError):
            updateDisplay(state)
        raise
