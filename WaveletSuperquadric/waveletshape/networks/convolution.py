"""3D convolutions as matrix products. Feature maps are float32 (X, Y, Z, channels)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..core.arrays import Array

_CHUNK_BYTES = 1 << 19  # Keeps the unfolded windows in a core's L2 cache.


def convolve(features: Array, kernel: Array, bias: Array) -> Array:
    """Cross-correlate `features` (X, Y, Z, C) with `kernel` (3, 3, 3, C, D) and add `bias` (D,).

    The input is zero-padded, so the result is (X, Y, Z, D).
    """
    size_x, size_y, size_z, input_count = features.shape
    output = np.empty((size_x, size_y, size_z, len(bias)), np.float32)
    padded = np.pad(features, ((1, 1), (1, 1), (1, 1), (0, 0)))
    # Only Y and Z are unfolded, which copies 9 values for each input instead of 27.
    windows = sliding_window_view(padded, (3, 3), axis=(1, 2)).transpose(0, 1, 2, 4, 5, 3)
    matrices = kernel.reshape(3, 9 * input_count, -1)
    row_count = min(max(_CHUNK_BYTES // (36 * input_count * size_z), 1), size_y)
    output[:] = np.tile(bias, (size_z, 1))
    for start in range(0, size_y, row_count):
        rows = slice(start, start + row_count)
        for x in range(size_x):
            columns = windows[x + 1, rows].reshape(-1, 9 * input_count)
            for tap, matrix in enumerate(matrices):
                if 0 <= x + 1 - tap < size_x:
                    target = output[x + 1 - tap, rows].reshape(-1, len(bias))
                    target += columns @ matrix
    return output


def apply_pointwise(features: Array, matrix: Array, bias: Array) -> Array:
    """Map each voxel of `features` (..., C) by `matrix` (C, D) and `bias` (D,) to (..., D)."""
    output = features.reshape(-1, len(matrix)) @ matrix
    output += bias
    return output.reshape(*features.shape[:-1], -1)


def fold_blocks(features: Array, factor: int) -> Array:
    """Space to depth: move each block of `factor`³ voxels of `features` (X, Y, Z, C) to channels.

    The result is (X / factor, Y / factor, Z / factor, factor³ C), with C varying fastest.
    """
    x, y, z = (size // factor for size in features.shape[:3])
    blocks = features.reshape(x, factor, y, factor, z, -1)
    return blocks.transpose(0, 2, 4, 1, 3, 5).reshape(x, y, z, -1)


def unfold_blocks(features: Array, factor: int) -> Array:
    """Depth to space: the inverse of `fold_blocks` for `features` and `factor`."""
    x, y, z = features.shape[:3]
    blocks = features.reshape(x, y, z, factor, factor, -1).transpose(0, 3, 1, 4, 2, 5)
    return blocks.reshape(x * factor, y * factor, z * factor, -1)
