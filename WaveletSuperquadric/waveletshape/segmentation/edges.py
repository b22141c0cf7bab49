"""Segmenting by the paper's edge potential: with no training, or under a trained prior."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array, compute_norms, normalize_vectors, to_floats_or_nan
from ..core.defaults import TRAINING_GRID
from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..data_terms.damping import DampingTerm
from ..data_terms.edges import EdgeTerm, find_first_edges
from ..data_terms.springs import EFFECTIVE_SAMPLE_COUNT
from ..fitting.solver import FreeParameters, SolverStage, solve_map
from ..geometry import quaternions
from ..image.volume import Volume
from ..models.scale_space import crop_around
from ..priors.prior import Prior
from ..shape.grid import Grid
from ..shape.shape import Shape
from ..shape.superquadric import Superquadric
from ..shape.wavelets import WaveletBasis

EDGE_REASON = (
    "It follows the image's edges, which need not be the structure's: check and correct it."
)
_MAX_EDGE_DISTANCE_MM = 60  # from a seed point
_RAY_COUNT = 400
# The search radius in structure radii, the wavelet levels, and the other free parameters.
_SCALES = (
    (0.6, 1, FreeParameters.BENDING),
    (0.4, 2, FreeParameters.BENDING),
    (0.25, 3, FreeParameters.NOTHING),
    (0.15, 4, FreeParameters.NOTHING),
)


def initialize_ellipsoid(image: Volume, seed_point: Array | None, box: ArrayLike | None) -> Shape:
    """Return an ellipsoid in `box`, or else inside the edges of `image` around `seed_point` (3,).

    `box` is two opposite corners. All are in RAS mm.
    """
    if box is not None:
        centre, frame, axes = _fit_box(image, box)
    elif seed_point is not None:
        centre, frame, axes = _fit_nearest_edges(image, seed_point)
    else:
        raise InputError(
            "Without a trained model, give a point in the structure or a box around it."
        )
    frame[:, 0] *= np.sign(np.linalg.det(frame))
    basis, superquadric = WaveletBasis(Grid(*TRAINING_GRID)), Superquadric(tuple(axes.tolist()))
    return Shape.from_superquadric(basis, superquadric, centre, quaternions.from_matrix(frame))


def fit_to_edges(
    image: Volume,
    initial_shape: Shape,
    prior: Prior | None,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> tuple[Shape, Array]:
    """Evolve `initial_shape` to the edges of `image` from coarse to fine, with `progress`.

    Returns the shape, and each vertex's standard deviation (V,) in mm. Without a trained `prior`,
    only smoothness regularises it.
    """
    spacing_mm, radius, shape = image.spacing.min(), initial_shape.radius, initial_shape
    crop = crop_around(image, shape.vertices, 1.5 * radius)
    for (radii, levels, free_parameters), scale_progress in progress.split_over(_SCALES):
        search_radius_mm = max((radii / 2 if prior else radii) * radius, 1.5 * spacing_mm)
        smoothed = crop.resample_to_spacing(
            max(spacing_mm / 2, search_radius_mm / 10), max(0.6 * spacing_mm, search_radius_mm / 8)
        )
        edge_term = EdgeTerm(smoothed, search_radius_mm)
        shape = solve_map(
            shape,
            [edge_term, DampingTerm(300 / search_radius_mm**2)],
            prior or Prior.around(shape.truncate(2), degree=4, amplitude=0.3),
            [SolverStage(levels, 4, 10 if prior else 1, free_parameters)],
            progress=scale_progress,
        )
    stiffness = edge_term.compute_springs(shape).normal_stiffness
    return shape, np.sqrt(EFFECTIVE_SAMPLE_COUNT * shape.area_weights / stiffness).clip(max=radius)


def _fit_box(image: Volume, box: ArrayLike) -> tuple[Array, Array, Array]:
    corners = to_floats_or_nan(box)
    if corners.size != 6 or not np.all(np.ptp(corners := corners.reshape(2, 3), axis=0) > 0):
        raise InputError("A box needs two opposite corners, each as R, A and S in mm.")
    if not image.contains_points(centre := corners.mean(axis=0)):
        raise InputError(f"The box lies outside {image.name}: give it in RAS millimetres.")
    axes = 0.45 * np.ptp(corners, axis=0)
    return centre, np.eye(3)[:, np.argsort(axes)], np.sort(axes)


def _fit_nearest_edges(image: Volume, seed_point: Array) -> tuple[Array, Array, Array]:
    spacing_mm = image.spacing.min()
    crop = crop_around(image, seed_point[None], _MAX_EDGE_DISTANCE_MM)
    smoothed = crop.resample_to_spacing(max(spacing_mm, 0.6) * 0.7, spacing_mm)
    directions = normalize_vectors(np.random.default_rng(0).normal(size=(_RAY_COUNT, 3)))
    edge_points = find_first_edges(smoothed, seed_point, directions, _MAX_EDGE_DISTANCE_MM)
    if len(edge_points) < _RAY_COUNT / 4:
        raise InputError(
            "No edges surround that point: put it inside the structure, or give a box."
        )
    distances = compute_norms(edge_points - seed_point)
    edge_points = edge_points[distances <= 3 * np.median(distances)]
    variances, frame = np.linalg.eigh(np.cov(edge_points.T))
    return edge_points.mean(axis=0), frame, np.sqrt(3 * variances).clip(spacing_mm)
