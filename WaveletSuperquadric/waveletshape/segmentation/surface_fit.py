"""Fitting one surface: the regression cascade, then the voxel classifier."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array, compute_norms
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..fitting.embedding import untangle_shape
from ..fitting.solver import solve_map
from ..image.volume import Volume
from ..measurement.calibrated_uncertainty import CalibratedUncertainty
from ..measurement.subregions import Subregions
from ..models.cascade_stage import RegressionTerm
from ..models.head_pose import HeadPose
from ..models.scale_space import ROI_MARGIN_RADII, RoiScaleSpace, crop_around
from ..models.structure_model import StructureModel
from ..shape.shape import Shape
from ..structures import Side, StructureId
from .predicted_error import QualityMetrics, predict_error_ratio
from .quality import QcStatus
from .result import Finding


@dataclass(frozen=True, eq=False)
class SurfaceFit:
    """A surface of `structure` on `side`, with each vertex's `boundary_std_mm` (V,).

    A structure of the head has the scan's `head` pose, if the scan is large enough to show one.
    """

    structure: StructureModel
    side: Side
    shape: Shape
    boundary_std_mm: Array
    metrics: QualityMetrics
    scale_space: RoiScaleSpace
    subregions: Subregions | None = None
    head: HeadPose | None = None

    @property
    def structure_id(self) -> StructureId:
        return StructureId(self.structure.name, self.side)

    @property
    def uncertainty(self) -> CalibratedUncertainty:
        """The error model, widened by as much as the predicted error exceeds a typical scan's."""
        return CalibratedUncertainty(
            self.shape,
            self.boundary_std_mm * predict_error_ratio(self.metrics, self.structure.cascade),
            spacing_range_mm=float(np.ptp(self.scale_space.crop.spacing).round(3)),
        )

    def add_seed_distance(self, seed_point: Array) -> SurfaceFit:
        """Return this fit with the metric of how far outside it the RAS `seed_point` (3,) lies."""
        offsets = seed_point - self.shape.vertices
        nearest = (distances := compute_norms(offsets)).argmin()
        is_outside = offsets[nearest] @ self.shape.normals[nearest] > 0
        metrics = replace(self.metrics, seed_distance_mm=float(distances[nearest] * is_outside))
        return replace(self, metrics=metrics)

    def to_finding(self, status: QcStatus, reason: str) -> Finding:
        """Return this fit as a result with the QC `status` and its `reason`."""
        if status == "failed":
            return Finding(self.structure_id, status, reason)
        uncertainty = self.uncertainty
        return Finding(
            self.structure_id,
            status,
            reason,
            self.shape,
            uncertainty.deviation,
            self.subregions,
            spacing_range_mm=uncertainty.spacing_range_mm,
        )


def run_cascade(
    image: Volume,
    structure: StructureModel,
    side: Side,
    initial_shape: Shape,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> SurfaceFit:
    """Fit `structure` on `side` of `image` from `initial_shape`, reporting to `progress`."""
    predictor, mean = structure.cascade, structure.shape_model.mean
    crop = crop_around(image, initial_shape.vertices, ROI_MARGIN_RADII * mean.radius)
    shape, scale_space = initial_shape.on(mean.basis), RoiScaleSpace(crop, predictor.resolution_mm)
    prior = structure.shape_model.prior
    for stage, stage_progress in progress.split_over(predictor.stages):
        term = RegressionTerm(stage, predictor.positional_encoding, scale_space)
        # The stages run as they were trained; `refine_surface` gives the embedded result.
        schedule = [stage.solver_stage]
        shape = solve_map(
            shape, [term], prior, schedule, allow_intersections=True, progress=stage_progress
        )
    boundary_std_mm, residual_mm = term.predict_residuals(shape)
    metrics = QualityMetrics(
        *predictor.template_matcher.compare_with_template(crop, shape),
        residual_ratio=residual_mm / predictor.typical_residual_mm,
        volume_ratio=shape.volume / mean.volume,
        outside_fov_fraction=float(shape.area_weights @ ~image.contains_points(shape.vertices, 1)),
        slice_thickness_mm=float(image.spacing.max()),
        band_fraction=_compute_band_fraction(shape, boundary_std_mm),
    )
    return SurfaceFit(structure, side, shape, boundary_std_mm, metrics, scale_space)


def refine_surface(fit: SurfaceFit, *, progress: ProgressReporter = NO_PROGRESS) -> SurfaceFit:
    """Refit `fit` to the voxel classifier's logits on a finer grid, reporting to `progress`."""
    structure = fit.structure
    if (stage := structure.cascade.voxel_stage) is None:
        return replace(fit, shape=untangle_shape(fit.shape))
    inputs = fit.scale_space, structure.cascade.positional_encoding, fit.shape
    shape, boundary_std_mm = stage.refit_surface(*inputs, fit.boundary_std_mm, progress=progress)
    labels = stage.predict_subregions(*inputs)
    metrics = replace(
        fit.metrics,
        volume_ratio=shape.volume / structure.shape_model.mean.volume,
        band_fraction=_compute_band_fraction(shape, boundary_std_mm),
    )
    return replace(
        fit,
        shape=shape,
        boundary_std_mm=boundary_std_mm,
        metrics=metrics,
        subregions=None if labels is None else Subregions(structure.subregion_names, labels),
    )


def _compute_band_fraction(shape: Shape, boundary_std_mm: Array) -> float:
    return float(shape.area * (shape.area_weights @ boundary_std_mm) / abs(shape.volume))
