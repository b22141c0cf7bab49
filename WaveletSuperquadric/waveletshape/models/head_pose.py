"""The pose and intracranial volume of a head in any contrast, and whether there is a brain."""

from dataclasses import dataclass, replace
from itertools import permutations, product

import numpy as np

from ..core.arrays import Array
from ..core.blas import limit_blas_threads
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..geometry import quaternions
from ..image.intensity_repair import clip_invalid_voxels
from ..image.volume import Volume
from .brain_template import fit_similarity, transform_points
from .head_registration import (
    AFFINE,
    HEAD_TISSUES,
    LEVEL_SIGMAS_MM,
    RIGID,
    SIMILARITY,
    HeadAtlas,
    refine_affines,
    regress_intensities,
    sample_level,
)

# A head may lie 60 degrees from upright; exchanging or reversing axes turns it by 90 or more.
MAX_ROTATION_DEGREES = 75.0
_SCALE_RANGE = (0.6, 1.35)
_MAX_ANISOTROPY = 1.5
_MIN_TISSUE_MATCH, _CLEAR_TISSUE_MATCH = 0.12, 0.3
# FLAIR with narrow ventricles has little contrast in the brain, but matches the head as a whole.
_FAINT_TISSUE_MATCH, _CLEAR_HEAD_MATCH = 0.03, 0.75
_SHOULDER_OFFSET_MM = 90.0  # where a scan includes the shoulders, the brain lies far above its bulk
_DEEP_RADIUS_MM = 45.0
_MIN_HEAD_WIDTH_MM = 100.0
_MAX_OUTSIDE_FOV_FOR_ICV = 0.05
_BRAIN_TISSUE_COUNT = HEAD_TISSUES.index("fluid")


@dataclass(frozen=True, eq=False)
class HeadPose:
    """The atlas's best fit to a scan. Where `has_brain` is false, the other fields mean nothing.

    Attributes:
        template_to_ras: The similarity (4, 4) from the template frame to RAS mm.
        tissue_match: The fraction of the brain's intensity variance that the atlas explains.
        head_match: The same fraction over the whole head.
        is_t1_weighted: Whether white matter is brighter than grey matter, and that than fluid.
        is_stripped: Whether the scalp is removed, so that `icv_mm3` is an extrapolation.
        icv_mm3: The intracranial volume, with any part outside the field of view.
        outside_fov_fraction: The brain's fraction outside the field of view.
    """

    template_to_ras: Array
    tissue_match: float
    head_match: float
    is_t1_weighted: bool
    is_stripped: bool
    icv_mm3: float
    outside_fov_fraction: float

    @property
    def scale(self) -> float:
        """The head's linear size over the template's."""
        return float(np.cbrt(np.linalg.det(self.template_to_ras)))

    @property
    def rotation_degrees(self) -> float:
        """The angle between this pose and upright, by the scan's header."""
        cosine = (np.trace(self.rotation) - 1) / 2
        return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))

    @property
    def rotation(self) -> Array:
        """The rotation (3, 3) from the template's axes to RAS."""
        return self.template_to_ras[:3, :3] / self.scale

    @property
    def has_brain(self) -> bool:
        """Whether the scan shows the brain's tissues where the atlas has them."""
        is_head = self.head_match >= _CLEAR_HEAD_MATCH
        return self.tissue_match >= (_FAINT_TISSUE_MATCH if is_head else _MIN_TISSUE_MATCH)

    @property
    def is_orientation_plausible(self) -> bool:
        """Whether the header can be right. An exchange of only left and right is undetectable."""
        return self.rotation_degrees <= MAX_ROTATION_DEGREES

    @property
    def measured_icv_mm3(self) -> float | None:
        """`icv_mm3`, unless it is a guess: without the skull, or with much of it out of view."""
        is_visible = self.outside_fov_fraction <= _MAX_OUTSIDE_FOV_FOR_ICV
        return self.icv_mm3 if self.has_brain and is_visible and not self.is_stripped else None


@limit_blas_threads()
def estimate_head_pose(
    atlas: HeadAtlas, image: Volume, *, progress: ProgressReporter = NO_PROGRESS
) -> HeadPose:
    """Register `atlas` to `image`, reporting to `progress`.

    The search starts near upright. Unless that gives a clear match, it tries every orientation.
    """
    images = _build_pyramid(image)
    center = _find_bulk_center(images[0])
    pitches = _to_matrices([(angle, 0, 0) for angle in (-20, 0, 20)])
    starts = _place_starts(atlas, pitches, [center, center + np.array([0, 0, 20])])
    pose = _search_poses(atlas, images, starts, (1, 1), progress.select_range(0, 0.3))
    if pose.tissue_match >= _CLEAR_TISSUE_MATCH:
        return pose
    tilts = _to_matrices([*(40 * np.eye(3)), *(-40 * np.eye(3))])
    diagonals = _to_matrices(28 * np.array([*product((-1, 1), repeat=3)]))
    turns = [turn @ pitch for turn, pitch in product(_list_axis_rotations(), pitches)]
    starts = np.concatenate(
        [
            _place_starts(atlas, np.concatenate([tilts, diagonals, turns]), [center]),
            _place_starts(atlas, pitches, [center + np.array([0, 0, _SHOULDER_OFFSET_MM])]),
        ]
    )
    other = _search_poses(atlas, images, starts, (8, 2), progress.select_range(0.3, 1))
    return max(pose, other, key=lambda candidate: candidate.tissue_match)


def can_show_head(image: Volume) -> bool:
    """Return whether the field of view of `image` is as wide as a brain along two axes."""
    return bool(np.sort(image.spacing * image.voxels.shape)[1] >= _MIN_HEAD_WIDTH_MM)


def smooth_image(image: Volume, spacing_mm: float, sigma_mm: float) -> Volume:
    """Return `image` in float32, with its axes finer than `spacing_mm` resampled to that.

    A Gaussian of about `sigma_mm`, less the voxels' own width, prevents aliasing.
    """
    sigmas_mm = np.sqrt(np.maximum(sigma_mm**2 - image.spacing**2 / 6, 0))
    # At least two samples remain along each axis, which interpolation needs.
    extents_mm = image.spacing * (np.array(image.voxels.shape) - 1)
    spacings_mm = np.maximum(image.spacing, spacing_mm).clip(max=extents_mm)
    return image.resample_to_spacing(spacings_mm, sigmas_mm)


def _build_pyramid(image: Volume) -> list[Volume]:
    """Return `image` smoothed for each level, with intensities from 0 to 1."""
    fine = smooth_image(clip_invalid_voxels(image.decimate_voxels(1.5)), 2.5, LEVEL_SIGMAS_MM[-1])
    values = fine.voxels[::2, ::2, ::2]
    # The upper limit keeps fat and enhancing vessels from dominating the regression.
    low, high = (
        np.percentile(values, 1),
        np.percentile(values[values >= values.mean()], 92) if values.std() else 0,
    )
    fine = replace(
        fine, voxels=((fine.voxels - low) / (high - low or 1)).clip(0, 1).astype(np.float32)
    )
    coarser = (
        smooth_image(fine, 0.75 * s, np.sqrt(s**2 - LEVEL_SIGMAS_MM[-1] ** 2))
        for s in LEVEL_SIGMAS_MM[:-1]
    )
    return [*coarser, fine]


def _find_bulk_center(image: Volume) -> Array:
    """Return the RAS centre of the foreground's thickest part, which the neck hardly moves."""
    mask = replace(image, voxels=image.voxels > 0.6 * image.voxels.mean())
    blurred = smooth_image(mask.pad_edges(np.full(3, 6), "constant"), 10, 30)
    weights = blurred.voxels.ravel().astype(float) ** 8 + 1e-30
    return np.average(blurred.compute_voxel_centres().reshape(-1, 3), axis=0, weights=weights)


def _to_matrices(rotation_vectors_degrees: Array | list[tuple[int, int, int]]) -> Array:
    vectors = np.radians(rotation_vectors_degrees)
    return np.array([quaternions.to_matrix(quaternions.from_rotation_vector(v)) for v in vectors])


def _list_axis_rotations() -> list[Array]:
    """Return the 24 rotations (3, 3) of a cube, which are what a wrong header does to a head."""
    matrices = (
        np.eye(3)[list(order)] * signs
        for order, signs in product(permutations(range(3)), product((1, -1), repeat=3))
    )
    return [matrix for matrix in matrices if np.linalg.det(matrix) > 0]


def _place_starts(atlas: HeadAtlas, rotations: Array, centers: list[Array]) -> Array:
    """Return affines (m, 4, 4) that put the head in each of `rotations` at each of `centers`."""
    level = atlas.levels[0]
    head_center = np.average(level.points, axis=0, weights=1 - level.priors[:, -1])
    starts = np.tile(np.eye(4), (len(centers), len(rotations), 1, 1))
    starts[..., :3, :3] = rotations
    starts[..., :3, 3] = np.array(centers)[:, None] - rotations @ head_center
    return starts.reshape(-1, 4, 4)


def _search_poses(
    atlas: HeadAtlas,
    images: list[Volume],
    affines: Array,
    kept_counts: tuple[int, int],
    progress: ProgressReporter,
) -> HeadPose:
    """Optimise `affines` from coarse to fine, with `kept_counts` going on to the finer levels."""
    schedule = [
        (0, RIGID, 5, 3 * kept_counts[0]),
        (0, SIMILARITY, 8, kept_counts[0]),
        (1, AFFINE, 8, kept_counts[1]),
        (2, AFFINE, 8, kept_counts[1]),
    ]
    for (index, parameter_count, step_count, kept_count), step in progress.split_over(schedule):
        step.update(0)
        affines, gains = refine_affines(
            images[index], atlas.levels[index], affines, parameter_count, step_count
        )
        affines = affines[np.argsort(-gains * _is_head_sized(affines))[:kept_count]]
    poses = [_measure_pose(atlas, images[-1], affine) for affine in affines]
    return max(poses, key=lambda pose: pose.tissue_match)


def _is_head_sized(affines: Array) -> Array:
    scales = np.linalg.svd(affines[..., :3, :3], compute_uv=False)
    size = np.cbrt(scales.prod(axis=-1))
    is_isotropic = scales[..., 0] < _MAX_ANISOTROPY * scales[..., 2]
    return is_isotropic & (size > _SCALE_RANGE[0]) & (size < _SCALE_RANGE[1])


def _measure_pose(atlas: HeadAtlas, image: Volume, affine: Array) -> HeadPose:
    level = atlas.levels[-1]
    (values,), (in_view,) = sample_level(image, level, affine[None])
    brain = level.priors[:, :_BRAIN_TISSUE_COUNT].sum(axis=1)
    is_interior = (brain > 0.9) & in_view
    weights = is_interior[None].astype(np.float32)
    # A bias field alone is no evidence of a brain, so only what the tissues add to it counts.
    trends = np.column_stack([np.ones(len(brain)), level.points / 50, (level.points / 50) ** 2])
    trend_fit, full_fit = (
        regress_intensities(design, values[None], weights)[2][0]
        for design in (trends, np.hstack([trends, level.priors[:, :_BRAIN_TISSUE_COUNT]]))
    )
    tissue_means = regress_intensities(level.design, values[None], weights)[0][0]
    ventricle, grey, white = tissue_means[:_BRAIN_TISSUE_COUNT]
    is_measurable = is_interior.sum() > 0.2 * (brain > 0.9).sum() and _is_head_sized(affine)
    scalp = values[(level.priors[:, HEAD_TISSUES.index("soft tissue")] > 0.5) & in_view]
    deep_points = level.points[np.linalg.norm(level.points, axis=1) < _DEEP_RADIUS_MM].astype(float)
    return HeadPose(
        fit_similarity(
            deep_points, transform_points(affine, deep_points), np.ones(len(deep_points))
        ),
        tissue_match=float(is_measurable * (full_fit - trend_fit) / (1 - trend_fit)),
        head_match=float(
            regress_intensities(level.design, values[None], in_view[None] * 1.0)[2][0]
        ),
        is_t1_weighted=bool(ventricle < grey < white),
        is_stripped=bool(np.count_nonzero(scalp < 0.02) > 0.5 * len(scalp)),
        icv_mm3=float(atlas.icv_mm3 * np.linalg.det(affine)),
        outside_fov_fraction=float(np.average(~in_view, weights=brain)),
    )
