"""Conversion between `Mesh` and `vtkPolyData`."""

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkCleanPolyData, vtkPolyDataNormals, vtkTriangleFilter

from ..core.errors import InputError
from .mesh import Mesh


def to_polydata(mesh: Mesh) -> vtkPolyData:
    """Copy `mesh`, without converting its coordinate system."""
    points, cells, polydata = vtkPoints(), vtkCellArray(), vtkPolyData()
    points.SetData(numpy_to_vtk(np.ascontiguousarray(mesh.vertices), deep=True))
    cells.SetData(3, numpy_to_vtkIdTypeArray(mesh.triangles.astype(np.int64).ravel(), deep=True))
    polydata.SetPoints(points)
    polydata.SetPolys(cells)
    return polydata


def from_polydata(polydata: vtkPolyData, name: str) -> Mesh:
    """Convert `polydata` to a mesh called `name`, or to a point cloud if it has no faces.

    Duplicate vertices are merged, and the faces are triangulated and oriented consistently.
    """
    face_count = polydata.GetNumberOfPolys() + polydata.GetNumberOfStrips()
    if polydata.GetNumberOfPoints() and not face_count:
        return Mesh.from_points(vtk_to_numpy(polydata.GetPoints().GetData()).astype(float), name)
    clean_filter, triangle_filter = vtkCleanPolyData(), vtkTriangleFilter()
    normals_filter = vtkPolyDataNormals()
    clean_filter.SetInputData(polydata)
    triangle_filter.SetInputConnection(clean_filter.GetOutputPort())
    normals_filter.SetInputConnection(triangle_filter.GetOutputPort())
    normals_filter.SplittingOff()
    normals_filter.Update()
    output = normals_filter.GetOutput()
    if not output.GetNumberOfPolys():
        raise InputError(f"{name} has no surface: give one that is neither empty nor too thin.")
    vertices = vtk_to_numpy(output.GetPoints().GetData()).astype(float)
    if not np.isfinite(vertices).all():
        raise InputError(f"{name} has NaN or infinite coordinates: export it again.")
    connectivity = vtk_to_numpy(output.GetPolys().GetConnectivityArray())
    return Mesh(vertices, connectivity.reshape(-1, 3).astype(np.int64), name)
