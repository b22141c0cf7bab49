import csv

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

import waveletshape
from phantoms import compute_dice, make_empty_volume, make_phantom_label
from waveletshape import InputError
from waveletshape.cli.main import main
from waveletshape.data_terms.boundary import Boundary
from waveletshape.fitting.boundaries import fit_in_correspondence
from waveletshape.fitting.fit_check import validate_fit
from waveletshape.geometry.digital_topology import (
    close_handles,
    count_handles,
    extract_voxel_surface,
)
from waveletshape.geometry.mesh import Mesh
from waveletshape.geometry.rasterization import rasterize_meshes, voxelize_mesh
from waveletshape.geometry.sections import extract_isosurface
from waveletshape.image.volume import Volume
from waveletshape.shape.grid import Grid
from waveletshape.shape.wavelets import WaveletBasis

GRID = (48, 24)


def make_helix_curve(cycle_count, pitch_mm, radius_mm=10):
    cycles = np.linspace(-cycle_count / 2, cycle_count / 2, 200)
    angles = 2 * np.pi * cycles
    return np.column_stack(
        [radius_mm * np.cos(angles), radius_mm * np.sin(angles), pitch_mm * cycles]
    )


def make_tube_label(curve, radius_mm=3.2, spacing=(1, 1, 1)):
    size = np.ceil((2 * np.abs(curve).max(axis=0) + 12) / spacing).astype(int)
    grid = make_empty_volume(size, spacing)
    distances = KDTree(curve).query(grid.compute_voxel_centres(), distance_upper_bound=radius_mm)[0]
    return Volume(np.isfinite(distances).astype(np.uint8), grid.affine, "tube")


def make_folded_sheet_label():
    grid = make_empty_volume((36, 26, 26))
    x, y, z = np.moveaxis(grid.compute_voxel_centres(), -1, 0)
    sheet = np.abs(z - 8 * np.sin(x / 2.6)) < 1.4 * np.hypot(1, 8 / 2.6 * np.cos(x / 2.6))
    return Volume((sheet & (abs(x) < 15) & (abs(y) < 9)).astype(np.uint8), grid.affine)


def make_branched_label():
    ends = np.array([(16, 0, 0), (-10, 12, 0), (-10, -12, 3), (0, 0, 14)])
    return make_tube_label(np.linspace(0, ends, 30).reshape(-1, 3))


def compute_shape_dice(shape, label):
    return compute_dice(rasterize_meshes({1: shape.mesh}, label).voxels > 0, label.voxels > 0)


FOLDED_LABELS = {
    "C": lambda: make_tube_label(make_helix_curve(0.85, 0)),
    "helix": lambda: make_tube_label(make_helix_curve(2.5, 9)),
    "thick slices": lambda: make_tube_label(make_helix_curve(1.5, 14), 4, (1, 1, 3)),
    "sheet": make_folded_sheet_label,
    "branches": make_branched_label,
}


@pytest.mark.parametrize("name", FOLDED_LABELS)
def test_folded_label_is_fitted_by_an_embedded_surface(name):
    label = FOLDED_LABELS[name]()
    shape = waveletshape.fit(label)
    assert compute_shape_dice(shape, label) > 0.97
    assert shape.volume == pytest.approx(label.voxels.sum() * label.spacing.prod(), rel=0.03)
    assert shape.is_embedded


def test_folded_mesh_is_fitted():
    mesh = extract_isosurface(FOLDED_LABELS["helix"]())
    shape = waveletshape.fit(mesh, grid=GRID)
    assert shape.volume == pytest.approx(abs(mesh.volume), rel=0.03)
    assert shape.is_embedded


def test_folded_class_has_corresponding_vertices_on_both_sides():
    curves = [make_helix_curve(1.6, 10), make_helix_curve(1.9, 9, 9), make_helix_curve(1.4, 12)]
    curves[2] *= (-1, 1, 1)
    labels = [make_tube_label(curve) for curve in curves]
    boundaries = [Boundary.from_source(label) for label in labels]
    basis = WaveletBasis(Grid(*GRID))
    shapes = fit_in_correspondence(boundaries, basis, mirrored=[False, False, True])
    positions = np.array(
        [KDTree(curve).query(s.vertices)[1] / 200 for curve, s in zip(curves, shapes, strict=True)]
    )
    assert np.abs(positions - positions.mean(axis=0)).mean() < 0.04
    assert [shape.mirrored for shape in shapes] == [False, False, True]
    for shape, label in zip(shapes, labels, strict=True):
        assert shape.is_embedded
        assert compute_shape_dice(shape, label) > 0.8  # the limit on a coarse grid


def test_folded_labels_are_fitted_together_in_any_pose():
    curves = [make_helix_curve(2, 9), make_helix_curve(2.3, 10)[:, [2, 0, 1]]]
    labels = [make_tube_label(curve) for curve in curves]
    for shape, label in zip(waveletshape.fit_together(labels, grid=GRID), labels, strict=True):
        assert shape.is_embedded
        assert shape.volume == pytest.approx(label.voxels.sum(), rel=0.05)


def test_ring_is_rejected_unless_levels_are_limited():
    ring = make_tube_label(make_helix_curve(1, 0))
    with pytest.raises(InputError, match="tube is a ring"):
        waveletshape.fit(ring, grid=GRID)
    assert waveletshape.fit(ring, grid=GRID, levels=2).is_embedded


def test_oblique_sheet_of_diagonal_neighbours_is_not_a_ring():
    grid = make_empty_volume((21, 21, 21))
    points = grid.compute_voxel_centres()
    sheet = (points.sum(axis=-1) == 0) & (np.linalg.norm(points, axis=-1) < 10)
    label = Volume(sheet.astype(np.uint8), grid.affine)
    assert compute_shape_dice(waveletshape.fit(label, grid=(32, 32)), label) > 0.9


def test_surface_that_misses_its_label_is_rejected():
    label = make_phantom_label(0)
    shape, boundary = waveletshape.fit(label, grid=(16, 16)), Boundary.from_source(label)
    assert validate_fit(shape, boundary, None) == pytest.approx(compute_shape_dice(shape, label))
    with pytest.raises(InputError, match=r"does not describe bean \(Dice 0\.\d\d, volume \+33%"):
        validate_fit(
            shape.scaled(np.cbrt(1.33 * label.voxels.sum() / shape.volume)), boundary, None
        )
    with pytest.raises(InputError, match=r"Dice 0\.00"):
        validate_fit(shape.moved((100, 0, 0)), boundary, None)


def test_command_reports_dice_and_fails_on_a_ring(tmp_path):
    bean = make_phantom_label(0)
    waveletshape.save(bean, tmp_path / "bean.nrrd")
    waveletshape.save(make_tube_label(make_helix_curve(1, 0)), tmp_path / "ring.nrrd")
    inputs, output_directory = map(str, sorted(tmp_path.glob("*.nrrd"))), tmp_path / "out"
    options = ["--grid", "16x16", "--workers", "1", "--out", str(output_directory)]
    assert main(["fit", *inputs, *options]) == 1
    bean_row, ring_row = csv.DictReader((output_directory / "fits.csv").read_text().splitlines())
    shape = waveletshape.load_shape(output_directory / "bean" / "shape.json")
    assert float(bean_row["dice"]) == pytest.approx(compute_shape_dice(shape, bean), abs=1e-3)
    assert "is a ring" in ring_row["error"]
    assert not ring_row["volume_mm3"]
    assert not (output_directory / "ring" / "surface.vtp").exists()


@pytest.mark.parametrize("seed", range(6))
def test_closed_mask_is_a_ball_that_contains_the_mask(seed):
    noise = np.random.default_rng(seed).normal(size=(9, 10, 11))
    mask = np.pad(ndimage.gaussian_filter(noise, 0.3 * (seed % 3)) > 0.1, 1)
    closed = close_handles(mask)
    assert closed[mask].all()
    assert closed.sum() < 0.9 * noise.size
    vertices, quads, twins = extract_voxel_surface(closed)
    assert len(vertices) - len(twins) // 2 + len(quads) == 2  # Euler's formula
    assert ndimage.label(closed)[1] == 1
    assert count_handles(closed) == 0
    np.testing.assert_array_equal(quads.ravel()[twins], np.roll(quads, -1, axis=1).ravel())


def test_handles_are_counted():
    slab = np.pad(np.ones((9, 5, 2), bool), 1)
    assert count_handles(slab) == 0
    slab[[3, 6], 3] = False
    assert count_handles(slab) == 2
    assert close_handles(slab).sum() == slab.sum() + 2


def test_mesh_with_a_hole_is_voxelized_without_a_streak():
    mesh = extract_isosurface(FOLDED_LABELS["helix"]())
    is_kept = np.linalg.norm(mesh.triangle_centres - (10, 0, -3.2), axis=1) > 1.5
    assert not is_kept.all()
    mask = voxelize_mesh(Mesh(mesh.vertices, mesh.triangles[is_kept]), 0.5)
    assert (mask.voxels != voxelize_mesh(mesh, 0.5).voxels).sum() < 40
    assert mask.voxels.sum() / 8 == pytest.approx(abs(mesh.volume), rel=0.02)
