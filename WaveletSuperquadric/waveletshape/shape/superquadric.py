"""The reference shape s: a bent superquadric, uniformly tessellated (eq. 2-6)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from .grid import Grid

PARAMETER_COUNT = 7
EXPONENT_RANGE = (0.1, 2.0)
_POLAR_ANGLES = np.linspace(0, np.pi / 2, 257)


@dataclass(frozen=True)
class Superquadric:
    """Semi-`axes` in mm, squareness `exponents` (e1 along z, e2 around it), and bending.

    `bend` is (k cos alpha, k sin alpha) in 1/mm. Unlike the paper's (k, alpha), it stays
    defined for a straight shape.
    """

    axes: tuple[float, float, float]
    exponents: tuple[float, float] = (1.0, 1.0)
    bend: tuple[float, float] = (0.0, 0.0)

    @property
    def vector(self) -> Array:
        """q_s (7,): the logarithms of the axes, the exponents and the bend."""
        return np.array([*np.log(self.axes), *self.exponents, *self.bend])

    @classmethod
    def from_vector(cls, vector: Array) -> Superquadric:
        """Return the valid superquadric nearest to q_s, `vector` (7,).

        The exponents are clipped to their range, and the bend is limited so that it cannot fold.
        """
        a1, a2, a3 = np.exp(vector[:3]).tolist()
        e1, e2 = np.clip(vector[3:5], *EXPONENT_RANGE).tolist()
        kx, ky = vector[5:].tolist()
        # The surface folds where k r reaches 1, and its ends meet where k a3 reaches pi.
        excess = max(math.hypot(kx * a1, ky * a2) / 0.7, math.hypot(kx, ky) * a3 / 2.8, 1.0)
        return cls((a1, a2, a3), (e1, e2), (kx / excess, ky / excess))

    def compute_points(self, grid: Grid) -> Array:
        """Return s (V, 3) at the vertices of `grid`, in mm in the model frame."""
        return _build_tessellation(self, grid).points

    def compute_jacobian(self, grid: Grid) -> Array:
        """Return ds/dq_s (7, V, 3) on `grid`, the J of eq. 21.

        It includes the tangential motion that keeps the tessellation uniform.
        """
        tessellation = _build_tessellation(self, grid)
        unbent = tessellation.unbent_points
        a1, a2, _ = self.axes
        a1_fraction, a2_fraction = a1 / (a1 + a2), a2 / (a1 + a2)
        d_meridian_aspect, d_e1 = _compute_spherical_product(
            tessellation.meridian_derivatives, tessellation.ring, self.axes, pole_height=0
        )
        d_ring_aspect, d_e2 = _compute_spherical_product(
            tessellation.meridian, tessellation.ring_derivatives, self.axes, pole_height=0
        )
        d_ring_aspect[:, 2] = d_e2[:, 2] = 0
        derivatives = np.stack(
            [
                unbent * (1, 0, 0) - a1_fraction * d_meridian_aspect - d_ring_aspect,
                unbent * (0, 1, 0) - a2_fraction * d_meridian_aspect + d_ring_aspect,
                unbent * (0, 0, 1) + d_meridian_aspect,
                d_e1,
                d_e2,
            ]
        )
        return _compute_bend_jacobian(unbent, derivatives, np.array(self.bend))


class _Tessellation(NamedTuple):
    """A superquadric's `points` (V, 3), and the intermediate values that its Jacobian reuses."""

    points: Array
    unbent_points: Array
    meridian: Array
    meridian_derivatives: Array
    ring: Array
    ring_derivatives: Array


@lru_cache(maxsize=4)
def _build_tessellation(superquadric: Superquadric, grid: Grid) -> _Tessellation:
    """Sample `superquadric` on `grid`. Cached, since most solver steps change only wavelets."""
    (a1, a2, a3), (e1, e2) = superquadric.axes, superquadric.exponents
    meridian, meridian_derivatives = sample_superellipse(grid.latitudes, 2 * a3 / (a1 + a2), e1)
    ring, ring_derivatives = sample_superellipse(grid.longitudes, a2 / a1, e2)
    unbent = _compute_spherical_product(meridian, ring, superquadric.axes, pole_height=a3)
    points = bend_points(unbent, np.array(superquadric.bend))
    points.flags.writeable = False
    return _Tessellation(points, unbent, meridian, meridian_derivatives, ring, ring_derivatives)


def _compute_spherical_product(
    meridian: Array, ring: Array, axes: tuple[float, ...], pole_height: float
) -> Array:
    """Return the product (..., V, 3) of `meridian` and `ring` (..., n, 2), with poles (eq. 3)."""
    xy = meridian[..., :, None, :1] * (ring[..., None, :, :] * axes[:2])
    *batch_shape, rows, columns, _ = xy.shape
    points = np.zeros((*batch_shape, rows * columns + 2, 3))
    points[..., :-2, :2] = xy.reshape(*batch_shape, -1, 2)
    points[..., :-2, 2] = axes[2] * np.repeat(meridian[..., 1], columns, axis=-1)
    points[..., -2:, 2] = -pole_height, pole_height
    return points


def sample_superellipse(angles: Array, aspect: float, exponent: float) -> tuple[Array, Array]:
    """Sample the unit superellipse of `exponent`, uniformly once y is scaled by `aspect`.

    Eq. 5 is 0/0 at its initial condition, so arc length is tabulated against the polar angle and
    inverted instead. `angles` (n,) are proportional to arc length, pi/2 per quadrant. Returns the
    points (n, 2), and their derivatives (2, n, 2) with respect to log(aspect) and the exponent.
    """
    table, _, d_table = _evaluate_superellipse(_POLAR_ANGLES, exponent)
    chords = np.diff(table, axis=0) * (1, aspect)
    chord_lengths = np.hypot(*chords.T)
    chord_products = (np.diff(d_table, axis=0) * (1, aspect) * chords).sum(axis=1)
    arcs = np.zeros((3, len(table)))  # arc length and its two derivatives
    arcs[:, 1:] = np.cumsum(
        [chord_lengths, chords[:, 1] ** 2 / chord_lengths, chord_products / chord_lengths], axis=1
    )
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    fractions = np.arctan2(*np.abs(directions).T[::-1]) / (np.pi / 2)
    polar_angles = np.interp(fractions * arcs[0, -1], arcs[0], _POLAR_ANGLES)
    chord_indices = np.minimum((polar_angles / _POLAR_ANGLES[1]).astype(int), len(chords) - 1)
    arc_shifts = np.array(
        [fractions * arc[-1] - np.interp(polar_angles, _POLAR_ANGLES, arc) for arc in arcs[1:]]
    )
    points, tangents, d_exponent = _evaluate_superellipse(polar_angles, exponent)
    angle_shifts = arc_shifts * _POLAR_ANGLES[1] / chord_lengths[chord_indices]
    derivatives = angle_shifts[..., None] * tangents
    derivatives[1] += d_exponent
    return points * np.sign(directions), derivatives * np.sign(directions)


def _evaluate_superellipse(polar_angles: Array, exponent: float) -> tuple[Array, Array, Array]:
    """Return first-quadrant points (n, 2), and their derivatives by angle and by `exponent`."""
    rays = np.maximum(np.stack([np.cos(polar_angles), np.sin(polar_angles)], axis=1), 1e-15)
    powers = rays ** (2 / exponent)
    total = powers.sum(axis=1, keepdims=True)
    radius, weights = total ** (-exponent / 2), powers / total
    perpendiculars = rays[:, ::-1] * (-1, 1)
    # Derivatives of log(radius).
    d_angle = -(weights * perpendiculars / rays).sum(axis=1, keepdims=True)
    d_exponent = (weights * np.log(rays)).sum(axis=1, keepdims=True) / exponent - np.log(total) / 2
    return radius * rays, radius * (perpendiculars + d_angle * rays), radius * d_exponent * rays


def _compute_arc_terms(heights: Array, curvature: Array) -> tuple[Array, Array]:
    """Return (1 - cos kz) / k^2 and sin(kz) / k, without cancellation as k tends to 0."""
    angles_over_pi = heights * (math.hypot(*curvature) / np.pi)
    return (heights * np.sinc(angles_over_pi / 2)) ** 2 / 2, heights * np.sinc(angles_over_pi)


def bend_points(points: Array, curvature: Array) -> Array:
    """Bend the z axis of `points` (V, 3) into a circle with `curvature` (2,), in 1/mm (eq. 2)."""
    versine, sine = _compute_arc_terms(points[:, 2], curvature)
    stretch = 1 - points[:, :2] @ curvature
    return np.column_stack([points[:, :2] + np.outer(stretch * versine, curvature), stretch * sine])


def _compute_bend_jacobian(points: Array, derivatives: Array, curvature: Array) -> Array:
    """Propagate the `derivatives` (n, V, 3) of the unbent `points` through `bend_points`.

    The two derivatives with respect to `curvature` are appended, which gives (n + 2, V, 3).
    """
    heights, k_squared = points[:, 2], float(curvature @ curvature)
    versine, sine = _compute_arc_terms(heights, curvature)
    cosine, stretch = 1 - k_squared * versine, 1 - points[:, :2] @ curvature
    d_log_k = curvature[:, None] / k_squared if k_squared > 1e-18 else np.zeros((2, 1))
    d_heights = derivatives[..., 2]
    d_stretch = -np.concatenate([derivatives[..., :2] @ curvature, points[:, :2].T])
    d_versine = np.concatenate([d_heights * sine, d_log_k * (heights * sine - 2 * versine)])
    d_sine = np.concatenate([d_heights * cosine, d_log_k * (heights * cosine - sine)])
    d_lateral = d_stretch * versine + stretch * d_versine
    jacobian = np.empty((len(d_lateral), len(points), 3))
    for axis in range(2):
        jacobian[..., axis] = d_lateral * curvature[axis]
        jacobian[:-2, :, axis] += derivatives[..., axis]
        jacobian[axis - 2, :, axis] += stretch * versine
    jacobian[..., 2] = d_stretch * sine + stretch * d_sine
    return jacobian
