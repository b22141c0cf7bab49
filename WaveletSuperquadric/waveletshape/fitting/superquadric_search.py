"""The search for the superquadric that initialises a point cloud's fit.

Many frames describe nearly the same superquadric, and they are separate local minima. So a batch
of candidates is refined at once, then the best one's equivalent frames, and so on. That needs
hundreds of cheap steps, which the implicit equation allows and a mesh does not.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, compute_norms
from ..data_terms.mixture import OutlierMixture
from ..shape.superquadric import EXPONENT_RANGE

# Subsample sizes for all candidates, for the best one or two, and for the result.
_COARSE_POINT_COUNT, _MEDIUM_POINT_COUNT, _FINE_POINT_COUNT = 160, 480, 1200
_MAX_ROUND_COUNT = 3
_EXACT_NOISE_STD = 1e-3  # relative to the cloud's size; a fit with less noise is exact
_LOG_AXIS_RANGE = np.log([0.02, 6])
_AREA_PENALTY = 0.25  # closes the unobserved side of a partial view
_ROTATION_45_DEGREES = np.array([[1, -1, 0], [1, 1, 0], [0, 0, np.sqrt(2)]]) / np.sqrt(2)
_UNKNOWN_COUNT = 11  # translation (3), rotation (3), log semi-axes (3) and exponents (2)

type _Hypothesis = tuple[Array, Array, list[float]]  # centre, frame and parameters


class Candidates(NamedTuple):
    """S superquadrics, with their noise `mixture` (S, 1) and their `costs` (S,).

    `centres` (S, 3) and `frames` (S, 3, 3) are the poses. `parameters` (S, 5) are three log
    semi-axes and two exponents.
    """

    centres: Array
    frames: Array
    parameters: Array
    mixture: OutlierMixture
    costs: Array

    @property
    def is_exact(self) -> bool:
        """Whether the first candidate's residual is so small that no other can improve on it."""
        return bool(self.mixture.noise_std[0, 0] < _EXACT_NOISE_STD)

    def select_best(self, count: int = 1) -> Candidates:
        """Return the `count` candidates of lowest cost, in ascending order."""
        indices = np.argsort(self.costs, kind="stable")[:count]
        mixture = OutlierMixture(*(field[indices] for field in self.mixture))
        centres, frames, parameters = (field[indices] for field in self[:3])
        return Candidates(centres, frames, parameters, mixture, self.costs[indices])


def search_superquadric(points: Array, outlier_volume: float) -> Candidates:
    """Return the best candidate for shuffled `points` (P, 3) of about unit size around the origin.

    Outliers are modelled as uniform in a region of `outlier_volume`.
    """
    coarse_points, medium_points, fine_points = (
        points[:count].T for count in (_COARSE_POINT_COUNT, _MEDIUM_POINT_COUNT, _FINE_POINT_COUNT)
    )
    candidates = _build_initial_candidates(points[:_FINE_POINT_COUNT])
    candidates = _refine_candidates(candidates, coarse_points, outlier_volume, 12)
    best = _refine_candidates(candidates.select_best(), medium_points, outlier_volume, 5)
    for _ in range(_MAX_ROUND_COUNT):
        if best.is_exact:
            break
        candidates = _build_equivalent_candidates(best)
        candidates = _refine_candidates(candidates, coarse_points, outlier_volume, 9)
        candidates = _refine_candidates(candidates.select_best(2), medium_points, outlier_volume, 5)
        alternative = candidates.select_best()
        cost_reduction = best.costs[0] - alternative.costs[0]
        if cost_reduction > 0:
            best = alternative
        if cost_reduction < 0.01:
            break
    # Where the points cover both ends of an axis, the area penalty would only bias a noisy fit.
    local_points = best.frames[0].T @ (fine_points - best.centres[0, :, None])
    trim_count = fine_points.shape[1] // 100
    low, high = np.sort(local_points, axis=1)[:, [trim_count, -1 - trim_count]].T
    is_unobserved = np.minimum(-low, high) < 0.5 * np.exp(best.parameters[0, :3])
    area_penalty = 2 * _AREA_PENALTY * is_unobserved
    return _refine_candidates(best, fine_points, outlier_volume, 8, area_penalty)


def _build_initial_candidates(points: Array) -> Candidates:
    """Return a box-like and a pointed shape for each principal axis as the polar axis."""
    central_points = points[compute_norms(points) < 1.6]
    centre = central_points.mean(axis=0)
    frame = np.linalg.eigh(np.cov(central_points.T))[1]
    frame[:, 0] *= np.sign(np.linalg.det(frame))
    log_axes = np.log(1.9 * np.median(np.abs((central_points - centre) @ frame), axis=0) + 0.02)
    hypotheses = [
        (centre, np.roll(frame, shift, axis=1), [*np.roll(log_axes, shift), exponent, exponent])
        for shift in range(3)
        for exponent in (0.5, 1.3)
    ]
    return _stack_hypotheses(hypotheses, OutlierMixture(np.array(0.15), np.array(0.1)))


def _build_equivalent_candidates(best: Candidates) -> Candidates:
    """Return approximations of `best` with each polar axis, and with the dual cross-sections."""
    centre, frame = best.centres[0], best.frames[0]
    log_axes, (e1, e2) = best.parameters[0, :3], best.parameters[0, 3:]
    hypotheses: list[_Hypothesis] = []
    for shift in range(3):
        rolled_frame, rolled_axes = np.roll(frame, shift, axis=1), np.roll(log_axes, shift)
        polar_exponent, section_exponent = (e2, e1) if shift else (e1, e2)
        dual_frame, dual_axes = _compute_dual_section(rolled_frame, rolled_axes, section_exponent)
        hypotheses += [
            (centre, rolled_frame, [*rolled_axes, polar_exponent, section_exponent]),
            (centre, rolled_frame, [*rolled_axes, e1 if shift else e2, e1]),
            (centre, dual_frame, [*dual_axes, polar_exponent, 2 - section_exponent]),
        ]
        if shift:
            dual_frame, dual_axes = (
                np.roll(array, shift, axis=-1)
                for array in _compute_dual_section(frame, log_axes, e2)
            )
            hypotheses.append((centre, dual_frame, [*dual_axes, 2 - e2, e1]))
    noise_std, outlier_fraction = (field[0, 0] for field in best.mixture)
    mixture = OutlierMixture(np.clip(2 * noise_std, 0.08, 0.12), np.minimum(outlier_fraction, 0.3))
    return _stack_hypotheses(hypotheses, mixture)


def _compute_dual_section(frame: Array, log_axes: Array, exponent: float) -> tuple[Array, Array]:
    """Return the frame and log semi-axes of the dual of a cross-section with `exponent`.

    The dual is rotated by 45 degrees about the polar axis, and has the exponent 2 - `exponent`.
    """
    log_diagonal = log_axes[:2].mean() + np.log(2) * (1 - exponent) / 2
    return frame @ _ROTATION_45_DEGREES, np.array([log_diagonal, log_diagonal, log_axes[2]])


def _stack_hypotheses(hypotheses: list[_Hypothesis], mixture: OutlierMixture) -> Candidates:
    centres, frames, parameters = map(np.array, zip(*hypotheses, strict=True))
    mixture = OutlierMixture(*(np.full((len(hypotheses), 1), field) for field in mixture))
    costs = np.zeros(len(hypotheses))
    return Candidates(centres, frames, _clip_parameters(parameters), mixture, costs)


def _refine_candidates(
    candidates: Candidates,
    points: Array,
    outlier_volume: float,
    step_count: int,
    area_penalty: Array | float = _AREA_PENALTY,
) -> Candidates:
    """Run `step_count` reweighted Gauss-Newton steps on all `candidates`, for `points` (3, P)."""
    centres, frames, parameters, mixture, _ = candidates
    diagonal = np.arange(_UNKNOWN_COUNT)
    for step_index in range(step_count + 1):
        local_points = frames.swapaxes(1, 2) @ (points - centres[..., None])
        distances, jacobian = _compute_signed_distances(local_points, parameters)
        outlier_range = outlier_volume / _estimate_areas(parameters)[:, None]
        for _ in range(2):
            weights, _ = mixture.compute_responsibilities(distances, outlier_range)
            mixture = OutlierMixture.from_responsibilities(
                distances, weights, _EXACT_NOISE_STD / 10
            )
        weights, costs = mixture.compute_responsibilities(distances, outlier_range)
        if step_index == step_count:
            break
        weighted_jacobian = jacobian * weights[:, None]
        matrix = weighted_jacobian @ jacobian.swapaxes(1, 2)
        forces = -(weighted_jacobian @ distances[..., None])[..., 0]
        forces[:, 6:9] -= area_penalty * weights.sum(axis=1, keepdims=True) * mixture.noise_std**2
        is_at_bound = (parameters[:, 3:] - EXPONENT_RANGE[0] < 1e-9) & (forces[:, 9:] < 0)
        is_at_bound |= (EXPONENT_RANGE[1] - parameters[:, 3:] < 1e-9) & (forces[:, 9:] > 0)
        matrix[:, diagonal, diagonal] += points.shape[1] * (1e-9 + 0.3 * mixture.noise_std**2)
        matrix[:, diagonal[9:], diagonal[9:]] += 1e9 * is_at_bound
        step = np.linalg.solve(matrix, forces[..., None])[..., 0]
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / 0.5, 1)
        centres = centres + (frames @ step[:, :3, None])[..., 0]
        frames = frames @ _compute_cayley_rotations(step[:, 3:6])
        parameters = _clip_parameters(parameters + step[:, 6:])
    return Candidates(centres, frames, parameters, mixture, costs)


def _compute_signed_distances(local_points: Array, parameters: Array) -> tuple[Array, Array]:
    """Return the signed distances (S, P) of `local_points` (S, 3, P), and the Jacobian (S, 11, P).

    The implicit function F of eq. 3 is the ratio of a point's radius to the surface's radius in
    the same direction. To first order, the distance is then (F - 1) / |grad F|.
    """
    e1, e2 = parameters[:, 3, None], parameters[:, 4, None]
    magnitudes = np.abs(local_points) + 1e-9
    log_ratios = np.log(magnitudes) - parameters[:, :3, None]
    log_xy, x_weight, e2_derivative = _compute_log_norm(log_ratios[:, 0], log_ratios[:, 1], e2)
    log_f, xy_weight, e1_derivative = _compute_log_norm(log_xy, log_ratios[:, 2], e1)
    axis_weights = np.stack(
        [xy_weight * x_weight, xy_weight * (1 - x_weight), 1 - xy_weight], axis=1
    )
    gradients = np.copysign(axis_weights / magnitudes, local_points)  # of log F
    scale = 1 / np.sqrt((gradients**2).sum(axis=1))
    jacobian = np.empty((len(local_points), _UNKNOWN_COUNT, local_points.shape[2]))
    jacobian[:, :3], jacobian[:, 6:9] = -gradients, -axis_weights
    for x, y, z in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        jacobian[:, 3 + x] = (
            gradients[:, y] * local_points[:, z] - gradients[:, z] * local_points[:, y]
        )
    jacobian[:, 9], jacobian[:, 10] = e1_derivative, xy_weight * e2_derivative
    inverse_f = np.exp(-log_f)
    # The Jacobian is evaluated where the ray meets the surface, which bounds far points' leverage.
    return (1 - inverse_f) * scale, jacobian * (inverse_f * scale)[:, None]


def _compute_log_norm(log_a: Array, log_b: Array, exponent: Array) -> tuple[Array, Array, Array]:
    """Return log (a^(2/e) + b^(2/e))^(e/2), and its derivatives by `log_a` and `exponent` e."""
    log_ratio = (log_a - log_b) * (2 / exponent)
    smaller_term = np.exp(-np.abs(log_ratio))  # relative to the larger term
    log_sum, larger_weight = np.log1p(smaller_term), 1 / (1 + smaller_term)
    a_weight = np.where(log_ratio > 0, larger_weight, 1 - larger_weight)
    exponent_derivative = (log_sum + np.abs(log_ratio) * (1 - larger_weight)) / 2
    return np.maximum(log_a, log_b) + log_sum * (exponent / 2), a_weight, exponent_derivative


def _estimate_areas(parameters: Array) -> Array:
    """Approximate the areas (S,): an ellipsoid's, larger for box-like and smaller for pointed."""
    log_axes = parameters[:, :3]
    axis_products = np.exp(1.6 * (log_axes.sum(axis=1, keepdims=True) - log_axes))
    ellipsoid_areas = 4 * np.pi * axis_products.mean(axis=1) ** 0.625
    return ellipsoid_areas * np.exp(0.6 - 0.37 * parameters[:, 3] - 0.23 * parameters[:, 4])


def _clip_parameters(parameters: Array) -> Array:
    return np.hstack(
        [parameters[:, :3].clip(*_LOG_AXIS_RANGE), parameters[:, 3:].clip(*EXPONENT_RANGE)]
    )


def _compute_cayley_rotations(rotation_vectors: Array) -> Array:
    """Return the Cayley transforms (S, 3, 3), which approximate small `rotation_vectors` (S, 3)."""
    skew = np.zeros((len(rotation_vectors), 3, 3))
    skew[:, [2, 0, 1], [1, 2, 0]] = rotation_vectors
    skew -= skew.swapaxes(1, 2).copy()
    scale = 4 / (4 + (rotation_vectors**2).sum(axis=1))[:, None, None]
    return np.eye(3) + scale * (skew + skew @ skew / 2)
