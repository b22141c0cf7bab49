"""The change of one structure between two registered scans, and its error."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, compute_dot_products, compute_norms
from ..geometry.mesh import Mesh
from ..registration.displacement import DisplacementField, estimate_displacement
from ..registration.halfway import HalfwayPair
from .scan_type import ScanType

_NORMAL_QUANTILE_95, _NORMAL_INTERQUARTILE_RANGE = 1.96, 1.349
# The error model; docs/developer/patient-methods.md gives its calibration.
_SCALE_STD_PERCENT = 0.3  # a scanner's calibration drifts
_BOUNDARY_STD_PER_NOISE = 0.065
_BOUNDARY_STD_PER_SPACING_DIFFERENCE = 0.015
_BOUNDARY_STD_PER_COARSENESS = 0.015  # where thick slices fall differs between the scans
_SESSION_STD_PERCENT_PER_SCATTER = 18.0  # for a scatter of one voxel
_REPEATABILITY = 0.17  # the SD between two outlines, over one outline's SD from the truth
_MAX_BASE_WEIGHT, _MIN_WIDENING = 0.3, 0.25
_DISAGREEMENT_SCALE, _SUPPORT_SCALE = 3.0, 1.5  # in SDs
_GROSS_PERCENT = 12.0
# The boundary shift integral covers both surfaces and this many voxels beyond.
_SHELL_MARGIN_VOXELS, _SHELL_SAMPLE_COUNT = 1.5, 9


@dataclass(frozen=True, eq=False)
class SurfaceChange:
    """A `percent` of the mean volume, with the half-width `error_percent` of its 95% interval.

    `displacement_mm` (V,) is each vertex's outward motion from the first scan to the second.
    """

    percent: float
    error_percent: float
    displacement_mm: Array

    @property
    def exceeds_error(self) -> bool:
        return abs(self.percent) > self.error_percent


class _Estimate(NamedTuple):
    percent: float
    std_percent: float
    displacement_mm: Array


def measure_surface_change(
    pair: HalfwayPair,
    surfaces: Sequence[Mesh],
    scan_types: Sequence[ScanType],
    outline_std_percent: float,
) -> SurfaceChange:
    """Measure how the structure with the two halfway `surfaces` changes in `pair`.

    `scan_types` are those of the two scans, and `outline_std_percent` is the calibrated SD of a
    surface's volume.
    """
    first, second = surfaces
    fluid_levels = np.array([scan_type.fluid_level for scan_type in scan_types])
    spacings_mm = np.array([scan_type.spacing_mm for scan_type in scan_types])
    mean = Mesh((first.vertices + second.vertices) / 2, first.triangles)
    normals, field = mean.vertex_normals, estimate_displacement(pair)
    area_percent = 100 * compute_norms(mean.area_vectors).sum() / mean.volume  # per mm of motion
    segmented_mm = compute_dot_products(second.vertices - first.vertices, normals)
    segmented_percent = _compute_percent(first.volume, second.volume)

    vectors = field.sample_vectors(mean.vertices)
    moved = (Mesh(mean.vertices + sign * vectors / 2, mean.triangles) for sign in (-1, 1))
    fluid_level = float(np.mean((fluid_levels - pair.means) / pair.stds))
    shift_mm = _integrate_boundary_shift(field, mean, np.abs(segmented_mm) / 2, fluid_level)
    imaged_mm = compute_dot_products(vectors, normals) + shift_mm
    shift_percent = area_percent * float(mean.area_weights @ shift_mm)
    imaged_percent = _compute_percent(*(mesh.volume for mesh in moved)) + shift_percent

    boundary_std_mm = math.hypot(
        _BOUNDARY_STD_PER_NOISE * field.noise_mm,
        _BOUNDARY_STD_PER_SPACING_DIFFERENCE * np.ptp(spacings_mm, axis=0).max(),
        _BOUNDARY_STD_PER_COARSENESS * max(spacings_mm.max() - pair.first.spacing[0], 0),
    )
    std_percent = math.hypot(_SCALE_STD_PERCENT, area_percent * boundary_std_mm)
    # Motion, distortion and brain shift are smooth, so the field takes them for anatomy, and leaves
    # no residual. They show in how unevenly the surface seems to move.
    scatter_voxels = _estimate_scatter(imaged_mm, mean) / pair.first.spacing[0]
    return _combine_estimates(
        _Estimate(imaged_percent, std_percent, imaged_mm),
        _Estimate(segmented_percent, _REPEATABILITY * outline_std_percent, segmented_mm),
        shift_percent,
        _SESSION_STD_PERCENT_PER_SCATTER * scatter_voxels,
    )


def _combine_estimates(
    imaged: _Estimate, segmented: _Estimate, shift_percent: float, session_std_percent: float
) -> SurfaceChange:
    """Weigh the estimate from the registered images against that from the two outlines.

    The images read only part of a loss that is no smooth deformation, as their `shift_percent`.
    So where the two disagree by more than their errors explain, the outlines prevail if they show
    more change, and that shift confirms it or the difference is gross. Otherwise the images do.
    `session_std_percent` adds to the interval only.
    """
    difference = segmented.percent - imaged.percent
    difference_std = math.hypot(imaged.std_percent, segmented.std_percent)
    base_weight = min((imaged.std_percent / difference_std) ** 2, _MAX_BASE_WEIGHT)
    agreement = _compute_falloff(abs(difference) / (_DISAGREEMENT_SCALE * difference_std))
    support = math.copysign(1, difference) * shift_percent / (_SUPPORT_SCALE * imaged.std_percent)
    # With opposite signs this is less than the difference: the images contradict the outlines.
    excess_percent = abs(segmented.percent) - abs(imaged.percent)
    doubt = _compute_falloff(support) * _compute_falloff(excess_percent / _GROSS_PERCENT)
    trust = 1 - doubt if difference * segmented.percent > 0 else 0
    extra_weight = trust * (1 - agreement)
    weight = base_weight * agreement + extra_weight
    # An error in one outline is no change, so the interval reaches back to the images' estimate,
    # unless the shift clearly confirms the outlines.
    widening = extra_weight * abs(difference) * max(_compute_falloff(support / 2), _MIN_WIDENING)
    return SurfaceChange(
        float(imaged.percent + weight * difference),
        float(_NORMAL_QUANTILE_95 * math.hypot(imaged.std_percent, session_std_percent) + widening),
        imaged.displacement_mm + weight * (segmented.displacement_mm - imaged.displacement_mm),
    )


def _estimate_scatter(displacement_mm: Array, surface: Mesh) -> float:
    """Estimate the SD in mm of the outward `displacement_mm` (V,) of `surface` from its quartiles.

    A translation changes no volume, and is regressed out. A change of the whole surface, or of less
    than a quarter of it, hardly adds to the result.
    """
    normals, weights = surface.vertex_normals, surface.area_weights
    weighted_normals = normals.T * weights
    translation = np.linalg.solve(weighted_normals @ normals, weighted_normals @ displacement_mm)
    residuals_mm = displacement_mm - normals @ translation
    low, high = np.quantile(residuals_mm, (0.25, 0.75), method="inverted_cdf", weights=weights)
    return float(high - low) / _NORMAL_INTERQUARTILE_RANGE


def _compute_falloff(value: float) -> float:
    """Return a smooth step: 1 for a `value` up to about 0.5, one half at 1, and 0 from about 2."""
    return 1 / (1 + max(value, 0) ** 4)


def _compute_percent(first_volume: float, second_volume: float) -> float:
    return 200 * (second_volume - first_volume) / (first_volume + second_volume)


def _integrate_boundary_shift(
    field: DisplacementField, surface: Mesh, half_widths_mm: Array, fluid_level: float
) -> Array:
    """Return the outward shift (V,) in mm that the residuals of `field` imply at `surface`.

    This is the boundary shift integral (Freeborough and Fox 1997), along each normal, between the
    intensities of fluid and of the structure. `half_widths_mm` (V,) reach the two surfaces.
    """
    margin_mm = _SHELL_MARGIN_VOXELS * field.mean.spacing[0]
    normals = surface.vertex_normals
    tissue_level = np.median(field.mean.sample_linear(surface.vertices - margin_mm * normals))
    if abs(tissue_level - fluid_level) < 1:  # under one SD of the scans, it would amplify noise
        return np.zeros(len(normals))
    steps = (2 * np.arange(_SHELL_SAMPLE_COUNT) + 1) / _SHELL_SAMPLE_COUNT - 1
    half_widths_mm = half_widths_mm + margin_mm
    points = surface.vertices + steps[:, None, None] * (half_widths_mm[:, None] * normals)
    means, residuals = field.mean.sample_linear(points), field.residuals.sample_linear(points)
    first, second = (
        ((means + sign * residuals / 2 - fluid_level) / (tissue_level - fluid_level)).clip(max=1)
        for sign in (1, -1)
    )
    return 2 * half_widths_mm * (second - first).mean(axis=0)
