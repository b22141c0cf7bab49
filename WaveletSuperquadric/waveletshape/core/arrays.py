"""The array type of every signature, and helpers for arrays of 3D vectors."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError

type Array = NDArray[Any]

_CHUNK_SIZE = 64  # points per matrix product in `find_nearest_indices`
_MMAP_THRESHOLD_BYTES = 30 << 20


def to_readonly_array(values: ArrayLike) -> Array:
    """Return a read-only float64 copy of `values`, for the fields of immutable objects."""
    array = np.array(values, dtype=float)
    array.flags.writeable = False
    return array


def to_floats_or_nan(values: object) -> Array:
    """Convert `values` to float64, or to NaN if they are not numeric.

    One finiteness check then validates user input.
    """
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        return np.array(np.nan)


def validate_points(points: Array, name: str, max_count: int) -> None:
    """Raise `InputError` if `points` (n, k) has over `max_count` rows, or one that is not finite.

    `name` identifies the input in the message.
    """
    if len(points) > max_count:
        raise InputError(f"{name} has {len(points):,} points, over {max_count:,}: subsample it.")
    if not np.isfinite(points).all():
        row_number = np.isfinite(points).all(axis=1).argmin() + 1
        raise InputError(
            f"Point {row_number} of {name} is not a finite number: correct or remove it."
        )


def compute_dot_products(first: Array, second: Array) -> Array:
    """Return the dot products (...,) of corresponding vectors (..., 3) of `first` and `second`."""
    return np.einsum("...i,...i->...", first, second)


def compute_norms(vectors: Array) -> Array:
    """Return the Euclidean norms (...,) of `vectors` (..., 3)."""
    return np.sqrt(compute_dot_products(vectors, vectors))


def find_nearest_indices(points: Array, candidates: Array) -> Array:
    """Return the index (n,) of the nearest of `candidates` (m, 3) to each of `points` (n, 3).

    For a few thousand candidates a matrix product is faster than a KD-tree, and needs no SciPy.
    """
    centre = candidates.mean(axis=0)
    score_matrix = np.vstack(
        [(centre - candidates).T, compute_norms(candidates - centre) ** 2 / 2], dtype=np.float32
    )
    homogeneous = np.hstack([points - centre, np.ones((len(points), 1))], dtype=np.float32)
    chunks = np.array_split(homogeneous, len(homogeneous) // _CHUNK_SIZE + 1)
    return np.concatenate([(chunk @ score_matrix).argmin(axis=1) for chunk in chunks])


def normalize_vectors(vectors: Array) -> Array:
    """Scale `vectors` (..., 3) to unit length. A zero vector stays zero."""
    return vectors / np.maximum(compute_norms(vectors), 1e-30)[..., None]


def raise_mmap_threshold() -> None:
    """Make glibc reuse heap memory for arrays of up to 30 MiB, which saves 5% of the run time.

    Freeing one large block raises malloc's dynamic mmap threshold to its size, for the whole
    process. With any other allocator this has no effect.
    """
    np.empty(_MMAP_THRESHOLD_BYTES, np.uint8)
