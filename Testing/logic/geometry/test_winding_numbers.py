import numpy as np
from vtkmodules.vtkFiltersCore import vtkImplicitPolyDataDistance

from phantoms import make_empty_volume, make_random_shape
from waveletshape.geometry.mesh import Mesh
from waveletshape.geometry.polydata import to_polydata
from waveletshape.geometry.rasterization import compute_winding_numbers


def test_winding_numbers_match_vtk_and_count_overlaps_twice():
    shape, grid = make_random_shape(), make_empty_volume((20, 20, 20), (2, 2, -2), (3, -20, 11))
    reference = vtkImplicitPolyDataDistance()
    reference.SetInput(to_polydata(shape.mesh))
    expected = np.apply_along_axis(reference.EvaluateFunction, -1, grid.compute_voxel_centres()) < 0
    np.testing.assert_array_equal(compute_winding_numbers(shape.mesh, grid), expected)
    doubled = Mesh(shape.vertices, np.tile(shape.mesh.triangles, (2, 1)))
    np.testing.assert_array_equal(compute_winding_numbers(doubled, grid), 2 * expected)
