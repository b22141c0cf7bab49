"""Closed contours, drawn on a few slices, as the target of a fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.interpolate import RBFInterpolator

from ..core.arrays import Array, compute_norms, normalize_vectors, to_floats_or_nan
from ..core.errors import InputError
from ..image.volume import Volume
from ..shape.shape import Shape
from .point_cloud import PointCloud

MAX_CONTOUR_COUNT = 200
# Sample counts over all contours together.
_INTERPOLATION_POINT_COUNT, _CLOUD_POINT_COUNT = 500, 2000
_MASK_RESOLUTION = 40  # voxels along the longest side


@dataclass(frozen=True, eq=False)
class Contours:
    """Closed, planar `curves` (n, 3) in RAS mm around one structure, on slices of any direction."""

    curves: tuple[Array, ...]
    name: str = "the contours"

    @classmethod
    def from_curves(cls, curves: Sequence[Array], name: str = "the contours") -> Contours:
        """Validate `curves`, each (n, 3) in RAS mm. `name` identifies them in later errors."""
        if not 2 <= len(curves) <= MAX_CONTOUR_COUNT:
            raise InputError(
                f"A surface needs 2 to {MAX_CONTOUR_COUNT} closed contours, not {len(curves)}: "
                "draw them on different slices."
            )
        arrays = tuple(map(to_floats_or_nan, curves))
        for number, curve in enumerate(arrays, start=1):
            is_valid = curve.ndim == 2 and curve.shape[1] == 3 and np.isfinite(curve).all()
            if not is_valid or not _compute_area_vector(curve).any():
                raise InputError(
                    f"Contour {number} encloses no area (its array has shape {curve.shape}): "
                    "give three or more finite RAS points that are not collinear."
                )
        return cls(arrays, name)

    @cached_property
    def cloud(self) -> PointCloud:
        """Evenly spaced points on the contours, as a data term."""
        samples = self._resample_curves(_CLOUD_POINT_COUNT)
        cloud = PointCloud.from_points(np.concatenate([points for points, _ in samples]), self.name)
        return replace(cloud, min_noise_std=0.01 * cloud.size)

    def compute_rms_distance(self, shape: Shape) -> float:
        """Return a robust estimate of the RMS distance from the contours to `shape`, in mm."""
        return self.cloud.compute_rms_distance(shape)

    def interpolate_mask(self) -> Volume:
        """Return a coarse initial mask, from the smoothest function that is 0 on the contours."""
        samples = self._resample_curves(_INTERPOLATION_POINT_COUNT)
        points, normals = map(np.concatenate, zip(*samples, strict=True))
        offset_mm, end_points = 0.05 * self.cloud.size, self._estimate_end_points()
        nodes = np.concatenate(
            [points + offset_mm * normals, points - offset_mm * normals, end_points]
        )
        values = np.r_[np.repeat([-offset_mm, offset_mm], len(points)), np.zeros(len(end_points))]
        field = RBFInterpolator(nodes, values, kernel="cubic", smoothing=0.01 * self.cloud.size**3)
        centre, frame = points.mean(axis=0), np.linalg.eigh(np.cov(points.T))[1]
        local_nodes = (nodes - centre) @ frame
        extents = np.ptp(local_nodes, axis=0)
        spacing_mm = 1.2 * extents.max() / _MASK_RESOLUTION
        affine = np.eye(4)
        affine[:3, :3] = spacing_mm * frame
        affine[:3, 3] = centre + frame @ (local_nodes.min(axis=0) - 3 * spacing_mm)
        size = np.ceil(extents / spacing_mm).astype(int) + 7
        grid = Volume(np.empty(size, bool), affine, self.name)
        field_values = field(grid.compute_voxel_centres().reshape(-1, 3))
        return replace(grid, voxels=field_values.reshape(grid.voxels.shape) > 0)

    def _resample_curves(self, total_count: int) -> list[tuple[Array, Array]]:
        """Return each curve's evenly spaced points (n, 3) and outward in-plane normals (n, 3)."""
        polylines = [np.vstack([curve, curve[:1]]) for curve in self.curves]
        arc_lengths = [
            np.r_[0, np.cumsum(compute_norms(np.diff(polyline, axis=0)))] for polyline in polylines
        ]
        spacing_mm, samples = sum(lengths[-1] for lengths in arc_lengths) / total_count, []
        for polyline, lengths in zip(polylines, arc_lengths, strict=True):
            count = max(round(lengths[-1] / spacing_mm), 6)
            positions = np.linspace(0, lengths[-1], count, endpoint=False)
            points = np.column_stack(
                [np.interp(positions, lengths, coordinates) for coordinates in polyline.T]
            )
            tangents = np.roll(points, -1, axis=0) - np.roll(points, 1, axis=0)
            normals = normalize_vectors(np.cross(tangents, _compute_area_vector(points)))
            samples.append((points, normals))
        return samples

    def _estimate_end_points(self) -> Array:
        """Return points (2, 3) half a slice gap beyond the outer contours, if all are parallel."""
        normals = normalize_vectors(np.array([*map(_compute_area_vector, self.curves)]))
        if np.abs(normals @ normals[0]).min() < 0.95:
            return np.empty((0, 3))
        samples = self._resample_curves(_INTERPOLATION_POINT_COUNT)
        centres = np.array([points.mean(axis=0) for points, _ in samples])
        order = np.argsort(centres @ normals[0])
        outer_centres, adjacent_centres = centres[order[[0, -1]]], centres[order[[1, -2]]]
        return outer_centres + (outer_centres - adjacent_centres) / 2


def _compute_area_vector(curve: Array) -> Array:
    offsets = curve - curve[:1]
    return np.cross(offsets, np.roll(offsets, -1, axis=0)).sum(axis=0) / 2
