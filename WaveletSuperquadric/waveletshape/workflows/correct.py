"""Correcting a segmentation with boundary points and manually edited masks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..fitting.correction import (
    as_points,
    assign_points_to_shapes,
    correct_shape,
    find_vertices_at_points,
    validate_point_distances,
)
from ..fitting.shared_boundaries import share_points_with_neighbors
from ..image.volume import Volume
from ..segmentation.result import Finding, Segmentation
from ..shape.shape import Shape
from ..structures import StructureId
from .edited_masks import refit_shape

__all__ = [
    "SAME_POINT_MM",
    "BoundaryPoints",
    "as_points",
    "correct_segmentation",
    "correct_shape",
    "validate_point_distances",
]

SAME_POINT_MM = 1e-3  # covers the rounding of a round trip through transforms


@dataclass(frozen=True, eq=False)
class BoundaryPoints:
    """A result's correction points: `positions` (M, 3) in RAS mm, and what each constrains.

    `shape_indices` (M,) index the result's shapes, and `vertex_indices` (M,) their concatenated
    vertices. -1 stands for the nearest shape, or the nearest point of its surface.
    """

    positions: Array
    vertex_indices: Array
    shape_indices: Array

    @classmethod
    def from_lists(
        cls,
        positions: ArrayLike = (),
        vertex_indices: Sequence[int] = (),
        shape_indices: Sequence[int] = (),
    ) -> BoundaryPoints:
        """Convert `positions`; empty `vertex_indices` or `shape_indices` stand for all -1."""
        points = as_points(positions)
        vertices, shapes = (
            np.array(indices if len(indices) else [-1] * len(points), int)
            for indices in (vertex_indices, shape_indices)
        )
        return cls(points, vertices, shapes)

    def __len__(self) -> int:
        return len(self.positions)

    def replace_positions(
        self, positions: Array, displayed_shapes: Sequence[Shape], shape_index: int = -1
    ) -> BoundaryPoints:
        """Return these points after the user moved, added or removed some, leaving `positions`.

        An existing point keeps its vertex and its shape. A new one corrects the shape
        `shape_index`, and constrains a vertex if it lies on one of `displayed_shapes`.
        """
        if len(positions) == len(self):
            return replace(self, positions=positions)
        vertex_indices = np.full(len(positions), -1)
        shape_indices = np.full(len(positions), shape_index)
        is_new = np.ones(len(positions), bool)
        is_unmatched = np.ones(len(self), bool)
        for index, position in enumerate(positions):
            # In order, since two structures may each have a point at one position.
            is_same = np.abs(self.positions - position).max(axis=1) < SAME_POINT_MM
            for match in np.flatnonzero(is_same & is_unmatched)[:1]:
                is_new[index] = is_unmatched[match] = False
                vertex_indices[index] = self.vertex_indices[match]
                shape_indices[index] = self.shape_indices[match]
        if is_new.any():
            candidates = displayed_shapes if shape_index < 0 else [displayed_shapes[shape_index]]
            offset = sum(len(shape.vertices) for shape in displayed_shapes[: max(shape_index, 0)])
            vertices = find_vertices_at_points(candidates, positions[is_new])
            vertex_indices[is_new] = np.where(vertices < 0, -1, vertices + offset)
        return BoundaryPoints(positions, vertex_indices, shape_indices)

    def split_by_shape(self, shapes: Sequence[Shape]) -> list[tuple[Array, Array]]:
        """Return the arguments of `correct_shape` for each of the uncorrected `shapes`.

        A point that moves a shared boundary, or lies inside a neighbour, corrects that one too.
        """
        assignments = assign_points_to_shapes(
            shapes, self.positions, self.vertex_indices, self.shape_indices
        )
        return share_points_with_neighbors(shapes, assignments)


def correct_segmentation(
    automatic: Segmentation,
    points: BoundaryPoints,
    manual_masks: Mapping[StructureId, Volume],
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> Segmentation:
    """Apply boundary `points` and `manual_masks` to the `automatic` result.

    A mask takes precedence over points, and the structure's surface is refitted to it. An empty
    mask erases the structure. Reports to `progress`.
    """
    shapes, findings = automatic.shapes_by_structure, []
    points_by_structure = dict(zip(shapes, points.split_by_shape([*shapes.values()]), strict=True))
    for finding, finding_progress in progress.split_over(automatic.findings):
        mask = manual_masks.get(finding.structure_id)
        if mask and mask.voxels.any():
            finding = _refit_to_mask(finding, mask, finding_progress)
        elif finding.shape and mask:
            finding = Finding(finding.structure_id, "failed", "It was erased by hand.")
        elif finding.shape:
            shape = correct_shape(finding.shape, *points_by_structure[finding.structure_id])
            finding = replace(finding, shape=shape)
        findings.append(finding)
        finding_progress.update(1)
    return replace(automatic, findings=tuple(findings))


def _refit_to_mask(finding: Finding, mask: Volume, progress: ProgressReporter) -> Finding:
    # A mask that no surface fits, such as one in two pieces, still defines the label and volume.
    shape = finding.shape and refit_shape(finding.shape, mask, progress=progress).shape
    return replace(finding, shape=shape, manual_mask=mask)
