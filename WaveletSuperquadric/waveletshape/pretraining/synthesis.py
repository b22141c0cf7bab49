"""Synthetic scans of the left deep brain with their classes, and its atlas."""

import math
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..core.arrays import Array
from ..models.brain_template import ATLAS_CLASS_COUNT, BLOCK_SIZE, HEMISPHERE_GRID, TemplateGrid
from . import acquisition, anatomy
from .batches import Batch
from .contrast import paint_tissues
from .label_maps import LabelMaps
from .operations import RandomSource, blur_images, fold_voxels, get_constant, get_grid_points
from .tissue_features import TissueFeatureEncoder
from .tissues import RIGHT_OFFSET, Tissue, get_class_index

_CLASS_INDICES = tuple(map(get_class_index, range(2 * RIGHT_OFFSET)))
_ATLAS_SIGMA_CELLS = 0.9  # about the error of the head's pose


def build_deep_atlas(label_maps: LabelMaps, grid: TemplateGrid = HEMISPHERE_GRID) -> Array:
    """Return the prior probabilities (X / 2, Y / 2, Z / 2, 11) of `label_maps` on `grid`."""
    device, cells = label_maps.codes.device, grid.rescale(BLOCK_SIZE)
    points, counts = get_grid_points(cells, device)[None], torch.zeros((), device=device)
    for index, mirrored in product(range(len(label_maps)), (False, True)):
        classes = _classify_codes(anatomy.sample_map(label_maps, index, mirrored, points))
        counts = counts + functional.one_hot(classes, max(_CLASS_INDICES) + 1)
    priors = counts.permute(3, 0, 1, 2)[:ATLAS_CLASS_COUNT].contiguous() / (2 * len(label_maps))
    # Rounded as in the model's file, so that training and inference have the same inputs.
    atlas = blur_images(priors, _ATLAS_SIGMA_CELLS).permute(1, 2, 3, 0).cpu().numpy()
    return (255 * np.sqrt(atlas)).round().astype(np.float32) ** 2 / 255**2


def synthesize_hemispheres(
    random: RandomSource,
    label_maps: LabelMaps,
    encoder: TissueFeatureEncoder,
    grid: TemplateGrid = HEMISPHERE_GRID,
) -> Batch:
    """Draw left deep brains on `grid` (1 mm) from `label_maps`, with `random`.

    The inputs are the features of `encoder`. Targets (B, X / 2, Y / 2, Z / 2, 8) index
    `CLASSES`, also outside the field of view.
    """
    codes = _draw_anatomy(random, label_maps, grid)
    images, in_view = _draw_scans(random, anatomy.add_details(random, codes % RIGHT_OFFSET, 1.0))
    targets = fold_voxels(_classify_codes(codes).byte())
    return Batch(encoder.encode_images(images, in_view), targets)


def _classify_codes(codes: Tensor) -> Tensor:
    return get_constant(_CLASS_INDICES, codes.device).take(codes.long())


def _draw_anatomy(random: RandomSource, label_maps: LabelMaps, grid: TemplateGrid) -> Tensor:
    rotation = random.draw_rotation(math.radians(5) * random.draw_normal((1, 1)))
    warps_mm = ((18.0, 2.2), (7.0, 1.2), (3.0, 0.5))
    points = anatomy.draw_template_points(
        random, grid, rotation, 1.8 * random.draw_normal((3,)), warps_mm
    )
    codes = anatomy.add_atrophy(random, anatomy.sample_codes(random, label_maps, points))
    return anatomy.add_cavity(random, codes, probability=0.18)


def _draw_scans(random: RandomSource, tissues: Tensor) -> tuple[Tensor, Tensor]:
    """Return normalised images of `tissues` at 1 mm, and their fields of view."""
    images = acquisition.add_bias_field(random, paint_tissues(random, tissues, 1.0), 1.0)
    images = acquisition.add_ghost(random, images, probability=0.04)
    is_coarse = random.draw_flag(0.2)
    sigmas = random.draw_uniform(0.4, 0.75) + is_coarse * random.draw_uniform(0.2, 0.7)
    images = acquisition.add_noise(random, images, 0.13)
    images = blur_images(images, sigmas * random.draw_uniform(0.85, 1.15, (3, 1, 1)))
    images = acquisition.add_noise(random, images, 0.03)
    normal = acquisition.draw_slice_normal(random)
    thickness = random.draw_uniform(1.5, 6.5) * random.draw_flag(0.35)
    images = acquisition.acquire_slices(random, images, normal, thickness)
    images = acquisition.blank_slice(random, images, normal, thickness, 0.04)
    images = (images + 1e-6) ** (0.2 * random.draw_normal((1, 1, 1))).exp()
    brain = (tissues <= Tissue.VENTRICLE).float()
    images *= acquisition.draw_brain_mask(random, brain, 1.0, random.draw_flag(0.3))
    outward = normal * torch.where(random.draw_flag(0.75, (1,)), -1, 1)
    start = random.draw_uniform(0, 55)
    in_view = acquisition.draw_slab(random, tissues.shape[1:], outward, start, 0.12)
    return acquisition.normalize_intensities(images, in_view), in_view
