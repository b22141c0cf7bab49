"""Conversion between volume nodes and `Volume` values."""

from dataclasses import replace

import numpy as np
import slicer
import vtk

from waveletshape.core.arrays import Array
from waveletshape.core.defaults import SAMPLE_HEAD
from waveletshape.core.errors import InputError
from waveletshape.core.progress import Progress
from waveletshape.image.volume import Volume, validate_voxel_count

from . import views
from .nodes import Node, addNode, readText, requireNode
from .tasks import ProgressGenerator
from .transforms import getWorkingMatrix

_SLAB_BYTES = 16 << 20


def copyVolumeFromNode(node: Node) -> ProgressGenerator[Volume]:
    """Validate the scan `node` now, and return a generator that copies it, in its working frame.

    The generator raises `InputError` if the voxels change before it ends; the copy is independent.
    """
    requireNode(node, "vtkMRMLScalarVolumeNode", "scan")
    imageData = node.GetImageData()
    if imageData is None or not imageData.GetNumberOfPoints():
        raise InputError(f"{node.GetName()} is empty: choose a loaded scan.")
    if imageData.GetNumberOfScalarComponents() != 1:
        raise InputError(f"{node.GetName()} is a colour image: choose a greyscale scan.")
    validate_voxel_count(imageData.GetNumberOfPoints(), node.GetName())
    source = Volume(slicer.util.arrayFromVolume(node).T, getVolumeAffine(node), node.GetName())
    return _copyInSlabs(source.to_validated(), node, imageData.GetMTime())


def _copyInSlabs(source: Volume, node: Node, modifiedTime: int) -> ProgressGenerator[Volume]:
    """Copy one slab in each step: filling that much new memory at once would block the GUI."""
    voxels = np.empty_like(source.voxels)
    slabCount, sliceCount = -(-voxels.nbytes // _SLAB_BYTES), voxels.shape[2]
    for index in range(slabCount):
        if index:
            yield Progress(index / slabCount, "Reading the scan")
        requireNode(node, "vtkMRMLScalarVolumeNode", "scan")
        if node.GetImageData() is None or node.GetImageData().GetMTime() != modifiedTime:
            raise InputError(f"{source.name} was changed while the task ran: run it again.")
        slab = np.s_[..., sliceCount * index // slabCount : sliceCount * (index + 1) // slabCount]
        voxels[slab] = source.voxels[slab]
    return replace(source, voxels=voxels)


def getVolumeAffine(node: Node) -> Array:
    """Return the affine (4, 4) from the voxel indices of `node` to its working frame."""
    return getWorkingMatrix(node) @ getLocalGrid(node).affine


def getLocalGrid(node: Node) -> Volume:
    """Return the grid of the loaded scan `node` in its local coordinates, without its voxels."""
    node.GetIJKToRASMatrix(matrix := vtk.vtkMatrix4x4())
    voxels = np.broadcast_to(False, node.GetImageData().GetDimensions())
    return Volume(voxels, slicer.util.arrayFromVTKMatrix(matrix))


def isScan(node: Node) -> bool:
    """Return whether `node` is a scalar volume of the user's: no label map or case under review."""
    isScalarVolume = node.GetClassName() == "vtkMRMLScalarVolumeNode"
    return bool(isScalarVolume and not node.GetHideFromEditors() and not readText(node, "Review"))


def getDisplayedScan() -> Node | None:
    """Return the scan in the background of a slice view, or else the newest."""
    scans = list(filter(isScan, slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")))
    displayedNodes = views.listDisplayedVolumes()
    return max(reversed(scans), key=lambda scan: scan in displayedNodes, default=None)


def loadSampleHead() -> Node:
    """Load and show the sample head of the extension, with Slicer's reader."""
    node = slicer.modules.volumes.logic().AddArchetypeVolume(str(SAMPLE_HEAD), "Colin27", 0)
    # Otherwise Save would offer to write into the extension's directory.
    slicer.mrmlScene.RemoveNode(node.GetStorageNode())
    views.showVolume(node, fit=True)
    return node


def addVolumeNode(volume: Volume, name: str, **attributes: str) -> Node:
    """Add a scalar volume node with a copy of `volume`; `name` and `attributes` as `addNode`."""
    node = addNode("vtkMRMLScalarVolumeNode", name, **attributes)
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(volume.affine))
    slicer.util.updateVolumeFromArray(node, volume.voxels.T)
    node.CreateDefaultDisplayNodes()
    return node
