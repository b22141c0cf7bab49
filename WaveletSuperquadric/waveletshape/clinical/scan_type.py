"""The contrast and resolution of a scan, measured from its voxels."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array
from ..core.parsing import parse_number
from ..image.intensity_repair import replace_invalid_voxels
from ..image.volume import Volume
from ..models.brain_template import TemplateGrid, transform_points
from ..models.head_pose import HeadPose

T1, ENHANCED_T1, T2, FLAIR, UNKNOWN_CONTRAST = "T1", "enhanced T1", "T2", "FLAIR", "unknown"
CONTRASTS = (T1, ENHANCED_T1, T2, FLAIR, UNKNOWN_CONTRAST)

# Boxes in the template frame. The deep one holds the ventricles' choroid plexus and the deep veins.
_DEEP_BRAIN = TemplateGrid((72, 52, 42), 1.0, (0, -15, 4))
_AMYGDALAE = [TemplateGrid((10, 10, 10), 1.0, (x, 13, -23)) for x in (-23, 23)]
_PONS = TemplateGrid((16, 10, 14), 1.0, (0, -8, -30))
_MIN_T2_SKEW = 2.0
_MIN_ENHANCEMENT = 0.15


@dataclass(frozen=True)
class ScanType:
    """One of `CONTRASTS`, and the voxel's sides `spacing_mm` in ascending order.

    If they were measured, `fluid_level` is the intensity of fluid, and `enhancement` how far the
    brightest vessels exceed the brain, as a fraction of its intensity range.
    """

    contrast: str
    spacing_mm: tuple[float, ...]
    fluid_level: float = 0.0
    enhancement: float = 0.0

    @classmethod
    def from_image(cls, image: Volume, head: HeadPose | None) -> ScanType:
        """Measure `image`, in which `head` is the pose of a head, if there is one."""
        spacing_mm = tuple(sorted(image.spacing.round(2).tolist()))
        deep, grey, white = (
            _sample_boxes(image, head, boxes) for boxes in ([_DEEP_BRAIN], _AMYGDALAE, [_PONS])
        )
        if not (len(deep) and len(grey) and len(white)):
            darkest = np.percentile(np.nan_to_num(image.voxels[::3, ::3, ::3].astype(float)), 2)
            return cls(UNKNOWN_CONTRAST, spacing_mm, float(darkest))
        low, median, high, top = np.percentile(deep, [2, 50, 99, 99.8]).tolist()
        if high - median > _MIN_T2_SKEW * (median - low):
            return cls(T2, spacing_mm, high)
        if np.median(grey) > np.median(white):
            return cls(FLAIR, spacing_mm, low)
        enhancement = (top - high) / (high - low or 1)
        contrast = ENHANCED_T1 if enhancement > _MIN_ENHANCEMENT else T1
        return cls(contrast, spacing_mm, low, enhancement)

    @classmethod
    def from_text(cls, contrast: str, voxel_size: str) -> ScanType | None:
        """Parse a `contrast` and a `voxel_size` such as "1 x 1 x 3"; None unless both are valid."""
        spacing_mm = tuple(map(parse_number, voxel_size.split("x")))
        is_valid = len(spacing_mm) == 3 and all(0 < side < math.inf for side in spacing_mm)
        return cls(contrast, spacing_mm) if is_valid and contrast in CONTRASTS else None

    @property
    def weighting(self) -> str:
        """The contrast, without regard to a contrast agent."""
        return T1 if self.contrast == ENHANCED_T1 else self.contrast

    @property
    def voxel_size(self) -> str:
        """For example "1 x 1 x 3", in mm."""
        return " x ".join(f"{side:g}" for side in self.spacing_mm)

    @property
    def mean_spacing_mm(self) -> float:
        """The side of a cube with the voxel's volume."""
        return math.cbrt(math.prod(self.spacing_mm))

    def __str__(self) -> str:
        contrast = "unknown contrast" if self.contrast == UNKNOWN_CONTRAST else self.contrast
        return f"{contrast} at {self.voxel_size} mm"


def _sample_boxes(image: Volume, head: HeadPose | None, boxes: list[TemplateGrid]) -> Array:
    """Return the intensities (n,) of `image` in those parts of `boxes` that are in view."""
    if not (head and head.has_brain):
        return np.empty(0)
    grids = [Volume(np.empty(box.shape, bool), box.affine) for box in boxes]
    points = np.vstack([grid.compute_voxel_centres().reshape(-1, 3) for grid in grids])
    points = transform_points(head.template_to_ras, points)
    if not len(points := points[image.contains_points(points)]):
        return np.empty(0)
    crop = image.crop_to_box(image.find_bounding_box(points, 2 * image.spacing.max()))
    return replace_invalid_voxels(crop).sample_linear(points)
