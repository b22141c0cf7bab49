"""Rigid registration of scans of different contrasts, by SimpleITK's mutual information."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import SimpleITK as sitk

from ..core.arrays import Array
from ..image.intensity_repair import replace_invalid_voxels
from ..image.volume import Volume
from ..models.brain_template import transform_points
from .halfway import create_grid

# In multiples of the working resolution.
_SPACING, _MARGIN, _SEARCH_MARGIN = 2.0, 30, 12
_SAMPLE_COUNT = 20_000


def register_contrasts(
    fixed: Volume, moving: Volume, starts: Sequence[Array], points: Array, resolution_mm: float
) -> Array:
    """Return the rigid transform (4, 4) from the RAS mm of `fixed` to that of `moving`.

    It refines the best of the transforms `starts`, around the `points` (n, 3) of `fixed`, at
    multiples of `resolution_mm`.
    """
    spacing_mm = _SPACING * resolution_mm
    fixed_grid, moving_grid = (
        create_grid(points, margin * resolution_mm, spacing_mm)
        for margin in (_MARGIN, _MARGIN + _SEARCH_MARGIN)
    )
    fixed_images = _resample_to_itk(fixed, np.eye(4), fixed_grid)
    candidates = [_resample_to_itk(moving, start, moving_grid) for start in starts]
    methods = [_create_method(fixed_images, images, resolution_mm) for images in candidates]
    costs = [np.inf] * len(starts)
    for index, (method, images) in enumerate(zip(methods, candidates, strict=True)):
        with suppress(RuntimeError):  # the scans do not overlap
            costs[index] = method.MetricEvaluate(fixed_images[0], images[0])
    best, transform = int(np.argmin(costs)), sitk.Euler3DTransform(points.mean(axis=0).tolist())
    methods[best].SetInitialTransform(transform, inPlace=True)
    try:
        methods[best].Execute(fixed_images[0], candidates[best][0])
    except RuntimeError:  # the caller's check of the alignment refuses it
        return starts[best]
    increment = np.eye(4)
    increment[:3, :3] = np.reshape(transform.GetMatrix(), (3, 3))
    increment[:3, 3] = transform.TransformPoint((0.0, 0.0, 0.0))
    return starts[best] @ increment


def _resample_to_itk(image: Volume, transform: Array, grid: Volume) -> tuple[sitk.Image, ...]:
    """Return the values and the field of view of `image` at `transform` of the `grid`'s points."""
    points = transform_points(transform, grid.compute_voxel_centres())
    box = image.find_bounding_box(points.reshape(-1, 3), 2 * image.spacing.max())
    values, in_view = np.zeros(grid.voxels.shape, np.float32), image.contains_points(points)
    if in_view.any():
        crop = replace_invalid_voxels(image.crop_to_box(box))
        spacing_mm = np.maximum(crop.spacing, grid.spacing / 2)
        values = crop.resample_to_spacing(spacing_mm, grid.spacing / 2).sample_linear(points)
        values = values.clip(max=np.percentile(values, 99.5))  # fat would take most bins
    images = tuple(sitk.GetImageFromArray(array.T) for array in (values, in_view.astype(np.uint8)))
    for itk_image in images:  # both stay in RAS, which ITK need not know
        itk_image.SetSpacing(grid.spacing.tolist())
        itk_image.SetOrigin(grid.affine[:3, 3].tolist())
    return images


def _create_method(
    fixed: Sequence[sitk.Image], moving: Sequence[sitk.Image], resolution_mm: float
) -> sitk.ImageRegistrationMethod:
    method = sitk.ImageRegistrationMethod()
    method.SetNumberOfWorkUnits(1)  # the sums, and so the result, depend on their number
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricFixedMask(fixed[1])
    method.SetMetricMovingMask(moving[1])
    method.SetMetricSamplingStrategy(method.RANDOM)
    fraction = min(_SAMPLE_COUNT / fixed[0].GetNumberOfPixels(), 1)
    method.SetMetricSamplingPercentagePerLevel([min(4 * fraction, 1), fraction], seed=1)
    method.SetShrinkFactorsPerLevel([2, 1])
    method.SetSmoothingSigmasPerLevel([2.5 * resolution_mm, 0])
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(
        resolution_mm, 0.02 * resolution_mm, 60, gradientMagnitudeTolerance=1e-8
    )
    method.SetOptimizerScalesFromPhysicalShift()
    return method
