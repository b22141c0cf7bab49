"""Fitting a statistical shape model to a network's logits, with no initial surface."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..core.arrays import Array, compute_dot_products, normalize_vectors
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..data_terms.boundary import Boundary
from ..data_terms.voxel_logits import VoxelLogitTerm
from ..geometry import quaternions
from ..image.volume import Volume
from ..priors.prior import Prior
from ..shape.shape import Shape
from .embedding import round_coefficients
from .solver import FreeParameters, SolverStage, solve_map

_MARGIN_VOXELS = 4
_MIN_COMPONENT_FRACTION = 0.1  # of the largest; a smaller component is a false positive
_COARSE_POINT_COUNT, _FINE_POINT_COUNT = 250, 1200
_MAX_FINAL_STEP_COUNT, _VOLUME_TOLERANCE = 6, 0.03


def fit_logits(
    logits: Volume,
    prior: Prior,
    rotation: Array,
    *,
    mirrored: bool = False,
    smoothing: float = 1.0,
    progress: ProgressReporter = NO_PROGRESS,
) -> tuple[Shape, Array]:
    """Fit the zero level set of `logits`, some of which must be positive, under `prior`.

    The fit starts from the prior's mean, `mirrored` for a right side, and rotated by the head's
    `rotation` (3, 3). `smoothing` multiplies the prior's weight at the finer levels. Returns the
    shape, on a grid twice as fine as the prior's, and an uncalibrated error scale (V,) in mm.
    Reports to `progress`.
    """
    logits = crop_to_main_components(logits)
    boundary = extract_zero_crossings(logits)
    volume_mm3 = np.count_nonzero(logits.voxels > 0) * logits.spacing.prod()
    mean = prior.mean.mirror() if mirrored else prior.mean
    shape = _place_mean(mean, rotation, volume_mm3, boundary)
    levels = shape.basis.levels
    coarse_schedule = [SolverStage(2, 2, 10), SolverStage(3, 2, 1, FreeParameters.NOTHING, 0.1)]
    coarse_boundary = boundary.subsample_points(_COARSE_POINT_COUNT)
    shape = solve_map(
        shape,
        [coarse_boundary],
        prior,
        coarse_schedule,
        allow_intersections=True,
        progress=progress.select_range(0, 0.3),
    )
    fine_schedule = [SolverStage(levels, 2, 0.1 * smoothing, FreeParameters.NOTHING, 0.1)]
    fine_boundary = boundary.subsample_points(_FINE_POINT_COUNT)
    shape = solve_map(
        shape,
        [fine_boundary],
        prior,
        fine_schedule,
        allow_intersections=True,
        progress=progress.select_range(0.3, 0.6),
    )
    # A network that was trained on the Dice loss has its best threshold at 0 already.
    shape, term = shape.on(shape.basis.refined), VoxelLogitTerm(logits, bias=0)
    final_stage = SolverStage(shape.basis.levels, 1, 0.03 * smoothing, FreeParameters.NOTHING, 0.2)
    # One step is enough, unless the prior has carried the surface across a cavity.
    for _, step_progress in progress.select_range(0.6, 1).split_over(range(_MAX_FINAL_STEP_COUNT)):
        start = shape
        shape = solve_map(start, [term], Prior.around(start), [final_stage], progress=step_progress)
        if shape.volume < (1 + _VOLUME_TOLERANCE) * volume_mm3:
            break
    shape = round_coefficients(shape)
    last_step_mm = np.abs(compute_dot_products(shape.vertices - start.vertices, shape.normals))
    return shape, term.compute_transition_widths(shape) + last_step_mm / 2 + 0.1


def crop_to_main_components(logits: Volume) -> Volume:
    """Crop to the positive voxels with a negative margin, and negate those of small components."""
    margin_mm = _MARGIN_VOXELS * logits.spacing.max()
    points = logits.to_world(np.argwhere(logits.voxels > 0))
    crop = logits.crop_to_box(logits.find_bounding_box(points, margin_mm))
    components = ndimage.label(crop.voxels > 0, np.ones((3, 3, 3)))[0]
    sizes = np.bincount(components.ravel())
    sizes[0] = 0
    is_inside = (sizes >= _MIN_COMPONENT_FRACTION * sizes.max())[components]
    magnitudes = np.abs(crop.voxels)
    crop = replace(crop, voxels=np.where(is_inside, magnitudes, -magnitudes))
    # The structure may touch the edge of the network's grid.
    return crop.pad_edges(np.full(3, 2), "minimum")


def extract_zero_crossings(logits: Volume) -> Boundary:
    """Return the points where `logits` change sign between neighbouring voxels."""
    gradients, points, normals = np.moveaxis(np.array(np.gradient(logits.voxels)), 0, 3), [], []
    for axis, offset in enumerate(np.eye(3, dtype=int)):
        indices = np.argwhere(np.diff(logits.voxels > 0, axis=axis))
        near, far = tuple(indices.T), tuple((indices + offset).T)
        differences = logits.voxels[far] - logits.voxels[near]
        points.append(indices - (logits.voxels[near] / differences)[:, None] * offset)
        inward = (gradients[near] + gradients[far]) / 2
        inward[:, axis] = differences
        normals.append(-normalize_vectors(inward @ logits.inverse_affine[:3, :3]))
    world_points = logits.to_world(np.concatenate(points))
    weights = np.full(len(world_points), 1 / len(world_points))
    return Boundary(world_points, np.concatenate(normals), weights)


def _place_mean(mean: Shape, rotation: Array, volume_mm3: float, boundary: Boundary) -> Shape:
    """Return `mean` in the head's pose, at the position and halfway to the size of the logits."""
    quaternion = quaternions.compose_rotations(quaternions.from_matrix(rotation), mean.rotation)
    # Atrophy thins a structure more than it shortens it.
    shape = replace(mean, rotation=quaternion).scaled((volume_mm3 / mean.volume) ** (1 / 6))
    return shape.moved(boundary.centre - shape.centroid)
