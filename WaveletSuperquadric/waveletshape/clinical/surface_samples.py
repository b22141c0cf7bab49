"""Surfaces on the coarse grid of a reference, and their distances from its mean."""

import numpy as np

from ..core.arrays import Array, compute_dot_products
from ..geometry.mesh import Mesh
from ..models.brain_template import transform_points
from ..registration.rigid import align_points
from ..shape.grid import Grid
from ..shape.shape import Shape

SURFACE_GRID = Grid(16, 16)
_ALIGNMENT_ITERATION_COUNT = 3


def sample_surface(shape: Shape) -> Array:
    """Return the smoothed vertices (K, 3) of `shape` on `SURFACE_GRID`, unmirrored, in mm."""
    grid = shape.basis.grid
    smoothed = grid.smooth_values(shape.local_vertices, _compute_sigma(grid))
    return smoothed[SURFACE_GRID.find_nearest_vertices(grid)]


def expand_values(values: Array, shape: Shape) -> Array:
    """Interpolate `values` (K,) on `SURFACE_GRID` to the vertices (V,) of `shape`."""
    grid = shape.basis.grid
    rings = values[grid.find_nearest_vertices(SURFACE_GRID)][:-2].reshape(grid.shape)
    # A coarse column lies at the start of its fine ones, so centre them on it.
    rings = np.roll(rings, -(grid.columns // SURFACE_GRID.columns // 2), axis=1)
    return grid.smooth_values(np.r_[rings.ravel(), values[-2:]][:, None], _compute_sigma(grid))[
        :, 0
    ]


def compute_mean_surface(surfaces: list[Array]) -> Array:
    """Return the Procrustes mean (K, 3) of `surfaces` (K, 3), keeping their size."""
    mean = surfaces[0] - surfaces[0].mean(axis=0)
    for _ in range(_ALIGNMENT_ITERATION_COUNT):
        mean = np.mean([transform_points(align_points(s, mean), s) for s in surfaces], axis=0)
    return mean


def measure_distances(surface: Array, mean: Array) -> Array:
    """Return how far (K,) in mm the `surface` (K, 3), once aligned, lies outside `mean` (K, 3)."""
    aligned = transform_points(align_points(surface, mean), surface)
    return compute_dot_products(aligned - mean, Mesh(mean, SURFACE_GRID.triangles).vertex_normals)


def _compute_sigma(grid: Grid) -> float:
    return 0.4 * min(grid.shape) / SURFACE_GRID.columns
