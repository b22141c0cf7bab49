"""The spring energy of eq. 18, which is the interface between all data terms and the solver."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..core.arrays import Array, compute_dot_products
from ..shape.shape import Shape

# Neighbouring vertices have correlated errors, so a surface counts as this many measurements.
EFFECTIVE_SAMPLE_COUNT = 100


@dataclass(frozen=True, eq=False)
class Springs:
    """M springs, each from a surface point to a target.

    The surface point is the mean of the vertices `anchors` (M, k) under `weights` (M, k).
    `targets` (M, 3) are in RAS mm. `normal_stiffness` (M,) acts along the unit `normals` (M, 3),
    and `tangential_stiffness` (M,) perpendicular to them; both are in 1/mm^2.
    """

    anchors: Array
    weights: Array
    targets: Array
    normals: Array
    normal_stiffness: Array
    tangential_stiffness: Array

    @classmethod
    def from_vertices(
        cls,
        vertex_indices: Array,
        targets: Array,
        normals: Array,
        normal_stiffness: Array,
        tangential_stiffness: Array,
    ) -> Springs:
        """Return springs that are anchored to the single vertices `vertex_indices` (M,).

        `targets`, `normals`, `normal_stiffness` and `tangential_stiffness` are as in the class.
        """
        anchors, weights = vertex_indices[:, None], np.ones((len(vertex_indices), 1))
        return cls(anchors, weights, targets, normals, normal_stiffness, tangential_stiffness)

    def compute_springs(self, shape: Shape) -> Springs:
        """Return these springs for any `shape`: they are a data term with fixed anchors."""
        return self

    def compute_energy(self, shape: Shape) -> float:
        """Return the total spring energy at `shape` (eq. 18)."""
        residuals, forces = self._compute_residuals_and_forces(shape)
        return float(np.vdot(residuals, forces)) / 2

    def compute_forces(self, shape: Shape) -> Array:
        """Return the negative energy gradient (V, 3) in the model frame of `shape` (eq. 24)."""
        local_forces = self._compute_residuals_and_forces(shape)[1] @ shape.frame
        return self._sum_per_vertex(local_forces.T, shape).T

    def compute_stiffness(self, shape: Shape) -> Array:
        """Return the stiffness matrix (3, 3, V) of each vertex of `shape`, in the model frame.

        A spring with several anchors is lumped onto them. That never underestimates its stiffness,
        so steps cannot overshoot.
        """
        normals = (self.normals @ shape.frame).T
        rows, columns = [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]  # the upper triangle
        anisotropy = self.normal_stiffness - self.tangential_stiffness
        entries = anisotropy * normals[rows] * normals[columns]
        entries[:3] += self.tangential_stiffness
        return self._sum_per_vertex(entries, shape)[[[0, 3, 4], [3, 1, 5], [4, 5, 2]], :]

    def _compute_residuals_and_forces(self, shape: Shape) -> tuple[Array, Array]:
        residuals = self.targets - shape.mesh.interpolate_points(self.anchors, self.weights)
        anisotropy = self.normal_stiffness - self.tangential_stiffness
        normal_forces = anisotropy * compute_dot_products(residuals, self.normals)
        isotropic_forces = self.tangential_stiffness[:, None] * residuals
        return residuals, isotropic_forces + normal_forces[:, None] * self.normals

    def _sum_per_vertex(self, values: Array, shape: Shape) -> Array:
        """Accumulate the springs' `values` (C, M) onto the vertices of `shape` (C, V)."""
        anchors, count = self.anchors.ravel(), len(shape.vertices)
        return np.array(
            [np.bincount(anchors, (row[:, None] * self.weights).ravel(), count) for row in values]
        )


class DataTerm(Protocol):
    """A data term of the MAP energy. The solver linearises it again before every step."""

    def compute_springs(self, shape: Shape) -> Springs:
        """Return the springs that approximate this term near `shape`."""
        ...
