"""Correcting a fitted shape with points on the true boundary."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array, find_nearest_indices, to_floats_or_nan
from ..core.blas import limit_blas_threads
from ..core.errors import InputError
from ..data_terms.boundary_points import BoundaryPointTerm, compute_retraction_springs
from ..geometry.closest_points import compute_mesh_distances
from ..priors.prior import Prior
from ..shape.shape import Shape
from .solver import FreeParameters, SolverStage, solve_map

MAX_POINT_COUNT = 1000
# Segmentation errors are patches a few millimetres wide, so a point displaces such a patch.
# These values minimised the surface distance with simulated points on held-out hippocampi.
_ERROR_DEGREE, _ERROR_CORNER, _ERROR_AMPLITUDE = 3.0, 3.0, 0.02
# The following lengths are multiples of the shape's radius.
_MAX_POINT_DISTANCE = 1.5  # a more distant point is a mistake, or belongs to another structure
_MAX_ATTACHMENT_DISTANCE = 0.05  # a point this close to the surface is attached to a vertex
_POINT_STD = 0.012


@limit_blas_threads()
def correct_shape(
    shape: Shape, points: ArrayLike, vertex_indices: ArrayLike | None = None
) -> Shape:
    """Return the posterior mode, given `shape` as the prior mean and boundary `points` (M, 3).

    The points are in RAS mm. Always pass the uncorrected shape: the result then depends only on
    the points, and not on the order in which they were added or moved.

    By default a point attracts the closest surface point, which cannot shorten a thin end.
    `vertex_indices` (M,) attaches each point to a fixed vertex instead; -1 keeps the default.
    """
    points = as_points(points)
    if not len(points):
        return shape
    validate_point_distances([shape], points)
    # Errors use the parameter's name in the public API.
    indices = _validate_indices(vertex_indices, "grips", len(points), len(shape.vertices))
    prior = Prior.around(shape, _ERROR_DEGREE, _ERROR_AMPLITUDE, _ERROR_CORNER)
    schedule = [
        SolverStage(shape.basis.levels, free_parameters=FreeParameters.NOTHING, tolerance=tolerance)
        for tolerance in (0.02, 0.15)
    ]
    std_mm, is_attached = _POINT_STD * shape.radius, indices >= 0
    retraction_springs = [
        compute_retraction_springs(shape, vertex_index, point, std_mm)
        for vertex_index, point in zip(indices[is_attached], points[is_attached], strict=True)
    ]
    point_term = BoundaryPointTerm(points, std_mm, indices)
    return solve_map(shape, [point_term, *retraction_springs], prior, schedule)


def assign_points_to_shapes(
    shapes: Sequence[Shape],
    points: Array,
    vertex_indices: Array,
    shape_indices: ArrayLike | None = None,
) -> list[tuple[Array, Array]]:
    """Return, for each of `shapes`, the points and local vertex indices for `correct_shape`.

    `points` (M, 3) are in RAS mm. `vertex_indices` (M,) index the concatenated vertices of all
    shapes, or are -1. `shape_indices` (M,) gives the shape that each point corrects, or -1 (the
    default) for the nearest. A point that is out of range of that shape corrects none.
    """
    vertex_offsets = np.cumsum([0, *(len(shape.vertices) for shape in shapes)])
    assignments = find_nearest_shapes(shapes, points, shape_indices)
    # A point is released from its vertex if it now corrects another shape, or none.
    vertex_shape_indices = np.searchsorted(vertex_offsets, vertex_indices, "right") - 1
    vertex_indices = np.where(vertex_shape_indices == assignments, vertex_indices, -1)
    return [
        (points[assignments == index], (vertex_indices[assignments == index] - offset).clip(-1))
        for index, offset in enumerate(vertex_offsets[:-1])
    ]


def find_vertices_at_points(shapes: Sequence[Shape], points: Array) -> Array:
    """Return the nearest vertex (M,) for each of `points` (M, 3) that is on a surface, or else -1.

    The indices refer to the concatenated vertices of `shapes`, as in `assign_points_to_shapes`.
    """
    is_on_surface = _find_nearest_within(shapes, points, _MAX_ATTACHMENT_DISTANCE, -1) >= 0
    nearest = find_nearest_indices(points, np.concatenate([shape.vertices for shape in shapes]))
    return np.where(is_on_surface, nearest, -1)


def find_nearest_shapes(
    shapes: Sequence[Shape], points: Array, shape_indices: ArrayLike | None = None
) -> Array:
    """Return the index (M,) of the nearest of `shapes` in range of each of `points` (M, 3), or -1.

    An entry of `shape_indices` (M,) other than -1 restricts its point to that shape.
    """
    if not len(points):
        return np.empty(0, int)
    requested = _validate_indices(shape_indices, "shape_indices", len(points), len(shapes))
    return _find_nearest_within(shapes, points, _MAX_POINT_DISTANCE, requested)


def _find_nearest_within(
    shapes: Sequence[Shape], points: Array, max_radii: float, requested: Array | int
) -> Array:
    """As `find_nearest_shapes`, within `max_radii` of each shape, for the `requested` shapes."""
    lower_bounds = np.array([shape.compute_box_distances(points) for shape in shapes])
    nearest, distances_mm = np.full(len(points), -1), np.full(len(points), np.inf)
    # After the nearest boxes, few other surfaces can still be nearer.
    for index in np.argsort(lower_bounds.sum(axis=1), kind="stable").tolist():
        limits_mm = np.minimum(distances_mm, max_radii * shapes[index].radius)
        is_permitted = (requested < 0) | (requested == index)
        rows = np.flatnonzero(is_permitted & (lower_bounds[index] < limits_mm))
        if len(rows):
            candidates_mm = compute_mesh_distances(shapes[index].mesh, points[rows])
            is_nearer = candidates_mm < limits_mm[rows]
            nearest[rows[is_nearer]] = index
            distances_mm[rows[is_nearer]] = candidates_mm[is_nearer]
    return nearest


def validate_point_distances(shapes: Sequence[Shape], points: Array) -> None:
    """Raise `InputError` if one of `points` (M, 3), in RAS mm, is out of range of all `shapes`."""
    distant_points = points[find_nearest_shapes(shapes, points) < 0]
    if len(distant_points):
        coordinates = ", ".join(f"{value:.1f}" for value in distant_points[0])
        max_distance_mm = _MAX_POINT_DISTANCE * shapes[0].radius
        raise InputError(
            f"The point ({coordinates}) is over {max_distance_mm:.0f} mm from the surface: "
            "give one on the true boundary, in RAS millimetres."
        )


def as_points(values: ArrayLike) -> Array:
    """Convert `values`, one RAS point or several, to a validated array (M, 3)."""
    points = np.atleast_2d(to_floats_or_nan(values))
    invalid_count = np.count_nonzero(~np.isfinite(points))
    if points.size and (points.shape[1:] != (3,) or invalid_count):
        raise InputError(
            "Boundary points must be rows of three finite numbers (R, A and S in mm); "
            f"got shape {points.shape} with {invalid_count} non-finite values."
        )
    if len(points) > MAX_POINT_COUNT:
        raise InputError(
            f"There are {len(points)} boundary points, and the limit is {MAX_POINT_COUNT}: "
            "remove some."
        )
    return points.reshape(-1, 3)


def _validate_indices(values: ArrayLike | None, name: str, point_count: int, stop: int) -> Array:
    """Return `values` as integers (`point_count`,) from -1 to `stop` - 1; None gives all -1."""
    if values is None:
        return np.full(point_count, -1)
    indices = np.atleast_1d(to_floats_or_nan(values))
    if indices.shape != (point_count,):
        raise InputError(
            f"{name} must have shape ({point_count},), one index per boundary point; "
            f"got shape {indices.shape}."
        )
    invalid_values = indices[~np.isin(indices, np.arange(-1, stop))]
    if invalid_values.size:
        raise InputError(
            f"{name} must contain integers from -1 to {stop - 1}; got {invalid_values[0]:g}."
        )
    return indices.astype(int)
