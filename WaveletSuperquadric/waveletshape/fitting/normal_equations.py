"""The Gauss-Newton equations (L^T W L + K) step = -gradient, with the Jacobian L of eq. 20."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ..core.arrays import Array
from ..data_terms.springs import Springs
from ..priors.prior import Prior
from ..shape.shape import Shape
from ..shape.superquadric import PARAMETER_COUNT

POSE_PARAMETER_COUNT = 6
NONLINEAR_PARAMETER_COUNT = POSE_PARAMETER_COUNT + PARAMETER_COUNT
_DENSE_LEVEL_COUNT = 2
_MAX_ITERATION_COUNT = 200
_PRECONDITIONER_VERTEX_COUNT = 1500
_RELATIVE_DAMPING = 1e-3

# Ranges of the vector of unknowns.
_POSE = slice(POSE_PARAMETER_COUNT)
_NONLINEAR = slice(NONLINEAR_PARAMETER_COUNT)
_SHAPE_PARAMETERS = slice(POSE_PARAMETER_COUNT, None)
_COEFFICIENTS = slice(NONLINEAR_PARAMETER_COUNT, None)


class NormalEquations:
    """The quadratic model of the energy at `shape`, in its model frame.

    The energy is that of `spring_sets`, plus `prior_weight` times that of `prior`. The unknowns
    are a translation (3), a rotation vector (3), q_s (7), and the coefficients of the `levels`
    coarsest levels. Of the 13 nonlinear unknowns, only the first `free` are optimised.

    Pose, superquadric and coarse wavelets are strongly coupled, so the preconditioner has a dense
    block for them. For finer wavelets the diagonal suffices, as in the paper's section 4.2.
    """

    def __init__(
        self,
        shape: Shape,
        spring_sets: Sequence[Springs],
        prior: Prior,
        prior_weight: float,
        levels: int,
        free: int,
    ) -> None:
        self._basis, self._prior, self._prior_weight = shape.basis, prior, prior_weight
        self._coefficient_count, self._free_count = shape.basis.count_coefficients(levels), free
        self._jacobian = _compute_nonlinear_jacobian(shape, free)
        self._flat_jacobian = self._jacobian.reshape(free, 3 * len(shape.local_vertices))
        self._stiffness: Array = np.sum(
            [springs.compute_stiffness(shape) for springs in spring_sets], axis=0
        )
        forces = np.sum([springs.compute_forces(shape) for springs in spring_sets], axis=0)
        self.gradient = -self._apply_jacobian_transpose(forces.T)
        prior_gradient = prior.compute_gradient(shape)[: len(self.gradient) - POSE_PARAMETER_COUNT]
        self.gradient[_SHAPE_PARAMETERS] += prior_weight * prior_gradient
        self._dense_block = self._build_dense_block(
            min(self._coefficient_count, shape.basis.count_coefficients(_DENSE_LEVEL_COUNT))
        )
        # Damping keeps a step where the linearisation is valid, and keeps the matrix invertible
        # when a rotation is unconstrained.
        diagonal = self._dense_block.diagonal()[_NONLINEAR]
        self._damping = _RELATIVE_DAMPING * diagonal + 1e-9 * diagonal[_POSE].max()
        self._dense_block[np.diag_indices(NONLINEAR_PARAMETER_COUNT)] += self._damping

    def solve_step(
        self, tolerance: float, fixed_values: Mapping[int, float] | None = None
    ) -> Array:
        """Return the step, with `tolerance` and `fixed_values` as in `apply_inverse`."""
        return self.apply_inverse(-self.gradient, tolerance, fixed_values)

    def apply_inverse(
        self, vector: Array, tolerance: float, fixed_values: Mapping[int, float] | None = None
    ) -> Array:
        """Return the inverse matrix times `vector`, by preconditioned conjugate gradients.

        The iteration stops at the relative residual `tolerance`. `fixed_values` maps the indices
        of constrained unknowns to their values.
        """
        solution, residual = np.zeros_like(self.gradient), vector
        block_size = len(self._dense_block)
        is_free = np.ones(block_size, dtype=bool)
        is_free[self._free_count : NONLINEAR_PARAMETER_COUNT] = False
        if fixed_values:
            solution[list(fixed_values)] = list(fixed_values.values())
            is_free[list(fixed_values)] = False
            residual = residual - self._apply_matrix(solution)
        free_entries = np.ix_(is_free, is_free)
        if len(solution) == block_size:
            solution[is_free] = np.linalg.solve(self._dense_block[free_entries], residual[is_free])
            return solution
        block_inverse = np.zeros_like(self._dense_block)
        block_inverse[free_entries] = np.linalg.inv(self._dense_block[free_entries])
        diagonal = self._estimate_diagonal()[block_size:]
        direction, previous_squared_norm, threshold = np.zeros_like(solution), 1.0, None
        for _ in range(_MAX_ITERATION_COUNT):
            preconditioned = np.concatenate(
                [block_inverse @ residual[:block_size], residual[block_size:] / diagonal]
            )
            squared_norm = float(residual @ preconditioned)
            if threshold is None:
                threshold = tolerance**2 * squared_norm
            if squared_norm <= threshold:
                break
            direction = preconditioned + squared_norm / previous_squared_norm * direction
            product = self._apply_matrix(direction)
            step_size = squared_norm / (direction @ product)
            solution += step_size * direction
            residual, previous_squared_norm = residual - step_size * product, squared_norm
        return solution

    def _apply_jacobian_transpose(self, forces: Array) -> Array:
        """Return L^T times the vertex `forces` (3, V)."""
        product = np.zeros(NONLINEAR_PARAMETER_COUNT + 3 * self._coefficient_count)
        if self._free_count:
            product[: self._free_count] = self._flat_jacobian @ forces.ravel()
        if self._coefficient_count:
            coefficient_forces = self._basis.apply_adjoint(forces.T)
            product[_COEFFICIENTS] = coefficient_forces[: self._coefficient_count].ravel()
        return product

    def _apply_matrix(self, vector: Array) -> Array:
        """Return the damped matrix L^T W L + K times `vector`."""
        displacements = self._basis.compute_displacement(vector[_COEFFICIENTS].reshape(-1, 3)).T
        if self._free_count:
            nonlinear_displacements = vector[: self._free_count] @ self._flat_jacobian
            displacements = displacements + nonlinear_displacements.reshape(3, -1)
        forces = np.einsum("abv,bv->av", self._stiffness, displacements)
        product = self._apply_jacobian_transpose(forces)
        prior_forces = self._prior.apply_stiffness(vector[_SHAPE_PARAMETERS])
        product[_SHAPE_PARAMETERS] += self._prior_weight * prior_forces
        product[_NONLINEAR] += self._damping * vector[_NONLINEAR]
        return product

    def _build_dense_block(self, coefficient_count: int) -> Array:
        """Return the leading block: 13 nonlinear unknowns and `coefficient_count` coefficients."""
        size, free_count = NONLINEAR_PARAMETER_COUNT + 3 * coefficient_count, self._free_count
        block = np.zeros((size, size))
        vertex_indices, stride = np.flatnonzero(np.trace(self._stiffness)), 1
        if not free_count and coefficient_count < self._coefficient_count:
            # The block is then only a preconditioner, so a subsample of the vertices suffices.
            stride = len(vertex_indices) // _PRECONDITIONER_VERTEX_COUNT * 2 + 1
        vertex_indices = vertex_indices[::stride]
        stiffness = stride * self._stiffness.take(vertex_indices, 2)
        jacobian = self._jacobian.take(vertex_indices, 2)
        weighted_jacobian = np.einsum("abv,pbv->pav", stiffness, jacobian)
        block[:free_count, :free_count] = np.tensordot(
            jacobian, weighted_jacobian, axes=([1, 2], [1, 2])
        )
        if coefficient_count:
            functions = self._basis.evaluate_functions(coefficient_count).take(vertex_indices, 0)
            cross_terms = (weighted_jacobian @ functions).transpose(0, 2, 1)
            cross_terms = cross_terms.reshape(free_count, 3 * coefficient_count)
            block[:free_count, _COEFFICIENTS] = cross_terms
            block[_COEFFICIENTS, :free_count] = cross_terms.T
            for row_axis, column_axis in zip(*np.triu_indices(3), strict=True):
                rows = slice(NONLINEAR_PARAMETER_COUNT + row_axis, None, 3)
                columns = slice(NONLINEAR_PARAMETER_COUNT + column_axis, None, 3)
                coupling = (functions.T * stiffness[row_axis, column_axis]) @ functions
                block[rows, columns] = block[columns, rows] = coupling
        precision = np.diag(self._build_prior_diagonal()[: size - POSE_PARAMETER_COUNT])
        dense = slice(min(len(self._prior.global_precision), size - POSE_PARAMETER_COUNT))
        precision[dense, dense] = self._prior.global_precision[dense, dense]
        block[_SHAPE_PARAMETERS, _SHAPE_PARAMETERS] += self._prior_weight * precision
        return block

    def _build_prior_diagonal(self) -> Array:
        prior = self._prior
        return np.concatenate([prior.global_precision.diagonal(), prior.local_stiffness])

    def _estimate_diagonal(self) -> Array:
        """Approximate the matrix's diagonal, with vertex stiffness clipped at its 95th percentile.

        The conjugate gradient iteration handles the few stiffer springs.
        """
        stiffness = np.trace(self._stiffness) / 3
        rank = len(stiffness) * 19 // 20
        data_diagonal = np.minimum(stiffness, np.partition(stiffness, rank)[rank]).sum()
        prior_diagonal = self._build_prior_diagonal()[: len(self.gradient) - POSE_PARAMETER_COUNT]
        return data_diagonal + self._prior_weight * np.concatenate(
            [np.zeros(POSE_PARAMETER_COUNT), prior_diagonal]
        )


def _compute_nonlinear_jacobian(shape: Shape, column_count: int) -> Array:
    """Return the first `column_count` columns of L, as (column_count, 3, V) in the model frame."""
    vertices = shape.local_vertices
    jacobian = np.zeros((NONLINEAR_PARAMETER_COUNT if column_count else 0, 3, len(vertices)))
    if column_count:
        for x, y, z in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
            jacobian[x, x] = 1
            jacobian[3 + x, y] = -vertices[:, z]
            jacobian[3 + x, z] = vertices[:, y]
    if column_count > POSE_PARAMETER_COUNT:
        superquadric_jacobian = shape.superquadric.compute_jacobian(shape.basis.grid)
        jacobian[POSE_PARAMETER_COUNT:] = superquadric_jacobian.transpose(0, 2, 1)
    return jacobian[:column_count]
