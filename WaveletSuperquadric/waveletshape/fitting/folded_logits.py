"""Fitting a folded structure, such as a gyrus, to a classifier's logits."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..core.arrays import Array
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..image.volume import Volume
from ..shape.shape import Shape
from .boundaries import DEFAULT_FIT_OPTIONS, fit_from_parameterization
from .embedding import untangle_shape
from .logits import crop_to_main_components, extract_zero_crossings

_MIN_VOLUME_RATIO = 0.05  # of the reference; fewer positive voxels are no structure
_MIN_JOINED_FRACTION = 0.02  # of the largest component


def fit_folded_logits(
    logits: Volume, reference: Shape, *, progress: ProgressReporter = NO_PROGRESS
) -> Shape:
    """Fit the zero level set of `logits` from its own parameterisation, with `progress`.

    This reaches folds that deforming `reference` would miss. The result has the grid of
    `reference`, and its poles and longitudes. If hardly a voxel is positive, it is `reference`.
    """
    volume_mm3 = np.count_nonzero(logits.voxels > 0) * logits.spacing.prod()
    if volume_mm3 <= _MIN_VOLUME_RATIO * abs(reference.volume):
        return untangle_shape(reference)
    logits = crop_to_main_components(logits)
    mask = replace(logits, voxels=ndimage.binary_fill_holes(_join_components(logits.voxels > 0)))
    boundary = replace(extract_zero_crossings(logits), mask=mask)
    return fit_from_parameterization(
        boundary, reference, DEFAULT_FIT_OPTIONS, progress, keep_poles=True
    )


def _join_components(mask: Array) -> Array:
    """Return the components of `mask` but for specks, joined by the shortest straight bridges."""
    components = ndimage.label(mask)[0]
    sizes = np.bincount(components.ravel())[1:]
    largest, *others = np.argsort(-sizes)[: np.sum(sizes >= _MIN_JOINED_FRACTION * sizes.max())] + 1
    joined = components == largest
    for value in others:
        distances, nearest = ndimage.distance_transform_edt(~joined, return_indices=True)
        start = ndimage.minimum_position(distances, components, value)
        line = np.linspace(start, nearest[:, *start], 4 * int(distances[start]) + 2)
        # Blocks of 2 x 2 x 2 voxels share faces along any line.
        for index in np.unique(np.floor(line).astype(int), axis=0):
            joined[tuple(map(slice, index, index + 2))] = True
        joined |= components == value
    return joined
