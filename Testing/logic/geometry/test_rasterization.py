import itertools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from phantoms import make_empty_volume, make_random_shape, reorient_volume
from waveletshape.geometry import rasterization
from waveletshape.geometry.rasterization import rasterize_mesh, rasterize_meshes
from waveletshape.image.volume import Volume
from waveletshape.shape.grid import Grid
from waveletshape.shape.shape import Shape
from waveletshape.shape.superquadric import Superquadric
from waveletshape.shape.wavelets import WaveletBasis

# Centre and radius in mm, by label value.
TWO_TOUCHING = {1: ((-6, 0, 0), 8), 3: ((4, 1, 0), 6), 4: ((0, 18, 0), 5)}
ALL_OVERLAPPING = {1: ((-4, 0, 0), 12), 3: ((4, 1, 0), 11), 4: ((0, 6, 1), 10)}


def make_sphere_mesh(centre, radius):
    basis = WaveletBasis(Grid(32, 32))
    return Shape.from_superquadric(basis, Superquadric((radius,) * 3), centre).mesh


def make_sphere_meshes(spheres):
    return {value: make_sphere_mesh(*sphere) for value, sphere in spheres.items()}


def compute_solid_angle_winding_numbers(mesh, points):
    a, b, c = (mesh.vertices[corner] - points[:, None] for corner in mesh.triangles.T)
    la, lb, lc = (np.linalg.norm(vectors, axis=-1) for vectors in (a, b, c))
    denominators = la * lb * lc + (a * b).sum(-1) * lc + (b * c).sum(-1) * la + (c * a).sum(-1) * lb
    return np.arctan2((a * np.cross(b, c)).sum(-1), denominators).sum(axis=1) / (2 * np.pi)


@pytest.mark.parametrize("size", [(22, 18, 14), (22, 18, 4)], ids=["complete", "truncated"])
def test_labels_are_the_voxel_centres_inside_the_surface(size):
    shape, axis_aligned = make_random_shape(), make_empty_volume(size, (2, 2.5, 3))
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = -Rotation.from_rotvec([0.3, 0.2, -0.5]).as_matrix(), shape.centre
    grid = Volume(axis_aligned.voxels, pose @ axis_aligned.affine)
    box, inside = rasterize_mesh(shape.mesh, grid)
    grid.voxels[box] = inside
    points = grid.compute_voxel_centres().reshape(-1, 3)
    expected = compute_solid_angle_winding_numbers(shape.mesh, points) > 0.5
    assert expected.sum() > 50
    np.testing.assert_array_equal(grid.voxels.ravel(), expected)


@pytest.mark.parametrize("spheres", [TWO_TOUCHING, ALL_OVERLAPPING], ids=["two", "three"])
def test_an_overlapping_voxel_gets_the_mesh_that_it_is_deepest_in(spheres):
    grid, meshes = make_empty_volume(), make_sphere_meshes(spheres)
    labels = rasterize_meshes(meshes, grid).voxels
    masks = np.array([rasterize_meshes({1: mesh}, grid).voxels for mesh in meshes.values()])
    np.testing.assert_array_equal(labels > 0, masks.any(axis=0))

    points = grid.compute_voxel_centres()
    depths = [
        radius - np.linalg.norm(points - centre, axis=-1) for centre, radius in spheres.values()
    ]
    _, second_depth, max_depth = np.sort(depths, axis=0)
    unambiguous = (labels > 0) & (max_depth - second_depth > 0.1)  # above the tessellation error
    expected = np.array(list(spheres))[np.argmax(depths, axis=0)]
    assert {1, 3} <= set(expected[unambiguous & (masks.sum(axis=0) > 1)])
    np.testing.assert_array_equal(labels[unambiguous], expected[unambiguous])


def test_the_order_of_meshes_and_of_axes_has_no_effect():
    grid, meshes = make_empty_volume(), make_sphere_meshes(TWO_TOUCHING)
    expected = rasterize_meshes(meshes, grid).voxels
    for items in itertools.permutations(meshes.items()):
        np.testing.assert_array_equal(rasterize_meshes(dict(items), grid).voxels, expected)
    reoriented = rasterize_meshes(meshes, reorient_volume(grid, (2, 0, 1), (1, 0, 1)))
    np.testing.assert_array_equal(reoriented.to_canonical().voxels, expected)


def test_a_tie_gets_the_lowest_value():
    mesh = make_sphere_mesh((0, 0, 0), 4)
    assert set(rasterize_meshes({5: mesh, 2: mesh}, make_empty_volume()).voxels.flat) == {0, 2}


def test_disjoint_meshes_need_no_distances_even_if_their_boxes_overlap(monkeypatch):
    monkeypatch.delattr(rasterization, "compute_mesh_distances")
    grid, meshes = make_empty_volume(), make_sphere_meshes({1: ((0, 0, 0), 6), 2: ((9, 9, 0), 6)})
    expected = sum(rasterize_meshes({value: meshes[value]}, grid).voxels for value in meshes)
    np.testing.assert_array_equal(rasterize_meshes(meshes, grid).voxels, expected)


def test_a_rasterizer_that_is_reused_gives_the_labels_of_the_current_meshes():
    grid, meshes = make_empty_volume(), make_sphere_meshes(ALL_OVERLAPPING)
    rasterizer, first_value = rasterization.MeshRasterizer(grid), next(iter(meshes))
    for offset in (0, 1.5, -2):
        meshes[first_value] = make_sphere_mesh((offset, 1, 0), 6)
        expected = rasterize_meshes(meshes, grid).voxels
        for value in meshes:
            box, mask = rasterizer.assign_voxels(value, meshes)
            assert mask.sum() == np.count_nonzero(expected == value)
            np.testing.assert_array_equal(mask, expected[box] == value)
