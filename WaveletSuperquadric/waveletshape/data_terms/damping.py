"""The damping of the paper's first-order dynamics, C dq/dt + K (q - mean) = f."""

from dataclasses import dataclass

import numpy as np

from ..shape.shape import Shape
from .springs import Springs


@dataclass(frozen=True)
class DampingTerm:
    """Springs to the current surface, which make a solver step an implicit Euler step.

    `stiffness` is C divided by the time step, for the whole surface, in 1/mm^2.
    """

    stiffness: float

    def compute_springs(self, shape: Shape) -> Springs:
        """Return an isotropic spring from each vertex of `shape` to its current position."""
        stiffness = self.stiffness * shape.area_weights
        return Springs.from_vertices(
            np.arange(len(stiffness)), shape.vertices, shape.normals, stiffness, stiffness
        )
