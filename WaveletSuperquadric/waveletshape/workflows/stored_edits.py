"""Finding which structures' voxels were edited in a case's label maps."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..image.volume import Volume
from ..io.volumes import read_volume
from ..segmentation.result import Segmentation
from ..structures import StructureId


def find_edited_masks(
    path: Path, expected: Segmentation, earlier_edits: Collection[StructureId]
) -> dict[StructureId, Volume]:
    """Return the mask of each structure whose voxels at `path` differ from those of `expected`.

    Voxels that one of `earlier_edits` covers are no edit of its neighbour. An unreadable file
    has no edits, unless there are `earlier_edits`, which it was the only copy of.
    """
    try:
        labels = read_volume(path)
    except InputError:
        if earlier_edits:
            raise
        return {}
    actual, masks = _sample_on_grid(labels, expected.image), {}
    is_different = actual != expected.labels.voxels
    new_values, old_values = actual[is_different], expected.labels.voxels[is_different]
    earlier_values = [expected.label_table[key].value for key in earlier_edits]
    edited_values = np.union1d(new_values, old_values[~np.isin(new_values, earlier_values)])
    for structure_id, label in expected.label_table.items():
        if label.value in edited_values:
            masks[structure_id] = replace(labels, voxels=labels.voxels == label.value)
    return masks


def measure_edited_subregions(
    path: Path, result: Segmentation, previous: Segmentation
) -> dict[StructureId, dict[str, float]]:
    """Return the subregions' volumes in mm^3 for each structure that was edited at `path`.

    An unedited structure has the subregion labels of `result`, or still those of `previous`.
    """
    try:
        labels = read_volume(path)
    except InputError:
        return {}
    actual, volumes = _sample_on_grid(labels, result.image), {}
    subregions = {item.structure_id: item.subregions for item in result if item.subregions}
    stride = max((len(item.names) for item in subregions.values()), default=0)
    for structure_id, item in subregions.items():
        first_value = (result.label_table[structure_id].value - 1) * stride + 1
        values = dict(enumerate(item.names, start=first_value))
        if not any(
            all(np.array_equal(actual == value, expected.voxels == value) for value in values)
            for expected in filter(None, (result.part_labels, previous.part_labels))
        ):
            volumes[structure_id] = {
                name: float(np.count_nonzero(labels.voxels == value) * labels.spacing.prod())
                for value, name in values.items()
            }
    return volumes


def _sample_on_grid(labels: Volume, image: Volume) -> Array:
    """Return `labels` at the voxels of `image`; an editor may have cropped or reoriented them."""
    has_same_shape = labels.voxels.shape == image.voxels.shape
    if has_same_shape and np.allclose(labels.affine, image.affine, atol=1e-3):
        return labels.voxels
    voxels = np.zeros(image.voxels.shape, labels.voxels.dtype)
    if labels.voxels.any():
        points = labels.to_world(np.argwhere(labels.voxels))
        box = image.find_bounding_box(points, float(labels.spacing.max()))
        centres = image.crop_to_box(box).compute_voxel_centres()
        voxels[box] = np.where(labels.contains_points(centres), labels.sample_nearest(centres), 0)
    return voxels
