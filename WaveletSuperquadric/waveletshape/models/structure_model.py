"""The trained model of one structure."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from ..core.arrays import Array
from ..image.volume import Volume
from ..priors.shape_model import StatisticalShapeModel
from ..structures import SIDES, Side
from .brain_template import transform_points
from .cascade_stage import CascadeStage
from .head_pose import HeadPose
from .template_matcher import TemplateMatcher
from .vertex_features import PositionalEncoding
from .voxel_stage import VoxelStage


@dataclass(frozen=True, eq=False)
class CascadePredictor:
    """Predicts one structure's initial shapes by template matching, and its data terms.

    `resolution_mm` is the finest detail that the `stages` sample. Quality control compares a
    result with `typical_correlation` and `typical_residual_mm`, the training cases' medians.
    A model of format 1 has no `voxel_stage`. A structure of the head has its centroid, on the left
    side, at `head_position_mm` (3,) in the template frame. `error_weights` are those of
    `segmentation.predicted_error`, which a model of an earlier release lacks.
    """

    positional_encoding: PositionalEncoding
    intensity_template: Volume
    stages: tuple[CascadeStage, ...]
    voxel_stage: VoxelStage | None
    resolution_mm: float
    typical_correlation: float
    typical_residual_mm: float
    head_position_mm: Array | None = None
    error_weights: Array | None = None

    @cached_property
    def template_matcher(self) -> TemplateMatcher:
        return TemplateMatcher(self.positional_encoding.mean, self.intensity_template)


@dataclass(frozen=True)
class NetworkCalibration:
    """For a structure that the model's shared network predicts: its errors on held-out scans.

    `std_scale` multiplies the surface fit's error scale, and `dice_error_scale` the shortfall
    from 1 of the Dice that the network's own probabilities imply.
    """

    std_scale: float = 1.0
    dice_error_scale: float = 1.0

    def predict_dice(self, expected_dice: float) -> float:
        """Return the calibrated Dice for the network's own `expected_dice`."""
        return max(1 - self.dice_error_scale * (1 - expected_dice), 0.0)


@dataclass(frozen=True, eq=False)
class StructureModel:
    """A structure's shape prior, and the `predictor` of its initial shapes and data terms.

    A `paired` structure is stored as its left side; the right side is the mirror image.
    """

    name: str
    paired: bool
    shape_model: StatisticalShapeModel
    predictor: CascadePredictor | NetworkCalibration
    subregion_names: tuple[str, ...] = ()

    @property
    def sides(self) -> tuple[Side, ...]:
        return SIDES[:2] if self.paired else SIDES[2:]

    @property
    def cascade(self) -> CascadePredictor:
        """The predictor of a structure that was trained on labelled scans."""
        assert isinstance(self.predictor, CascadePredictor)
        return self.predictor

    def locate_in_head(self, head: HeadPose, side: Side) -> Array:
        """Return the RAS point (3,) where `head` has this structure of the head on `side`."""
        position_mm = self.cascade.head_position_mm
        assert position_mm is not None
        return transform_points(
            head.template_to_ras, position_mm * [-1 if side == "right" else 1, 1, 1]
        )

    @property
    def calibration(self) -> NetworkCalibration:
        """The predictor of a structure of a model with a brain predictor."""
        assert isinstance(self.predictor, NetworkCalibration)
        return self.predictor
