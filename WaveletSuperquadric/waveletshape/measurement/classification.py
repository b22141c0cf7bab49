"""Shape classification with one prior per class (section 5 of the paper)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..data_terms.boundary import Boundary
from ..fitting.boundaries import fit_from_mean
from ..priors.shape_model import StatisticalShapeModel
from ..shape.shape import Shape

_DEGREES_OF_FREEDOM = 4  # of Student's t, since a covariance from a few cases is itself uncertain
_MIN_LOG_VOLUME_STD = 0.25
_MAX_CLASS_DISTANCE = 3.0  # RMS standard deviations, beyond which a shape is rejected


@dataclass(frozen=True)
class Classification:
    """Each class's posterior probability, in descending order, and the shape's distance from it.

    A distance is the RMS over the global parameters, in the class's standard deviations, or that
    of the volume if it is larger: an RMS over so many parameters is insensitive to size alone.
    """

    probabilities: dict[str, float]
    distances: dict[str, float]

    @property
    def best(self) -> str | None:
        """The most probable class, or None if the shape is too far from it."""
        name = next(iter(self.probabilities))
        return name if self.distances[name] <= _MAX_CLASS_DISTANCE else None


def classify_boundary(
    boundary: Boundary,
    classes: Mapping[str, StatisticalShapeModel],
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> Classification:
    """Classify `boundary` among the named `classes`, reporting to `progress`.

    It is fitted from each class's mean and from that mean's mirror image, in any pose.
    """
    layouts = {(model.mean.basis, model.global_levels) for model in classes.values()}
    if len(layouts) != 1:
        raise InputError(
            f"The classes {list(classes)} cannot be compared: "
            "give one or more classes, all trained with the same grid and wavelet."
        )
    log_likelihoods, distances = {}, {}
    for (name, model), class_progress in progress.split_over(classes.items()):
        means = (model.mean, model.mean.mirror())
        fits = [
            fit_from_mean(boundary, mean, any_pose=True, progress=fit_progress)
            for mean, fit_progress in class_progress.split_over(means, name)
        ]
        log_likelihoods[name], distances[name] = _score_fits(fits, model)
    names = sorted(log_likelihoods, key=lambda name: -log_likelihoods[name])
    likelihoods = np.exp([log_likelihoods[name] - log_likelihoods[names[0]] for name in names])
    probabilities = (likelihoods / likelihoods.sum()).tolist()
    return Classification(dict(zip(names, probabilities, strict=True)), distances)


def _score_fits(fits: list[Shape], model: StatisticalShapeModel) -> tuple[float, float]:
    """Return the log likelihood, up to a constant, and the distance of the best of `fits`."""
    precision = model.prior.global_precision
    dimension = len(precision)
    squared_distance = min(_compute_squared_mahalanobis(fit, model) for fit in fits)
    log_kernel = np.log1p(squared_distance / _DEGREES_OF_FREEDOM)
    log_likelihood = (
        np.linalg.slogdet(precision)[1] / 2 - (_DEGREES_OF_FREEDOM + dimension) / 2 * log_kernel
    )
    rms_distance = float(np.sqrt(squared_distance / dimension))
    return log_likelihood, max(rms_distance, _compute_volume_distance(fits[0], model))


def _compute_volume_distance(shape: Shape, model: StatisticalShapeModel) -> float:
    # The first three parameters are the log axes, whose sum is the log volume up to a constant.
    log_volume_std = np.sqrt(abs(model.global_scatter[:3, :3].sum()) / model.count)
    log_ratio = np.log(shape.volume / model.mean.volume)
    return float(abs(log_ratio) / max(log_volume_std, _MIN_LOG_VOLUME_STD))


def _compute_squared_mahalanobis(shape: Shape, model: StatisticalShapeModel) -> float:
    precision = model.prior.global_precision
    delta = (shape.shape_parameters - model.mean.shape_parameters)[: len(precision)]
    return float(delta @ precision @ delta)
