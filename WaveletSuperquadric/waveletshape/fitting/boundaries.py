"""Fitting boundaries: one alone, one from a mean shape, or several in correspondence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..data_terms.boundary import Boundary
from ..data_terms.surface_distance import SurfaceDistanceTerm
from ..geometry import quaternions
from ..priors.prior import Prior
from ..priors.shape_model import StatisticalShapeModel
from ..shape.shape import Shape
from ..shape.superquadric import Superquadric
from ..shape.wavelets import WaveletBasis
from .embedding import untangle_shape
from .fit_check import has_full_detail, score_fit
from .parameterized_start import build_parameterized_shape
from .solver import FreeParameters, SolverStage, solve_map

TEMPLATE_CASE_COUNT = 12
_COARSE_POINT_COUNT = 400
_AXIS_SIGNS = ((1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1))  # those with determinant 1
_ROTATED_START_PENALTY = 1.5  # multiplies the energy
# A single boundary is fitted from its parameterisation if the Dice coefficient of its
# superquadric, or of the fit from that, is lower than these.
_MIN_SUPERQUADRIC_DICE, _SUFFICIENT_DICE = 0.65, 0.97


@dataclass(frozen=True)
class FitOptions:
    """The degrees of freedom of a fit: the number of wavelet `levels` (None: all) and `bending`.

    `allow_intersections` is as in `solve_map`, for a boundary's fit that is not itself a result.
    """

    levels: int | None = None
    bending: bool = True
    allow_intersections: bool = False

    def __post_init__(self) -> None:
        if self.levels is not None and self.levels < 0:
            raise InputError(
                f"Levels cannot be {self.levels}: use 0 for the superquadric alone, or more."
            )

    def restrict_schedule(self, schedule: Sequence[SolverStage]) -> list[SolverStage]:
        """Return `schedule` with every stage limited to these degrees of freedom.

        With no wavelet levels, every stage optimises all the permitted nonlinear parameters.
        """
        permitted = FreeParameters.BENDING if self.bending else FreeParameters.SUPERQUADRIC
        if self.levels == 0:
            return [replace(stage, levels=0, free_parameters=permitted) for stage in schedule]
        return [
            replace(
                stage,
                levels=min(stage.levels, self.levels or stage.levels),
                free_parameters=min(stage.free_parameters, permitted),
            )
            for stage in schedule
        ]


DEFAULT_FIT_OPTIONS = FitOptions()


def fit_boundary(
    boundary: Boundary,
    basis: WaveletBasis,
    options: FitOptions = DEFAULT_FIT_OPTIONS,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> Shape:
    """Fit a shape in `basis` to `boundary`, coarse to fine from its ellipsoid of inertia.

    A folded boundary is fitted from its own parameterisation instead. `options` limit the degrees
    of freedom. `progress` receives the intermediate shapes.
    """
    shape = _fit_superquadric(boundary, basis, options, progress.select_range(0, 0.2))
    prior, progress = Prior.around(shape), progress.select_range(0.2, 1)
    if options.levels == 0:
        schedule = options.restrict_schedule([SolverStage(0, 10, 0.01)])
        return solve_map(shape, [boundary], prior, schedule, progress=progress)
    return _fit_detail(shape, boundary, prior, options, progress, is_class_member=False)


def fit_from_mean(
    boundary: Boundary,
    mean_shape: Shape,
    options: FitOptions = DEFAULT_FIT_OPTIONS,
    *,
    any_pose: bool = False,
    progress: ProgressReporter = NO_PROGRESS,
) -> Shape:
    """Fit `mean_shape` to `boundary`, so that the result's vertices correspond to the mean's.

    The fit starts in the mean's orientation, which suits scans. With `any_pose` it also starts
    from the boundary's principal axes, and uses such a start if its energy is clearly lower.
    A boundary that this cannot reach is fitted from its own parameterisation, with the mean's poles
    and longitudes. `options` limit the degrees of freedom. `progress` receives the intermediate
    shapes.
    """
    mean_shape = mean_shape.scaled(boundary.extent / Boundary.from_shape(mean_shape).extent)
    prior = Prior.around(mean_shape)
    shape = _align_mean_shape(
        boundary, mean_shape, prior, options, any_pose, progress.select_range(0, 0.2)
    )
    progress = progress.select_range(0.2, 1)
    return _fit_detail(shape, boundary, prior, options, progress, is_class_member=True)


def fit_in_correspondence(
    boundaries: Sequence[Boundary],
    basis: WaveletBasis,
    options: FitOptions = DEFAULT_FIT_OPTIONS,
    *,
    mirrored: Sequence[bool] | None = None,
    any_pose: bool = False,
    progress: ProgressReporter = NO_PROGRESS,
) -> list[Shape]:
    """Fit all `boundaries` from their mean shape in `basis`, so that their vertices correspond.

    `mirrored` marks the boundaries of the opposite side. `options`, `any_pose` and `progress`
    are as in `fit_from_mean`.
    """
    if not boundaries:
        raise InputError("There is nothing to fit: give at least one label map or mesh.")
    mirrored = list(mirrored or [False] * len(boundaries))
    template_fraction = min(len(boundaries), TEMPLATE_CASE_COUNT) / len(boundaries)
    split = template_fraction / (1 + template_fraction)
    mean_progress, fit_progress = progress.select_range(0, split), progress.select_range(split, 1)
    mean_shape = estimate_mean_shape(
        boundaries, basis, options, mirrored, any_pose=any_pose, progress=mean_progress
    )
    cases = list(zip(boundaries, mirrored, strict=True))
    return _fit_cases(cases, mean_shape, options, any_pose, fit_progress)


def estimate_mean_shape(
    boundaries: Sequence[Boundary],
    basis: WaveletBasis,
    options: FitOptions,
    mirrored: Sequence[bool],
    *,
    any_pose: bool,
    progress: ProgressReporter = NO_PROGRESS,
) -> Shape:
    """Estimate the mean shape of `boundaries` in `basis`.

    The case of median size is fitted alone. Up to `TEMPLATE_CASE_COUNT` cases are fitted from it
    and averaged, which removes the bias towards that case. `mirrored` marks the boundaries of the
    opposite side. `options`, `any_pose` and `progress` are as in `fit_from_mean`.
    """
    size_order = np.argsort([boundary.extent for boundary in boundaries], kind="stable")
    median_index = size_order[len(size_order) // 2]
    reference = boundaries[median_index]
    if mirrored[median_index]:
        reference = reference.to_mirrored()
    template = fit_boundary(reference, basis, options, progress=progress.select_range(0, 0.2))
    stride = -(-len(size_order) // TEMPLATE_CASE_COUNT)
    cases = [(boundaries[index], mirrored[index]) for index in size_order[::stride]]
    shapes = _fit_cases(
        cases, template.truncate(3), options, any_pose, progress.select_range(0.2, 1)
    )
    return StatisticalShapeModel.from_shapes(shapes).mean


def _fit_cases(
    cases: Sequence[tuple[Boundary, bool]],
    mean_shape: Shape,
    options: FitOptions,
    any_pose: bool,
    progress: ProgressReporter,
) -> list[Shape]:
    """Fit every (boundary, is_mirrored) pair in `cases` from `mean_shape` or its mirror image."""
    return [
        fit_from_mean(
            boundary,
            mean_shape.mirror() if is_mirrored else mean_shape,
            options,
            any_pose=any_pose,
            progress=case_progress,
        )
        for (boundary, is_mirrored), case_progress in progress.split_over(cases)
    ]


def _fit_superquadric(
    boundary: Boundary, basis: WaveletBasis, options: FitOptions, progress: ProgressReporter
) -> Shape:
    """Fit a superquadric without wavelet detail to a subsample of `boundary`."""
    coarse_boundary = boundary.subsample_points(_COARSE_POINT_COUNT)
    ellipsoids = _build_inertia_ellipsoids(boundary, basis)
    if options.levels == 0:
        stage = SolverStage(0, 10, 0.1)
    else:
        # Wavelets need the poles on the longest axis; a superquadric alone may use any axis.
        ellipsoids, stage = ellipsoids[:1], SolverStage(0, 5, 30)
    schedule = options.restrict_schedule([stage])
    candidates = [
        solve_map(
            ellipsoid, [coarse_boundary], Prior.around(ellipsoid), schedule, progress=fit_progress
        )
        for ellipsoid, fit_progress in progress.split_over(ellipsoids)
    ]
    return min(candidates, key=lambda shape: boundary.compute_springs(shape).compute_energy(shape))


def _align_mean_shape(
    boundary: Boundary,
    mean_shape: Shape,
    prior: Prior,
    options: FitOptions,
    any_pose: bool,
    progress: ProgressReporter,
) -> Shape:
    """Fit the pose and the superquadric of `mean_shape` to a subsample of `boundary`."""
    coarse_boundary = boundary.subsample_points(_COARSE_POINT_COUNT)
    mean_boundary = Boundary.from_shape(mean_shape)
    rotation_matrices = [np.eye(3)]
    if any_pose:
        target_axes, mean_axes = map(_compute_principal_axes, (boundary, mean_boundary))
        rotation_matrices += [target_axes * signs @ mean_axes.T for signs in _AXIS_SIGNS]
    schedule = options.restrict_schedule(
        [SolverStage(0, 2, free_parameters=FreeParameters.POSE), SolverStage(0, 2, 30)]
    )
    candidates = []
    for matrix, fit_progress in progress.split_over(rotation_matrices):
        initial_shape = replace(
            mean_shape,
            centre=boundary.centre - matrix @ (mean_boundary.centre - mean_shape.centre),
            rotation=quaternions.compose_rotations(
                quaternions.from_matrix(matrix), mean_shape.rotation
            ),
        )
        candidates.append(
            solve_map(
                initial_shape,
                [coarse_boundary],
                prior,
                schedule,
                allow_intersections=True,
                progress=fit_progress,
            )
        )
    if not any_pose:
        return candidates[0]
    energies = np.array(
        [coarse_boundary.compute_springs(shape).compute_energy(shape) for shape in candidates]
    )
    energies[1:] *= _ROTATED_START_PENALTY
    return candidates[energies.argmin()]


def _fit_detail(
    reference: Shape,
    boundary: Boundary,
    prior: Prior,
    options: FitOptions,
    progress: ProgressReporter,
    *,
    is_class_member: bool,
) -> Shape:
    """Fit the wavelets from `reference`; if that fails, from the boundary's parameterisation.

    A class member keeps the first fit whenever it is acceptable, since its vertices correspond
    more closely to the mean's.
    """
    step_multiplier, mask, levels = 1 if is_class_member else 2, boundary.mask, options.levels
    if mask is None or levels == 0:
        return _refine_wavelets(
            reference, boundary, prior, options, progress, step_multiplier=step_multiplier
        )
    needs_high_dice = not is_class_member and has_full_detail(reference, levels)
    fits = []
    if not needs_high_dice or score_fit(reference, mask, levels).dice >= _MIN_SUPERQUADRIC_DICE:
        first_progress, progress = progress.select_range(0, 0.7), progress.select_range(0.7, 1)
        shape = _refine_wavelets(
            reference, boundary, prior, options, first_progress, step_multiplier=step_multiplier
        )
        score = score_fit(shape, mask, levels)
        if score.is_acceptable and (score.dice >= _SUFFICIENT_DICE or not needs_high_dice):
            progress.update(1)
            return shape
        fits.append((score, shape))
    shape = fit_from_parameterization(
        boundary, reference, options, progress, keep_poles=is_class_member
    )
    fits.append((score_fit(shape, mask, levels), shape))
    return max(fits, key=itemgetter(0))[1]


def _refine_wavelets(
    shape: Shape,
    boundary: Boundary,
    prior: Prior,
    options: FitOptions,
    progress: ProgressReporter,
    *,
    step_multiplier: int,
) -> Shape:
    """Add one wavelet level after another to `shape`, with a decreasing prior weight."""
    step_count = 2 * step_multiplier
    coarse_schedule = [SolverStage(2, step_count, 10), SolverStage(3, step_count, 2)]
    fine_schedule = [
        SolverStage(
            level,
            step_count if level == 4 else step_multiplier,
            0.4 * 0.2 ** (level - 4),
            FreeParameters.NOTHING,
        )
        for level in range(4, max(shape.basis.levels, 4) + 1)
    ]
    finest = fine_schedule[-1]
    fine_schedule.append(
        replace(finest, step_count=step_count, prior_weight=finest.prior_weight / 4)
    )
    coarse_boundary = boundary.subsample_points(_COARSE_POINT_COUNT)
    schedule = options.restrict_schedule(coarse_schedule)
    shape = solve_map(
        shape,
        [coarse_boundary],
        prior,
        schedule,
        allow_intersections=True,
        progress=progress.select_range(0, 0.3),
    )
    schedule = options.restrict_schedule(fine_schedule)
    return solve_map(
        shape,
        [boundary],
        prior,
        schedule,
        allow_intersections=options.allow_intersections,
        progress=progress.select_range(0.3, 1),
    )


def fit_from_parameterization(
    boundary: Boundary,
    reference: Shape,
    options: FitOptions,
    progress: ProgressReporter,
    *,
    keep_poles: bool,
) -> Shape:
    """Fit `boundary` from its own parameterisation, aligned with `reference`."""
    alignment, refinement = options.restrict_schedule(
        [
            SolverStage(0, 3),
            SolverStage(reference.basis.levels, 4, 3e-4, FreeParameters.NOTHING, 0.1),
        ]
    )
    shape = build_parameterized_shape(
        boundary.closed_masks[1], reference, alignment, keep_poles=keep_poles
    )
    shape = untangle_shape(shape.truncate(refinement.levels), refinement.levels)
    data_terms = [SurfaceDistanceTerm(boundary)]
    return solve_map(shape, data_terms, Prior.around(shape), [refinement], progress=progress)


def _compute_principal_axes(boundary: Boundary) -> Array:
    """Return a rotation matrix (3, 3) whose columns run from the shortest axis to the longest."""
    axes = np.linalg.eigh(boundary.covariance)[1]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), range(3)])
    return axes * (np.sign(np.linalg.det(axes)), 1, 1)


def _build_inertia_ellipsoids(boundary: Boundary, basis: WaveletBasis) -> list[Shape]:
    """Return the ellipsoid of inertia with each of its three polar axes, the longest first."""
    ellipsoids = []
    for shift in range(3):
        axes = np.roll(_compute_principal_axes(boundary), shift, axis=1)
        a1, a2, a3 = np.sqrt(2.5 * np.diag(axes.T @ boundary.covariance @ axes)).tolist()
        rotation = quaternions.from_matrix(axes)
        ellipsoids.append(
            Shape.from_superquadric(basis, Superquadric((a1, a2, a3)), boundary.centre, rotation)
        )
    return ellipsoids
