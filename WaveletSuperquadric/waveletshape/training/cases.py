"""Training cases: images and labels cropped to one structure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy import ndimage

from ..core.errors import InputError
from ..image.label_maps import crop_to_labels, list_absent_values
from ..image.masks import compute_signed_distance, extract_structure_mask
from ..image.volume import Volume
from ..models.scale_space import ROI_MARGIN_RADII, crop_around
from ..shape.shape import Shape
from ..structures import Side, get_opposite_side
from .side_checks import check_midline

_MIN_COVERAGE = 0.9  # the fraction of a label that must lie in its image
_MAX_CASE_COUNT = 5000


@dataclass(frozen=True, eq=False)
class TrainingCase:
    """One labelled structure: the `crop` of the image around it, its `mask`, and its `side`.

    `labels` holds the label values on the mask's grid, if the structure may have subregions.
    `values` holds the requested label values, which define their order and names. Cases with one
    `subject_id` are never split between training and validation.
    """

    crop: Volume
    mask: Volume
    side: Side
    labels: Volume | None = None
    name: str = ""
    subject_id: str = ""
    values: tuple[int, ...] = ()

    def label_subregions(self, values: Sequence[int]) -> Volume:
        """Return the mask with the index, from 1, of each voxel's label in `values`."""
        subregion_labels = self.mask.voxels.astype(np.uint8)
        if self.labels and len(values) > 1:
            is_labeled = np.isin(self.labels.voxels, values)
            # Filled cavities are assigned to the nearest subregion.
            nearest = ndimage.distance_transform_edt(~is_labeled, return_indices=True)[1]
            labels = self.labels.voxels[tuple(nearest)]
            for index, value in enumerate(values, start=1):
                subregion_labels[self.mask.voxels & (labels == value)] = index
        return replace(self.mask, voxels=subregion_labels)

    @classmethod
    def crop_to_label(
        cls, image: Volume, labels: Volume, values: Sequence[int] | None, side: Side
    ) -> TrainingCase:
        """Crop `image` and `labels` to the structure on `side` that has one of `values`.

        Without `values`, all non-zero voxels are the structure. The two grids may differ. Some of
        `values` may be absent, as a small subregion is from some scans; the mask's note says so.
        """
        labels = crop_to_labels(labels, values, allow_absent=True)
        absent_values = list_absent_values(labels, values or ())
        mask = extract_structure_mask(labels, [v for v in values or () if v not in absent_values])
        points = mask.to_world(np.argwhere(mask.voxels))
        if (coverage := image.contains_points(points).mean()) < _MIN_COVERAGE:
            problem = "does not overlap" if coverage == 0 else f"lies {1 - coverage:.0%} outside"
            raise InputError(
                f"{labels.name} {problem} its image {image.name}: check that they belong together."
            )
        if side != "unpaired":
            check_midline(image, mask, side)
        radius_mm = np.cbrt(3 * len(points) * mask.spacing.prod() / (4 * np.pi))
        crop = crop_around(image.to_canonical(), points, ROI_MARGIN_RADII * radius_mm)
        if np.ptp(crop.voxels) == 0:
            raise InputError(f"{image.name} is blank around its label: give the scan itself.")
        label_voxels = labels.sample_nearest(mask.compute_voxel_centres()).astype(np.int32)
        label_voxels *= mask.voxels
        return cls(crop, mask, side, replace(mask, voxels=label_voxels), values=tuple(values or ()))


@dataclass(frozen=True, eq=False)
class FittedCase:
    """An image `crop`, its `subregion_labels` (0 outside), and their fitted `shape`.

    `signed_distance` is the distance to the labels' boundary in mm, positive inside.
    """

    crop: Volume
    subregion_labels: Volume
    shape: Shape
    signed_distance: Volume

    @classmethod
    def from_fit(
        cls, crop: Volume, subregion_labels: Volume, shape: Shape, resolution_mm: float
    ) -> FittedCase:
        """Combine `crop`, `subregion_labels` and `shape`, with distances at `resolution_mm`."""
        mask = replace(subregion_labels, voxels=subregion_labels.voxels > 0)
        signed_distance = compute_signed_distance(mask, resolution_mm, 4 * resolution_mm)
        return cls(crop, subregion_labels, shape, signed_distance)


def validate_case_count(count: int) -> None:
    """Raise `InputError` if `count` cases are too many to train on."""
    if count > _MAX_CASE_COUNT:
        raise InputError(
            f"There are over {_MAX_CASE_COUNT:,} cases ({count:,}): train on a subset of them."
        )


def extract_training_cases(
    image: Volume,
    labels: Volume,
    values: Sequence[int] | None,
    side: str | None,
    mirror_values: Sequence[int] | None,
) -> list[TrainingCase]:
    """Return the case of `image` that has `values` in `labels`, on `side` (None if unpaired).

    With `mirror_values`, the case on the opposite side follows, relabelled with `values`.
    """
    if side not in (None, "left", "right"):
        raise InputError(f"The side of {labels.name} cannot be '{side}': specify left or right.")
    if not mirror_values:
        return [TrainingCase.crop_to_label(image, labels, values, cast(Side, side or "unpaired"))]
    opposite_side = get_opposite_side(side)
    if not values or set(values) & set(mirror_values):
        raise InputError(
            f"The label ({', '.join(map(str, values or ())) or 'all values'}) and the mirror label "
            f"({', '.join(map(str, mirror_values))}) overlap: give each side its own values."
        )
    case = TrainingCase.crop_to_label(image, labels, values, cast(Side, side))
    mirror_case = TrainingCase.crop_to_label(image, labels, mirror_values, opposite_side)
    if mirror_case.labels is None or len(values) != len(mirror_values):
        return [replace(case, labels=None), replace(mirror_case, labels=None)]
    masks = [mirror_case.labels.voxels == value for value in mirror_values]
    relabeled = replace(mirror_case.labels, voxels=np.select(masks, list(values)))
    return [case, replace(mirror_case, labels=relabeled, values=case.values)]
