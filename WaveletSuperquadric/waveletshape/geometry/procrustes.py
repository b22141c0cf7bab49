"""The orthogonal Procrustes problem, restricted to rotations."""

import numpy as np

from ..core.arrays import Array


def find_nearest_rotations(matrices: Array) -> Array:
    """Return the rotations (..., 3, 3) nearest to `matrices` (..., 3, 3) in the Frobenius norm.

    For centred points (n, 3), the rotation R nearest to `source.T @ target` minimises the squared
    distance from `source @ R` to `target`. The result is never a reflection.
    """
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right
