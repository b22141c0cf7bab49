"""Surface maps of shape differences: for a term of a linear model, or between two cases."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..geometry.mesh import Mesh
from .linear_model import SIGNIFICANCE_LEVEL, Effects, Resampling, estimate_effects
from .population import Population
from .strata import Stratum
from .tfce import Neighborhood

__all__ = ["SIGNIFICANCE_LEVEL", "ShapeMap", "compute_pair_map", "compute_term_map"]

# Finer wavelets, and any grid's finest, hold mostly voxelisation artefacts, and would cost power.
_TESTED_LEVEL_COUNT = 4


@dataclass(frozen=True, eq=False)
class ShapeMap:
    """An `effect` (V,) on a `surface`, outward, in `unit`: "mm", or for a slope "mm per year".

    A tested map has the statistics of its `vertices`, and of its `wavelets` from coarse to fine.
    """

    name: str
    surface: Mesh
    effect: Array
    vertices: Effects | None = None
    wavelets: Effects | None = None
    unit: str = "mm"

    @property
    def arrays(self) -> dict[str, Array]:
        """Every per-vertex array (V,), by its name in output files."""
        return {"effect_mm": self.effect} | (self.vertices.arrays if self.vertices else {})

    @property
    def corrected_p(self) -> Array | None:
        """`Effects.corrected_p` (V,) of the vertices, if they were tested."""
        return self.vertices.corrected_p if self.vertices else None

    @property
    def peak(self) -> int:
        """The index of the vertex with the largest |t|, or without a test the largest effect."""
        return int(np.abs(self.vertices.t if self.vertices else self.effect).argmax())

    @property
    def summary(self) -> str:
        """One line with the peak effect and the extent of the significant differences."""
        text = f"{self.name}: {self.effect[self.peak]:+.3g} {self.unit} at the peak"
        if not (self.vertices and self.wavelets):
            return text
        wavelet_count = (self.wavelets.p_fwe <= SIGNIFICANCE_LEVEL).sum()
        text += (
            f" (corrected p = {self.vertices.p_fwe.min():.2g}); at 5%, "
            f"{self.measure_area(self.vertices.p_fwe):.1%} of the surface and {wavelet_count} "
            "wavelets differ"
        )
        if (p_tfce := self.vertices.p_tfce) is not None:
            text += f"; by TFCE, {self.measure_area(p_tfce):.1%} (p = {p_tfce.min():.2g})"
        return text

    def measure_area(self, p: Array) -> float:
        """Return the fraction of the surface on which `p` (V,) is significant."""
        return float(self.surface.area_weights @ (p <= SIGNIFICANCE_LEVEL))

    def __repr__(self) -> str:
        return f"ShapeMap({self.summary})"


def compute_term_map(
    population: Population,
    stratum: Stratum,
    resampling: Resampling,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> ShapeMap:
    """Test the normal displacements of `population` in `stratum`, which has the same cases.

    Each vertex and each coarse wavelet coefficient is tested by `resampling`, with `progress`.
    """
    displacements, basis = population.normal_displacements, population.basis
    neighborhood, regressor = Neighborhood.from_mesh(population.mean), stratum.regressor
    vertices = estimate_effects(
        stratum, displacements, resampling, neighborhood, progress=progress.select_range(0, 0.9)
    )
    coefficient_count = basis.count_coefficients(min(_TESTED_LEVEL_COUNT, basis.levels - 1))
    coefficients = population.to_coefficients(displacements)[:, :coefficient_count]
    wavelets = estimate_effects(
        stratum, coefficients, resampling, progress=progress.select_range(0.9, 1)
    )
    unit = regressor.format_unit("mm")
    return ShapeMap(regressor.name, population.mean, vertices.effect, vertices, wavelets, unit)


def compute_pair_map(pair: Population, name: str) -> ShapeMap:
    """Return the map `name` of how far the first case of `pair` lies outside the second."""
    return ShapeMap(name, pair.mean, pair.normal_displacements[0] - pair.normal_displacements[1])
