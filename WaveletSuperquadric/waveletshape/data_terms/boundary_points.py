"""The data term for points that the surface must pass through, such as a user's corrections."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array, compute_norms, normalize_vectors
from ..geometry.closest_points import find_closest_points
from ..shape.shape import Shape
from .springs import Springs

_RETRACTION_RADIUS = 1.5  # of the Gaussian falloff, relative to the length of the drag
_RETRACTION_STIFFNESS = 2  # relative to the stiffness of a boundary point


@dataclass(frozen=True, eq=False)
class BoundaryPointTerm:
    """`points` (M, 3) in RAS mm that lie on the surface, with the standard deviation `std_mm`.

    `vertex_indices` (M,) gives each point's vertex, or -1 for the current closest surface point.
    """

    points: Array
    std_mm: float
    vertex_indices: Array

    def compute_springs(self, shape: Shape) -> Springs:
        """Return one isotropic spring from `shape` to each point."""
        anchors, weights = find_closest_points(shape.mesh, self.points)
        anchors = np.where(self.vertex_indices[:, None] < 0, anchors, self.vertex_indices[:, None])
        stiffness = np.full(len(self.points), self.std_mm**-2)
        normals = shape.normals[anchors[:, 0]]
        return Springs(anchors, weights, self.points, normals, stiffness, stiffness)


def compute_retraction_springs(
    shape: Shape, vertex_index: int, point: Array, std_mm: float
) -> Springs:
    """Return springs that retract the neighbours of a vertex of `shape` that is dragged inward.

    The vertex `vertex_index` moves to the RAS `point` (3,), with the standard deviation `std_mm`.
    Without these springs, the tip of a thin end would be indented instead of shortened.
    """
    offset = shape.vertices[vertex_index] - point
    direction, length_mm = normalize_vectors(offset), max(float(compute_norms(offset)), std_mm)
    heights = (shape.vertices - point) @ direction
    distances = compute_norms(shape.vertices - shape.vertices[vertex_index])
    falloff = np.exp(-((distances / (_RETRACTION_RADIUS * length_mm)) ** 2))
    is_inward = offset @ shape.normals[vertex_index] > 0
    protruding = np.flatnonzero((heights > 0) & (falloff > 0.05) & is_inward)
    targets = shape.vertices[protruding] - (heights * falloff)[protruding, None] * direction
    stiffness = (shape.area_weights * falloff)[protruding] * _RETRACTION_STIFFNESS / std_mm**2
    normals = np.tile(direction, (len(protruding), 1))
    return Springs.from_vertices(protruding, targets, normals, stiffness, np.zeros_like(stiffness))
