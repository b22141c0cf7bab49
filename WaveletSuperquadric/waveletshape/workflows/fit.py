"""Fitting the shape model to label maps, meshes, points and contours, in memory."""

from collections.abc import Iterable
from typing import NamedTuple, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from ..core import defaults
from ..core.arrays import Array
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..fitting.boundaries import FitOptions
from ..fitting.cohorts import fit_aligned_cases
from ..fitting.fit_check import validate_fit
from ..fitting.targets import (
    FitTarget,
    as_boundary,
    as_target,
    compute_measurement_springs,
    fit_target,
)
from ..geometry.mesh import Mesh
from ..image.volume import Volume
from ..io.atomic import PathLike
from ..measurement.posterior import DEGREE, Posterior
from ..shape.grid import Grid
from ..shape.shape import Shape
from ..shape.wavelets import WaveletBasis
from .inputs import ImageLike, LabelsLike, as_fit_source, as_label_values, read_curves
from .label_notes import report_label_note

type FitSourceLike = ImageLike | Mesh | ArrayLike


class FitSettings(NamedTuple):
    """The wavelet `levels` to fit (default: all), `bending`, the `grid` and the `wavelet`."""

    levels: int | None = None
    bending: bool = True
    grid: tuple[int, int] = defaults.FIT_GRID
    wavelet: str = defaults.WAVELET

    @property
    def basis(self) -> WaveletBasis:
        return WaveletBasis(Grid(*self.grid), self.wavelet)

    @property
    def options(self) -> FitOptions:
        return FitOptions(self.levels, self.bending)


class MeasuredFit(NamedTuple):
    """A fitted `shape`, its RMS distance to the data, and `Posterior.data_precision` (V,)."""

    shape: Shape
    rms_distance_mm: float
    data_precision: Array


def read_target(source: FitSourceLike, label: LabelsLike = None) -> FitTarget:
    """Return the data term of `source`: a mesh, points, or the values `label` of a label map."""
    values = as_label_values(label)
    target = as_target(as_fit_source(source, values), values, "the contours")
    report_label_note(target)
    return target


def read_contour_target(contours: Iterable[PathLike | ArrayLike]) -> FitTarget:
    """Return the data term of closed `contours`: RAS points (n, 3) in mm, or files."""
    return as_target(read_curves(contours), None, "the contours")


def fit_shape(
    target: FitTarget, settings: FitSettings, *, progress: ProgressReporter = NO_PROGRESS
) -> Shape:
    """Fit `target` with `settings`, reporting to `progress`, and validate the fit."""
    shape = fit_target(target, settings.basis, settings.options, progress=progress)
    validate_fit(shape, target, settings.levels)
    return shape


def fit_and_measure(
    source: Volume | Mesh | list[Array],
    name: str,
    settings: FitSettings,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> MeasuredFit:
    """Fit `source` with `settings`, and measure the fit, reporting to `progress`.

    `source` is a mask, a mesh, or closed curves (n, 3), which error messages call `name`.
    """
    target = as_target(source, None, name)
    report_label_note(target)
    shape = fit_shape(target, settings, progress=progress.select_range(0, 1, "Fitting the surface"))
    rms_distance_mm = target.compute_rms_distance(shape)
    return MeasuredFit(shape, rms_distance_mm, compute_posterior(shape, target).data_precision)


def fit_corresponding_shapes(
    sources: Iterable[ImageLike | Mesh],
    label: LabelsLike,
    settings: FitSettings,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> list[Shape]:
    """Fit the values `label` of `sources` from their mean shape, with `settings` and `progress`."""
    basis, options = settings.basis, settings.options
    boundaries = [as_boundary(read_target(source, label)) for source in sources]
    shapes = fit_aligned_cases(boundaries, basis, options, progress=progress)
    for shape, boundary in zip(shapes, boundaries, strict=True):
        validate_fit(shape, boundary, settings.levels)
    return shapes


def compute_posterior(shape: Shape, target: FitTarget, degree: float = DEGREE) -> Posterior:
    """Return the posterior about `shape`, the fit of `target`, under a prior of that `degree`."""
    return Posterior.from_springs(shape, compute_measurement_springs(target, shape), degree)


def is_contour_list(source: object) -> TypeGuard[list[ArrayLike]]:
    """Return whether `source` is a list of contours or their files, rather than of points."""
    return isinstance(source, list) and np.ndim(source[0]) != 1
