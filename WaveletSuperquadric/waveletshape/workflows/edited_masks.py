"""A structure whose voxels were edited by hand: refitting its surface, and later corrections."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..core.arrays import Array, compute_norms, find_nearest_indices
from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..geometry.closest_points import compute_mesh_distances
from ..geometry.rasterization import count_overlap, rasterize_meshes
from ..image.volume import Volume
from ..shape.shape import Shape

if TYPE_CHECKING:
    from ..data_terms.boundary import Boundary

_MIN_DICE = 0.9
_POINT_COUNT = 4000


class Refit(NamedTuple):
    """A `shape`, and whether it `follows_mask`: pieces or a cavity prevent that."""

    shape: Shape
    follows_mask: bool


def refit_shape(shape: Shape, mask: Volume, *, progress: ProgressReporter = NO_PROGRESS) -> Refit:
    """Fit `shape` to the largest piece of the non-empty `mask`, reporting to `progress`.

    Its vertices keep their correspondence, and it stays where it already agrees with the mask,
    instead of taking on the steps of thick slices. A mask of a few voxels leaves it as it is.
    """
    # These import SciPy, which point corrections do not need.
    from ..fitting.boundaries import fit_from_mean
    from ..image.masks import crop_to_foreground, extract_label_mask, to_solid_mask

    mask = crop_to_foreground(replace(mask, voxels=mask.voxels > 0))
    try:
        solid = to_solid_mask(extract_label_mask(mask), max_changed_fraction=np.inf)
        shape = fit_from_mean(_merge_boundaries(shape, solid), shape, progress=progress)
    except InputError:
        return Refit(shape, follows_mask=False)
    overlap_count, inside_count = count_overlap(shape.mesh, mask)
    return Refit(shape, bool(2 * overlap_count >= _MIN_DICE * (inside_count + mask.voxels.sum())))


def _merge_boundaries(shape: Shape, mask: Volume) -> Boundary:
    """Return the boundary of `mask` near the voxels on which `shape` differs, and else its own."""
    from scipy import ndimage

    from ..data_terms.boundary import Boundary

    padded = _pad_around(mask, shape)
    is_changed = (rasterize_meshes({1: shape.mesh}, padded).voxels > 0) != padded.voxels
    is_near = replace(padded, voxels=ndimage.maximum_filter(is_changed, 3))
    edited, own = (
        Boundary.from_mask(mask),
        Boundary.from_shape(shape).subsample_points(_POINT_COUNT),
    )
    is_used = np.r_[is_near.sample_nearest(edited.points), ~is_near.sample_nearest(own.points)]
    points, normals, weights = (
        np.concatenate([getattr(edited, name), getattr(own, name)])[is_used]
        for name in ("points", "normals", "area_weights")
    )
    return Boundary(points, normals, weights / weights.sum(), mask)


def _pad_around(mask: Volume, shape: Shape) -> Volume:
    """Return a copy of `mask`, padded to contain `shape`."""
    indices = mask.to_index(shape.vertices)
    excess = np.maximum(-indices.min(axis=0), indices.max(axis=0) + 1 - mask.voxels.shape)
    return mask.pad_edges(np.ceil(excess.clip(0)).astype(int), "constant")


def sweep_mask(mask: Volume, before: Shape, after: Shape, points: Array) -> Volume:
    """Return `mask` after the boundary `points` (M, 3) have moved its surface `before` to `after`.

    Only voxels that the surface has crossed near a point change, so manual edits elsewhere stay.
    """
    if not len(points):
        return mask
    swept = _pad_around(mask, after)
    was_inside, is_inside = (
        rasterize_meshes({1: shape.mesh}, swept).voxels > 0 for shape in (before, after)
    )
    crossed = np.argwhere(was_inside != is_inside)
    if len(crossed):
        centres = swept.to_world(crossed)
        nearest = find_nearest_indices(centres, points)
        radii_mm = before.radius + compute_mesh_distances(before.mesh, points)
        changed = tuple(crossed[compute_norms(centres - points[nearest]) < radii_mm[nearest]].T)
        swept.voxels[changed] = is_inside[changed]
    return swept


def sample_mask(mask: Volume, grid: Volume) -> Array:
    """Return the boolean `mask` at the voxels (I, J, K) of `grid`; it is false beyond its edge."""
    if not mask.voxels.size:
        return np.zeros(grid.voxels.shape, bool)
    centres = grid.compute_voxel_centres()
    return (mask.sample_nearest(centres) > 0) & mask.contains_points(centres)
