"""The calibrated error model of a segmented surface."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.arrays import Array, compute_norms, find_nearest_indices
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..priors.fractal import sample_fractal_noise, validate_degree
from ..shape.shape import Shape
from .posterior import DEGREE, SurfaceDistribution

_CORNER_FREQUENCY = 3.0  # cycles around the shape, above which the error spectrum decays
_POINT_INFLUENCE_WIDTH = 0.3  # in shape radii
_STD_FRACTION_AT_POINT = 0.2  # the fraction of the SD that remains at a boundary point
_PATCH_COUNT = 400  # approximate number of candidate patches
_PATCH_CUTOFF = 3.0  # in patch widths


@dataclass(frozen=True, eq=False)
class CalibratedUncertainty(SurfaceDistribution):
    """A segmented `shape` and each vertex's `deviation` (V,) along its normal, in mm.

    Errors are heavy-tailed, so `deviation` is the SD of the Gaussian with the same 90% interval.
    Samples scale fractal noise of `degree` by it. `spacing_range_mm` is the scan's largest minus
    its smallest voxel spacing.
    """

    shape: Shape
    deviation: Array
    degree: float = DEGREE
    spacing_range_mm: float = 0.0

    def __post_init__(self) -> None:
        validate_degree(self.degree)

    @cached_property
    def volume_std_mm3(self) -> float:
        """The volume's standard deviation in mm^3.

        Errors at different vertices partly cancel. Larger errors cancel less, and those across a
        thick slice do not cancel.
        """
        mean_std = float(self.shape.area_weights @ self.deviation)
        correlated_fraction = min(max(mean_std, self.spacing_range_mm) / self.shape.radius, 1)
        return self.shape.area * mean_std * correlated_fraction**0.5

    def sample(self, seed: int | np.random.Generator) -> Shape:
        """Draw a shape with the calibrated error, from an integer or a generator `seed`."""
        shape, basis, rng = self.shape, self.shape.basis, np.random.default_rng(seed)
        noise = sample_fractal_noise(basis, self.degree, rng, _CORNER_FREQUENCY)[:, :1]
        normal_offsets = basis.compute_displacement(noise) * self.deviation[:, None]
        displacements = normal_offsets * shape.normals @ shape.frame
        delta = basis.analyze_values(displacements[:-2].T.reshape(3, *basis.grid.shape))
        return replace(shape, coefficients=shape.coefficients + delta)

    def compute_deviation(self, *, progress: ProgressReporter = NO_PROGRESS) -> Array:
        """Return the stored `deviation` (V,) in mm; `progress` is not used."""
        return self.deviation

    def condition_on_points(self, points: Array) -> CalibratedUncertainty:
        """Reduce the deviation around the RAS `points` (M, 3) that the shape was corrected to."""
        if not len(points):
            return self
        vertices = self.shape.vertices
        distances = compute_norms(vertices - points[find_nearest_indices(vertices, points)])
        influence = np.exp(-((distances / (_POINT_INFLUENCE_WIDTH * self.shape.radius)) ** 2))
        variance_fractions = 1 - (1 - _STD_FRACTION_AT_POINT**2) * influence
        return replace(self, deviation=self.deviation * np.sqrt(variance_fractions))

    @property
    def least_certain_point(self) -> tuple[Array, float]:
        """The RAS centre (3,) of the patch with the largest mean deviation, and that mean in mm."""
        vertices, area_weights = self.shape.vertices, self.shape.area_weights
        centres = vertices[:: len(vertices) // _PATCH_COUNT | 1]
        width = _POINT_INFLUENCE_WIDTH * self.shape.radius / 2
        squared_norms = compute_norms(vertices) ** 2
        patch_means = []
        for centre in centres:
            exponents = (squared_norms - 2 * (vertices @ centre) + centre @ centre) / width**2
            indices = np.flatnonzero(exponents < _PATCH_CUTOFF**2)
            weights = area_weights[indices] * np.exp(-exponents[indices])
            patch_means.append(weights @ self.deviation[indices] / weights.sum())
        return centres[np.argmax(patch_means)], float(max(patch_means))
