"""Segmentation metrics against a reference mask."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..core.arrays import compute_norms
from ..geometry.closest_points import compute_mesh_distances
from ..geometry.mesh import Mesh
from ..geometry.rasterization import count_overlap
from ..geometry.sections import extract_isosurface
from ..image.volume import Volume
from ..shape.shape import Shape


@dataclass(frozen=True)
class Agreement:
    """The Dice coefficient, surface distances in mm, and the relative volume error.

    `distance_95` is the 95% Hausdorff distance: the larger of the two directed 95th percentiles,
    weighted by area. `volume_error` is a fraction of the reference volume.
    """

    dice: float
    mean_distance: float
    distance_95: float
    volume_error: float


NO_OVERLAP = Agreement(0, np.nan, np.nan, -1)


def compute_metrics(result: Shape | Volume, reference: Volume) -> Agreement:
    """Compare `result`, a shape or a mask, with the mask `reference`.

    Masks are as `extract_label_mask` returns them, and may have different grids.
    """
    voxel_mm3 = abs(np.linalg.det(reference.affine))
    reference_indices = np.argwhere(reference.voxels)
    reference_count = len(reference_indices)
    if isinstance(result, Shape):
        mesh, volume_mm3 = result.mesh, result.volume
        overlap_count, result_count = count_overlap(mesh, reference)
    else:
        mesh = extract_isosurface(result)
        volume_mm3 = float(result.voxels.sum() * abs(np.linalg.det(result.affine)))
        overlap_count = result.sample_nearest(reference.to_world(reference_indices)).sum()
        result_count = volume_mm3 / voxel_mm3
    return Agreement(
        min(float(2 * overlap_count / (result_count + reference_count)), 1),
        *compute_surface_distances(mesh, extract_isosurface(reference)),
        float(volume_mm3 / (voxel_mm3 * reference_count) - 1),
    )


def compute_surface_distances(first: Mesh, second: Mesh) -> tuple[float, float]:
    """Return the symmetric mean and 95% Hausdorff distance in mm between `first` and `second`."""
    means, percentiles = [], []
    for source, target in ((first, second), (second, first)):
        distances = compute_mesh_distances(target, source.triangle_centres, use_tree=True)
        areas = compute_norms(source.area_vectors)
        means.append(np.average(distances, weights=areas))
        percentiles.append(np.percentile(distances, 95, weights=areas, method="inverted_cdf"))
    return float(np.mean(means)), float(max(percentiles))
