"""Sample curves: the outlines of both hippocampi of the sample head, in one slice."""

import numpy as np

import waveletshape
from warplets.contour import Contour
from warplets.io.contours import slice_contours
from waveletshape.core.arrays import Array
from waveletshape.core.progress import ProgressReporter
from waveletshape.workflows.case_reading import compute_long_axis_rotation
from waveletshape.workflows.segment import segment_images
from WaveletSuperquadricLib.mrml import views
from WaveletSuperquadricLib.mrml.nodes import Node
from WaveletSuperquadricLib.mrml.tasks import ProgressGenerator, runInThread
from WaveletSuperquadricLib.mrml.volumes import loadSampleHead

from .curves import addCurveAlongContour


def addSampleCurves() -> ProgressGenerator[list[Node]]:
    """Show the sample head along its hippocampi, and return their left and right outline."""
    contours, rotation = yield from runInThread(_outlineHippocampi)
    loadSampleHead()
    views.rotateSlices(rotation)
    pointSets = [contour.to_world(contour.vertices) for contour in contours]
    views.fitViewsTo(pointSets)
    return [addCurveAlongContour(contour) for contour in contours]


def _outlineHippocampi(progress: ProgressReporter) -> tuple[list[Contour], Array]:
    (result,) = segment_images([waveletshape.sample_head()], "hippocampus", progress=progress)
    shapes = result.shapes_by_structure
    rotation = compute_long_axis_rotation(
        [shape.vertices for shape in shapes.values()], [s.area_weights for s in shapes.values()]
    )
    plane = np.mean([shape.centroid for shape in shapes.values()], axis=0), rotation[:, 2]
    contours = [
        slice_contours(shape.mesh, plane, None, f"{structureId.display_name} outline")[0]
        for structureId, shape in shapes.items()
    ]
    return contours, rotation
