"""Small synthetic scans and results, for scenarios that need no trained model."""

import numpy as np

from waveletshape.image.volume import Volume
from waveletshape.measurement.subregions import Subregions
from waveletshape.segmentation.result import Finding, Segmentation
from waveletshape.shape.grid import Grid
from waveletshape.shape.shape import Shape
from waveletshape.shape.superquadric import Superquadric
from waveletshape.shape.wavelets import WaveletBasis
from waveletshape.structures import LabelTable, StructureId

from ..logic.result import Result
from ..mrml.tasks import runToCompletion
from ..mrml.volumes import addVolumeNode

SPHERE_CENTRE_MM, SPHERE_RADIUS_MM = 19.3, 9
TILT_RADIANS = 0.4  # of the paired structure's long axis, upward from A
_PASS_REASON = "Its boundary is clear (match 0.64, typically 0.80)."
_REVIEW_REASON = "Check the outline: its boundary is unclear (match 0.65, typically 0.80)."


def createSpherePhantom() -> tuple[Volume, Volume]:
    """Return a noisy image of a bright sphere with 1 mm voxels, and its mask."""
    distances = np.linalg.norm(np.indices((40, 40, 40)) - SPHERE_CENTRE_MM, axis=0)
    inside = distances < SPHERE_RADIUS_MM
    noise = np.random.default_rng(0).normal(0, 5, inside.shape)
    return Volume(50.0 * inside + noise, np.eye(4)), Volume(inside.astype(np.uint8), np.eye(4))


def createPairedSegmentation(rightScale: float = 1.1) -> Segmentation:
    """Return a "bean" of two parts, 28 mm long on the left.

    The right is `rightScale` times that. The left passes, and the right needs review.
    """
    affine = np.eye(4)
    affine[:3, 3] = -31.7, -23.6, -17.8
    image = Volume(np.zeros((64, 48, 36), np.float32), affine)
    isAnterior = image.compute_voxel_centres()[..., 1] > 0
    subregions = Subregions(("anterior", "posterior"), Volume(1 - isAnterior, affine))
    left = Shape.from_superquadric(WaveletBasis(Grid(16, 16)), Superquadric((6, 5, 14)))
    left = left.moved((-15, 0, 0), (TILT_RADIANS - np.pi / 2, 0, 0))
    spread = 0.3 + 0.4 * (left.vertices[:, 1] < -10)
    findings = (
        Finding(StructureId("bean", "left"), "pass", _PASS_REASON, left, spread, subregions),
        Finding(
            StructureId("bean", "right"),
            "review",
            _REVIEW_REASON,
            left.mirror().scaled(rightScale),
            spread / 2,
            subregions,
        ),
    )
    labelTable = LabelTable.from_structures(finding.structure_id for finding in findings)
    image.voxels[:] = np.random.default_rng(0).normal(100, 4, image.voxels.shape)
    image.voxels[Segmentation(image, findings, labelTable).labels.voxels > 0] -= 40
    x, _, z = np.moveaxis(image.compute_voxel_centres(), -1, 0)
    image.voxels[np.hypot(np.abs(x) - 26, z / 2) < 3] += 60  # a lateral rod tells the sides apart
    return Segmentation(image, findings, labelTable)


def addPairedResult(scanName: str, rightScale: float = 1.1) -> Result:
    """Add and show `createPairedSegmentation` of `rightScale`, with a scan called `scanName`."""
    segmentation = createPairedSegmentation(rightScale)
    scan = addVolumeNode(segmentation.image, scanName)
    result = runToCompletion(Result.addToScene(segmentation, "bean", scan))
    result.showInViews()
    return result
