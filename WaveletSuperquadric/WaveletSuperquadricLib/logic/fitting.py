"""Fitting the shape model to segments, meshes, points and curves, and classifying them."""

from __future__ import annotations

from collections.abc import Sequence

from waveletshape.core import defaults
from waveletshape.core.arrays import Array
from waveletshape.core.progress import ProgressReporter
from waveletshape.geometry.mesh import Mesh
from waveletshape.image.volume import Volume
from waveletshape.measurement.classification import Classification
from waveletshape.shape.shape import Shape
from waveletshape.workflows.classify import classify_shape
from waveletshape.workflows.fit import FitSettings, MeasuredFit, fit_and_measure
from waveletshape.workflows.library import Library

from ..mrml import markups, segments, views
from ..mrml.nodes import Node, readText, requireNode, writeRecord
from ..mrml.surfaces import Surface, extractMesh
from ..mrml.tasks import ProgressGenerator, cancellableTask, runInThread
from ..mrml.transforms import applyAffine, getWorkingMatrix, requireUnmoved, toWorkingFrame
from .result import SEGMENT_FILL_OPACITY
from .surfacePreviews import previewIterates

_FIT_COLOR = (0.45, 0.9, 0.45)


class FittingLogic:
    """The actions that need no image intensities."""

    library: Library

    @cancellableTask
    def fit(
        self,
        node: Node,
        segment: str | None = None,
        levels: int | None = None,
        bending: bool = True,
        wavelet: str = defaults.WAVELET,
        watch: bool = False,
    ) -> ProgressGenerator[Node]:
        """Fit a model `node`, a point list, or a `segment` by name or ID; return a new model node.

        `levels`, `bending` and `wavelet` are as in `waveletshape.fit`. `watch` shows each iterate.
        """
        source, name = _readFitSource(node, segment)
        settings = FitSettings(levels, bending, wavelet=wavelet)
        measuredFit = yield from _fitInThread(source, name, settings, node, watch=watch)
        return _addFitToScene(measuredFit, f"{name} fit", node).node

    @cancellableTask
    def classify(
        self, node: Node, segment: str | None = None, models: Sequence[str] | None = None
    ) -> ProgressGenerator[Classification]:
        """Classify a closed model `node`, or its `segment`, among `models`.

        The default is all of `models()` but "brain". A model of several structures gives a class
        "model: structure" for each.
        """
        source, library = _readFitSource(node, segment)[0], self.library

        def classifySource(progress: ProgressReporter) -> Classification:
            classes = {}
            for name in models or [n for n in library.list_models() if n != defaults.BRAIN_MODEL]:
                structures = library.load_model(name).structures
                for structure in structures:
                    className = name if len(structures) == 1 else f"{name}: {structure.name}"
                    classes[className] = structure.shape_model
                progress.update(0)
            return classify_shape(source, classes, progress=progress)

        return (yield from runInThread(classifySource))

    @cancellableTask
    def fitContours(
        self, curveNodes: Sequence[Node], volumeNode: Node, name: str = "Structure"
    ) -> ProgressGenerator[tuple[Node, Node]]:
        """Fit a surface to the closed `curveNodes` on the scan `volumeNode`.

        Returns a new model node and a new segmentation node, both named after `name`.
        """
        requireNode(volumeNode, "vtkMRMLScalarVolumeNode", "scan")
        curves = []
        for curveNode in curveNodes:
            requireNode(curveNode, "vtkMRMLMarkupsClosedCurveNode", "closed curve")
            curves.append(toWorkingFrame(markups.getCurvePoints(curveNode), curveNode, volumeNode))
        measuredFit = yield from _fitInThread(curves, "the contours", FitSettings(), volumeNode)
        surface = _addFitToScene(measuredFit, name, volumeNode)
        node = segments.addSegmentationNode(volumeNode, f"{name} segment")
        node.GetDisplayNode().SetOpacity2DFill(SEGMENT_FILL_OPACITY)
        segmentId = segments.addSegment(node, name, "unpaired")
        segments.fillSegment(node, segmentId, surface.getMeshInFrameOf(node))
        return surface.node, node

    def shape(self, modelNode: Node) -> Shape:
        """Return the parameters of a `modelNode` that `segment` or `fit` made."""
        return Surface(modelNode).shape

    def misfit(self, modelNode: Node) -> float:
        """Return the RMS distance in mm between a `modelNode` that `fit` made and its data."""
        return float(readText(modelNode, "Misfit") or "nan")


def _readFitSource(node: Node, segment: str | None) -> tuple[Volume | Mesh, str]:
    """Return a copy of the data of `node`, in its working frame, and its name."""
    requireNode(node, "vtkMRMLTransformableNode", "segmentation, model or point list")
    if node.IsA("vtkMRMLSegmentationNode"):
        segmentId = segments.findSegment(node, segment)
        mask = segments.extractSegmentMask(node, segmentId, node)
        return mask, segments.getSegmentNames(node)[segmentId]
    if node.IsA("vtkMRMLMarkupsNode"):
        points = applyAffine(getWorkingMatrix(node), markups.getDefinedPoints(node))
        return Mesh.from_points(points, node.GetName()), node.GetName()
    return extractMesh(node), node.GetName()


def _fitInThread(
    source: Volume | Mesh | list[Array],
    name: str,
    settings: FitSettings,
    frameNode: Node,
    *,
    watch: bool = False,
) -> ProgressGenerator[MeasuredFit]:
    """Fit `source`, which is in the working frame of `frameNode`; that frame must not change."""
    matrix = getWorkingMatrix(frameNode)
    with previewIterates(frameNode, enabled=watch) as showShape:
        measuredFit = yield from runInThread(
            lambda progress: fit_and_measure(source, name, settings, progress=progress),
            onShape=showShape,
        )
    requireUnmoved(frameNode, matrix)
    return measuredFit


def _addFitToScene(measuredFit: MeasuredFit, name: str, frameNode: Node) -> Surface:
    surface = Surface.addToScene(measuredFit.shape, name, _FIT_COLOR, frameNode)
    writeRecord(surface.node, "Misfit", measuredFit.rms_distance_mm)
    surface.storeDataPrecision(measuredFit.data_precision)
    views.fitViewsTo([surface.getWorldPoints()])
    return surface
