"""Test contours: outlines traced from a brain image, and analytic curves."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from warplets.contour import Contour

CONTOUR_DIRECTORY = Path(__file__).parent / "contours"
GRAY_MATTER, LEFT_WHITE_MATTER, RIGHT_WHITE_MATTER = (
    np.loadtxt(CONTOUR_DIRECTORY / f"{name}.csv", delimiter=",", skiprows=1)
    for name in ("grey", "white_left", "white_right")
)
SQUARE = [[0, 0], [100, 0], [100, 100], [0, 100]]


def as_points(samples):
    """Convert complex `samples` (n,) to points (n, 2)."""
    return np.column_stack([samples.real, samples.imag])


def start_at_first_point(points):
    """Return the contour of `points` (n, 2) with the start that the reference values assume."""
    contour = Contour.from_points(points)
    start_index = np.abs(contour.vertices - complex(*points[0])).argmin()
    return replace(contour, vertices=np.roll(contour.vertices, -start_index))


def make_wavy_contour(point_count=20_000):
    """Return `point_count` points on a circle of radius 100 with 12 waves of amplitude 10."""
    angles = np.arange(point_count) * 2 * np.pi / point_count
    return as_points((100 + 10 * np.cos(12 * angles)) * np.exp(1j * angles))


def make_koch_contour():
    """Return the vertices of a Koch snowflake after four subdivisions."""
    corners = 100 * np.exp(2j * np.pi * np.arange(3) / 3)
    for _ in range(4):
        third = (np.roll(corners, -1) - corners)[:, None] / 3
        corners = (corners[:, None] + third * [0, 1, 1 + np.exp(-1j * np.pi / 3), 2]).ravel()
    return as_points(corners)


def add_bump(samples, centre_index, height=3.0, width=32):
    """Displace `width` complex `samples` about `centre_index` outward by up to `height` mm.

    The curve must be closed. Returns points (n, 2).
    """
    count = len(samples)
    offsets = (np.arange(count) - centre_index + count // 2) % count - count // 2
    chords = np.roll(samples, -4) - np.roll(samples, 4)
    heights = height * np.cos(np.pi * offsets / width) ** 2 * (np.abs(offsets) < width / 2)
    return as_points(samples - 1j * heights * chords / np.abs(chords))


def apply_rigid_transform(points, rotation_vector=(2.5, 0.4, -1), translation=(50, 9, -30)):
    """Rotate `points` (n, 2) into 3D by `rotation_vector`, and add `translation`.

    The default rotation reverses the plane's orientation.
    """
    rotation = Rotation.from_rotvec(rotation_vector)
    return rotation.apply(np.pad(points, ((0, 0), (0, 1)))) + translation


def reverse_and_transform(points):
    """Return the closed curve `points` with another start point, direction and pose."""
    return apply_rigid_transform(np.roll(points, 333, axis=0)[::-1])
