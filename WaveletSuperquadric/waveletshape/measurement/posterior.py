"""The posterior about a fit (eq. 16), as a Gaussian over the wavelet coefficients."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from ..core.arrays import Array, compute_dot_products
from ..core.blas import limit_blas_threads
from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..data_terms.springs import Springs
from ..fitting.normal_equations import NONLINEAR_PARAMETER_COUNT, NormalEquations
from ..geometry.mesh import Mesh
from ..priors.fractal import validate_degree
from ..priors.prior import Prior
from ..shape.shape import Shape
from ..shape.superquadric import PARAMETER_COUNT

DEGREE = 4.0
_SAMPLE_COUNT = 40
_SOLVER_TOLERANCE = 2e-3


class SurfaceDistribution(ABC):
    """A probability distribution of the true surface, around the estimate `shape`."""

    shape: Shape

    @property
    @abstractmethod
    def volume_std_mm3(self) -> float:
        """The volume's standard deviation in mm^3."""

    @abstractmethod
    def compute_deviation(self, *, progress: ProgressReporter = NO_PROGRESS) -> Array:
        """Return each vertex's SD (V,) along its normal, in mm, reporting to `progress`."""

    @abstractmethod
    def sample(self, seed: int | np.random.Generator) -> Shape:
        """Draw a random shape, from an integer or a generator `seed`."""

    def volume_interval(self, share: float = 0.9) -> tuple[float, float]:
        """Return the volume's central interval in mm^3 that has the probability `share`."""
        half_width = _compute_z_score(share) * self.volume_std_mm3
        return max(self.shape.volume - half_width, 0), self.shape.volume + half_width

    def band(self, deviation: Array, share: float = 0.9) -> tuple[Mesh, Mesh]:
        """Return the inner and outer surface of the pointwise band with the probability `share`.

        `deviation` (V,) is each vertex's standard deviation along its normal, in mm.
        """
        mesh = self.shape.mesh
        offsets = _compute_z_score(share) * deviation[:, None] * self.shape.normals
        inner, outer = (replace(mesh, vertices=mesh.vertices + sign * offsets) for sign in (-1, 1))
        return inner, outer


@dataclass(frozen=True, eq=False)
class Posterior(SurfaceDistribution):
    """A MAP `shape`, and the `data_precision` (V,) along each vertex normal, in 1/mm^2.

    The prior is a fractal of `degree`, with the amplitude of the shape's coarse levels. The pose
    and the superquadric are fixed; the coarsest wavelets represent their uncertainty.
    """

    shape: Shape
    data_precision: Array
    degree: float = DEGREE

    def __post_init__(self) -> None:
        validate_degree(self.degree)

    @classmethod
    def from_springs(cls, shape: Shape, springs: Springs, degree: float = DEGREE) -> Posterior:
        """Return the posterior about `shape`, given `springs` and a fractal prior of `degree`."""
        normals = shape.normals @ shape.frame
        precision = np.einsum("abv,va,vb->v", springs.compute_stiffness(shape), normals, normals)
        return cls(shape, precision, degree)

    @cached_property
    def prior(self) -> Prior:
        """The fractal prior about the shape's superquadric."""
        return Prior.estimate_from_shape(self.shape, self.degree)

    def sample(self, seed: int | np.random.Generator) -> Shape:
        """Draw a shape (the paper's figure 8), from an integer or a generator `seed`.

        The sample is the MAP estimate under randomly perturbed data and prior.
        """
        rng, shape = np.random.default_rng(seed), self.shape
        ones = np.ones_like(shape.shape_parameters)
        stiffness = self.prior.apply_stiffness(ones)[PARAMETER_COUNT:]
        data_noise = np.sqrt(self.data_precision) * rng.standard_normal(len(self.data_precision))
        prior_noise = np.sqrt(stiffness) * rng.standard_normal(len(stiffness))
        delta = self._apply_covariance(self._to_coefficient_forces(data_noise) + prior_noise)
        return replace(shape, coefficients=shape.coefficients + delta.reshape(-1, 3))

    @cached_property
    def deviation(self) -> Array:
        """Each vertex's standard deviation (V,) along its normal, in mm."""
        with limit_blas_threads():
            return self.compute_deviation()

    def compute_deviation(self, *, progress: ProgressReporter = NO_PROGRESS) -> Array:
        """Estimate each vertex's SD (V,) along its normal, in mm, reporting to `progress`.

        It uses Monte Carlo samples, since exact variances need one linear solve per vertex.
        """
        rng, sum_of_squares = np.random.default_rng(0), np.zeros(len(self.data_precision))
        for index in range(_SAMPLE_COUNT):
            displacements = self.sample(rng).vertices - self.shape.vertices
            sum_of_squares += compute_dot_products(displacements, self.shape.normals) ** 2
            progress.update((index + 1) / _SAMPLE_COUNT, "Sampling the posterior")
        return np.sqrt(sum_of_squares / _SAMPLE_COUNT)

    @cached_property
    def volume_std_mm3(self) -> float:
        """The standard deviation in mm^3 of the linearised volume."""
        gradient = self._to_coefficient_forces(self.shape.area_weights * self.shape.area)
        return float(np.sqrt(gradient @ self._apply_covariance(gradient)))

    def _to_coefficient_forces(self, normal_forces: Array) -> Array:
        """Convert `normal_forces` (V,) on the vertices to forces (3 N,) on the coefficients."""
        forces = normal_forces[:, None] * self.shape.normals @ self.shape.frame
        return self.shape.basis.apply_adjoint(forces).ravel()

    def _apply_covariance(self, forces: Array) -> Array:
        """Multiply `forces` (3 N,) by the posterior covariance of the coefficients."""
        right_hand_side = np.r_[np.zeros(NONLINEAR_PARAMETER_COUNT), forces]
        solution = self._normal_equations.apply_inverse(right_hand_side, _SOLVER_TOLERANCE)
        return solution[NONLINEAR_PARAMETER_COUNT:]

    @cached_property
    def _normal_equations(self) -> NormalEquations:
        shape, precision = self.shape, self.data_precision
        springs = Springs.from_vertices(
            np.arange(len(precision)), shape.vertices, shape.normals, precision, 0 * precision
        )
        return NormalEquations(shape, [springs], self.prior, 1, shape.basis.levels, free=0)


def _compute_z_score(probability: float) -> float:
    """Return the half-width, in SDs, of a Gaussian's central interval with `probability`."""
    if not 0 < probability < 1:
        raise InputError(
            f"A share of {probability} is invalid: give a probability between 0 and 1."
        )
    return NormalDist().inv_cdf((1 + probability) / 2)
