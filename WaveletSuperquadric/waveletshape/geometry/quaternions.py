"""Unit quaternions (w, x, y, z), the paper's rotational coordinates.

SciPy has these too, but importing `scipy.spatial` takes longer than segmenting a head.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array, normalize_vectors, to_readonly_array

IDENTITY = to_readonly_array([1, 0, 0, 0])


def to_matrix(quaternion: Array) -> Array:
    """Return the rotation matrix (3, 3) of a unit `quaternion` (4,)."""
    w, x, y, z = quaternion.tolist()
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        ]
    )


def from_matrix(rotation: Array) -> Array:
    """Return the quaternion (4,) of a `rotation` (3, 3), by Bar-Itzhack's eigenvector method."""
    trace, skew = np.trace(rotation), rotation - rotation.T
    symmetric = np.empty((4, 4))
    symmetric[0, 0] = trace
    symmetric[0, 1:] = symmetric[1:, 0] = skew[2, 1], skew[0, 2], skew[1, 0]
    symmetric[1:, 1:] = rotation + rotation.T - trace * np.eye(3)
    return np.linalg.eigh(symmetric)[1][:, -1]


def from_rotation_vector(vector: ArrayLike) -> Array:
    """Return the quaternion (4,) that rotates about `vector` (3,) by its norm in radians."""
    x, y, z = np.asarray(vector, dtype=float).tolist()
    angle = math.hypot(x, y, z)
    scale = math.sin(angle / 2) / angle if angle else 0.5
    return np.array([math.cos(angle / 2), scale * x, scale * y, scale * z])


def compose_rotations(first: Array, second: Array) -> Array:
    """Return the quaternion (4,) of the rotation `second` followed by `first`."""
    (a, b, c, d), (w, x, y, z) = first.tolist(), second.tolist()
    return np.array(
        [
            a * w - b * x - c * y - d * z,
            a * x + b * w + c * z - d * y,
            a * y - b * z + c * w + d * x,
            a * z + b * y - c * x + d * w,
        ]
    )


def compute_relative_rotation(start: Array, end: Array) -> Array:
    """Return the shortest rotation vector (3,) from the quaternion `start` to `end`."""
    w, *axis = compose_rotations(end, start * (1, -1, -1, -1))
    return normalize_vectors(np.array(axis)) * math.copysign(2 * math.acos(min(abs(w), 1)), w)
