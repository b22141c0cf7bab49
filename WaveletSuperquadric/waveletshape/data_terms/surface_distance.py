"""The data term that minimises the distance from a boundary's points to the surface's triangles."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..core.arrays import normalize_vectors
from ..geometry.closest_points import find_closest_among
from ..shape.shape import Shape
from .boundary import Boundary
from .springs import Springs

_NORMAL_WEIGHT = 0.4  # the matching cost of a unit difference in normals, in mean cell widths
_TANGENTIAL_STIFFNESS_RATIO = 0.1


@dataclass(frozen=True, eq=False)
class SurfaceDistanceTerm:
    """Refines a surface that is already within about one cell of `boundary`.

    The boundary's own springs put the vertices on it, so triangles cut across ridges and sulci
    that are narrower than a cell. These springs balance the error over each triangle instead.
    """

    boundary: Boundary

    def compute_springs(self, shape: Shape) -> Springs:
        """Return a spring from each boundary point to the closest point of `shape` facing alike."""
        boundary, mesh = self.boundary, shape.mesh
        normals = normalize_vectors(mesh.area_vectors)
        weight = _NORMAL_WEIGHT * np.sqrt(shape.area / len(shape.vertices))
        tree = KDTree(np.hstack([mesh.triangle_centres, weight * normals]), balanced_tree=False)
        triangles = tree.query(np.hstack([boundary.points, weight * boundary.normals]), eps=0.5)[1]
        anchors, weights = find_closest_among(mesh, boundary.points, triangles[:, None])
        stiffness = boundary.area_weights / boundary.noise_std**2
        return Springs(
            anchors,
            weights,
            boundary.points,
            normals[triangles],
            stiffness,
            _TANGENTIAL_STIFFNESS_RATIO * stiffness,
        )
