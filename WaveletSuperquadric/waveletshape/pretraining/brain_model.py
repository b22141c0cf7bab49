"""The `brain` model from its trained network: shape priors, calibration and label table."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import NormalDist

import numpy as np

from ..core.arrays import Array, find_nearest_indices
from ..core.blas import limit_blas_threads
from ..data_terms.boundary import Boundary
from ..fitting.boundaries import fit_in_correspondence
from ..fitting.logits import fit_logits
from ..geometry.closest_points import compute_mesh_distances
from ..image.volume import Volume
from ..models.brain_predictor import BrainPredictor, compute_expected_dice, compute_margins
from ..models.brain_template import BLOCK_SIZE, HEMISPHERE_GRID, STRUCTURES
from ..models.model import Model
from ..models.structure_model import NetworkCalibration, StructureModel
from ..networks.convolution import unfold_blocks
from ..priors.shape_model import StatisticalShapeModel
from ..shape.grid import Grid
from ..shape.wavelets import WaveletBasis
from ..structures import Color, Label, LabelTable, StructureId
from .label_maps import LabelMaps
from .operations import RandomSource
from .synthesis import synthesize_hemispheres
from .tissue_features import TissueFeatureEncoder
from .tissues import LABEL_VALUES, RIGHT_OFFSET, Tissue

_UNPAIRED = "brain stem"
_BASIS = WaveletBasis(Grid(32, 24))
# FreeSurfer's colours.
_COLORS: dict[str, Color] = {
    "hippocampus": (220, 216, 20),
    "amygdala": (103, 255, 255),
    "thalamus": (0, 118, 14),
    "caudate": (122, 186, 220),
    "putamen": (236, 13, 176),
    "pallidum": (12, 48, 255),
    "accumbens": (255, 165, 0),
    "brain stem": (119, 159, 176),
}
_MIN_VOXEL_COUNT = 60
_BOUNDARY_POINT_COUNT = 400


@limit_blas_threads()
def fit_shape_models(label_maps: LabelMaps) -> dict[str, StatisticalShapeModel]:
    """Return each structure's statistics over both sides of `label_maps`, in the template frame."""
    volumes = [
        Volume(codes.cpu().numpy(), np.linalg.inv(affine.cpu().numpy().astype(float)))
        for codes, affine in zip(label_maps.codes, label_maps.template_to_index, strict=True)
    ]
    shape_models = {}
    for tissue, name in enumerate(STRUCTURES):
        codes = [tissue, tissue + RIGHT_OFFSET]
        sides = [codes] if name == _UNPAIRED else [codes[:1], codes[1:]]
        boundaries = [
            Boundary.from_source(Volume(np.isin(volume.voxels, side), volume.affine, name))
            for volume in volumes
            for side in sides
        ]
        mirrored = [index == 1 for _ in volumes for index in range(len(sides))]
        shapes = fit_in_correspondence(boundaries, _BASIS, mirrored=mirrored)
        shape_models[name] = StatisticalShapeModel.from_shapes(shapes)
    return shape_models


def build_brain_model(
    predictor: BrainPredictor,
    shape_models: Mapping[str, StatisticalShapeModel],
    validation_maps: LabelMaps,
    sample_count: int,
    credit: str = "",
) -> Model:
    """Combine `predictor` and `shape_models`, with a `credit`.

    The uncertainty and the predicted Dice are calibrated on `sample_count` synthetic scans from
    `validation_maps`, which the network was not trained on.
    """
    dice_pairs: dict[str, list[tuple[float, float]]] = {name: [] for name in STRUCTURES}
    error_ratios: dict[str, list[float]] = {name: [] for name in STRUCTURES}
    for name, logits, mask in _iter_predictions(predictor, validation_maps, sample_count):
        inside = logits.voxels > 0
        dice = 2 * (inside & mask).sum() / (inside.sum() + mask.sum())
        dice_pairs[name].append((compute_expected_dice(logits.voxels), dice))
        if name != _UNPAIRED and dice > 0.5:  # one side's grid shows only half of the brain stem
            error_ratios[name].append(_measure_error_ratio(logits, mask, shape_models[name]))
    error_ratios[_UNPAIRED] = [ratio for ratios in error_ratios.values() for ratio in ratios]
    structures = tuple(
        StructureModel(
            name,
            name != _UNPAIRED,
            shape_models[name],
            _fit_calibration(dice_pairs[name], error_ratios[name]),
        )
        for name in STRUCTURES
    )
    labels = {
        StructureId(structure.name, side): Label(
            LABEL_VALUES[Tissue(tissue)][side == "right"][0], _COLORS[structure.name]
        )
        for tissue, structure in enumerate(structures)
        for side in structure.sides
    }
    return Model("brain", structures, LabelTable(labels), credit, predictor)


def _iter_predictions(
    predictor: BrainPredictor, label_maps: LabelMaps, sample_count: int
) -> Iterator[tuple[str, Volume, Array]]:
    """Yield each structure's name, logits and true mask, where both have enough voxels."""
    random = RandomSource(0, 1, label_maps.codes.device)
    encoder = TissueFeatureEncoder(predictor.deep_atlas, random.device)
    for _ in range(sample_count):
        batch = synthesize_hemispheres(random, label_maps, encoder)
        outputs = predictor.network.predict(batch.inputs[0].cpu().numpy())
        margins = compute_margins(unfold_blocks(outputs, BLOCK_SIZE), len(STRUCTURES))[0]
        targets = unfold_blocks(batch.targets[0].cpu().numpy(), BLOCK_SIZE)[..., 0]
        for index, (name, margin) in enumerate(zip(STRUCTURES, margins, strict=True)):
            mask = targets == index
            if min(mask.sum(), (margin > 0).sum()) >= _MIN_VOXEL_COUNT:
                yield name, Volume(margin, HEMISPHERE_GRID.affine), mask


def _measure_error_ratio(logits: Volume, mask: Array, shape_model: StatisticalShapeModel) -> float:
    """Return the 90th percentile of the boundary's error over its uncalibrated scale."""
    shape, error_scale_mm = fit_logits(logits, shape_model.prior, np.eye(3))
    reference = Volume(mask, logits.affine).pad_edges(np.ones(3, int), "constant")
    points = Boundary.from_mask(reference).subsample_points(_BOUNDARY_POINT_COUNT).points
    scales_mm = error_scale_mm[find_nearest_indices(points, shape.vertices)]
    return float(np.percentile(compute_mesh_distances(shape.mesh, points) / scales_mm, 90))


def _fit_calibration(
    dice_pairs: Sequence[tuple[float, float]], error_ratios: Sequence[float]
) -> NetworkCalibration:
    """Without enough samples, as from an untrained network, the raw values are kept."""
    std_scale = np.median(error_ratios) / NormalDist().inv_cdf(0.95) if error_ratios else 1
    if len(dice_pairs) < 3:
        return NetworkCalibration(float(std_scale))
    expected_errors, true_errors = 1 - np.transpose(dice_pairs)
    return NetworkCalibration(float(std_scale), float(true_errors.sum() / expected_errors.sum()))
