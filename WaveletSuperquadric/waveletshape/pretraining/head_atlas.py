"""The tissue atlas of the whole head, from label maps aligned by their cranial cavities."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import linalg, ndimage

from ..core.arrays import Array
from ..image.volume import Volume
from ..models.brain_template import TemplateGrid
from ..models.head_registration import HEAD_TISSUES, LEVEL_SIGMAS_MM, AtlasLevel, HeadAtlas
from .anatomy import sample_map
from .label_maps import LabelMaps
from .tissues import RIGHT_OFFSET, Tissue

_GRID = TemplateGrid((100, 120, 110), 2.0, (0.0, -3.0, -3.0))
_POINT_COUNTS = (500, 2500, 12000)
_MARGINS_MM = (22, 16, 12)  # beyond the cranial cavity; the face and neck vary too much
_TISSUE_NAMES = {
    **dict.fromkeys(map(Tissue, range(Tissue.CAVITY)), "white matter"),
    **dict.fromkeys(
        (
            *(Tissue.HIPPOCAMPUS, Tissue.AMYGDALA, Tissue.CAUDATE, Tissue.ACCUMBENS),
            *(Tissue.PUTAMEN, Tissue.CORTEX, Tissue.CEREBELLAR_CORTEX),
        ),
        "grey matter",
    ),
    **dict.fromkeys((Tissue.CHOROID_PLEXUS, Tissue.VENTRICLE), "ventricle"),
    **dict.fromkeys((Tissue.FLUID, Tissue.SINUS, Tissue.SPINAL_FLUID, Tissue.EYE), "fluid"),
    **dict.fromkeys((Tissue.DURA, Tissue.CORTICAL_BONE), "bone"),
    Tissue.MARROW: "marrow",
    Tissue.AIR: "air",
}


def build_head_atlas(label_maps: LabelMaps) -> HeadAtlas:
    """Return the symmetric atlas of `label_maps`, sampled at fixed random points."""
    table = np.array([HEAD_TISSUES.index(_TISSUE_NAMES.get(t, "soft tissue")) for t in Tissue])
    priors, cavity = np.zeros((len(HEAD_TISSUES), *_GRID.shape), np.float32), np.zeros(_GRID.shape)
    for tissues in _iter_aligned_tissues(label_maps):
        priors += np.arange(len(priors)).reshape(-1, 1, 1, 1) == table[tissues]
        cavity += tissues <= Tissue.SINUS
    for counts in (priors, cavity):
        counts[:] = (counts + np.flip(counts, -3)) / (2 * len(label_maps))
    distances_mm = ndimage.distance_transform_edt(cavity < 0.5, _GRID.spacing_mm)
    rng, grid, levels = np.random.default_rng(0), Volume(cavity, _GRID.affine), []
    for sigma_mm, count, margin_mm in zip(LEVEL_SIGMAS_MM, _POINT_COUNTS, _MARGINS_MM, strict=True):
        smoothed = ndimage.gaussian_filter(priors, sigma_mm / _GRID.spacing_mm, axes=(1, 2, 3))
        candidates = np.argwhere(distances_mm <= margin_mm)
        # One point from each run of consecutive voxels covers the head more evenly.
        indices = candidates[
            ((np.arange(count) + rng.random(count)) * len(candidates) / count).astype(int)
        ]
        gradients = np.stack(np.gradient(smoothed, _GRID.spacing_mm, axis=(1, 2, 3)), axis=-1)
        values = (np.moveaxis(x, 0, 3)[tuple(indices.T)] for x in (smoothed, gradients))
        levels.append(AtlasLevel(grid.to_world(indices).astype(np.float32), *values))
    return HeadAtlas(tuple(levels), float(cavity.sum() * _GRID.spacing_mm**3))


def _iter_aligned_tissues(label_maps: LabelMaps) -> Iterator[Array]:
    """Yield each map's tissues on the grid, with its cavity's moments mapped to the mean ones."""
    points = Volume(np.empty(_GRID.shape, bool), _GRID.affine).compute_voxel_centres()
    means, roots = [], []
    for index in range(len(label_maps)):
        inside = points[_sample_tissues(label_maps, index, points) <= Tissue.SINUS]
        means.append(inside.mean(axis=0))
        roots.append(linalg.sqrtm(np.cov(inside.T)))
    # The mean is made symmetric about the midline.
    signs = np.array([-1, 1, 1])
    mean_root = np.mean(roots, axis=0) * (np.outer(signs, signs) > 0)
    whitened = (points - np.mean(means, axis=0) * (signs > 0)) @ np.linalg.inv(mean_root)
    for index, (mean, root) in enumerate(zip(means, roots, strict=True)):
        yield _sample_tissues(label_maps, index, whitened @ root + mean)


def _sample_tissues(label_maps: LabelMaps, index: int, points: Array) -> Array:
    device = label_maps.codes.device
    tensor = torch.tensor(np.moveaxis(points, 3, 0)[None], dtype=torch.float32, device=device)
    return sample_map(label_maps, index, False, tensor).cpu().numpy() % RIGHT_OFFSET
