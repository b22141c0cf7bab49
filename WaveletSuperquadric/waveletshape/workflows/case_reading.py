"""What a reader derives from one result: asymmetry, the long axis, and the reason in words."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.arrays import Array, normalize_vectors
from ..geometry import quaternions
from ..geometry.procrustes import find_nearest_rotations
from ..image.volume import Volume
from ..segmentation.result import Finding
from ..shape.shape import Shape
from ..statistics.population import Population

_SCORE_PATTERN = re.compile(r" \(((?:match|predicted Dice) [^)]*)\)")


def compute_asymmetry_half_width(volumes: Sequence[float], half_widths: Sequence[float]) -> float:
    """Return the half-width of the interval of right minus left over their mean.

    `volumes` (left, right) have intervals of `half_widths`. Their errors count as independent,
    which widens the interval, since an error that both sides share cancels.
    """
    (left, right), (left_error, right_error) = volumes, half_widths
    return 4 * math.hypot(right * left_error, left * right_error) / (left + right) ** 2


def compute_side_difference(left: Shape, right: Shape) -> Array:
    """Return how far, in mm, each vertex (V,) of `right` lies outside the mirrored `left`."""
    displacements = Population.from_shapes({"left": left, "right": right}).normal_displacements
    return displacements[1] - displacements[0]


def compute_long_axis_rotation(point_sets: Sequence[Array], weights: Sequence[Array]) -> Array:
    """Return the rotation (3, 3) that turns the nearest RAS axis onto a structure's long axis.

    `point_sets` (V, 3) are the surfaces of its one or two sides, with area `weights` (V,). For
    two, the R axis turns onto the line between them, so that slices cut both at the same level.
    """
    surfaces = list(zip(point_sets, weights, strict=True))
    axes = [np.linalg.eigh(np.cov(points.T, aweights=w))[1][:, -1] for points, w in surfaces]
    lateral = np.array([1.0, 0, 0])
    if is_paired := len(surfaces) == 2:
        lateral = normalize_vectors(np.subtract(*(w @ points for points, w in surfaces)))
        lateral = np.copysign(1, lateral[0]) * lateral
        axes = [axis - (axis @ lateral) * lateral for axis in axes]
    long_axis = normalize_vectors(np.copysign(1, np.dot(axes, axes[0])) @ axes)
    index = is_paired + int(np.abs(long_axis[int(is_paired) :]).argmax())
    rotation, other_index = np.zeros((3, 3)), int(index == 0)
    rotation[:, index] = long_axis = np.copysign(1, long_axis[index]) * long_axis
    other = lateral if index else np.eye(3)[other_index]
    rotation[:, other_index] = normalize_vectors(other - (other @ long_axis) * long_axis)
    return find_nearest_rotations(rotation)


def split_reason(reason: str) -> tuple[str, str]:
    """Return a verdict's `reason` without its scores, and those scores.

    No single score decides the verdict, so one of them beside it can seem to contradict it.
    """
    return _SCORE_PATTERN.sub("", reason), "; ".join(_SCORE_PATTERN.findall(reason))


def transform_finding(finding: Finding, affine: Array) -> Finding:
    """Return `finding` with its shape, mask and subregions mapped by `affine` (4, 4)."""
    if np.allclose(affine, np.eye(4), atol=1e-9):
        return finding

    def transform_volume(volume: Volume) -> Volume:
        return replace(volume, affine=affine @ volume.affine)

    subregions = finding.subregions
    return replace(
        finding,
        shape=finding.shape and _transform_shape(finding.shape, affine),
        manual_mask=finding.manual_mask and transform_volume(finding.manual_mask),
        subregions=subregions and replace(subregions, labels=transform_volume(subregions.labels)),
    )


def _transform_shape(shape: Shape, affine: Array) -> Shape:
    """The pose takes the rigid part of `affine`, and the wavelets any scale or shear."""
    matrix, translation = affine[:3, :3], affine[:3, 3]
    vertices, centre = shape.vertices @ matrix.T + translation, matrix @ shape.centre + translation
    if np.linalg.det(matrix) < 0:
        shape, matrix = shape.mirror(), matrix * (-1, 1, 1)
    rotation = quaternions.from_matrix(find_nearest_rotations(matrix))
    rotation = quaternions.compose_rotations(rotation, shape.rotation)
    return replace(shape, centre=centre, rotation=rotation).replace_vertices(vertices)
