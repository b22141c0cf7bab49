"""The Gaussian prior over the shape parameters (eq. 14 and 30). The pose has a flat prior."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array
from ..shape.shape import Shape
from ..shape.superquadric import PARAMETER_COUNT
from .fractal import compute_fractal_stiffness

DEGREE = 3.0
GLOBAL_LEVELS = 2
_MIN_AMPLITUDE = 0.003


@dataclass(frozen=True, eq=False)
class Prior:
    """A `mean` (the paper's rest state) and the stiffness K_p about it.

    `global_precision` (G, G) is dense, over the superquadric and the coarsest coefficients.
    `local_stiffness` is the diagonal over the remaining shape parameters. For coefficients, both
    are in 1/mm^2.
    """

    mean: Shape
    global_precision: Array
    local_stiffness: Array

    @classmethod
    def around(
        cls,
        shape: Shape,
        degree: float = DEGREE,
        amplitude: float = 0.2,
        corner: float = 1.0,
        global_levels: int = GLOBAL_LEVELS,
    ) -> Prior:
        """Return a smoothness prior whose mean is `shape`.

        The coarsest coefficients have an SD of about `amplitude` times the shape's radius. Finer
        ones follow a fractal of `degree` above the `corner` frequency, in cycles per side of the
        grid. The first `global_levels` levels are in the dense block.
        """
        bend_std = 0.5 / max(shape.superquadric.axes)
        superquadric_stiffness = np.array([0.3, 0.3, 0.3, 0.3, 0.3, bend_std, bend_std]) ** -2
        wavelet_stiffness = (
            compute_fractal_stiffness(shape.basis, degree, corner) / (amplitude * shape.radius) ** 2
        )
        stiffness = np.concatenate([superquadric_stiffness, wavelet_stiffness.repeat(3)])
        global_count = PARAMETER_COUNT + 3 * shape.basis.count_coefficients(global_levels)
        return cls(shape, np.diag(stiffness[:global_count]), stiffness[global_count:])

    @classmethod
    def estimate_from_shape(cls, shape: Shape, degree: float) -> Prior:
        """Return a smoothness prior of `degree` whose mean is the superquadric of `shape`.

        The amplitude is estimated from the shape's levels 2 and 3.
        """
        band = slice(shape.basis.count_coefficients(1), shape.basis.count_coefficients(3))
        stiffness = compute_fractal_stiffness(shape.basis, degree)[band, None]
        mean_square = (stiffness * shape.coefficients[band] ** 2).mean()
        amplitude = max(float(np.sqrt(mean_square)) / shape.radius, _MIN_AMPLITUDE)
        return cls.around(shape.truncate(0), degree, amplitude)

    def apply_stiffness(self, delta: Array) -> Array:
        """Return K_p times `delta`, a change of the shape parameters or of the first of them."""
        global_count = min(len(self.global_precision), len(delta))
        return np.concatenate(
            [
                self.global_precision[:global_count, :global_count] @ delta[:global_count],
                self.local_stiffness[: len(delta) - global_count] * delta[global_count:],
            ]
        )

    def compute_gradient(self, shape: Shape) -> Array:
        """Return the energy's gradient at `shape` with respect to the shape parameters (eq. 23)."""
        return self.apply_stiffness(shape.shape_parameters - self.mean.shape_parameters)

    def energy(self, shape: Shape) -> float:
        """Return half the squared Mahalanobis distance of `shape` from the mean (eq. 30)."""
        delta = shape.shape_parameters - self.mean.shape_parameters
        return float(delta @ self.apply_stiffness(delta)) / 2

    def sample(self, seed: int | np.random.Generator) -> Shape:
        """Draw a shape in the mean's pose, from an integer or a generator `seed`."""
        noise = np.random.default_rng(seed).standard_normal(len(self.mean.shape_parameters))
        global_count = len(self.global_precision)
        cholesky_factor = np.linalg.cholesky(self.global_precision)
        noise[:global_count] = np.linalg.solve(cholesky_factor.T, noise[:global_count])
        noise[global_count:] /= np.sqrt(self.local_stiffness)
        return self.mean.replace_parameters(self.mean.shape_parameters + noise)
