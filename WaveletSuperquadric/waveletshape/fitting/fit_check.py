"""Checking a fitted shape against the label or mesh that it was fitted to."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..core.defaults import FIT_GRID
from ..core.errors import InputError
from ..data_terms.boundary import Boundary
from ..geometry.digital_topology import count_faces, count_handles
from ..geometry.rasterization import count_overlap
from ..image.volume import Volume
from ..shape.shape import Shape

# The limits for all levels of the default grid, or a finer one. Other fits get twice as much.
_MAX_DICE_LOSS = 0.1
_MAX_VOLUME_ERROR = 0.05
# Below this size the volume tolerance grows, since a smooth surface cuts the corners of voxels.
_SMALL_VOXEL_COUNT = 1000
_MAX_MEMBRANE_FRACTION = 0.04  # of the surface; smaller tunnels are flaws of the label


class FitScore(NamedTuple):
    """Whether a fit `is_acceptable`, its `dice`, and its `volume_ratio` to the input.

    Of two scores, the greater is that of the better fit.
    """

    is_acceptable: bool
    dice: float
    volume_ratio: float


def score_fit(shape: Shape, mask: Volume, levels: int | None) -> FitScore:
    """Compare `shape`, fitted with that many wavelet `levels` (None: all), with `mask`."""
    overlap_count, shape_count = count_overlap(shape.mesh, mask)
    mask_count = int(mask.voxels.sum())
    dice = 2 * overlap_count / (shape_count + mask_count)
    volume_ratio = shape.volume / (mask_count * abs(np.linalg.det(mask.affine)))
    slack = 1 if has_full_detail(shape, levels) else 2
    max_volume_error = _MAX_VOLUME_ERROR * max(1, _SMALL_VOXEL_COUNT / mask_count) ** (1 / 3)
    is_acceptable = (
        1 - dice <= slack * _MAX_DICE_LOSS and abs(volume_ratio - 1) <= slack * max_volume_error
    )
    return FitScore(bool(is_acceptable), dice, volume_ratio)


def has_full_detail(shape: Shape, levels: int | None) -> bool:
    """Return whether `levels` (None: all) of `shape` resolve as much as the default grid."""
    count = shape.basis.count_coefficients(shape.basis.levels if levels is None else levels)
    return count >= FIT_GRID[0] * FIT_GRID[1]


def validate_fit(shape: Shape, target: object, levels: int | None) -> float | None:
    """Return the Dice coefficient of `shape` and its `target`; None for points and contours.

    Raises `InputError` with the cause if `shape` does not describe a label or closed mesh. A fit
    that is limited to fewer `levels` than its basis has is an intended approximation, and passes.
    """
    if not isinstance(target, Boundary) or (mask := target.mask) is None:
        return None
    score = score_fit(shape, mask, levels)
    if levels is not None and levels < shape.basis.levels:
        return score.dice
    if count_handles(mask.voxels):
        _validate_topology(target, mask.name)
    if not score.is_acceptable:
        rows, columns = shape.basis.grid.shape
        raise InputError(
            f"The surface does not describe {mask.name} (Dice {score.dice:.2f}, volume "
            f"{score.volume_ratio - 1:+.0%}), which is too thin, folded or fragmented for a grid "
            f"of {rows} x {columns}: use a finer grid or smaller voxels, "
            "or fit its parts separately."
        )
    return score.dice


def _validate_topology(boundary: Boundary, name: str) -> None:
    """Raise `InputError` if much of the closed surface of `boundary` only spans tunnels."""
    original, closed = (mask.voxels for mask in boundary.closed_masks)
    # Voxels next to the label only seal gaps between diagonal neighbours.
    membrane = closed & ~ndimage.binary_dilation(original)
    membrane_fraction = count_faces(membrane, ~closed) / count_faces(closed, ~closed)
    if membrane_fraction > _MAX_MEMBRANE_FRACTION:
        raise InputError(
            f"{name} is a ring or a tube, and the model has the topology of a sphere "
            f"({membrane_fraction:.0%} of its surface would span the opening): fill the opening, "
            "for example by adding the label value inside it, or cut the ring."
        )
