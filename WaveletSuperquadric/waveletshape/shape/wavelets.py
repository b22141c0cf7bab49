"""The orthonormal wavelet basis on the closed grid (eq. 11-13)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ..core.arrays import Array
from ..core.defaults import WAVELET
from .filters import build_synthesis_matrix, compute_low_pass_response
from .grid import MAX_GRID_SIDE, Grid


@dataclass(frozen=True)
class WaveletBasis:
    """The paper's S, with its coefficients ordered from coarse to fine.

    Level 1 holds the coarsest scaling functions, and each further level the wavelets that double
    the resolution, so the first `count_coefficients(j)` are the global part of eq. 13.

    Functions are orthonormal in the mean over the grid. A coefficient is thus the RMS
    displacement in mm that it causes, whatever the grid's size.
    """

    grid: Grid
    wavelet: str = WAVELET

    def __post_init__(self) -> None:
        compute_low_pass_response(self.wavelet, 2)  # validates the name before any work

    @cached_property
    def resolutions(self) -> tuple[tuple[int, int], ...]:
        """The (rows, columns) that each level resolves, from level 1 up."""
        sizes = [self.grid.shape]
        while sizes[0][0] % 2 == 0 and sizes[0][1] % 2 == 0 and min(sizes[0]) >= 4:
            sizes.insert(0, (sizes[0][0] // 2, sizes[0][1] // 2))
        return tuple(sizes)

    @property
    def levels(self) -> int:
        """The number of levels."""
        return len(self.resolutions)

    @cached_property
    def refined(self) -> WaveletBasis:
        """The basis with one more level, or this one if its grid cannot be doubled."""
        if 2 * max(self.grid.shape) > MAX_GRID_SIDE:
            return self
        return WaveletBasis(Grid(2 * self.grid.rows, 2 * self.grid.columns), self.wavelet)

    def count_coefficients(self, levels: int) -> int:
        """Return the number of coefficients in the `levels` coarsest levels."""
        rows, columns = self.resolutions[min(levels, self.levels) - 1]
        return rows * columns if levels > 0 else 0

    @cached_property
    def order(self) -> Array:
        """Each coefficient's index (N,) in the flattened pyramid of the paper's figure 3."""
        level_indices = np.empty(self.grid.shape, dtype=int)
        for index, (rows, columns) in reversed(list(enumerate(self.resolutions))):
            level_indices[:rows, :columns] = index
        return np.argsort(level_indices, axis=None, kind="stable")

    def synthesize_values(self, coefficients: Array) -> Array:
        """Return grid values (C, rows, columns) from the first n `coefficients` (n, C) (eq. 12)."""
        channel_count = coefficients.shape[1]
        pyramid: Array = np.zeros((channel_count, self.grid.size))
        pyramid[:, self.order[: len(coefficients)]] = coefficients.T * np.sqrt(self.grid.size)
        pyramid = pyramid.reshape(channel_count, *self.grid.shape)
        for rows, columns in self.resolutions[1:]:
            meridians, rings = _build_level_matrices(self.wavelet, rows, columns)
            block = pyramid[:, :rows, :columns]
            block[:] = meridians @ (block @ rings).reshape(channel_count, 2 * rows, columns)
        return pyramid

    def analyze_values(self, values: Array) -> Array:
        """Return the coefficients (N, C) of `values` (C, rows, columns) on the grid (eq. 12)."""
        pyramid, channel_count = values / np.sqrt(self.grid.size), len(values)
        for rows, columns in self.resolutions[:0:-1]:
            meridians, rings = _build_level_matrices(self.wavelet, rows, columns)
            block = pyramid[:, :rows, :columns]
            block[:] = (meridians.T @ block).reshape(channel_count, rows, 2 * columns) @ rings.T
        return pyramid.reshape(channel_count, -1).take(self.order, axis=1).T

    def compute_displacement(self, coefficients: Array) -> Array:
        """Return d (V, C) at the vertices, from the first n `coefficients` (n, C).

        It is the tapered synthesis, with each pole at the mean of its ring.
        """
        values = self._apply_taper(self.synthesize_values(coefficients))
        poles = values[:, :: self.grid.rows - 1].sum(axis=2) / self.grid.columns
        return np.concatenate([values.reshape(len(values), -1), poles], axis=1).T

    def compute_coefficients(self, displacement: Array) -> Array:
        """Invert `compute_displacement` for `displacement` (V, C), giving (N, C).

        The values at the two poles are ignored, since their rings determine them.
        """
        values = displacement[:-2].T.reshape(-1, *self.grid.shape)
        attenuation, high_pass = self._taper_operators
        return self.analyze_values(values + attenuation / (1 - attenuation) * (values @ high_pass))

    def apply_adjoint(self, forces: Array) -> Array:
        """Apply the adjoint of `compute_displacement` to vertex `forces` (V, C), giving (N, C)."""
        values = forces[:-2].T.copy().reshape(-1, *self.grid.shape)
        values[:, :: self.grid.rows - 1] += forces[-2:].T[..., None] / self.grid.columns
        return self.analyze_values(self._apply_taper(values)) * self.grid.size

    def evaluate_functions(self, count: int) -> Array:
        """Return the displacement (V, `count`) of each of the first `count` basis functions."""
        return _evaluate_basis_functions(self, count)

    def _apply_taper(self, values: Array) -> Array:
        """Attenuate the azimuthal orders of `values` from 2 upward, towards the poles.

        A ring's radius tends to 0 there, so untapered high orders would flip its triangles.
        """
        attenuation, high_pass = self._taper_operators
        return values - attenuation * (values @ high_pass)

    @cached_property
    def _taper_operators(self) -> tuple[Array, Array]:
        angles = self.grid.longitudes
        low_pass = (1 + 2 * np.cos(angles[:, None] - angles)) / len(angles)
        attenuation = np.maximum(0, 1 - 2 * np.cos(self.grid.latitudes))
        return attenuation[:, None], np.eye(len(angles)) - low_pass


@lru_cache(maxsize=8)
def _evaluate_basis_functions(basis: WaveletBasis, count: int) -> Array:
    return np.ascontiguousarray(basis.compute_displacement(np.eye(count)))


@lru_cache(maxsize=64)
def _build_level_matrices(wavelet: str, rows: int, columns: int) -> tuple[Array, Array]:
    """Return one level's synthesis along meridians (rows, 2 rows) and rings (columns, 2 columns).

    A meridian continues across the pole as the opposite one. Rings are therefore split into their
    even and odd parts under a rotation by pi, which are reflected at the poles with signs + and -.
    That is orthonormal only for a filter with half-sample symmetry, so meridians use the family's
    magnitude response with that phase.
    """
    ring_matrix = build_synthesis_matrix(compute_low_pass_response(wavelet, columns)).T
    opposite = np.roll(ring_matrix, columns // 2, axis=1)
    rings = np.hstack([ring_matrix + opposite, ring_matrix - opposite]) / 2

    delay = np.exp(-1j * np.pi * np.fft.fftfreq(2 * rows))
    great_circle = build_synthesis_matrix(
        np.abs(compute_low_pass_response(wavelet, 2 * rows)) * delay
    )
    great_circle = great_circle[:, np.r_[: rows // 2, rows : rows + rows // 2]]
    direct, reflected = great_circle[:rows], great_circle[::-1][:rows]
    meridians = np.stack([direct + reflected, direct - reflected], axis=-1)
    return meridians.reshape(rows, 2 * rows), rings
