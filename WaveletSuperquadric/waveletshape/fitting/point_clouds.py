"""Fitting point clouds, and contours that were drawn on slices."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..core.progress import NO_PROGRESS, ProgressReporter
from ..data_terms.boundary import Boundary
from ..data_terms.contours import Contours
from ..data_terms.point_cloud import PointCloud, SurfaceToPointsTerm
from ..data_terms.springs import DataTerm
from ..geometry import quaternions
from ..image.masks import crop_to_foreground, to_solid_mask
from ..priors.prior import Prior
from ..shape.grid import Grid
from ..shape.shape import Shape
from ..shape.superquadric import Superquadric
from ..shape.wavelets import WaveletBasis
from .boundaries import DEFAULT_FIT_OPTIONS, FitOptions, fit_boundary
from .solver import FreeParameters, SolverStage, solve_map
from .superquadric_search import search_superquadric

_BENDING_BASIS = WaveletBasis(Grid(32, 32))
_BENDING_POINT_COUNT = 400
_SUPERQUADRIC_POINT_COUNT = 1200
_COARSE_LEVEL_POINT_COUNT = 1600
_SURFACE_TO_POINTS_STD = 0.4  # relative to the cloud's size
_MIN_BIASING_NOISE_STD = 0.02  # relative to the cloud's size; it inflates a fit by 0.04%
_MAX_SPURIOUS_FRACTION = 1 / 3  # of the volume that is interpolated from contours


def fit_cloud(
    cloud: PointCloud,
    basis: WaveletBasis,
    options: FitOptions = DEFAULT_FIT_OPTIONS,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> Shape:
    """Fit a shape in `basis` to `cloud`: first the superquadric, then bending, then wavelets.

    `options` limit the degrees of freedom. `progress` receives the intermediate shapes.
    """
    # A partial view has many local minima of nearly equal cost, and approximate nearest-neighbour
    # queries depend on the axes. In the cloud's own frame, every pose gives the same iterates.
    centre, axes = cloud.points.mean(axis=0), cloud.principal_axes

    def transform_to_world(shape: Shape) -> Shape:
        rotation = quaternions.from_matrix(axes @ shape.frame)
        return replace(shape, centre=centre + axes @ shape.centre, rotation=rotation)

    local_cloud = replace(cloud, points=(cloud.points - centre) @ axes)
    local_progress = progress.map_shapes(transform_to_world)
    return transform_to_world(_fit_local_cloud(local_cloud, basis, options, local_progress))


def _fit_local_cloud(
    cloud: PointCloud, basis: WaveletBasis, options: FitOptions, progress: ProgressReporter
) -> Shape:
    best = search_superquadric((cloud.points - cloud.centre) / cloud.size, cloud.outlier_volume)
    shape = Shape.from_superquadric(
        basis,
        Superquadric.from_vector(np.r_[best.parameters[0], 0, 0]),
        cloud.centre + cloud.size * best.centres[0],
        quaternions.from_matrix(best.frames[0]),
    ).scaled(cloud.size)
    progress.update(0.1)
    is_bent = options.bending and not best.is_exact
    if is_bent:
        shape = _fit_bending(shape, cloud, progress.select_range(0.1, 0.4))
    progress = progress.select_range(0.4, 1)
    if options.levels != 0:
        return _fit_wavelets(shape, cloud.remove_outliers(), options, progress)
    subsample = cloud.subsample_points(_SUPERQUADRIC_POINT_COUNT)
    data_terms: list[DataTerm] = [subsample]
    if is_bent:
        data_terms.append(SurfaceToPointsTerm(subsample, _SURFACE_TO_POINTS_STD * cloud.size))
    schedule = options.restrict_schedule([SolverStage(0, 4 if is_bent else 1, 0.01)])
    shape = solve_map(shape, data_terms, Prior.around(shape), schedule, progress=progress)
    residual_std = float(best.mixture.noise_std[0, 0]) * cloud.size
    if residual_std < _MIN_BIASING_NOISE_STD * cloud.size:
        return shape
    # Noise of SD s moves the points of a sphere of radius r outward by s^2 / r on average. The
    # residual also holds the model's error, and the local estimate also holds curvature.
    return shape.scaled(1 - (min(residual_std, cloud.noise_std) / shape.radius) ** 2)


def fit_contours(
    contours: Contours,
    basis: WaveletBasis,
    options: FitOptions = DEFAULT_FIT_OPTIONS,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> Shape:
    """Fit a shape in `basis` to a mask interpolated from `contours`, then to their points.

    `options` limit the degrees of freedom. `progress` receives the intermediate shapes.
    """
    mask = crop_to_foreground(contours.interpolate_mask().to_canonical())
    boundary = Boundary.from_mask(to_solid_mask(mask, _MAX_SPURIOUS_FRACTION))
    shape = fit_boundary(boundary, basis, options, progress=progress.select_range(0.1, 0.8))
    prior = Prior.around(shape, degree=4, amplitude=0.02, corner=3)
    schedule = options.restrict_schedule([SolverStage(basis.levels, 3, 3, FreeParameters.NOTHING)])
    return solve_map(
        shape, [contours.cloud], prior, schedule, progress=progress.select_range(0.8, 1)
    )


def _fit_bending(unbent_shape: Shape, cloud: PointCloud, progress: ProgressReporter) -> Shape:
    """Fit a bent superquadric with each axis of `unbent_shape` as polar axis; return the best.

    Only the polar axis bends, and an unbent fit to a bent shape may choose any axis for it.
    """
    subsample = cloud.subsample_points(_BENDING_POINT_COUNT)
    data_terms: list[DataTerm] = [
        subsample,
        SurfaceToPointsTerm(subsample, _SURFACE_TO_POINTS_STD * cloud.size),
    ]
    schedule, candidates = [SolverStage(0, 12, 0.1)], []
    for shift, fit_progress in progress.split_over(range(3)):
        a1, a2, a3 = np.roll(unbent_shape.superquadric.axes, shift).tolist()
        exponents = (1.0, 1.0) if shift else unbent_shape.superquadric.exponents
        rotation = quaternions.from_matrix(np.roll(unbent_shape.frame, shift, axis=1))
        initial_shape = Shape.from_superquadric(
            _BENDING_BASIS, Superquadric((a1, a2, a3), exponents), unbent_shape.centre, rotation
        )
        prior = Prior.around(initial_shape)
        candidates.append(
            solve_map(initial_shape, data_terms, prior, schedule, progress=fit_progress)
        )
    best = min(candidates, key=subsample.compute_cost)
    return Shape.from_superquadric(
        unbent_shape.basis, best.superquadric, best.centre, best.rotation
    )


def _fit_wavelets(
    shape: Shape, cloud: PointCloud, options: FitOptions, progress: ProgressReporter
) -> Shape:
    """Add one wavelet level after another to `shape`, while annealing the noise floor.

    Without the floor, the noise estimate would collapse onto the points that already fit, and
    the rest would be classified as outliers.
    """
    prior, max_level = Prior.around(shape, degree=4, amplitude=0.3), shape.basis.levels
    distances = cloud.compute_distances(shape)
    if np.percentile(distances, 98) < 0.005 * cloud.size:
        return shape  # the superquadric already fits
    max_noise_std = 1.5 * np.percentile(distances, 80)
    # (noise floor relative to the cloud's size, wavelet levels)
    stages = [(0.2, 2), (0.1, 3), (0.05, 4), (0.025, 5), (0.012, max_level), (0.004, max_level)]
    for index, ((relative_std, level), stage_progress) in enumerate(progress.split_over(stages)):
        noise_std = max(
            min(relative_std * cloud.size, max_noise_std), cloud.noise_std, 0.002 * cloud.size
        )
        subsample = cloud.subsample_points(_COARSE_LEVEL_POINT_COUNT) if level < 4 else cloud
        data_terms: list[DataTerm] = [replace(subsample, min_noise_std=noise_std)]
        # With wavelets, this term would flatten the unobserved side of a partial view.
        if cloud.is_full_view:
            data_terms.append(SurfaceToPointsTerm(subsample, 3 * noise_std))
        schedule = options.restrict_schedule([SolverStage(level, 3, 1, FreeParameters.NOTHING)])
        shape = solve_map(shape, data_terms, prior, schedule, progress=stage_progress)
        if index == 1:
            # An amplitude estimated from the coarse levels keeps finer ones from fitting noise.
            prior = Prior.estimate_from_shape(shape, degree=4)
    return shape
