"""Affine registration of a tissue atlas to a head in any contrast.

The intensities at the atlas's points are regressed on its tissue probabilities, so that no contrast
is assumed. Gauss-Newton steps on the atlas's own gradients then reduce the residual (the inverse
compositional method of Baker and Matthews 2004). Many poses are optimised at once.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.arrays import Array
from ..image.volume import Volume

HEAD_TISSUES = (
    *("ventricle", "grey matter", "white matter", "fluid"),
    *("bone", "marrow", "soft tissue", "air"),
)
LEVEL_SIGMAS_MM = (7.0, 4.0, 2.0)
_RADIUS_MM = 60.0  # makes the parameters' units comparable
_OVERRELAXATION = 1.4  # the steps fall short, since the atlas explains only part of the image
_DAMPING = 0.01
_MAX_STEP_MM = 14.0


def _list_generators() -> Array:
    """Return a basis (12, 3, 4) of affine displacements: translation, rotation, scale, strain."""
    identity = np.eye(3)
    pairs = [np.outer(identity[i], identity[j]) for i, j in ((0, 1), (0, 2), (1, 2))]
    matrices = [
        *(pair - pair.T for pair in pairs),
        identity,
        *(np.diag(diagonal) for diagonal in ((1, -1, 0), (0.6, 0.6, -1.2))),
        *(pair + pair.T for pair in pairs),
    ]
    generators = np.zeros((12, 3, 4))
    generators[:3, :, 3], generators[3:, :, :3] = identity, np.array(matrices) / _RADIUS_MM
    return generators


_GENERATORS = _list_generators()
RIGID, SIMILARITY, AFFINE = 6, 7, 12  # the number of leading generators


@dataclass(frozen=True, eq=False)
class AtlasLevel:
    """At template `points` (n, 3): smoothed `priors` (n, T) and their `gradients` (n, T, 3)."""

    points: Array
    priors: Array
    gradients: Array

    @cached_property
    def design(self) -> Array:
        """The regressors (n, T + 3): the tissues, and a linear bias field over the head."""
        bias = (1 - self.priors[:, -1:]) * self.points / (4 * _RADIUS_MM)
        return np.hstack([self.priors, bias], dtype=np.float32)

    @cached_property
    def derivatives(self) -> Array:
        """The priors' derivatives (T, n, 12) by the parameters."""
        displacements = self.points @ _GENERATORS[..., :3].mT + _GENERATORS[:, None, :, 3]
        return np.ascontiguousarray(
            (self.gradients @ displacements.transpose(1, 2, 0)).swapaxes(0, 1), np.float32
        )


@dataclass(frozen=True, eq=False)
class HeadAtlas:
    """One of `levels` for each of `LEVEL_SIGMAS_MM`, and the atlas's intracranial volume."""

    levels: tuple[AtlasLevel, ...]
    icv_mm3: float


def sample_level(image: Volume, level: AtlasLevel, affines: Array) -> tuple[Array, Array]:
    """Return the intensities (m, n) of `image` at the points of `level`, and which are in view.

    `affines` (m, 4, 4) map the template to RAS mm.
    """
    points = level.points @ affines[:, :3, :3].mT + affines[:, None, :3, 3]
    return image.sample_linear(points), image.contains_points(points)


def regress_intensities(design: Array, values: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Regress each row of `values` (m, n) on `design` (n, K), with `weights` (m, n).

    Returns the coefficients (m, K), the residuals (m, n) and the explained variance, R² (m,).
    Intensities are on a scale of about 1; a variance far below that counts as unexplained.
    """
    weighted = design.T * weights[:, None]
    normal = weighted @ design + 0.02 * np.eye(design.shape[1])
    coefficients = np.linalg.solve(normal, weighted @ values[..., None])[..., 0].astype(np.float32)
    residuals, counts = values - coefficients @ design.T, weights.sum(axis=1) + 1e-6
    means = (weights * values).sum(axis=1, keepdims=True) / counts[:, None]
    total, unexplained = (
        (weights * x**2).sum(axis=1) / counts for x in (values - means, residuals)
    )
    return coefficients, residuals, (total - unexplained).clip(0) / (total + 1e-4)


def refine_affines(
    image: Volume, level: AtlasLevel, affines: Array, parameter_count: int, step_count: int
) -> tuple[Array, Array]:
    """Improve `affines` (m, 4, 4), from the template to the RAS mm of the smoothed `image`.

    It takes `step_count` steps on `level`, with a `parameter_count` such as `RIGID`.
    Also returns each pose's log-likelihood gain per point (m,), before its last step.
    """
    derivatives = level.derivatives[..., :parameter_count].reshape(len(HEAD_TISSUES), -1)
    for _ in range(step_count):
        values, in_view = sample_level(image, level, affines)
        weights = in_view.astype(np.float32)
        coefficients, residuals, explained = regress_intensities(level.design, values, weights)
        jacobians = (coefficients[:, : len(HEAD_TISSUES)] @ derivatives).reshape(*values.shape, -1)
        weighted = jacobians.mT * weights[:, None]
        hessians = (weighted @ jacobians).astype(float)
        damping = _DAMPING * hessians.trace(axis1=1, axis2=2) / parameter_count + 1e-9
        hessians += damping[:, None, None] * np.eye(parameter_count)
        steps = _OVERRELAXATION * np.linalg.solve(hessians, weighted @ residuals[..., None])[..., 0]
        steps /= (np.linalg.norm(steps, axis=1, keepdims=True) / _MAX_STEP_MM).clip(1)
        increments = np.zeros_like(affines)
        increments[:, :3] = np.tensordot(steps / 2, _GENERATORS[:parameter_count], 1)
        # Cayley's transform keeps a rotation orthogonal.
        affines = affines @ np.linalg.solve(np.eye(4) + increments, np.eye(4) - increments)
    return affines, -np.log1p(-explained) * in_view.mean(axis=1)
