"""Binary masks from label maps, and their signed distance fields.

Every job reads its labels through these functions. A mask's `note` says how it differs from the
voxels that were selected.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..core.errors import InputError
from .label_maps import append_note, crop_to_labels, find_foreground_box, select_voxels
from .slice_gaps import fill_skipped_slices
from .volume import Volume

_MIN_VOXEL_COUNT = 8
_MARGIN_VOXELS = 3
_MAX_CHANGED_FRACTION = 0.04  # of a label's volume, by dropping islands or by filling cavities


def extract_label_mask(labels: Volume, values: Sequence[int] | None = None) -> Volume:
    """Return the mask of the voxels of `labels` with one of `values` (default: all but 0).

    It has canonical axes, and is cropped with an empty margin. `labels` are validated as in
    `crop_to_labels`, and slices that the tracing skips are interpolated.
    """
    labels = crop_to_labels(labels, values)
    mask = crop_to_foreground(replace(labels, voxels=select_voxels(labels.voxels, values)))
    return fill_skipped_slices(mask)


def extract_structure_mask(labels: Volume, values: Sequence[int] | None = None) -> Volume:
    """Return `extract_label_mask` of `labels` and `values` as one solid, by `to_solid_mask`."""
    return to_solid_mask(extract_label_mask(labels, values))


def to_solid_mask(mask: Volume, max_changed_fraction: float = _MAX_CHANGED_FRACTION) -> Volume:
    """Return the largest connected component of `mask`, with cavities filled, and cropped.

    One closed surface can represent neither islands nor cavities. Raises `InputError` if either
    exceeds `max_changed_fraction` of the volume. Components within two voxels count as one.
    """
    components = ndimage.label(ndimage.maximum_filter(mask.voxels, 3))[0] * mask.voxels
    sizes = np.bincount(components.ravel(), minlength=2)[1:]
    if sizes.max() < _MIN_VOXEL_COUNT:
        raise InputError(
            f"{mask.name} has only {sizes.max()} voxels in its largest connected component: "
            f"label at least {_MIN_VOXEL_COUNT}."
        )
    filled = ndimage.binary_fill_holes(components == sizes.argmax() + 1)
    dropped_count, cavity_count = (mask.voxels & ~filled).sum(), (filled & ~mask.voxels).sum()

    def describe_volume(voxel_count: int) -> str:
        volume_mm3 = voxel_count * mask.spacing.prod()
        return f"{volume_mm3:.6g} mm3 ({voxel_count / sizes.sum():.1%} of the label)"

    if dropped_count > max_changed_fraction * sizes.sum():
        raise InputError(
            f"{mask.name} has {len(sizes)} separate pieces, with {describe_volume(dropped_count)} "
            "outside the largest: choose the label values of one structure on one side, or join "
            "or erase the pieces."
        )
    if cavity_count > max_changed_fraction * sizes.sum():
        raise InputError(
            f"{mask.name} is hollow, with cavities of {describe_volume(cavity_count)}: "
            "fill them, or add the label values inside them."
        )
    if dropped_count:
        mask = append_note(mask, f"Dropped islands of {describe_volume(dropped_count)}.")
    if cavity_count:
        mask = append_note(mask, f"Filled cavities of {describe_volume(cavity_count)}.")
    return crop_to_foreground(replace(mask, voxels=filled))


def crop_to_foreground(mask: Volume) -> Volume:
    """Return the boolean `mask` cropped to its bounding box, with an empty margin."""
    cropped = mask.crop_to_box(find_foreground_box(mask.voxels))
    return cropped.pad_edges(np.full(3, _MARGIN_VOXELS), "constant")


def compute_signed_distance(mask: Volume, spacing_mm: float, margin_mm: float) -> Volume:
    """Return the distance in mm to the boundary of `mask`, positive inside.

    The grid is isotropic, with a spacing of at most `spacing_mm` and a margin of `margin_mm`.
    """
    padded = mask.pad_edges(np.ceil(margin_mm / mask.spacing).astype(int), "constant")
    resampled = padded.resample_to_spacing(min(spacing_mm, mask.spacing.min()))
    inside = resampled.voxels >= 0.5
    inward, outward = (ndimage.distance_transform_edt(region) for region in (inside, ~inside))
    distances = resampled.spacing.mean() * np.where(inside, inward - 0.5, 0.5 - outward)
    return replace(resampled, voxels=distances.astype(np.float32))
