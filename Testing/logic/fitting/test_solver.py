from itertools import pairwise

import numpy as np
import pytest

from phantoms import SMALL_BASIS, make_random_shape
from waveletshape.core.arrays import normalize_vectors
from waveletshape.core.progress import ProgressReporter
from waveletshape.data_terms.springs import Springs
from waveletshape.fitting.normal_equations import NormalEquations
from waveletshape.fitting.solver import (
    FreeParameters,
    SolverStage,
    apply_step,
    compute_energy,
    solve_map,
)
from waveletshape.priors.prior import Prior
from waveletshape.priors.shape_model import StatisticalShapeModel

LEVELS = SMALL_BASIS.levels


def make_springs_to(target, stiffness=100.0):
    count = len(target.vertices)
    normal_stiffness = np.full(count, stiffness)
    return Springs.from_vertices(
        np.arange(count), target.vertices, target.normals, normal_stiffness, normal_stiffness / 3
    )


def make_random_springs(shape, rng, count=200):
    anchors = shape.mesh.triangles[rng.integers(len(shape.mesh.triangles), size=count)]
    targets = shape.vertices[anchors[:, 0]] + rng.normal(size=(count, 3))
    weights = rng.dirichlet(np.ones(3), count)
    normals = normalize_vectors(rng.normal(size=(count, 3)))
    return Springs(anchors, weights, targets, normals, *rng.uniform(0, 2, (2, count)))


@pytest.mark.parametrize("mirrored", [False, True])
def test_gradient_matches_finite_differences(mirrored):
    shape = make_random_shape().mirror() if mirrored else make_random_shape()
    rng = np.random.default_rng(0)
    spring_sets = [make_random_springs(shape, rng), make_random_springs(shape, rng)]
    prior = StatisticalShapeModel.from_shapes([make_random_shape(seed) for seed in (1, 2, 3)]).prior
    equations = NormalEquations(shape, spring_sets, prior, 0.01, LEVELS, FreeParameters.BENDING)
    gradient = equations.gradient
    for index in [*range(20), *rng.integers(len(gradient), size=20)]:
        step = 1e-6 * (np.arange(len(gradient)) == index)
        forward_energy = compute_energy(apply_step(shape, step), spring_sets, prior, 0.01)
        backward_energy = compute_energy(apply_step(shape, -step), spring_sets, prior, 0.01)
        expected = (forward_energy - backward_energy) / 2e-6
        assert gradient[index] == pytest.approx(expected, rel=1e-5, abs=1e-5)


def test_linear_step_matches_dense_solve():
    initial, target = make_random_shape(1), make_random_shape(2)
    prior, count = Prior.around(initial), len(initial.vertices)
    weights = np.random.default_rng(0).uniform(0.1, 5, count)
    springs = Springs.from_vertices(
        np.arange(count), target.vertices, initial.normals, weights, weights
    )
    stage = SolverStage(LEVELS, free_parameters=FreeParameters.NOTHING, tolerance=1e-10)
    fitted = solve_map(initial, [springs], prior, [stage])

    functions = SMALL_BASIS.evaluate_functions(SMALL_BASIS.grid.size)
    stiffness = np.r_[prior.global_precision.diagonal()[7:], prior.local_stiffness][::3]
    matrix = (functions.T * weights) @ functions + np.diag(stiffness)
    forces = (functions.T * weights) @ (target.local_vertices - initial.local_vertices)
    expected = initial.coefficients + np.linalg.solve(matrix, forces)
    np.testing.assert_allclose(fitted.coefficients, expected, atol=1e-7)


@pytest.mark.parametrize("mirrored", [False, True])
def test_pose_and_superquadric_are_recovered(mirrored):
    target = make_random_shape().truncate(0)
    target = target.mirror() if mirrored else target
    parameters = target.shape_parameters
    parameters[:7] = *np.log([8, 8, 13]), 1, 1, 0, 0
    initial = target.replace_parameters(parameters).moved((3, -2, 4), (0.3, 0.2, -0.3))
    schedule = [SolverStage(0, 30, prior_weight=1e-6)]
    fitted = solve_map(initial, [make_springs_to(target)], Prior.around(initial), schedule)
    np.testing.assert_allclose(fitted.shape_parameters[:7], target.shape_parameters[:7], atol=1e-4)
    np.testing.assert_allclose(fitted.vertices, target.vertices, atol=1e-3)


def test_energy_decreases_monotonically():
    shapes = [make_random_shape(1).moved((5, 5, 0), (0.5, 0, 0.5)).scaled(1.5)]
    prior, springs = Prior.around(shapes[0]), make_springs_to(make_random_shape(2))
    for levels in (0, 0, 1, 2, 3, 4, 4):
        shapes.append(solve_map(shapes[-1], [springs], prior, [SolverStage(levels)]))
    energies = [compute_energy(shape, [springs], prior) for shape in shapes]
    assert all(current < previous for previous, current in pairwise(energies))


def test_only_free_parameters_change():
    initial, springs = make_random_shape(1), make_springs_to(make_random_shape(2).scaled(1.2))
    schedule = [SolverStage(2, 3, 1, FreeParameters.SUPERQUADRIC)]
    fitted = solve_map(initial, [springs], Prior.around(initial), schedule)
    assert fitted.superquadric.bend == initial.superquadric.bend
    assert fitted.superquadric.axes != initial.superquadric.axes
    np.testing.assert_array_equal(fitted.coefficients[16:], initial.coefficients[16:])


def test_weak_data_term_gives_prior_mean():
    initial, prior = make_random_shape(1), Prior.around(make_random_shape(2))
    springs = make_springs_to(initial, stiffness=1e-7)
    fitted = solve_map(initial, [springs], prior, [SolverStage(LEVELS, 4)])
    np.testing.assert_allclose(fitted.shape_parameters, prior.mean.shape_parameters, atol=1e-3)


def test_progress_reports_shape_after_every_step():
    initial, springs, reports = make_random_shape(1), make_springs_to(make_random_shape(2)), []
    schedule, progress = [SolverStage(0), SolverStage(2, 3)], ProgressReporter(reports.append)
    fitted = solve_map(initial, [springs], Prior.around(initial), schedule, progress=progress)
    assert [report.fraction for report in reports] == [0.25, 0.5, 0.75, 1]
    assert reports[-1].shape is fitted
