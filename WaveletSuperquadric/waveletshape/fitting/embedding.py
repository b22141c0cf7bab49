"""Keeping a surface embedded: facing outward, and free of self-intersections."""

from dataclasses import replace

import numpy as np

from ..core.arrays import Array
from ..shape.shape import Shape

# Per round of `limit_step`: the filter's sigma in cells, and the fraction of the step that is kept.
_STEP_LIMITS = (
    (1.5, 1.0),
    (1.5, 0.6),
    (1.0, 0.0),
    (1.0, 0.0),
    (1.5, 0.0),
    (2, 0.0),
    (3, 0.0),
    (5, 0.0),
)
# Per round of `untangle_shape`: the filter's sigma in cells.
_UNTANGLING_SIGMAS = np.repeat([0.7, 1, 1.5, 2, 3, 4, 6], 5).tolist()
_DISPLACEMENT_SCALES = (0.9, 0.75, 0.5, 0.25)


def limit_step(shape: Shape, candidate: Shape, levels: int) -> Shape:
    """Return an embedded shape near `candidate`, which is one solver step from `shape`.

    Around every crossing the step is first smoothed, which resolves folds, and then shortened,
    which stops two sheets before they meet. Only the `levels` coarsest levels change.
    """
    if candidate.is_embedded:
        return candidate
    if not shape.is_embedded:
        return untangle_shape(candidate, levels)
    for sigma, kept_fraction in _STEP_LIMITS:
        step = candidate.vertices - shape.vertices
        weights, smoothed_step = _smooth_near_crossings(candidate, step, sigma, levels)
        vertices = candidate.vertices + weights * (kept_fraction * smoothed_step - step)
        candidate = candidate.replace_vertices(vertices, levels)
        if candidate.is_embedded:
            return candidate
    return shape


def untangle_shape(shape: Shape, levels: int | None = None) -> Shape:
    """Return `shape` if it is embedded, and otherwise an embedded shape near it.

    The surface is smoothed around its crossings, in the `levels` coarsest levels (default: all).
    If that fails, the whole displacement is scaled down, at worst to the superquadric.
    """
    smoothed = shape
    for sigma in _UNTANGLING_SIGMAS:
        if smoothed.is_embedded:
            return smoothed
        vertices = smoothed.vertices
        weights, targets = _smooth_near_crossings(smoothed, vertices, sigma, levels)
        smoothed = smoothed.replace_vertices(vertices + weights * (targets - vertices), levels)
    scaled = (
        replace(shape, coefficients=scale * shape.coefficients) for scale in _DISPLACEMENT_SCALES
    )
    return next((candidate for candidate in scaled if candidate.is_embedded), shape.truncate(0))


def round_coefficients(shape: Shape) -> Shape:
    """Return `shape`, still embedded, with 5 decimals, which halves the size of its files."""
    return untangle_shape(replace(shape, coefficients=shape.coefficients.round(5)))


def _smooth_near_crossings(
    shape: Shape, values: Array, sigma: float, levels: int | None
) -> tuple[Array, Array]:
    """Return weights (V, 1) that fall from 1 at the crossings of `shape`, and smoothed `values`.

    `sigma` is in cells of the finest of `levels`.
    """
    grid = shape.basis.grid
    if levels:
        sigma *= np.sqrt(grid.size / shape.basis.count_coefficients(levels))
    indicator = np.zeros((len(values), 1))
    indicator[shape.intersecting_vertices] = 1
    # A pole moves only with its ring.
    indicator[:-2].reshape(grid.shape)[[0, -1]] += indicator[-2:]
    smoothed = grid.smooth_values(np.hstack([indicator, values]), sigma)
    return np.minimum(indicator + 3 * sigma * smoothed[:, :1], 1), smoothed[:, 1:]
