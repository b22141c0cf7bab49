import numpy as np
import pytest
from scipy.spatial import KDTree

import waveletshape
from phantoms import make_random_shape
from waveletshape import InputError
from waveletshape.cli.main import main
from waveletshape.core.arrays import normalize_vectors
from waveletshape.data_terms.point_cloud import PointCloud
from waveletshape.geometry import quaternions
from waveletshape.geometry.closest_points import compute_mesh_distances
from waveletshape.geometry.mesh import Mesh
from waveletshape.shape.grid import Grid
from waveletshape.shape.shape import Shape
from waveletshape.shape.superquadric import Superquadric
from waveletshape.shape.wavelets import WaveletBasis

FINE_BASIS = WaveletBasis(Grid(96, 96))
SUPERQUADRIC_ONLY = {"levels": 0, "bending": False}


def make_superquadric(exponents=(0.4, 1.5), bend=(0, 0)):
    rotation = quaternions.from_rotation_vector([1, 0.5, -0.3])
    superquadric = Superquadric((8, 13, 20), exponents, bend)
    return Shape.from_superquadric(FINE_BASIS, superquadric, (30, -9, 4), rotation)


def sample_points(shape, count=1000):
    return np.random.default_rng(0).choice(shape.vertices, count, p=shape.area_weights)


def compute_mean_distance(fitted, truth):
    return compute_mesh_distances(truth.mesh, fitted.vertices[::37]).mean()


@pytest.mark.parametrize("exponents", [(0.1, 0.1), (0.4, 1.5), (1.8, 0.3), (2, 2)])
@pytest.mark.parametrize("degradation", ["noise", "outliers", "partial view"])
def test_superquadric_is_recovered_under_unknown_degradation(exponents, degradation):
    truth, rng = make_superquadric(exponents), np.random.default_rng(1)
    points = sample_points(truth)
    points = {
        "noise": points + rng.normal(0, 0.3, points.shape),
        "outliers": np.r_[points, truth.centre + rng.normal(0, 15, (500, 3))],
        "partial view": points[np.argsort(np.linalg.norm(points - points[0], axis=1))[:600]],
    }[degradation]
    assert compute_mean_distance(waveletshape.fit(points, **SUPERQUADRIC_ONLY), truth) < 0.14


def test_fit_is_invariant_to_unit_and_point_order():
    points = sample_points(make_superquadric()) + np.random.default_rng(1).normal(0, 0.3, (1000, 3))
    fitted_mm = waveletshape.fit(points, **SUPERQUADRIC_ONLY)
    fitted_metres = waveletshape.fit(points[::-1] / 1000, **SUPERQUADRIC_ONLY)
    np.testing.assert_allclose(1000 * fitted_metres.vertices, fitted_mm.vertices, atol=1e-4)


def make_one_sided_view():
    """Return noisy points on one side of a shape that is no superquadric, so has many minima."""
    rng = np.random.default_rng(1)
    points = sample_points(make_random_shape(basis=FINE_BASIS), 2000)
    return (points + rng.normal(0, 0.1, points.shape))[points[:, 0] > np.median(points[:, 0])]


@pytest.mark.parametrize("levels", [0, 2])
def test_fit_of_partial_view_moves_with_the_points(levels):
    points, rotation = make_one_sided_view(), quaternions.to_matrix(np.array([0.1, 0.7, -0.5, 0.5]))
    moved_points = np.random.default_rng(0).permutation(points @ rotation.T + 400)
    fitted, moved = (
        waveletshape.fit(p, levels=levels, grid=(16, 16)) for p in (points, moved_points)
    )
    np.testing.assert_allclose(moved.vertices, fitted.vertices @ rotation.T + 400, atol=1e-3)


def test_subsample_is_stable_under_rounding():
    points = make_one_sided_view()
    exact, rounded = (PointCloud.from_points(p).points[:160] for p in (points, points.round(3)))
    assert (KDTree(exact).query(rounded)[0] < 0.001).sum() >= 158


def test_intermediate_shapes_are_in_the_frame_of_the_points():
    truth, updates = make_superquadric(), []
    waveletshape.fit(sample_points(truth), progress=updates.append, **SUPERQUADRIC_ONLY)
    shapes = [update.shape for update in updates if update.shape]
    assert compute_mean_distance(shapes[-1], truth) < 0.05


def test_noise_does_not_inflate_superquadric():
    rng = np.random.default_rng(0)
    directions = normalize_vectors(rng.normal(size=(1200, 3)))
    noise = rng.normal(0, 1, (2, *directions.shape))
    noise -= (noise * directions).sum(axis=-1).mean() * directions  # no net sampling error
    fits = [waveletshape.fit(10 * directions + item, **SUPERQUADRIC_ONLY) for item in noise]
    # Uncorrected, the radius is 1% larger and the volume 3%.
    assert np.mean([fit.volume for fit in fits]) == pytest.approx(4000 * np.pi / 3, rel=0.018)


def test_bent_superquadric_is_recovered():
    truth = make_superquadric((0.7, 0.8), bend=(0.02, 0.015))
    fitted = waveletshape.fit(sample_points(truth), levels=0)
    assert compute_mean_distance(fitted, truth) < 0.05
    assert np.hypot(*fitted.superquadric.bend) == pytest.approx(0.025, rel=0.03)


def test_wavelets_do_not_overfit_noise_or_outliers():
    truth, rng = make_random_shape(basis=FINE_BASIS), np.random.default_rng(1)
    points = sample_points(truth, 4000) + rng.normal(0, 0.3, (4000, 3))
    points = np.r_[points, truth.centre + rng.uniform(-25, 25, (600, 3))]
    superquadric_error, wavelet_error = (
        compute_mean_distance(waveletshape.fit(points, levels=levels, grid=(32, 32)), truth)
        for levels in (0, None)
    )
    assert wavelet_error < 0.15 < superquadric_error / 2  # 0.15 is half the noise


def test_open_mesh_is_completed():
    truth = make_superquadric()
    open_mesh = Mesh(truth.vertices, truth.mesh.triangles[truth.mesh.triangle_centres[:, 0] > 28])
    assert compute_mean_distance(waveletshape.fit(open_mesh, **SUPERQUADRIC_ONLY), truth) < 0.14


def test_fit_command_reads_point_cloud_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth = make_superquadric()
    lps_points = sample_points(truth) * (-1, -1, 1)
    np.savetxt("a.csv", lps_points, delimiter=",", header="x,y,z", comments="")
    np.savetxt("b.txt", np.c_[lps_points, lps_points])
    properties = "".join(f"property float {axis}\n" for axis in "xyz")
    header = f"ply\nformat ascii 1.0\nelement vertex 1000\n{properties}end_header"
    np.savetxt("c.ply", lps_points, header=header, comments="")
    assert main(["fit", "a.csv", "b.txt", "c.ply", "--levels=0", "--no-bending", "--out=out"]) == 0
    for case_id in "abc":
        fitted = waveletshape.load_shape(f"out/{case_id}/shape.json")
        assert compute_mean_distance(fitted, truth) < 0.05


@pytest.mark.parametrize(
    ("make_points", "message"),
    [
        (lambda: np.eye(3), "3 distinct points"),
        (lambda: np.ones((20, 2)), "rows of three"),
        (lambda: sample_points(make_superquadric()) * (1, 1, 0), "one plane"),
        (lambda: sample_points(make_superquadric()) * (1, 1, np.nan), "Point 1 .* not a finite"),
    ],
)
def test_invalid_point_cloud_is_rejected(make_points, message):
    with pytest.raises(InputError, match=message):
        waveletshape.fit(make_points())


def test_point_clouds_cannot_be_fitted_in_correspondence():
    with pytest.raises(InputError, match="alone first"):
        waveletshape.fit_together([sample_points(make_superquadric())])
