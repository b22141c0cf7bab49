"""A synthetic scan with three structures, two of which touch."""

from dataclasses import replace

import numpy as np

from phantoms import make_paired_phantom


def make_three_structure_phantom(seed):
    """Return the paired phantom and its labels, plus a midline "ball" (3) and its "cap" (5)."""
    image, labels = make_paired_phantom(seed)
    rng = np.random.default_rng(seed)
    x, y, z = np.moveaxis(image.compute_voxel_centres() - rng.normal(0, 0.7, 3), -1, 0)
    is_ball = (x / 6) ** 2 + ((y + 7) / 10) ** 2 + (z / 7) ** 2 < 1
    is_cap = ((x / 7) ** 2 + ((y - 8) / 8) ** 2 + (z / 9) ** 2 < 1) & ~is_ball
    voxels = image.voxels + np.select([is_ball, is_cap], [90, -70]).astype(np.float32)
    values = np.select([is_ball, is_cap], [3, 5], labels.voxels.astype(int)).astype(np.uint8)
    return replace(image, voxels=voxels), replace(labels, voxels=values)
