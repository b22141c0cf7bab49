"""The supervised learning of section 5: a class's statistics, accumulated incrementally."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from ..core.arrays import Array, normalize_vectors
from ..core.errors import InputError
from ..shape.shape import Shape
from ..shape.superquadric import PARAMETER_COUNT
from .prior import DEGREE, GLOBAL_LEVELS, Prior

# The variance of a class with one case, as a fraction of that of `Prior.around`.
_INITIAL_VARIANCE = 0.1


@dataclass(frozen=True, eq=False)
class StatisticalShapeModel:
    """The mean and scatter of `count` shapes whose vertices correspond.

    `mean` lies at the origin, unmirrored, in the cases' mean orientation. Unlike the paper's rest
    state it has every level, so that detail common to the class has no energy. `global_scatter`
    (G, G) and `local_scatter` are the sums of products and of squares about it.
    """

    count: int
    mean: Shape
    global_scatter: Array
    local_scatter: Array
    global_levels: int = GLOBAL_LEVELS
    degree: float = DEGREE

    @classmethod
    def from_shapes(
        cls, shapes: Iterable[Shape], global_levels: int = GLOBAL_LEVELS, degree: float = DEGREE
    ) -> StatisticalShapeModel:
        """Estimate the model of one or more `shapes`.

        `global_levels` is the split j0 of eq. 13, and `degree` that of the fractal prior.
        """
        first, *remaining = shapes
        global_count = PARAMETER_COUNT + 3 * first.basis.count_coefficients(global_levels)
        global_scatter = np.zeros((global_count, global_count))
        local_scatter = np.zeros(len(first.shape_parameters) - global_count)
        model = cls(1, _normalize_pose(first), global_scatter, local_scatter, global_levels, degree)
        return reduce(cls.add, remaining, model)

    def add(self, shape: Shape) -> StatisticalShapeModel:
        """Return the model with `shape` added, by Welford's update. Fit it from `mean` first."""
        if shape.basis != self.mean.basis:
            raise InputError(
                f"The shape has another grid or wavelet ({_describe_basis(shape)}) than its class "
                f"({_describe_basis(self.mean)}): fit it again."
            )
        count, global_count = self.count + 1, len(self.global_scatter)
        rotation = _normalize_pose(shape).rotation
        rotation = rotation * np.copysign(1, rotation @ self.mean.rotation)
        mean = replace(
            self.mean, rotation=normalize_vectors(self.count * self.mean.rotation + rotation)
        )
        delta = shape.shape_parameters - mean.shape_parameters
        weighted_delta = delta * (self.count / count)
        global_update = np.outer(delta[:global_count], weighted_delta[:global_count])
        local_update = delta[global_count:] * weighted_delta[global_count:]
        return replace(
            self,
            count=count,
            mean=mean.replace_parameters(mean.shape_parameters + delta / count),
            global_scatter=self.global_scatter + global_update,
            local_scatter=self.local_scatter + local_update,
        )

    @cached_property
    def prior(self) -> Prior:
        """The class's prior, which is proper for any number of cases.

        n cases give a covariance of rank n - 1, so it is shrunk by G / (G + n - 1) towards the
        smoothness prior, scaled to the observed variance. Local coefficients keep the fractal law.
        """
        smoothness = Prior.around(self.mean, self.degree, global_levels=self.global_levels)
        stiffness, global_count = smoothness.global_precision.diagonal(), len(self.global_scatter)
        global_variance = self._compute_pooled_variance(self.global_scatter.diagonal() * stiffness)
        target = np.diag(global_variance / stiffness)
        covariance = (global_count * target + self.global_scatter) / (global_count + self.count - 1)
        local_stiffness = smoothness.local_stiffness
        local_variance = self._compute_pooled_variance(self.local_scatter * local_stiffness)
        return Prior(self.mean, np.linalg.inv(covariance), local_stiffness / local_variance)

    def _compute_pooled_variance(self, squares: Array) -> float:
        """Pool standardised sums of `squares`; the initial variance counts as one case."""
        return float(_INITIAL_VARIANCE + squares.sum() / max(len(squares), 1)) / self.count


def _normalize_pose(shape: Shape) -> Shape:
    """Return `shape` unmirrored and at the origin."""
    return replace(shape.mirror() if shape.mirrored else shape, centre=np.zeros(3))


def _describe_basis(shape: Shape) -> str:
    return f"{shape.basis.grid.rows} x {shape.basis.grid.columns}, {shape.basis.wavelet}"
