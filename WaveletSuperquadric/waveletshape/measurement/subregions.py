"""A structure's subregions, such as the head and the tail of a hippocampus."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..geometry.rasterization import rasterize_mesh
from ..image.volume import Volume
from ..shape.shape import Shape


@dataclass(frozen=True, eq=False)
class Subregions:
    """The subregions' `names`, and `labels`: the index into `names` of each voxel.

    `labels` extends beyond the surface, so it still partitions the structure after a correction.
    """

    names: tuple[str, ...]
    labels: Volume

    def compute_volumes(self, structure: Shape | Volume) -> dict[str, float]:
        """Return each subregion's volume in mm^3, by name.

        They sum to the volume of `structure`, which is a shape or a mask.
        """
        if isinstance(structure, Shape):
            box, inside = rasterize_mesh(structure.mesh, self.labels)
            indices, total_mm3 = self.labels.voxels[box][inside], structure.volume
        else:
            indices = self.labels.sample_nearest(structure.to_world(np.argwhere(structure.voxels)))
            total_mm3 = len(indices) * structure.spacing.prod()
        volumes = total_mm3 * np.bincount(indices, minlength=len(self.names)) / max(len(indices), 1)
        return dict(zip(self.names, volumes.tolist(), strict=True))


def label_subregions(labels: Volume, subregions_by_value: Mapping[int, Subregions]) -> Volume:
    """Divide each value v of the label map `labels` into the values (v - 1) P + 1 to v P.

    P is the largest subregion count in `subregions_by_value`. A value that it lacks becomes 0.
    The voxel type is that of `labels`, widened if v P does not fit.
    """
    stride = max((len(subregions.names) for subregions in subregions_by_value.values()), default=0)
    max_value = max(subregions_by_value, default=0) * stride
    dtype = np.promote_types(labels.voxels.dtype, np.min_scalar_type(max_value))
    voxels, flat_labels = np.zeros_like(labels.voxels, dtype, order="F"), labels.voxels.ravel("F")
    for value, subregions in subregions_by_value.items():
        indices = np.unravel_index(np.flatnonzero(flat_labels == value), voxels.shape, "F")
        offsets = subregions.labels.sample_nearest(labels.to_world(np.column_stack(indices)))
        voxels[indices] = (value - 1) * stride + 1 + offsets.astype(dtype)
    return replace(labels, voxels=voxels)
