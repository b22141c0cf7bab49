"""Operations on one fitted surface, in memory."""

from typing import NamedTuple

from ..core.arrays import Array
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..geometry.mesh import Mesh
from ..geometry.rasterization import rasterize_meshes
from ..image.volume import Volume
from ..measurement.fractal_degree import estimate_fractal_degree
from ..measurement.posterior import DEGREE, SurfaceDistribution
from ..priors.shape_edit import ShapeEdit

__all__ = [
    "DEGREE",
    "ShapeEdit",
    "SurfaceDistribution",
    "UncertaintySummary",
    "estimate_fractal_degree",
    "rasterize_in_bounding_box",
    "summarize_uncertainty",
]


class UncertaintySummary(NamedTuple):
    """The standard deviation (V,) along each normal, and the 90% `band` and volume interval."""

    deviation_mm: Array
    band: tuple[Mesh, Mesh]
    volume_interval_mm3: tuple[float, float]


def summarize_uncertainty(
    distribution: SurfaceDistribution, *, progress: ProgressReporter = NO_PROGRESS
) -> UncertaintySummary:
    """Summarise `distribution`, reporting to `progress`."""
    deviation_mm = distribution.compute_deviation(progress=progress)
    band = distribution.band(deviation_mm)
    return UncertaintySummary(deviation_mm, band, distribution.volume_interval())


def rasterize_in_bounding_box(mesh: Mesh, grid: Volume) -> Volume:
    """Return the part of `grid` around the closed `mesh`, with 1 inside it and 0 outside."""
    return rasterize_meshes({1: mesh}, grid.crop_to_box(grid.find_bounding_box(mesh.vertices, 0)))
