"""Training the cascade's stages in order, each on the output of the stages before it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..core.progress import NO_PROGRESS, ProgressReporter
from ..fitting.solver import solve_map
from ..models.cascade_stage import CascadeStage, RegressionTerm
from ..models.scale_space import RoiScaleSpace
from ..models.vertex_features import PositionalEncoding
from ..networks.optimizer import (
    AdamOptimizer,
    compute_cross_entropy_gradient,
    compute_laplace_gradient,
)
from ..networks.perceptron import MultilayerPerceptron
from ..networks.training_loop import train_network
from ..priors.prior import Prior
from ..shape.shape import Shape
from .cases import FittedCase
from .config import StageConfig, TrainingConfig, VoxelConfig
from .perturbation import perturb_initial_shape
from .vertex_sampling import VertexExampleSource
from .voxel_sampling import VoxelExampleSource

_MIN_INITIAL_SHAPE_COUNT = 40  # in total; every case has at least one
_MAX_RESIDUAL_CASE_COUNT = 20
_HIDDEN_LAYER_SIZES = (128, 64)  # twice as many units gained nothing, even with 109 cases


class CascadeTrainer:
    """Propagates perturbed initial shapes on all `cases` through each stage as it is trained.

    `final_shapes` holds the last stage's output on the first cases, once the stages are trained.
    """

    def __init__(
        self,
        cases: Sequence[FittedCase],
        prior: Prior,
        positional_encoding: PositionalEncoding,
        config: TrainingConfig,
        rng: np.random.Generator,
    ) -> None:
        self._cases, self._prior, self._encoding = cases, prior, positional_encoding
        self._resolution_mm, self._optimizer_config = config.resolution_mm, config.optimizer_config
        self._rng = rng
        self.final_shapes: list[Shape] = []
        count_per_case = -(-_MIN_INITIAL_SHAPE_COUNT // len(cases))
        self._surfaces_by_case = [
            [perturb_initial_shape(prior.mean, case.shape, rng) for _ in range(count_per_case)]
            for case in cases
        ]

    def train_stages(
        self, configs: Sequence[StageConfig], *, progress: ProgressReporter = NO_PROGRESS
    ) -> tuple[tuple[CascadeStage, ...], float]:
        """Train a stage for each of `configs`, with `progress`.

        Returns the stages, and the last one's median residual displacement in mm.
        """
        stages: list[CascadeStage] = []
        cumulative_steps = np.cumsum([0, *(config.step_count for config in configs)])
        fractions = cumulative_steps / cumulative_steps[-1]
        for index, config in enumerate(configs):
            message = f"Learning the boundary, stage {index + 1} of {len(configs)}"
            stage_progress = progress.select_range(fractions[index], fractions[index + 1], message)
            initial_network = stages[-1].network if config.warm_start else None
            if config is configs[-1]:
                stages.append(self._train_stage(config, initial_network, stage_progress))
            else:
                training_progress = stage_progress.select_range(0, 0.8)
                stages.append(self._train_stage(config, initial_network, training_progress))
                self._advance_surfaces(stages[-1], stage_progress.select_range(0.8, 1))
        residual_mm = self._measure_residual(stages[-1], progress.select_range(1, 1, "Finishing"))
        return tuple(stages), residual_mm

    def train_voxel_network(
        self, config: VoxelConfig, *, progress: ProgressReporter = NO_PROGRESS
    ) -> MultilayerPerceptron:
        """Train the voxel classifier of `config` around the cascade's output, with `progress`."""
        feature_count = config.extractor.count_features(self._encoding)
        network = self._create_network(feature_count, config.subregion_count or 1)
        cases = self._cases[: config.case_count]
        sources = [
            VoxelExampleSource(config, self._encoding, case, shapes, self._resolution_mm, self._rng)
            for case, shapes in zip(cases, self._surfaces_by_case, strict=False)
        ]
        create_optimizer = partial(
            AdamOptimizer,
            loss_gradient=compute_cross_entropy_gradient,
            weight_decay=config.weight_decay,
        )
        return train_network(
            network,
            create_optimizer,
            sources,
            config.step_count,
            self._rng,
            self._optimizer_config,
            progress=progress,
        )

    def _train_stage(
        self, config: StageConfig, network: MultilayerPerceptron | None, progress: ProgressReporter
    ) -> CascadeStage:
        """Train the stage of `config`, from the weights of `network` or else from random ones."""
        output_count = config.output_count + 1  # with the log scale
        if network is None:
            feature_count = config.extractor.count_features(self._encoding)
            network = self._create_network(feature_count, output_count)
        sources = [
            VertexExampleSource(
                config, self._encoding, case, shapes, self._resolution_mm, self._rng
            )
            for case, shapes in zip(self._cases, self._surfaces_by_case, strict=True)
        ]
        network = train_network(
            # An offset's last component lies along the normal, and so is a signed distance.
            network.select_last_outputs(output_count),
            partial(AdamOptimizer, loss_gradient=compute_laplace_gradient),
            sources,
            config.step_count,
            self._rng,
            self._optimizer_config,
            progress=progress,
        )
        return CascadeStage(
            config.extractor,
            network,
            config.output_scale_mm,
            config.vertex_stride,
            config.solver_stage,
        )

    def _advance_surfaces(self, stage: CascadeStage, progress: ProgressReporter) -> None:
        """Replace every surface by the output of `stage` on it."""
        for case_index, case_progress in progress.split_over(range(len(self._cases))):
            data_term = self._create_data_term(stage, case_index)
            self._surfaces_by_case[case_index] = [
                self._fit_surface(surface, data_term, fit_progress)
                for surface, fit_progress in case_progress.split_over(
                    self._surfaces_by_case[case_index]
                )
            ]

    def _measure_residual(self, last_stage: CascadeStage, progress: ProgressReporter) -> float:
        """Fill `final_shapes`, and return their median residual displacement in mm."""
        residuals_mm = []
        for case_index, surfaces in enumerate(self._surfaces_by_case[:_MAX_RESIDUAL_CASE_COUNT]):
            data_term = self._create_data_term(last_stage, case_index)
            self.final_shapes.append(self._fit_surface(surfaces[0], data_term, progress))
            residuals_mm.append(data_term.predict_residuals(self.final_shapes[-1])[1])
        return float(np.median(residuals_mm))

    def _create_network(self, feature_count: int, output_count: int) -> MultilayerPerceptron:
        layer_sizes = [feature_count, *_HIDDEN_LAYER_SIZES, output_count]
        return MultilayerPerceptron.create_random(layer_sizes, self._rng)

    def _create_data_term(self, stage: CascadeStage, case_index: int) -> RegressionTerm:
        scale_space = RoiScaleSpace(self._cases[case_index].crop, self._resolution_mm)
        return RegressionTerm(stage, self._encoding, scale_space)

    def _fit_surface(
        self, surface: Shape, data_term: RegressionTerm, progress: ProgressReporter
    ) -> Shape:
        schedule = [data_term.stage.solver_stage]
        return solve_map(
            surface, [data_term], self._prior, schedule, allow_intersections=True, progress=progress
        )
