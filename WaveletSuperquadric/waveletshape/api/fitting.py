"""Fitting shapes to labels, meshes, points and contours."""

from __future__ import annotations

from collections.abc import Iterable

from numpy.typing import ArrayLike

from ..core import defaults
from ..core.blas import limit_blas_threads
from ..core.progress import ProgressCallback, ProgressReporter
from ..geometry.mesh import Mesh
from ..geometry.rasterization import rasterize_meshes
from ..image.volume import Volume
from ..io.atomic import PathLike
from ..measurement.posterior import DEGREE, Posterior
from ..shape.shape import Shape
from ..workflows.inputs import ImageLike, LabelsLike, as_volume


@limit_blas_threads()
def fit(
    source: ImageLike | Mesh | ArrayLike,
    *,
    label: LabelsLike = None,
    levels: int | None = None,
    bending: bool = True,
    grid: tuple[int, int] = defaults.FIT_GRID,
    wavelet: str = defaults.WAVELET,
    progress: ProgressCallback | None = None,
) -> Shape:
    """Fit `source`: the values `label` of a label map, a mesh, or RAS points (n, 3) in any unit.

    It uses so many wavelet `levels` (0 for a superquadric alone), with or without `bending`, in
    the basis of `grid` (rows, columns) and `wavelet`. Reports to `progress`.
    """
    from ..workflows.fit import FitSettings, fit_shape, read_target

    settings = FitSettings(levels, bending, grid, wavelet)
    return fit_shape(read_target(source, label), settings, progress=ProgressReporter(progress))


@limit_blas_threads()
def fit_contours(
    contours: Iterable[PathLike | ArrayLike],
    *,
    grid: tuple[int, int] = defaults.FIT_GRID,
    progress: ProgressCallback | None = None,
) -> Shape:
    """Fit a closed surface on `grid` through closed `contours`: RAS points (n, 3), or files.

    Reports to `progress`.
    """
    from ..workflows.fit import FitSettings, fit_shape, read_contour_target

    target = read_contour_target(contours)
    return fit_shape(target, FitSettings(grid=grid), progress=ProgressReporter(progress))


@limit_blas_threads()
def fit_together(
    sources: Iterable[ImageLike | Mesh],
    *,
    label: LabelsLike = None,
    levels: int | None = None,
    bending: bool = True,
    grid: tuple[int, int] = defaults.FIT_GRID,
    wavelet: str = defaults.WAVELET,
    progress: ProgressCallback | None = None,
) -> list[Shape]:
    """Fit `sources` of one structure and side, so that their vertices correspond.

    `label`, `levels`, `bending`, `grid`, `wavelet` and `progress` are as for `fit`.
    """
    from ..workflows.fit import FitSettings, fit_corresponding_shapes

    settings = FitSettings(levels, bending, grid, wavelet)
    return fit_corresponding_shapes(sources, label, settings, progress=ProgressReporter(progress))


def posterior(
    shape: Shape,
    source: ImageLike | Mesh | ArrayLike,
    *,
    label: LabelsLike = None,
    degree: float = DEGREE,
) -> Posterior:
    """Return the uncertainty of `shape`, a fit to the values `label` of `source`.

    A list of arrays is contours. The prior is a fractal of that `degree`.
    """
    from ..workflows.fit import compute_posterior, is_contour_list, read_contour_target, read_target

    target = read_contour_target(source) if is_contour_list(source) else read_target(source, label)
    return compute_posterior(shape, target, degree)


def labels(shape: Shape, like: ImageLike) -> Volume:
    """Return the voxels inside `shape` as 1, on the grid of the image `like`."""
    return rasterize_meshes({1: shape.mesh}, as_volume(like))
