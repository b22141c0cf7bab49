"""Training hyperparameters, derived from the structure's size and the voxel spacing.

The factors were tuned on hippocampi (radius 9 mm) in 1 mm scans.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.arrays import Array
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..data_terms.boundary import Boundary
from ..fitting.solver import FreeParameters, SolverStage
from ..geometry.rasterization import rasterize_mesh
from ..models.deformable_template import DeformableTemplate
from ..models.vertex_features import SamplingPattern, VertexFeatureExtractor
from ..models.voxel_features import (
    CentroidRelativeFeatures,
    SurfaceRelativeFeatures,
    VoxelFeatureExtractor,
)
from ..networks.training_loop import OptimizerConfig
from ..shape.shape import Shape
from .cases import TrainingCase

OFFSET, SIGNED_DISTANCE = 3, 1  # what a stage predicts, as its number of values
_COARSE_VERTEX_COUNT = 220
_MAX_MEASURED_CASE_COUNT = 30
_MIN_REGULAR_DICE = 0.78  # two gyri have 0.57 and 0.72, and four compact structures 0.84 or more
_MIN_WIDE_FOV_COVERAGE = 0.9
_MIN_ENSEMBLE_SUBJECT_COUNT = 30
_SIGMA_RADII = 0.14
_FINEST_USEFUL_RESOLUTION_MM = 0.75  # a boundary in MRI is no sharper, whatever the voxel size


@dataclass(frozen=True)
class StageConfig:
    """The hyperparameters of one `CascadeStage`.

    It learns to predict `output_count` values in `step_count` batches, from surfaces with
    `surface_noise_mm` (RMS) and points that lie `jitter_mm` (SD) off them, with
    `intensity_noise_std` on each normalised sample. With `warm_start`, its initial weights are
    those of the previous stage.
    """

    extractor: VertexFeatureExtractor
    output_count: int
    output_scale_mm: float
    vertex_stride: int
    solver_stage: SolverStage
    step_count: int
    surface_noise_mm: float
    jitter_mm: float
    intensity_noise_std: float
    warm_start: bool = False


@dataclass(frozen=True)
class VoxelConfig:
    """The hyperparameters of a `VoxelStage` network for `subregion_count` subregions.

    A count of 0 means the structure itself. A `case_count` limits training to the first cases,
    which excludes the augmented ones. `position_error_mm` is the SD of the noise on
    positions in the template. `shear_scaling` (3, 3) scales the patterns'
    shear, so that they stay within thick slices.
    """

    extractor: VoxelFeatureExtractor
    subregion_count: int
    step_count: int
    case_count: int | None
    weight_decay: float
    position_error_mm: float
    shear_scaling: Array


@dataclass(frozen=True, eq=False)
class TrainingConfig:
    """The hyperparameters for a structure with this `mean`, in scans of `spacings` (cases, 3).

    The spacings are along R, A and S. `fit_error_mm` is the RMS distance between the labels and
    their fits. `has_wide_fov` means that the scans show the surroundings, as a whole head does and
    a tight crop does not. `is_irregular` means that the mean overlaps the labels poorly.
    """

    mean: Shape
    spacings: Array
    fit_error_mm: float
    has_wide_fov: bool
    subject_count: int
    is_irregular: bool
    step_multiplier: float

    @classmethod
    def from_cases(
        cls,
        cases: Sequence[TrainingCase],
        shapes: Sequence[Shape],
        mean: Shape,
        step_multiplier: float,
        *,
        progress: ProgressReporter = NO_PROGRESS,
    ) -> TrainingConfig:
        """Measure a sample of `cases`, their fitted `shapes` and their `mean`, with `progress`.

        `step_multiplier` scales the number of training steps.
        """
        measurements = []
        for index in range(0, len(cases), -(-len(cases) // _MAX_MEASURED_CASE_COUNT)):
            measurements.append(_measure_case(cases[index], shapes[index], mean))
            progress.update(index / len(cases))
        fit_error_mm, coverage, dice = np.median(measurements, axis=0).tolist()
        return cls(
            mean,
            spacings=np.array([case.crop.spacing for case in cases]),
            fit_error_mm=fit_error_mm,
            has_wide_fov=coverage > _MIN_WIDE_FOV_COVERAGE,
            subject_count=len({case.subject_id or case for case in cases}),
            is_irregular=dice < _MIN_REGULAR_DICE,
            step_multiplier=step_multiplier,
        )

    @cached_property
    def resolution_mm(self) -> float:
        """The finest detail to sample: the voxel spacing, clipped to suit the structure's size."""
        finest_spacing_mm, radius_mm = np.median(self.spacings.min(axis=1)), self.mean.radius
        min_resolution_mm = np.clip(_FINEST_USEFUL_RESOLUTION_MM, radius_mm / 16, radius_mm / 12)
        return float(np.clip(finest_spacing_mm, min_resolution_mm, radius_mm / 4))

    @property
    def slice_thickness_mm(self) -> float:
        """The median of the scans' largest spacing, and at least `resolution_mm`."""
        return max(float(np.median(self.spacings.max(axis=1))), self.resolution_mm)

    @property
    def augmented_case_count(self) -> int:
        """How many deformed cases to add. Small sets gain most from them, and a gyrus little."""
        case_count = len(self.spacings)
        shortfall = 0 if self.is_irregular else min(80 - case_count, 7 * case_count)
        full_count = max(24, case_count // 4, shortfall)
        return round(min(self.step_multiplier, 1) * full_count)

    @property
    def diseased_case_count(self) -> int:
        """How many cases with simulated disease to add.

        A gyrus's label is too variable for it, and in thick slices it costs 0.007 Dice.
        """
        if self.is_irregular or self.slice_thickness_mm > 3 * self.resolution_mm:
            return 0
        healthy_count = len(self.spacings) + self.augmented_case_count
        return round(min(self.step_multiplier, 1) * 0.8 * healthy_count)

    @property
    def calibration_case_count(self) -> int:
        """How many cases calibrate the boundary's deviation. A folded surface is slow to fit."""
        return 5 if self.is_irregular else 12

    @property
    def error_sample_count(self) -> int:
        """How many degraded cases calibrate the predicted Dice."""
        min_count = 14 if self.subject_count >= 5 else 7  # twice or once each kind of degradation
        return round(min(self.step_multiplier, 1) * min(max(self.subject_count, min_count), 84))

    @property
    def optimizer_config(self) -> OptimizerConfig:
        """The optimiser's settings for all networks.

        A gyrus generalises better with fewer epochs per pool, and with unwhitened inputs, whose
        fine detail is learned last.
        """
        if self.is_irregular:
            return OptimizerConfig(learning_rate=4e-3, epoch_count=2, whiten=False)
        return OptimizerConfig(learning_rate=8e-3, epoch_count=3, whiten=True)

    @property
    def surface_prior_weight(self) -> float:
        """The logit that the cascade's surface adds. Its smoothness helps most with few cases."""
        return 0.3 if self.is_irregular else min(20 / len(self.spacings), 1)

    @property
    def voxel_network_count(self) -> int:
        """How many classifiers to average. A large set is worth the time of a second one."""
        return 2 if self.subject_count >= _MIN_ENSEMBLE_SUBJECT_COUNT else 1

    @property
    def logit_bias(self) -> float:
        """A constant added to the logits, since the best probability threshold is half the Dice."""
        return 0.4 * self.is_irregular

    @property
    def refit_solver_stage(self) -> SolverStage:
        """The fit to the logits; longer if the coarse grid fits badly or slices are thick."""
        step_count = int(np.clip(round(20 * self.fit_error_mm / self.resolution_mm - 1.6), 2, 6))
        step_count += self.slice_thickness_mm > 2 * self.resolution_mm
        levels = self.mean.basis.refined.levels
        return SolverStage(levels, step_count, 0.03, FreeParameters.NOTHING, tolerance=0.2)

    def create_stage_configs(self) -> list[StageConfig]:
        """Return two stages for pose and coarse shape, one for middle scales and two for detail.

        An irregular structure gets its detail from the voxel stage, and so has only one of those.
        """
        # An odd stride favours no meridian.
        coarse_stride = len(self.mean.vertices) // _COARSE_VERTEX_COUNT | 1
        solver_steps, fractions = (
            ((3, 2), (0.2, 0.11)) if self.has_wide_fov else ((2, 1), (0.08, 0.06))
        )
        stages = [
            self._create_offset_stage(
                self._create_coarse_extractor(spacing_radii=0.43),
                SolverStage(1, solver_steps[0]),
                output_scale_radii=0.25,
                vertex_stride=coarse_stride,
                step_fraction=fractions[0],
            ),
            self._create_offset_stage(
                self._create_coarse_extractor(spacing_radii=0.26),
                SolverStage(2, solver_steps[1]),
                output_scale_radii=0.15,
                vertex_stride=coarse_stride,
                step_fraction=fractions[1],
                warm_start=True,
            ),
            self._create_offset_stage(
                self._surface_extractor,
                SolverStage(levels=3, prior_weight=0.3),
                output_scale_radii=0.12,
                vertex_stride=3,
                step_fraction=0.11,
            ),
            self._create_distance_stage(prior_weight=0.03, step_fraction=0.14, noise_voxels=0.7),
            self._create_distance_stage(prior_weight=0.01, step_fraction=0.26, noise_voxels=0.55),
        ]
        return stages[:-1] if self.is_irregular else stages

    def create_voxel_config(
        self, subregion_count: int, template: DeformableTemplate | None
    ) -> VoxelConfig:
        """Return the classifier of `subregion_count` subregions, or with 0 of the structure.

        An irregular structure has a `template`.
        """
        step_fraction = 0.06 if subregion_count else 1.2 if self.is_irregular else 0.4
        frame, resolution_mm = self.mean.frame, self.resolution_mm
        axis_scales = resolution_mm / self._median_spacing.clip(resolution_mm)
        return VoxelConfig(
            self._create_voxel_extractor(template),
            subregion_count,
            step_count=self._count_steps(step_fraction),
            case_count=len(self.spacings) if self.is_irregular else None,
            weight_decay=0.2 * self.is_irregular,
            # The template of few subjects fits them better than it will fit others.
            position_error_mm=(1.3 + 2 / self.subject_count) * resolution_mm,
            shear_scaling=frame.T @ np.diag(axis_scales) @ frame,
        )

    def _create_offset_stage(
        self,
        extractor: VertexFeatureExtractor,
        solver_stage: SolverStage,
        *,
        output_scale_radii: float,
        vertex_stride: int,
        step_fraction: float,
        warm_start: bool = False,
    ) -> StageConfig:
        output_scale_mm = output_scale_radii * self.mean.radius
        return StageConfig(
            extractor,
            OFFSET,
            output_scale_mm,
            vertex_stride,
            solver_stage,
            step_count=self._count_steps(step_fraction),
            surface_noise_mm=0.07 * self.mean.radius,
            jitter_mm=0.42 * output_scale_mm,
            intensity_noise_std=self._intensity_noise_std,
            warm_start=warm_start,
        )

    def _create_distance_stage(
        self, *, prior_weight: float, step_fraction: float, noise_voxels: float
    ) -> StageConfig:
        surface_noise_mm, levels = noise_voxels * self.resolution_mm, self.mean.basis.levels
        return StageConfig(
            self._surface_extractor,
            SIGNED_DISTANCE,
            output_scale_mm=self.resolution_mm,
            vertex_stride=3,
            solver_stage=SolverStage(
                levels, 1, prior_weight, FreeParameters.NOTHING, tolerance=0.1
            ),
            step_count=self._count_steps(step_fraction),
            surface_noise_mm=surface_noise_mm,
            jitter_mm=0.8 * surface_noise_mm,
            intensity_noise_std=self._intensity_noise_std,
            warm_start=True,
        )

    def _create_coarse_extractor(self, spacing_radii: float) -> VertexFeatureExtractor:
        radius_mm = self.mean.radius
        spacing_mm = np.full(3, spacing_radii * radius_mm)
        patterns = [SamplingPattern.from_box((5, 5, 5), spacing_mm, _SIGMA_RADII * radius_mm)]
        if self.has_wide_fov:  # only distant landmarks show where along a gyrus its label ends
            sigma_mm = 2.4 * _SIGMA_RADII * radius_mm
            patterns.append(SamplingPattern.from_ball(81, np.diag(2.1 * spacing_mm), sigma_mm))
        return VertexFeatureExtractor(tuple(patterns), follows_surface=False)

    def _create_voxel_extractor(self, template: DeformableTemplate | None) -> VoxelFeatureExtractor:
        resolution_mm, radius_mm = self.resolution_mm, self.mean.radius
        fine = self._create_ball_pattern(27, resolution_mm, 0)
        if not self.is_irregular:
            coarse = self._create_ball_pattern(81, 3 * resolution_mm, _SIGMA_RADII * radius_mm)
            return SurfaceRelativeFeatures(self._surface_extractor, (fine, coarse))
        patterns = [
            fine,
            self._create_ball_pattern(33, 2.5 * resolution_mm, _SIGMA_RADII * radius_mm),
            self._create_ball_pattern(33, radius_mm * 6 / 9, radius_mm / 3),
        ]
        if self.has_wide_fov:
            patterns.append(self._create_ball_pattern(33, radius_mm * 14 / 9, radius_mm * 6 / 9))
        return CentroidRelativeFeatures(tuple(patterns), self.has_wide_fov, template)

    def _create_ball_pattern(
        self, sample_count: int, spacing_mm: float, sigma_mm: float
    ) -> SamplingPattern:
        """Return a pattern no finer than the scans' spacing: in thick slices it is a disc."""
        axes = np.diag(self._median_spacing.clip(spacing_mm)) @ self.mean.frame
        return SamplingPattern.from_ball(sample_count, axes, sigma_mm)

    def _count_steps(self, step_fraction: float) -> int:
        """Return `step_fraction` of the budget. With few subjects, more steps only overfit."""
        subject_factor = float(np.clip(self.subject_count / 10, 0.5, 30)) ** 0.7
        return max(round(step_fraction * (self.step_multiplier * 5300 * subject_factor)), 1)

    @property
    def _median_spacing(self) -> Array:
        return np.median(self.spacings, axis=0)

    @property
    def _intensity_noise_std(self) -> float:
        return 0.25 * self.is_irregular

    @property
    def _surface_extractor(self) -> VertexFeatureExtractor:
        """A fine and a coarse box pattern along each vertex's normal."""
        radius_mm, resolution_mm = self.mean.radius, self.resolution_mm
        fine_spacing_mm = np.multiply((1.25, 1.25, 0.85), resolution_mm)
        coarse_spacing_mm = np.multiply((1.15, 1.15, 1), max(3 * resolution_mm, radius_mm / 3))
        patterns = (
            SamplingPattern.from_box((3, 3, 9), fine_spacing_mm, 0),
            SamplingPattern.from_box((3, 3, 5), coarse_spacing_mm, _SIGMA_RADII * radius_mm),
        )
        return VertexFeatureExtractor(patterns, follows_surface=True)


def _measure_case(case: TrainingCase, shape: Shape, mean: Shape) -> tuple[float, float, float]:
    """Return three measurements of `case` and its fitted `shape`.

    They are the fit's RMS error in mm, the fraction of a shell 1.5 radii outside it that the scan
    covers, and the Dice between the label and `mean` in the fit's pose.
    """
    shell = shape.vertices + 1.5 * shape.radius * shape.normals
    posed = replace(mean, rotation=shape.rotation, mirrored=shape.mirrored)
    posed = posed.scaled(shape.radius / mean.radius)
    box, inside = rasterize_mesh(posed.moved(shape.centroid - posed.centroid).mesh, case.mask)
    intersection_mm3 = case.mask.voxels[box][inside].sum() * case.mask.spacing.prod()
    return (
        Boundary.from_mask(case.mask).compute_rms_distance(shape),
        float(shape.area_weights @ case.crop.contains_points(shell)),
        intersection_mm3 / shape.volume,
    )
