"""Logits of the 15 deep brain structures in a scan of any contrast, with raw quality metrics."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..core.threads import map_in_threads
from ..image.intensity_repair import replace_invalid_voxels
from ..image.volume import Volume
from ..networks.convolution import unfold_blocks
from ..networks.unet import UNet
from ..structures import SIDES, Side, StructureId
from .bias_field import remove_bias_field
from .brain_template import BLOCK_SIZE, CLASSES, HEMISPHERE_GRID, STRUCTURES, transform_points
from .head_pose import HeadPose, smooth_image
from .head_registration import HeadAtlas
from .scale_space import crop_around
from .tissue_features import (
    compute_tissue_features,
    extract_fluid_probabilities,
    sample_network_input,
)

_MIRROR = np.diag([-1.0, 1, 1, 1])
_BRAIN_STEM, _CAVITY = CLASSES.index("brain stem"), CLASSES.index("cavity")
_CAVITY_MARGIN_VOXELS = 2
_NEGLIGIBLE_LOGIT = -6.0
# These never have the intensity of fluid, as an iron-rich nucleus can in FLAIR. Removing such
# voxels keeps the network from restoring the usual shape across atrophy or a cavity.
_CORTICAL_STRUCTURES = ("hippocampus", "amygdala")
_FLUID_LOGIT_SLOPE = 20


@dataclass(frozen=True, eq=False)
class BrainPredictor:
    """The `network` that segments one hemisphere's deep structures, and the atlases before it.

    `head_atlas` gives the head's pose, and `deep_atlas` the priors of `compute_tissue_features`.
    """

    network: UNet
    head_atlas: HeadAtlas
    deep_atlas: Array


@dataclass(frozen=True, eq=False)
class StructurePrediction:
    """One structure, which is predicted outside the field of view too.

    Attributes:
        logits: Its log-odds against the likeliest other class, at about 1 mm on the head's axes.
            They are positive inside, so the structures of one side never overlap.
        volume_mm3: The volume of the positive voxels.
        expected_dice: Their Dice to the truth, if the probabilities were calibrated.
        outside_fov_fraction: Their fraction outside the field of view.
        adjacent_cavity_mm3: The volume of cavity within about 2 mm of them.
        fluid_fraction: The fraction of the network's voxels that has the intensity of fluid.
    """

    logits: Volume
    volume_mm3: float
    expected_dice: float
    outside_fov_fraction: float
    adjacent_cavity_mm3: float
    fluid_fraction: float


def predict_deep_brain(
    predictor: BrainPredictor,
    image: Volume,
    pose: HeadPose,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> dict[StructureId, StructurePrediction]:
    """Run the network of `predictor` on both sides of `image` at the head `pose`.

    Reports to `progress`.
    """
    affine = HEMISPHERE_GRID.affine
    corners = transform_points(affine, np.argwhere(np.ones((2, 2, 2))) * HEMISPHERE_GRID.shape)
    corners = transform_points(pose.template_to_ras, np.r_[corners, corners * [-1, 1, 1]])
    source = crop_around(image, corners, 4)
    if min(source.voxels.shape) < 2:  # the deep brain is outside the field of view
        source = replace_invalid_voxels(image)
    if image.spacing.min() < 0.7:
        source = smooth_image(source, 0.7, 0.4)

    left, right = map_in_threads(
        partial(_predict_hemisphere, predictor, image, source, pose),
        SIDES[:2],
        progress,
        "Running the network",
    )
    logits = Volume(_join_halves(left.stem_logits, right.stem_logits), left.cavity.affine)
    stem = _measure_structure(logits, image, [left.cavity, right.cavity])
    return left.structures | right.structures | {StructureId("brain stem", "unpaired"): stem}


class _Hemisphere(NamedTuple):
    structures: dict[StructureId, StructurePrediction]
    stem_logits: Array
    cavity: Volume


def _predict_hemisphere(
    predictor: BrainPredictor,
    image: Volume,
    source: Volume,
    pose: HeadPose,
    side: Side,
    progress: ProgressReporter,
) -> _Hemisphere:
    """Run the network on one `side` of `source`, which is the deep brain's part of `image`."""
    progress.update(0)
    placement = pose.template_to_ras @ (np.eye(4) if side == "left" else _MIRROR)
    intensities, in_view = sample_network_input(source, HEMISPHERE_GRID, placement)
    intensities = remove_bias_field(intensities, in_view, predictor.deep_atlas)
    features = compute_tissue_features(intensities, in_view, predictor.deep_atlas)
    outputs = unfold_blocks(predictor.network.predict(features), BLOCK_SIZE)
    fluid, grid_to_ras = extract_fluid_probabilities(features), placement @ HEMISPHERE_GRID.affine
    if side == "right":
        # Reversing x again gives both sides the same right-handed axes.
        outputs, in_view, fluid = outputs[::-1], in_view[::-1], fluid[::-1]
        grid_to_ras[:, 3] += (len(outputs) - 1) * grid_to_ras[:, 0]
        grid_to_ras[:, 0] *= -1
    margins, classes = compute_margins(outputs, len(STRUCTURES))
    cavity = Volume((classes == _CAVITY) & in_view, grid_to_ras)
    structures = {}
    for name, margin in zip(STRUCTURES[:_BRAIN_STEM], margins, strict=False):
        inside_fluid = fluid[margin > 0]
        fluid_fraction = np.count_nonzero(inside_fluid > 0.5) / max(len(inside_fluid), 1)
        if name in _CORTICAL_STRUCTURES:
            np.minimum(margin, _FLUID_LOGIT_SLOPE * (0.5 - fluid), out=margin)
        structures[StructureId(name, side)] = _measure_structure(
            Volume(margin, grid_to_ras), image, [cavity], fluid_fraction
        )
    return _Hemisphere(structures, margins[_BRAIN_STEM], cavity)


def compute_margins(logits: Array, count: int) -> tuple[Array, Array]:
    """Compare the first `count` classes of `logits` (X, Y, Z, classes) with the best other class.

    Returns the differences (count, X, Y, Z), and each voxel's best class (X, Y, Z) as uint8.
    """
    margins = np.empty((count, *logits.shape[:3]), np.float32)
    classes = logits.argmax(axis=3).astype(np.uint8)
    for x, plane in enumerate(logits):  # A plane fits in the cache.
        channels = np.moveaxis(plane, 2, 0).copy()
        is_best = classes[x] == np.arange(len(channels))[:, None, None]
        best, second = channels.max(axis=0), np.where(is_best, -np.inf, channels).max(axis=0)
        margins[:, x] = channels[:count] - np.where(is_best[:count], second, best)
    return margins, classes


def compute_expected_dice(logits: Array) -> float:
    """Return the Dice of the positive `logits` to the truth, if they were calibrated."""
    probabilities = 0.5 + 0.5 * np.tanh(0.5 * logits[logits > _NEGLIGIBLE_LOGIT])
    inside = probabilities[probabilities > 0.5]
    return float(2 * inside.sum() / max(probabilities.sum() + len(inside), 1))


def _join_halves(left: Array, right: Array) -> Array:
    """Blend the two sides' grids linearly where they overlap, around the midline."""
    overlap = round(2 * (HEMISPHERE_GRID.affine[0, 3] + len(left)) - 1)
    weights = np.linspace(0, 1, overlap, dtype=np.float32)[:, None, None]
    middle = (1 - weights) * left[-overlap:] + weights * right[:overlap]
    return np.concatenate([left[:-overlap], middle, right[overlap:]])


def _measure_structure(
    logits: Volume, image: Volume, cavities: list[Volume], fluid_fraction: float = 0.0
) -> StructurePrediction:
    inside = logits.voxels > 0
    points = logits.to_world(
        np.column_stack(np.unravel_index(np.flatnonzero(inside), inside.shape))
    )
    if not len(points):
        return StructurePrediction(logits, 0.0, 0.0, 0.0, 0.0, 0.0)
    voxel_mm3 = float(np.linalg.det(logits.affine))
    cavity_points = [
        cavity.to_world(np.argwhere(cavity.voxels)) for cavity in cavities if cavity.voxels.any()
    ]
    adjacent_count = 0
    if cavity_points:
        is_near = Volume(_dilate_box(inside, _CAVITY_MARGIN_VOXELS), logits.affine)
        # The two sides' grids overlap, and share their voxel centres there.
        indices = np.unique(is_near.to_index(np.vstack(cavity_points)).round(), axis=0)
        adjacent_count = int(is_near.sample_nearest(is_near.to_world(indices)).sum())
    return StructurePrediction(
        logits,
        volume_mm3=len(points) * voxel_mm3,
        expected_dice=compute_expected_dice(logits.voxels),
        outside_fov_fraction=float(1 - image.contains_points(points).mean()),
        adjacent_cavity_mm3=adjacent_count * voxel_mm3,
        fluid_fraction=fluid_fraction,
    )


def _dilate_box(mask: Array, radius: int) -> Array:
    mask = mask.copy()
    for axis in range(3):
        view = np.moveaxis(mask, axis, 0)
        for _ in range(radius):
            view[1:] |= view[:-1]
            view[:-1] |= view[1:]
    return mask
