"""The latitude-longitude grid that parameterises every surface."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError

MAX_GRID_SIDE = 512


@dataclass(frozen=True)
class Grid:
    """Rings of vertices between two poles.

    Vertex `row * columns + column` lies on the grid; the south and north poles come last. Rows
    are cell-centred in the latitude u, and columns start at the longitude v = 0.
    """

    rows: int
    columns: int

    def __post_init__(self) -> None:
        if not all(8 <= length <= MAX_GRID_SIDE and length % 8 == 0 for length in self.shape):
            raise InputError(
                f"A grid of {self.rows} x {self.columns} is invalid: "
                f"each side must be a multiple of 8, up to {MAX_GRID_SIDE}."
            )

    @property
    def shape(self) -> tuple[int, int]:
        """The pair (rows, columns)."""
        return self.rows, self.columns

    @property
    def size(self) -> int:
        """The number of vertices without the two poles."""
        return self.rows * self.columns

    @cached_property
    def latitudes(self) -> Array:
        """u of each row (rows,), in radians from -pi/2 to pi/2."""
        return np.pi * ((np.arange(self.rows) + 0.5) / self.rows - 0.5)

    @cached_property
    def longitudes(self) -> Array:
        """v of each column (columns,), in radians from 0 to 2 pi."""
        return 2 * np.pi * np.arange(self.columns) / self.columns

    def find_nearest_vertices(self, other: Grid) -> Array:
        """Return, for each vertex (V,), the index of the vertex of `other` near the same (u, v)."""
        rows = ((np.arange(self.rows) + 0.5) * other.rows / self.rows).astype(int)
        columns = np.arange(self.columns) * other.columns // self.columns
        return np.r_[
            np.add.outer(rows * other.columns, columns).ravel(), other.size, other.size + 1
        ]

    def smooth_values(self, values: Array, sigma: float) -> Array:
        """Return vertex `values` (V, C) after a Gaussian filter of `sigma` cells.

        A meridian continues across the pole as the opposite one. A pole gets its ring's mean.
        """
        rings = values[:-2].T.reshape(-1, *self.shape)
        circles = np.hstack([rings, np.roll(rings[:, ::-1], self.columns // 2, axis=2)])
        rings = _build_gaussian_matrix(2 * self.rows, sigma)[: self.rows] @ circles
        rings = rings @ _build_gaussian_matrix(self.columns, sigma)
        return np.hstack([rings.reshape(len(rings), -1), rings[:, [0, -1]].mean(axis=2)]).T

    @cached_property
    def triangles(self) -> Array:
        """Vertex indices (2 * size, 3), anticlockwise seen from outside."""
        indices = np.arange(self.size).reshape(self.shape)
        east = np.roll(indices, -1, axis=1)
        south, north = np.full(self.columns, self.size), np.full(self.columns, self.size + 1)
        corner_groups = [
            (indices[:-1], east[:-1], east[1:]),
            (indices[:-1], east[1:], indices[1:]),
            (south, east[0], indices[0]),
            (north, indices[-1], east[-1]),
        ]
        return np.concatenate(
            [np.stack(corners, axis=-1).reshape(-1, 3) for corners in corner_groups]
        )


@lru_cache(maxsize=64)
def _build_gaussian_matrix(length: int, sigma: float) -> Array:
    """Return the circulant matrix (`length`, `length`) of a Gaussian of `sigma` samples."""
    offsets = np.abs(np.subtract.outer(np.arange(length), np.arange(length)))
    distances = np.minimum(offsets, length - offsets) / sigma
    weights = np.exp(-(distances**2) / 2) * (distances <= 4)
    return weights / weights[0].sum()
