"""Images and label maps in RAS millimetres."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from ..core.arrays import Array, compute_norms
from ..core.errors import InputError

MAX_VOXEL_COUNT = 1024**3
SPACING_RANGE_MM = (0.005, 50.0)
# Chunks of these sizes fit the CPU cache.
_PATCH_CHUNK_SIZE = 256
_POINT_CHUNK_SIZE = 16384


@dataclass(frozen=True, eq=False)
class FileHeader:
    """The `fields` of a NIfTI header, which describe the grid with that `affine` (4, 4)."""

    fields: Array
    affine: Array


@dataclass(frozen=True, eq=False)
class Volume:
    """`voxels` indexed [i, j, k], the `affine` (4, 4) to RAS mm, and a `name` for errors.

    A reader may add its `file_header` for the writer, and a `note` on which series it read.
    """

    voxels: Array
    affine: Array
    name: str = "the image"
    file_header: FileHeader | None = None
    note: str = ""

    @property
    def spacing(self) -> Array:
        """The voxel spacing (3,) in mm."""
        return compute_norms(self.affine[:3, :3].T)

    @cached_property
    def inverse_affine(self) -> Array:
        """The affine (4, 4) from RAS mm to indices."""
        return np.linalg.inv(self.affine)

    def to_world(self, indices: Array) -> Array:
        """Convert voxel `indices` (..., 3) to RAS mm (..., 3)."""
        return indices @ self.affine[:3, :3].T + self.affine[:3, 3]

    def compute_voxel_centres(self) -> Array:
        """Return the position (I, J, K, 3) of every voxel, in RAS mm."""
        return self.to_world(np.moveaxis(np.indices(self.voxels.shape), 0, -1))

    def to_index(self, points: Array) -> Array:
        """Convert RAS `points` (..., 3) to continuous voxel indices (..., 3)."""
        return points @ self.inverse_affine[:3, :3].T + self.inverse_affine[:3, 3]

    def contains_points(self, points: Array, margin_voxels: float = 0) -> Array:
        """Test whether RAS `points` (..., 3) are in the field of view plus `margin_voxels`."""
        indices, size = self._to_axis_indices(points) + 0.5, np.reshape(self.voxels.shape, (3, 1))
        in_range = (indices >= -margin_voxels) & (indices - margin_voxels <= size)
        return np.reshape(in_range.all(axis=0), points.shape[:-1])

    def to_validated(self) -> Volume:
        """Return this volume without trailing singleton axes.

        Raises `InputError` unless it is a 3D scalar image with a plausible geometry.
        """
        size = self.voxels.shape
        if len(size) > 3 and set(size[3:]) == {1}:
            return replace(self, voxels=self.voxels.reshape(size[:3])).to_validated()
        if len(size) != 3 or min(size) < 2:
            kind = "a series of volumes" if len(size) > 3 else "a flat image"
            size_text = " x ".join(map(str, size))
            raise InputError(
                f"{self.name} is {size_text}, {kind}, not a 3D image: give one volume."
            )
        validate_voxel_count(self.voxels.size, self.name)
        if self.voxels.dtype.kind not in "buif":
            raise InputError(f"{self.name} has {self.voxels.dtype} voxels: give real numbers.")
        is_finite = self.affine.shape == (4, 4) and np.isfinite(self.affine).all()
        if not is_finite or abs(np.linalg.det(self.affine[:3, :3])) <= 0.1 * self.spacing.prod():
            raise InputError(f"{self.name} has no valid 4 x 4 affine: repair its header.")
        if self.spacing.min() < SPACING_RANGE_MM[0] or self.spacing.max() > SPACING_RANGE_MM[1]:
            spacing_text = " x ".join(f"{spacing:.3g}" for spacing in self.spacing)
            raise InputError(
                f"{self.name} has voxels of {spacing_text} mm: give its spacing in mm."
            )
        return self

    def to_canonical(self) -> Volume:
        """Return a view with axes nearest to R, A and S, so that storage order has no effect."""
        cosines = self.affine[:3, :3] / self.spacing
        orders = itertools.permutations(range(3))
        order = list(max(orders, key=lambda order: np.abs(cosines[range(3), order]).sum()))
        affine, voxels = self.affine[:, [*order, 3]], self.voxels.transpose(order)
        for axis in np.flatnonzero(affine.diagonal()[:3] < 0).tolist():
            affine[:, 3] += affine[:, axis] * (voxels.shape[axis] - 1)
            affine[:, axis] *= -1
            voxels = np.flip(voxels, axis)
        return replace(self, voxels=voxels, affine=affine)

    def find_bounding_box(self, points: Array, margin_mm: float) -> tuple[slice, ...]:
        """Return the index box around RAS `points` (n, 3), widened by `margin_mm`.

        It is clipped to the image, and never empty.
        """
        indices, margin = self._to_axis_indices(points), margin_mm / self.spacing
        max_indices = np.subtract(self.voxels.shape, 1)
        # Rounding first keeps the box the same when a header differs in its last digits.
        low = np.floor((indices.min(axis=1) - margin).round(3)).clip(0, max_indices).astype(int)
        high = np.ceil((indices.max(axis=1) + margin).round(3)).clip(0, max_indices).astype(int)
        return tuple(map(slice, low, high + 1))

    def crop_to_box(self, box: tuple[slice, ...]) -> Volume:
        """Copy the voxels in `box`, keeping their RAS positions."""
        affine = self.affine.copy()
        affine[:3, 3] = self.to_world(np.array([axis_slice.start for axis_slice in box]))
        return replace(self, voxels=self.voxels[box].copy(), affine=affine)

    def pad_edges(self, widths: Array, mode: str) -> Volume:
        """Add `widths` (3,) voxels at both ends of each axis, using `np.pad`'s `mode`."""
        affine = self.affine.copy()
        affine[:3, 3] = self.to_world(-widths)
        voxels = np.pad(self.voxels, np.stack([widths, widths], axis=1), mode)  # type: ignore[call-overload]
        return replace(self, voxels=voxels, affine=affine)

    def decimate_voxels(self, max_spacing_mm: float) -> Volume:
        """Return a view of every n-th voxel along each axis, at most `max_spacing_mm` apart."""
        limits = np.subtract(self.voxels.shape, 1).clip(1)
        i, j, k = (max_spacing_mm / self.spacing + 1e-3).astype(int).clip(1, limits)
        return replace(self, voxels=self.voxels[::i, ::j, ::k], affine=self.affine * [i, j, k, 1])

    def resample_to_spacing(
        self,
        spacing_mm: float | Array,
        sigma_mm: float | Array = 0.0,
        region: Array | None = None,
    ) -> Volume:
        """Smooth by a Gaussian of SD `sigma_mm`, then interpolate linearly at `spacing_mm`.

        Either may be given per axis (3,). The result is float32, with the same axes and origin.
        With `region` (2, 3), the lowest and highest index in this volume, it is cropped to that.
        """
        steps, sigmas = (spacing_mm / self.spacing).round(5), (sigma_mm / self.spacing).round(3)
        matrices = list(map(_build_resampling_matrix, self.voxels.shape, steps, sigmas))
        voxels, affine = self.voxels, self.affine * [*steps, 1]
        if region is not None:
            max_indices = [len(matrix) - 1 for matrix in matrices]
            first, last = (region / steps + [[0], [1]]).clip(0, max_indices).astype(int)
            affine[:, 3] = affine @ [*first, 1]
            matrices = [m[a : b + 1] for m, a, b in zip(matrices, first, last, strict=True)]
            used = [np.flatnonzero(matrix.any(axis=0)) for matrix in matrices]
            box = tuple(slice(indices[0], indices[-1] + 1) for indices in used)
            voxels, matrices = voxels[box], [m[:, s] for m, s in zip(matrices, box, strict=True)]
        return replace(self, voxels=_multiply_axes(voxels, matrices), affine=affine)

    def sample_nearest(self, points: Array) -> Array:
        """Return the nearest voxel's value (...,) at RAS `points` (..., 3), clamped to the edge."""
        coordinates = self._to_axis_indices(points) + 0.5
        max_indices = np.subtract(self.voxels.shape, 1)[:, None]
        indices = coordinates.clip(0, max_indices, out=coordinates).astype(np.intp)
        return self.voxels[tuple(indices)].reshape(points.shape[:-1])

    def sample_linear(self, points: Array) -> Array:
        """Interpolate trilinearly at RAS `points` (..., 3), clamped to the edge, in float32."""
        if self.voxels.flags.fnc:  # as scans are read; flattening would copy them
            return Volume(self.voxels.T, self.affine[:, [2, 1, 0, 3]]).sample_linear(points)
        flat_points, flat_voxels = points.reshape(-1, 3), self.voxels.reshape(-1)
        chunks = np.array_split(flat_points, len(flat_points) // _POINT_CHUNK_SIZE + 1)
        values = np.concatenate([self._interpolate_chunk(chunk, flat_voxels) for chunk in chunks])
        return values.reshape(points.shape[:-1])

    def sample_patches(self, origins: Array, axes: Array, offsets: Array) -> Array:
        """Return `sample_nearest(origin + axes @ offset)` (n, P) for each origin and offset.

        `origins` (n, 3) are in RAS mm, `axes` is (n, 3, 3) or one matrix (3, 3) for all, and
        `offsets` is (P, 3). This is the inner loop of training and segmentation: one matrix product
        and one look-up, several times faster than interpolation. Resample to a fine grid first.
        """
        to_world = np.empty((3, len(origins), 4), np.float32)
        to_world[..., :3] = axes.reshape(-1, 3, 3).swapaxes(0, 1)
        to_world[..., 3] = (origins - self.affine[:3, 3]).T
        to_index = self.inverse_affine[:3, :3].astype(np.float32) @ to_world.reshape(3, -1)
        to_index = to_index.reshape(to_world.shape)
        to_index[..., 3] += 0.5
        homogeneous_offsets = np.ones((4, len(offsets)), np.float32)
        homogeneous_offsets[:3] = offsets.T
        values = np.empty((len(origins), len(offsets)), self.voxels.dtype)
        max_indices = np.array(self.voxels.shape, np.float32)[:, None, None] - 1
        for start in range(0, len(origins), _PATCH_CHUNK_SIZE):
            rows = slice(start, start + _PATCH_CHUNK_SIZE)
            coordinates = to_index[:, rows] @ homogeneous_offsets
            flat_indices, j, k = coordinates.clip(0, max_indices, out=coordinates).astype(np.int32)
            flat_indices *= self.voxels.shape[1]
            flat_indices += j
            flat_indices *= self.voxels.shape[2]
            flat_indices += k
            self.voxels.reshape(-1).take(flat_indices, out=values[rows], mode="wrap")
        return values

    def _to_axis_indices(self, points: Array) -> Array:
        """Return `to_index(points)` as (3, n), on which numpy is several times faster."""
        return self.inverse_affine[:3, :3] @ points.reshape(-1, 3).T + self.inverse_affine[:3, 3:]

    def _interpolate_chunk(self, points: Array, flat_voxels: Array) -> Array:
        """Return `sample_linear` (n,) at `points` (n, 3), given the C-ordered `flat_voxels`."""
        flat_indices = np.zeros(len(points), np.int32)
        coordinates = self._to_axis_indices(points).astype("f4")
        offsets = np.zeros(1, np.int32)
        for coordinate, length in zip(coordinates, self.voxels.shape, strict=True):
            lower = np.floor(coordinate.clip(0, length - 1, out=coordinate)).clip(max=length - 2)
            coordinate -= lower  # leaves the fractional parts in `coordinates`
            flat_indices = flat_indices * length + lower.astype(np.int32)
            offsets = np.add.outer(offsets * length, np.arange(2, dtype=np.int32)).ravel()
        corners = flat_voxels.take(offsets[:, None] + flat_indices, mode="clip")
        corners = corners.astype("f4", copy=False)
        for fraction in coordinates:
            lower_values, corners = corners.reshape(2, len(corners) // 2, -1)
            corners -= lower_values
            corners *= fraction
            corners += lower_values
        return corners[0]


def validate_voxel_count(count: int, name: str) -> None:
    """Raise `InputError` if the voxel `count` of the image called `name` is too large."""
    if count > MAX_VOXEL_COUNT:
        raise InputError(
            f"{name} has {count:,} voxels, over {MAX_VOXEL_COUNT:,}: crop or downsample it."
        )


def _multiply_axes(voxels: Array, matrices: Sequence[Array]) -> Array:
    """Multiply each axis of `voxels` by its entry (new, old) of `matrices`, into C order."""
    # Transposing a whole head takes longer than the products, so they follow its storage order.
    order = np.argsort(-np.abs(voxels.strides), kind="stable")
    first, second, third = (matrices[axis] for axis in order)
    voxels = np.ascontiguousarray(voxels.transpose(order), dtype=np.float32)
    voxels = second @ (first @ voxels.reshape(len(voxels), -1)).reshape(-1, *voxels.shape[1:])
    voxels = (voxels.reshape(-1, voxels.shape[2]) @ third.T).reshape(*voxels.shape[:2], -1)
    return np.ascontiguousarray(voxels.transpose(order.argsort()))


@lru_cache(maxsize=1024)
def _build_resampling_matrix(length: int, step: float, sigma: float) -> Array:
    """Return the matrix (m, length) that smooths by `sigma` and samples every `step` voxels."""
    indices = np.arange(length)
    positions = np.arange(0, length - 1 + step / 2, step).clip(max=length - 1)
    matrix = np.maximum(0, 1 - np.abs(positions[:, None] - indices))
    if sigma > 0:
        distances = (indices[:, None] - indices) / sigma
        kernel = np.exp(-(distances**2) / 2) * (np.abs(distances) < 4)
        matrix = matrix @ (kernel / kernel.sum(axis=1, keepdims=True))
    return matrix.astype(np.float32)
