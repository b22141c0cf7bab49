import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import beta

from waveletshape.shape.grid import Grid
from waveletshape.shape.shape import Shape
from waveletshape.shape.superquadric import Superquadric, bend_points, sample_superellipse
from waveletshape.shape.wavelets import WaveletBasis

GRID = Grid(16, 24)
axes = st.tuples(*[st.floats(3, 30)] * 3)
exponents = st.tuples(*[st.floats(0.1, 2)] * 2)


def compute_chord_lengths(exponent, count):
    angles = np.arange(count + 1) * 2 * np.pi / count
    points = sample_superellipse(angles, 0.6, exponent)[0] * (1, 0.6)
    return np.linalg.norm(np.diff(points, axis=0), axis=1)


@pytest.mark.parametrize(("exponent", "ratio"), [(0.1, 1.037), (0.3, 1.013), (1, 1.002), (2, 1.0)])
def test_a_ring_is_evenly_spaced(exponent, ratio):
    lengths = compute_chord_lengths(exponent, 64)
    assert lengths.max() / lengths.min() == pytest.approx(ratio, abs=0.004)


@pytest.mark.parametrize(
    ("exponent", "perimeter"), [(0.1, 6.2346), (0.3, 5.9278), (1, 5.1054), (2, 4.6648)]
)
def test_a_ring_has_the_reference_perimeter(exponent, perimeter):
    assert compute_chord_lengths(exponent, 4096).sum() == pytest.approx(perimeter, abs=2e-4)


@given(axes, exponents)
def test_every_vertex_satisfies_the_implicit_equation(axes, exponents):
    x, y, z = np.abs(Superquadric(axes, exponents).compute_points(GRID) / axes).T
    e1, e2 = exponents
    inside_outside = (x ** (2 / e2) + y ** (2 / e2)) ** (e2 / e1) + z ** (2 / e1)
    np.testing.assert_allclose(inside_outside, 1, atol=1e-9)


@pytest.mark.parametrize(("e1", "e2"), [(1, 1), (0.3, 1.7), (2, 0.1)])
def test_the_volume_matches_the_closed_form(e1, e2):
    shape = Shape.from_superquadric(
        WaveletBasis(Grid(128, 128)), Superquadric((4, 7, 11), (e1, e2))
    )
    expected = 2 * 4 * 7 * 11 * e1 * e2 * beta(e1 / 2 + 1, e1) * beta(e2 / 2, e2 / 2)
    assert shape.volume == pytest.approx(expected, rel=2e-3)


def test_bending_gives_the_reference_point():
    bent = bend_points(np.array([[0.3 * 0.6, 0.3 * 0.8, 1]]), 0.5 * np.array([0.6, 0.8]))
    np.testing.assert_allclose(bent[0], [0.508110 * 0.6, 0.508110 * 0.8, 0.815023], atol=1e-6)


@pytest.mark.parametrize("curvature", [0, 1e-16, 1e-12])
def test_a_vanishing_bend_is_the_identity(curvature):
    point = np.array([[0.3, 0.1, 1]])
    np.testing.assert_allclose(bend_points(point, np.array([curvature, 0])), point, atol=1e-11)


@pytest.mark.parametrize("curvature", [(0, 0), (0.02, -0.03)])
@pytest.mark.parametrize("exponents", [(1, 1), (0.15, 1.9), (1.6, 0.4)])
def test_the_jacobian_matches_finite_differences(exponents, curvature):
    superquadric = Superquadric((5.0, 8.0, 14.0), exponents, curvature)
    for analytic, step in zip(superquadric.compute_jacobian(GRID), 1e-7 * np.eye(7), strict=True):
        forward, backward = (
            Superquadric.from_vector(superquadric.vector + sign * step).compute_points(GRID)
            for sign in (1, -1)
        )
        np.testing.assert_allclose(analytic, (forward - backward) / 2e-7, atol=2e-4)


def test_parameters_are_clipped_so_that_the_surface_cannot_fold():
    clipped = Superquadric.from_vector(np.array([*np.log([5, 5, 20]), -1, 9, 3, 4]))
    assert clipped.exponents == (0.1, 2)
    assert np.hypot(*clipped.bend) * 5 < 1
    assert np.hypot(*clipped.bend) * 20 < np.pi
