from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

import waveletshape
from phantoms import (
    compute_dice,
    make_empty_volume,
    make_phantom_label,
    make_random_shape,
    reorient_volume,
)
from waveletshape import InputError
from waveletshape.geometry import quaternions
from waveletshape.geometry.mesh import Mesh
from waveletshape.geometry.rasterization import rasterize_mesh
from waveletshape.shape.grid import Grid
from waveletshape.shape.shape import Shape
from waveletshape.shape.superquadric import Superquadric
from waveletshape.shape.wavelets import WaveletBasis

GRID = (32, 32)


def compute_shape_dice(shape, label):
    box, inside = rasterize_mesh(shape.mesh, label)
    mask = np.zeros(label.voxels.shape, bool)
    mask[box] = inside
    return compute_dice(mask, label.voxels > 0)


@pytest.mark.parametrize("wavelet", ["cubic-spline", "sym8", "db4"])
def test_label_is_fitted_accurately(wavelet):
    label = make_phantom_label(0)
    assert compute_shape_dice(waveletshape.fit(label, grid=GRID, wavelet=wavelet), label) > 0.98


def test_thick_slices_are_fitted_accurately():
    label = make_phantom_label(0, size=(44, 14, 40), spacing=(1, 4, 1))
    assert compute_shape_dice(waveletshape.fit(label, grid=GRID), label) > 0.96


def test_dice_increases_with_level_count():
    label = make_phantom_label(1)
    shapes = [
        waveletshape.fit(label, grid=GRID, levels=levels, bending=False) for levels in (0, 2, 5)
    ]
    scores = [compute_shape_dice(shape, label) for shape in shapes]
    assert scores[0] < scores[1] < scores[2]
    assert not shapes[0].coefficients.any()
    assert not shapes[1].coefficients[16:].any()
    assert all(shape.superquadric.bend == (0, 0) for shape in shapes)


def test_fit_is_robust_to_cavity_handle_and_island():
    label = make_phantom_label(0)
    offsets = label.compute_voxel_centres() - waveletshape.fit(label, levels=0).centre
    x, y, z = np.moveaxis(offsets, -1, 0)
    voxels = label.voxels.copy()
    voxels[x**2 + (y - 5) ** 2 + z**2 < 6] = 0
    voxels[x**2 + (y + 5) ** 2 < 1.5] = 0
    voxels[1:4, 1:4, 1:4] = 1
    fitted = waveletshape.fit(replace(label, voxels=voxels), grid=GRID)
    assert compute_shape_dice(fitted, label) > 0.97


def test_fit_is_invariant_to_storage_order():
    label = make_phantom_label(2)
    expected = waveletshape.fit(label, grid=(16, 16))
    actual = waveletshape.fit(reorient_volume(label, (2, 0, 1), (1, 0, 1)), grid=(16, 16))
    np.testing.assert_allclose(actual.vertices, expected.vertices, atol=1e-6)


@pytest.mark.parametrize("is_inverted", [False, True])
def test_mesh_is_fitted_with_either_winding(is_inverted):
    truth = make_random_shape(basis=WaveletBasis(Grid(128, 128)))
    mesh = Mesh(truth.vertices, truth.mesh.triangles[:, :: -1 if is_inverted else 1])
    fitted = waveletshape.fit(mesh, grid=GRID)
    assert fitted.volume == pytest.approx(truth.volume, rel=0.02)
    assert KDTree(truth.vertices).query(fitted.vertices)[0].max() < 0.5


@pytest.mark.parametrize("exponents", [(0.1, 0.1), (0.3, 1.5), (2, 2), (1.7, 0.5)])
@pytest.mark.parametrize("axes", [(6, 10, 18), (16, 11, 7)])
def test_superquadric_parameters_are_recovered(axes, exponents):
    rotation = quaternions.from_rotation_vector([1, 0.5, -0.3])
    truth = Shape.from_superquadric(
        WaveletBasis(Grid(96, 96)), Superquadric(axes, exponents), (9, 0, 4), rotation
    )
    fitted = waveletshape.fit(truth.mesh, levels=0, bending=False).superquadric
    np.testing.assert_allclose(sorted(fitted.axes), sorted(axes), rtol=0.03)
    np.testing.assert_allclose(fitted.exponents, exponents, atol=0.08)


def test_vertices_correspond_across_poses():
    truth = make_random_shape(basis=WaveletBasis(Grid(48, 48)), amplitude=0.1)
    targets = [truth, truth.moved((30, 0, 0), (0, 2.5, 1)), truth.moved(turn=(3, 0, 0)).scaled(1.2)]
    fitted_shapes = waveletshape.fit_together([target.mesh for target in targets], grid=(24, 16))
    local_vertices = [
        (fitted.vertices - target.centre) @ target.frame / target.radius * truth.radius
        for fitted, target in zip(fitted_shapes, targets, strict=True)
    ]
    assert np.linalg.norm(local_vertices - local_vertices[0], axis=-1).mean() < 0.3


def test_empty_label_is_rejected():
    with pytest.raises(InputError, match="is empty"):
        waveletshape.fit(make_empty_volume())


def test_missing_label_value_error_lists_available_values():
    with pytest.raises(InputError, match="bean has no label 7: choose from 1"):
        waveletshape.fit(make_phantom_label(0), label=7)


def test_label_with_two_large_components_is_rejected(held_out_scan):
    with pytest.raises(InputError, match="2 separate pieces"):
        waveletshape.fit(held_out_scan[1])
