"""The MAP solver, which minimises the sum of the prior and spring energies (eq. 16-25).

The paper uses gradient descent with one step size per parameter. Here every step solves the
Gauss-Newton equations instead, so a fit takes tens of steps and has no step sizes to tune.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ..core.arrays import Array
from ..core.blas import limit_blas_threads
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..data_terms.springs import DataTerm, Springs
from ..priors.prior import Prior
from ..shape.shape import Shape
from ..shape.superquadric import Superquadric
from .embedding import limit_step
from .normal_equations import NONLINEAR_PARAMETER_COUNT, POSE_PARAMETER_COUNT, NormalEquations

_LINE_SEARCH_STEP_SIZES = (1, 0.5, 0.2, 0.05)


class FreeParameters(IntEnum):
    """The parameters that are optimised besides the wavelet coefficients.

    A member includes the preceding ones, and its value is the number of parameters. The member
    names are stored in model files.
    """

    NOTHING = 0
    POSE = POSE_PARAMETER_COUNT
    SUPERQUADRIC = NONLINEAR_PARAMETER_COUNT - 2
    BENDING = NONLINEAR_PARAMETER_COUNT


@dataclass(frozen=True)
class SolverStage:
    """One entry of a coarse-to-fine schedule.

    It runs `step_count` steps on the `free_parameters` and the `levels` coarsest wavelet levels,
    with the prior energy multiplied by `prior_weight`. The linear solve of a step stops at the
    relative residual `tolerance`.
    """

    levels: int
    step_count: int = 1
    prior_weight: float = 1.0
    free_parameters: FreeParameters = FreeParameters.BENDING
    tolerance: float = 0.05


@limit_blas_threads()
def solve_map(
    initial_shape: Shape,
    data_terms: Sequence[DataTerm],
    prior: Prior,
    schedule: Sequence[SolverStage],
    *,
    allow_intersections: bool = False,
    progress: ProgressReporter = NO_PROGRESS,
) -> Shape:
    """Return the MAP shape under `prior` and `data_terms`, running `schedule` from `initial_shape`.

    The springs are recomputed before every step (the migrating points of influence of eq. 18).
    Every step ends on an embedded surface, even if `initial_shape` is not one: it is shortened
    where the surface would fold or two sheets would cross. `allow_intersections` skips that, for
    a shape that is not itself a result. `progress` receives the shape after every step.
    """
    step_stages = [stage for stage in schedule for _ in range(stage.step_count)]
    shape, max_levels = initial_shape, max((stage.levels for stage in schedule), default=0)
    for step_number, stage in enumerate(step_stages, start=1):
        spring_sets = [data_term.compute_springs(shape) for data_term in data_terms]
        candidate = _take_descent_step(shape, spring_sets, prior, stage)
        shape = candidate if allow_intersections else limit_step(shape, candidate, max_levels)
        progress.update(step_number / len(step_stages), shape=shape)
    return shape


def compute_energy(
    shape: Shape, spring_sets: Sequence[Springs], prior: Prior, prior_weight: float = 1.0
) -> float:
    """Return the energy of `shape` (eq. 17): `prior_weight` times `prior`, plus `spring_sets`."""
    spring_energy = sum(springs.compute_energy(shape) for springs in spring_sets)
    return prior_weight * prior.energy(shape) + spring_energy


def apply_step(shape: Shape, step: Array) -> Shape:
    """Return `shape` after `step`.

    The step holds a translation (3) and a rotation vector (3) in the model frame, followed by
    increments of the leading shape parameters.
    """
    parameters = shape.shape_parameters
    parameters[: len(step) - POSE_PARAMETER_COUNT] += step[POSE_PARAMETER_COUNT:]
    handedness = -1 if shape.mirrored else 1
    translation = shape.frame @ step[:3]
    rotation_vector = handedness * shape.frame @ step[3:POSE_PARAMETER_COUNT]
    return shape.replace_parameters(parameters).moved(translation, rotation_vector)


def _take_descent_step(
    shape: Shape, spring_sets: Sequence[Springs], prior: Prior, stage: SolverStage
) -> Shape:
    """Return `shape` after one Gauss-Newton step, with backtracking so the energy cannot rise."""
    step = _solve_bounded_step(shape, spring_sets, prior, stage)
    if stage.free_parameters == FreeParameters.NOTHING:
        return apply_step(shape, step)  # the energy is quadratic, so no line search is needed
    initial_energy = compute_energy(shape, spring_sets, prior, stage.prior_weight)
    for step_size in _LINE_SEARCH_STEP_SIZES:
        candidate = apply_step(shape, step_size * step)
        if compute_energy(candidate, spring_sets, prior, stage.prior_weight) <= initial_energy:
            return candidate
    return shape


def _solve_bounded_step(
    shape: Shape, spring_sets: Sequence[Springs], prior: Prior, stage: SolverStage
) -> Array:
    """Return the Gauss-Newton step, with superquadric parameters fixed at any bound they exceed."""
    equations = NormalEquations(
        shape, spring_sets, prior, stage.prior_weight, stage.levels, stage.free_parameters
    )
    step = equations.solve_step(stage.tolerance)
    unbounded = shape.superquadric.vector + step[POSE_PARAMETER_COUNT:NONLINEAR_PARAMETER_COUNT]
    bounded = Superquadric.from_vector(unbounded).vector
    clipped_indices = np.flatnonzero(np.abs(bounded - unbounded) > 1e-9)
    if not clipped_indices.size:
        return step
    # Solve again, since the other parameters' increments assume the infeasible ones.
    increments = (bounded - shape.superquadric.vector)[clipped_indices]
    fixed_values = dict(zip(clipped_indices + POSE_PARAMETER_COUNT, increments, strict=True))
    return equations.solve_step(stage.tolerance, fixed_values)
