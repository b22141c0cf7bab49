"""Training the model of one structure from labelled cases."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..data_terms.boundary import Boundary
from ..fitting.boundaries import FitOptions, fit_in_correspondence
from ..models.model import Model
from ..models.structure_model import CascadePredictor, StructureModel
from ..models.vertex_features import PositionalEncoding
from ..models.voxel_stage import VoxelStage
from ..networks.perceptron import MultilayerPerceptron
from ..priors.shape_model import StatisticalShapeModel
from ..shape.shape import Shape
from ..shape.wavelets import WaveletBasis
from ..structures import DEFAULT_STRUCTURE_NAME
from .augmentation import deform_case
from .calibration import calibrate_boundary_std
from .cascade import CascadeTrainer
from .cases import FittedCase, TrainingCase, validate_case_count
from .config import TrainingConfig
from .deformable_template import build_deformable_template
from .disease import simulate_disease
from .error_calibration import calibrate_predicted_error
from .intensity_template import build_intensity_template
from .side_checks import find_mirrored_case

_MIN_SPACING_RESOLUTIONS = 0.7  # finer scans are resampled once, not for every augmented copy


@dataclass(frozen=True)
class Trainer:
    """The settings of a training run. `step_multiplier` is the `effort` of the API."""

    basis: WaveletBasis
    name: str = DEFAULT_STRUCTURE_NAME
    credit: str = ""
    step_multiplier: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0.01 <= self.step_multiplier <= 100:
            raise InputError(
                f"The effort {self.step_multiplier} is out of range: choose from 0.01 to 100."
            )
        if self.seed < 0:
            raise InputError(f"The seed {self.seed} is negative: choose 0 or more.")

    def train_model(
        self,
        cases: Sequence[TrainingCase],
        subregion_names: Mapping[int, str] | None = None,
        *,
        progress: ProgressReporter = NO_PROGRESS,
    ) -> Model:
        """Fit the labels of `cases`, then train the shape model and the predictor, with `progress`.

        `subregion_names` names the label values to distinguish.
        """
        _validate_cases(cases)
        subregion_names = subregion_names or {}
        shapes, shape_model = self._fit_labels(
            cases, progress.select_range(0, 0.12, "Fitting the labels")
        )
        structure = self._train_structure(cases, shapes, shape_model, subregion_names, progress)
        return Model.from_structures([structure], credit=self.credit)

    def _fit_labels(
        self, cases: Sequence[TrainingCase], progress: ProgressReporter
    ) -> tuple[list[Shape], StatisticalShapeModel]:
        """Return corresponding shapes for the labels of `cases`, and their statistical model."""
        boundaries = []
        for case in cases:
            boundaries.append(Boundary.from_mask(case.mask))
            progress.update(0)
        mirrored = [case.side == "right" for case in cases]
        # These shapes are only regression targets, and thin labels fit closer without the limit.
        options = FitOptions(allow_intersections=True)
        shapes = fit_in_correspondence(
            boundaries, self.basis, options, mirrored=mirrored, progress=progress
        )
        shape_model = StatisticalShapeModel.from_shapes(shapes)
        if cases[0].side != "unpaired":
            index = find_mirrored_case(
                boundaries, shapes, shape_model.mean, progress=progress.select_range(1, 1)
            )
            if index is not None:
                raise InputError(
                    f"The case {cases[index].name} is declared {cases[index].side}, but is shaped "
                    "like the mirror image of the others: correct its side, or exclude it."
                )
        return shapes, shape_model

    def _train_structure(
        self,
        cases: Sequence[TrainingCase],
        shapes: Sequence[Shape],
        shape_model: StatisticalShapeModel,
        subregion_names: Mapping[int, str],
        progress: ProgressReporter,
    ) -> StructureModel:
        """Train the template and the networks, over the fractions 0.12 to 1 of `progress`."""
        rng, mean = np.random.default_rng(self.seed), shape_model.mean
        intensity_template, typical_correlation = build_intensity_template(
            mean,
            [case.crop for case in cases],
            shapes,
            progress=progress.select_range(0.12, 0.13, "Averaging the scans"),
        )
        config = TrainingConfig.from_cases(
            cases, shapes, mean, self.step_multiplier, progress=progress.select_range(0.13, 0.13)
        )
        augmentation_progress = progress.select_range(0.13, 0.2, "Augmenting the cases")
        fitted_cases = _augment_cases(
            cases, shapes, list(subregion_names), config, rng, augmentation_progress
        )
        positional_encoding = PositionalEncoding.create_random(mean, rng)
        cascade = CascadeTrainer(fitted_cases, shape_model.prior, positional_encoding, config, rng)
        stages, typical_residual_mm = cascade.train_stages(
            config.create_stage_configs(), progress=progress.select_range(0.2, 0.65)
        )
        voxel_progress = progress.select_range(0.65, 0.9, "Training the voxel classifier")
        voxel_stage = calibrate_boundary_std(
            _train_voxel_stage(
                cascade, fitted_cases[: len(cases)], config, len(subregion_names), voxel_progress
            ),
            stages[-1],
            positional_encoding,
            list(zip(cases, cascade.final_shapes[: config.calibration_case_count], strict=False)),
            config.subject_count,
            progress=progress.select_range(0.9, 0.93, "Calibrating"),
        )
        predictor = CascadePredictor(
            positional_encoding=positional_encoding,
            intensity_template=intensity_template,
            stages=stages,
            voxel_stage=voxel_stage,
            resolution_mm=config.resolution_mm,
            typical_correlation=typical_correlation,
            typical_residual_mm=typical_residual_mm,
        )
        paired, part_names = cases[0].side != "unpaired", tuple(subregion_names.values())
        return calibrate_predicted_error(
            StructureModel(self.name, paired, shape_model, predictor, part_names),
            fitted_cases[: len(cases) + config.augmented_case_count],
            config.error_sample_count,
            config.subject_count,
            np.random.default_rng(self.seed),
            progress=progress.select_range(0.93, 1, "Calibrating the quality control"),
        )


def _validate_cases(cases: Sequence[TrainingCase]) -> None:
    if not cases:
        raise InputError("There are no cases to train on: give at least one.")
    validate_case_count(len(cases))
    unpaired_count = sum(case.side == "unpaired" for case in cases)
    if 0 < unpaired_count < len(cases):
        raise InputError(
            f"Only {len(cases) - unpaired_count} of {len(cases)} cases have a side: "
            "give a side for all or none."
        )


def _augment_cases(
    cases: Sequence[TrainingCase],
    shapes: Sequence[Shape],
    subregion_values: Sequence[int],
    config: TrainingConfig,
    rng: np.random.Generator,
    progress: ProgressReporter,
) -> list[FittedCase]:
    """Return `cases` with their fitted `shapes`, followed by deformed and diseased copies."""
    fitted_cases, resolution_mm = [], config.resolution_mm
    for case, shape in zip(cases, shapes, strict=True):
        labels = case.label_subregions(subregion_values)
        crop = case.crop
        if crop.spacing.min() < _MIN_SPACING_RESOLUTIONS * resolution_mm:
            spacing_mm = crop.spacing.clip(resolution_mm)
            crop = crop.resample_to_spacing(
                spacing_mm, np.sqrt(spacing_mm**2 - crop.spacing**2) / 3
            )
        fitted_cases.append(FittedCase.from_fit(crop, labels, shape, resolution_mm))
        progress.update(0)
    deformation_progress = progress.select_range(0, 0.5)
    for index, case_progress in deformation_progress.split_over(range(config.augmented_case_count)):
        original = fitted_cases[index % len(cases)]
        fitted_cases.append(deform_case(original, resolution_mm, rng, progress=case_progress))
    if not config.diseased_case_count:
        return fitted_cases
    indices = rng.permutation(len(fitted_cases))[: config.diseased_case_count].tolist()
    for index, case_progress in progress.select_range(0.5, 1).split_over(indices):
        original = fitted_cases[index]
        fitted_cases.append(simulate_disease(original, resolution_mm, rng, progress=case_progress))
    return fitted_cases


def _train_voxel_stage(
    cascade: CascadeTrainer,
    cases: Sequence[FittedCase],
    config: TrainingConfig,
    subregion_count: int,
    progress: ProgressReporter,
) -> VoxelStage:
    template = None
    if config.is_irregular:
        template = build_deformable_template(
            cases, config.mean, config.resolution_mm, progress=progress.select_range(0, 0.2)
        )
        progress = progress.select_range(0.2, 1)
    voxel_config = config.create_voxel_config(0, template)
    structure_fraction = 0.85 if subregion_count else 1
    members = progress.select_range(0, structure_fraction).split_over(
        range(config.voxel_network_count)
    )
    structure_network = MultilayerPerceptron.from_ensemble(
        [cascade.train_voxel_network(voxel_config, progress=part) for _, part in members]
    )
    subregion_network = None
    if subregion_count:
        subregion_network = cascade.train_voxel_network(
            config.create_voxel_config(subregion_count, template),
            progress=progress.select_range(structure_fraction, 1),
        )
    return VoxelStage(
        voxel_config.extractor,
        structure_network.add_output_bias(config.logit_bias),
        subregion_network,
        config.resolution_mm,
        config.slice_thickness_mm,
        config.surface_prior_weight,
        config.refit_solver_stage,
    )
