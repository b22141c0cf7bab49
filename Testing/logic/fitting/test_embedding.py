from dataclasses import replace

import numpy as np
import pytest

import waveletshape
from crossings import find_crossings_exhaustively, to_crossing_set
from phantoms import make_random_shape
from waveletshape.data_terms.springs import Springs
from waveletshape.fitting.embedding import untangle_shape
from waveletshape.fitting.solver import FreeParameters, SolverStage, solve_map
from waveletshape.geometry.self_intersections import find_crossings
from waveletshape.priors.prior import Prior
from waveletshape.shape.grid import Grid
from waveletshape.shape.shape import Shape
from waveletshape.shape.superquadric import Superquadric
from waveletshape.shape.wavelets import WaveletBasis

BASIS = WaveletBasis(Grid(24, 16))
SLAB = Shape.from_superquadric(BASIS, Superquadric((2.0, 10.0, 16.0)))


def make_dented_slab():
    """Return `SLAB` with one face pushed through the other, around the y = z = 0 axis."""
    x, y, z = SLAB.vertices.T
    depths = 7 * np.exp(-(y**2 + z**2) / 18) * (x > 0)
    return SLAB.replace_vertices(SLAB.vertices - np.outer(depths, (1, 0.03, 0.05)))


def make_crumpled_shape(seed, basis=BASIS):
    shape = make_random_shape(seed, basis)
    noise = np.random.default_rng(seed).normal(scale=0.7, size=shape.vertices.shape)
    return shape.replace_vertices(shape.vertices + noise)


def solve_towards(initial_shape, target, levels=BASIS.levels, **options):
    stiffness = np.full(len(target.vertices), 100.0)
    springs = Springs.from_vertices(
        np.arange(len(stiffness)), target.vertices, target.normals, stiffness, stiffness
    )
    schedule = [SolverStage(levels, 3, 0.01, FreeParameters.NOTHING)]
    return solve_map(initial_shape, [springs], Prior.around(SLAB), schedule, **options)


@pytest.mark.parametrize(("seed", "grid"), [(0, (8, 8)), (1, (24, 16)), (2, (8, 40))])
def test_crossings_match_exhaustive_search(seed, grid):
    shape = make_crumpled_shape(seed, WaveletBasis(Grid(*grid)))
    shape = replace(shape, coefficients=3 * shape.coefficients)
    expected = find_crossings_exhaustively(shape.mesh)
    assert expected
    assert to_crossing_set(*find_crossings(shape.vertices, grid[1])) == expected


def test_crossing_of_smooth_sheets_is_found():
    shape = make_dented_slab()
    actual = to_crossing_set(*find_crossings(shape.vertices, BASIS.grid.columns))
    assert actual == find_crossings_exhaustively(shape.mesh) != set()


def test_inward_facing_surface_is_not_embedded():
    inverted = SLAB.replace_vertices(-SLAB.vertices)
    assert not len(inverted.intersecting_vertices)
    assert not inverted.is_embedded
    assert untangle_shape(inverted).volume > 0


def test_replace_vertices_inverts_synthesis():
    target = make_random_shape(1, BASIS).mirror()
    restored = target.truncate(0).replace_vertices(target.vertices)
    np.testing.assert_allclose(restored.coefficients, target.coefficients, atol=1e-9)


def test_step_is_limited_only_where_sheets_meet():
    target = make_dented_slab()
    target = target.replace_vertices(target.vertices * (1, 1, 1.2))
    assert find_crossings_exhaustively(solve_towards(SLAB, target, allow_intersections=True).mesh)
    fitted = solve_towards(SLAB, target)
    assert not find_crossings_exhaustively(fitted.mesh)
    is_far = np.abs(SLAB.vertices[:, 2]) > 13
    np.testing.assert_allclose(fitted.vertices[is_far], target.vertices[is_far], atol=0.3)


@pytest.mark.parametrize("levels", [3, BASIS.levels])
@pytest.mark.parametrize("is_start_tangled", [False, True])
def test_solver_returns_embedded_shape_within_its_levels(levels, is_start_tangled):
    target = make_dented_slab().truncate(levels)
    target = replace(target, coefficients=2 * target.coefficients)
    assert not target.is_embedded
    fitted = solve_towards(target if is_start_tangled else SLAB, target, levels)
    assert not find_crossings_exhaustively(fitted.mesh)
    assert fitted.volume > 0
    assert not fitted.coefficients[BASIS.count_coefficients(levels) :].any()


@pytest.mark.parametrize("seed", range(3))
def test_untangling_preserves_volume(seed):
    shape = make_crumpled_shape(seed)
    assert not shape.is_embedded
    untangled = untangle_shape(shape)
    assert not find_crossings_exhaustively(untangled.mesh)
    assert untangled.volume == pytest.approx(shape.volume, rel=0.05)
    assert untangle_shape(untangled) is untangled


def test_correction_through_the_opposite_face_stays_embedded():
    vertex_index = SLAB.vertices[:, 0].argmax()
    corrected = waveletshape.correct(SLAB, [(-6, 0, 0)], grips=[vertex_index])
    assert not find_crossings_exhaustively(corrected.mesh)
