"""Plane sections of meshes, and isosurfaces of masks."""

from dataclasses import replace

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData, vtkPlane
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D, vtkPolyDataPlaneCutter, vtkStripper

from ..core.arrays import Array, compute_norms, normalize_vectors
from ..image.volume import Volume
from .mesh import Mesh
from .polydata import from_polydata, to_polydata

_SIGMA_VOXELS = 0.6  # removes staircase artefacts, and preserves regions two voxels thick


def cut_mesh(mesh: Mesh, origin: Array, normal: Array) -> list[Array]:
    """Intersect `mesh` with the plane through `origin` (3,) that has the `normal` (3,).

    Returns polylines (n, 3) in RAS mm, longest first. A closed one ends with its first point.
    """
    plane, cutter, stripper = vtkPlane(), vtkPolyDataPlaneCutter(), vtkStripper()
    # A plane exactly through vertices gives spurious edges, so offset it slightly.
    plane.SetOrigin(origin + 1e-5 * np.ptp(mesh.vertices) * normalize_vectors(normal) / np.pi)
    plane.SetNormal(normalize_vectors(normal))
    cutter.SetPlane(plane)
    cutter.SetInputData(to_polydata(mesh))
    stripper.SetInputConnection(cutter.GetOutputPort())
    stripper.SetMaximumLength(100_000)
    stripper.JoinContiguousSegmentsOn()
    stripper.Update()
    output = stripper.GetOutput()
    if not output.GetNumberOfLines():
        return []
    points = vtk_to_numpy(output.GetPoints().GetData())
    connectivity = vtk_to_numpy(output.GetLines().GetConnectivityArray())
    offsets = vtk_to_numpy(output.GetLines().GetOffsetsArray())
    polylines = np.split(points[connectivity].astype(float), offsets[1:-1])
    return sorted(polylines, key=lambda polyline: -compute_path_length(polyline))


def compute_path_length(points: Array) -> float:
    """Return the length of the polyline through `points` (n, k)."""
    return float(compute_norms(np.diff(points, axis=0)).sum())


def extract_isosurface(mask: Volume) -> Mesh:
    """Return the smoothed surface of `mask` in RAS mm. The mask must have an empty margin."""
    smoothed = Volume(mask.voxels, np.eye(4)).resample_to_spacing(1, _SIGMA_VOXELS).voxels
    image, contour_filter = vtkImageData(), vtkFlyingEdges3D()
    image.SetDimensions(smoothed.shape)
    image.GetPointData().SetScalars(numpy_to_vtk(smoothed.ravel("F"), deep=True))
    contour_filter.SetInputData(image)
    contour_filter.SetValue(0, 0.5)
    contour_filter.ComputeNormalsOff()
    contour_filter.Update()
    mesh = from_polydata(contour_filter.GetOutput(), mask.name)
    return replace(mesh, vertices=mask.to_world(mesh.vertices))
