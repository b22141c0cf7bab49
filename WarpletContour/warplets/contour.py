"""A planar curve, normalised so that repeated points, direction and start do not affect results."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from waveletshape.core.arrays import Array, compute_norms, to_floats_or_nan, validate_points
from waveletshape.core.errors import InputError

from .settings import MAX_POINT_COUNT

_MIN_POINT_COUNT = 3
_PLANARITY_TOLERANCE = 0.05  # distance from the plane, as a fraction of the contour's extent
_TIE_BREAK_OFFSETS = np.arange(16) * 0.618034 % 1  # well-spread fractions of the length
_TIE_TOLERANCE = 1e-9  # a fraction of the length


@dataclass(frozen=True, eq=False)
class Contour:
    """Complex `vertices` (n,) in mm, anticlockwise, in the RAS plane `origin` + `axes` (2, 3).

    A closed contour starts at the vertex that is farthest from its centroid.
    `is_2d` is true if the points were given as x and y, and so have no position in RAS. `note` says
    how the label that it outlines was reinterpreted, if it was.
    """

    vertices: Array
    closed: bool
    origin: Array
    axes: Array
    name: str = "the contour"
    is_2d: bool = False
    note: str = ""

    @classmethod
    def from_points(
        cls, points: ArrayLike, closed: bool | None = None, name: str = "the contour"
    ) -> Contour:
        """Create a contour called `name` from `points` (n, 2) or RAS (n, 3), in mm.

        If `closed` is None, the contour is closed if its end points nearly coincide.
        """
        coordinates = _validate_coordinates(points, name)
        is_2d = coordinates.shape[1] == 2
        path = np.pad(coordinates, ((0, 0), (0, 1))) if is_2d else coordinates
        edge_lengths = compute_norms(path[1:] - path[:-1])
        tolerance = 1e-7 * edge_lengths.sum()
        is_distinct = edge_lengths > tolerance
        path = path if is_distinct.all() else path[np.r_[True, is_distinct]]
        end_gap = float(compute_norms(path[-1] - path[0]))
        if closed is None:
            max_gap = max(1.5 * edge_lengths.max(initial=0), 0.05 * edge_lengths.sum())
            closed = bool(end_gap <= max_gap)
        path = path[:-1] if closed and end_gap <= tolerance else path
        if len(path) < _MIN_POINT_COUNT:
            raise InputError(
                f"{name} has too few distinct points ({max(len(path), 1)}): "
                f"give at least {_MIN_POINT_COUNT}."
            )
        origin, axes = (np.zeros(3), np.eye(2, 3)) if is_2d else _fit_plane(path, name)
        vertices = ((path - origin) @ axes.T).view(complex)[:, 0]
        offsets = vertices - vertices[0]
        if np.vdot(offsets[:-1], offsets[1:]).imag < 0:  # a negative signed area is clockwise
            vertices = np.roll(vertices[::-1], 1) if closed else vertices[::-1]
        contour = cls(vertices, closed, origin, axes, name, is_2d)
        if closed:
            return replace(contour, vertices=np.roll(vertices, -contour._find_start_index()))
        return contour

    @cached_property
    def _polyline(self) -> tuple[Array, Array]:
        """The vertices, with the first repeated if closed, and their cumulative arc lengths."""
        path = np.append(self.vertices, self.vertices[0]) if self.closed else self.vertices
        return path, np.append(0, np.cumsum(np.abs(path[1:] - path[:-1])))

    @property
    def length(self) -> float:
        """The arc length in mm."""
        return float(self._polyline[1][-1])

    @property
    def area(self) -> float:
        """The area in mm^2 that a closed contour encloses."""
        path = self._polyline[0]
        return float(np.vdot(path[:-1], path[1:]).imag / 2)

    def sample_uniformly(self, step_count: int) -> Array:
        """Return complex points at `step_count` equal steps of arc length.

        A closed contour gives `step_count` points, and an open contour one more.
        """
        if step_count > MAX_POINT_COUNT:
            raise InputError(
                f"{self.name} would need {step_count:,} samples, over the limit of "
                f"{MAX_POINT_COUNT:,}: use longer segments."
            )
        path, arc_lengths = self._polyline
        positions = np.arange(step_count + (not self.closed)) * (arc_lengths[-1] / step_count)
        return np.interp(positions, arc_lengths, path)

    def sample_at(self, fractions: Array) -> Array:
        """Return the complex points at `fractions` of the length, which wrap if it is closed."""
        path, arc_lengths = self._polyline
        return np.interp(
            (fractions % 1 if self.closed else fractions) * self.length, arc_lengths, path
        )

    def _find_start_index(self) -> int:
        """Return the vertex farthest from the centroid. The radii further along break ties."""
        path, arc_lengths = self._polyline
        centroid = np.average(path[1:] + path[:-1], weights=np.diff(arc_lengths)) / 2
        candidates = np.arange(len(self.vertices))
        for offset in _TIE_BREAK_OFFSETS:
            positions = (arc_lengths[candidates] + offset * self.length) % self.length
            radii = np.abs(np.interp(positions, arc_lengths, path) - centroid)
            candidates = candidates[radii >= radii.max() - _TIE_TOLERANCE * self.length]
            if len(candidates) == 1:
                break
        return int(candidates[0])

    def is_identical_to(self, other: Contour) -> bool:
        """Return whether `other` has exactly the same vertices and origin."""
        return np.array_equal(self.vertices, other.vertices) and np.array_equal(
            self.origin, other.origin
        )

    def to_world(self, points: Array) -> Array:
        """Convert complex `points` (...,) of the contour's plane to RAS mm (..., 3)."""
        return np.stack([points.real, points.imag], axis=-1) @ self.axes + self.origin

    def to_plane(self, point: ArrayLike) -> complex:
        """Project `point`, in RAS mm (3,) or x and y (2,) for a 2D contour, onto the plane."""
        coordinates = to_floats_or_nan(point)
        if coordinates.shape not in ((2,), (3,)) or not np.isfinite(coordinates).all():
            raise InputError(f"The point {point!r} is invalid: give finite R, A and S in mm.")
        if len(coordinates) == 2 and not self.is_2d:
            raise InputError(
                f"The point {point!r} has 2 coordinates, but {self.name} is in 3D: "
                "give R, A and S in mm."
            )
        return complex(*(self.axes @ (np.append(coordinates, 0)[:3] - self.origin)))


def _validate_coordinates(points: ArrayLike, name: str) -> Array:
    coordinates = to_floats_or_nan(points)
    if not coordinates.size:
        raise InputError(f"{name} has no points: give at least {_MIN_POINT_COUNT}.")
    if coordinates.ndim != 2 or coordinates.shape[1] not in (2, 3):
        raise InputError(f"{name} has shape {coordinates.shape}: give rows of 2 or 3 coordinates.")
    validate_points(coordinates, name, MAX_POINT_COUNT)
    return coordinates


def _fit_plane(points: Array, name: str) -> tuple[Array, Array]:
    """Return the least-squares plane's origin (3,) and axes (2, 3), oriented as a slice view's."""
    origin = points.mean(axis=0)
    offsets = points - origin
    normal, _, major_axis = np.linalg.eigh(offsets.T @ offsets)[1].T
    max_distance = np.abs(offsets @ normal).max()
    if max_distance > _PLANARITY_TOLERANCE * np.ptp(offsets @ major_axis):
        raise InputError(
            f"{name} is not planar: a point is {max_distance:.1f} mm from its plane. "
            "Draw on one slice."
        )
    right, up = np.eye(3)[[(1, 2), (0, 2), (0, 1)][np.abs(normal).argmax()], :]
    right = right - (right @ normal) * normal
    right /= compute_norms(right)
    up = up - (up @ normal) * normal - (up @ right) * right
    return origin, np.array([right, up / compute_norms(up)])
