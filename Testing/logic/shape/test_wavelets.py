import numpy as np
import pytest
import pywt

from waveletshape import InputError
from waveletshape.priors.fractal import compute_fractal_stiffness
from waveletshape.shape.filters import build_synthesis_matrix, compute_low_pass_response
from waveletshape.shape.grid import Grid
from waveletshape.shape.shape import Shape
from waveletshape.shape.superquadric import Superquadric
from waveletshape.shape.wavelets import WaveletBasis

FAMILIES = ["cubic-spline", "haar", "db2", "db6", "sym8", "coif3"]


def test_the_cubic_spline_filter_has_mallats_taps():
    taps = np.fft.ifft(compute_low_pass_response("cubic-spline", 256)).real
    expected = [0.766130, 0.433923, -0.050202, -0.110037, 0.032081, 0.042068]
    np.testing.assert_allclose(taps[:6], expected, atol=1e-6)
    np.testing.assert_allclose(taps[1:], taps[:0:-1], atol=1e-15)


def test_rings_use_the_pywavelets_filter():
    scaling = build_synthesis_matrix(compute_low_pass_response("db3", 32))[:, 8]
    np.testing.assert_allclose(scaling[np.abs(scaling) > 1e-12], pywt.Wavelet("db3").rec_lo)


@pytest.mark.parametrize("wavelet", FAMILIES)
@pytest.mark.parametrize("grid_shape", [(8, 8), (24, 16), (16, 40), (16, 24)])
def test_the_basis_is_orthonormal(wavelet, grid_shape):
    basis = WaveletBasis(Grid(*grid_shape), wavelet)
    identity = np.eye(basis.grid.size)
    functions = basis.synthesize_values(identity)
    flat = functions.reshape(basis.grid.size, -1)
    np.testing.assert_allclose(flat @ flat.T / basis.grid.size, identity, atol=1e-9)
    np.testing.assert_allclose(basis.analyze_values(functions), identity, atol=1e-9)


def test_apply_adjoint_is_the_adjoint_of_the_displacement():
    basis, rng = WaveletBasis(Grid(24, 16)), np.random.default_rng(0)
    coefficients, forces = rng.normal(size=(384, 3)), rng.normal(size=(386, 3))
    inner_product = np.vdot(basis.compute_displacement(coefficients), forces)
    assert inner_product == pytest.approx(np.vdot(coefficients, basis.apply_adjoint(forces)))


def make_sphere_values(grid):
    return Superquadric((1, 1, 1)).compute_points(grid)[:-2].T.reshape(3, *grid.shape)


@pytest.mark.parametrize(("wavelet", "tolerance"), [("cubic-spline", 0.0007), ("sym8", 0.002)])
def test_coarse_levels_approximate_a_sphere_including_the_poles(wavelet, tolerance):
    basis = WaveletBasis(Grid(32, 32), wavelet)
    coarse = basis.analyze_values(make_sphere_values(basis.grid))[:64]
    assert (
        np.abs(basis.synthesize_values(coarse) - make_sphere_values(basis.grid)).max() < tolerance
    )


def test_coefficients_do_not_grow_with_the_grid():
    small, large = (WaveletBasis(Grid(length, length)) for length in (32, 64))
    expected = small.analyze_values(make_sphere_values(small.grid))[:16]
    np.testing.assert_allclose(
        large.analyze_values(make_sphere_values(large.grid))[:16], expected, atol=1e-3
    )


def test_each_level_has_four_times_the_coefficients():
    basis = WaveletBasis(Grid(48, 32))
    counts = [basis.count_coefficients(level) for level in range(7)]
    assert counts == [0, 6, 24, 96, 384, 1536, 1536]


def test_fractal_samples_flip_no_triangle_and_are_no_rougher_at_the_poles():
    basis, rng = WaveletBasis(Grid(32, 32)), np.random.default_rng(0)
    sphere = Shape.from_superquadric(basis, Superquadric((1, 1, 1)))
    stds = compute_fractal_stiffness(basis, degree=3)[:, None] ** -0.5
    stds *= 0.03 / np.linalg.norm(stds) / np.sqrt(3)
    outward = sphere.mesh.area_vectors / np.linalg.norm(sphere.mesh.area_vectors, axis=1)[:, None]
    polar, equatorial = np.abs(outward[:, 2]) > np.cos(np.radians(10)), np.abs(outward[:, 2]) < 0.2
    tilts = []
    for _ in range(10):
        noise = stds * rng.normal(size=(1024, 3))
        areas = Shape(
            basis, sphere.centre, sphere.rotation, sphere.superquadric, noise
        ).mesh.area_vectors
        tilts.append(np.arccos((areas * outward).sum(axis=1) / np.linalg.norm(areas, axis=1)))
    tilts = np.array(tilts)
    assert tilts.max() < np.pi / 2
    assert tilts[:, polar].mean() < 1.5 * tilts[:, equatorial].mean()


@pytest.mark.parametrize("wavelet", ["bior2.2", "morl", "dmey", "nonsense"])
def test_a_family_that_is_not_orthogonal_is_rejected(wavelet):
    with pytest.raises(InputError, match="not an orthogonal wavelet"):
        WaveletBasis(Grid(8, 8), wavelet)


@pytest.mark.parametrize("grid_shape", [(0, 8), (20, 16), (1024, 1024)])
def test_an_invalid_grid_is_rejected(grid_shape):
    with pytest.raises(InputError, match="multiple of 8"):
        Grid(*grid_shape)
