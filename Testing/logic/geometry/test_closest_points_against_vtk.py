import numpy as np
from vtkmodules.vtkFiltersCore import vtkImplicitPolyDataDistance

from phantoms import make_random_shape
from waveletshape.geometry.closest_points import compute_mesh_distances
from waveletshape.geometry.polydata import to_polydata


def test_mesh_distances_match_vtk():
    shape, reference = make_random_shape(), vtkImplicitPolyDataDistance()
    points = shape.vertices[::3] + np.random.default_rng(0).normal(0, 1.5, (86, 3))
    reference.SetInput(to_polydata(shape.mesh))
    expected = [abs(reference.EvaluateFunction(point)) for point in points]
    np.testing.assert_allclose(compute_mesh_distances(shape.mesh, points), expected, atol=1e-6)
