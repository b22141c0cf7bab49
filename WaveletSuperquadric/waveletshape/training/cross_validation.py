"""Cross-validation: the accuracy on held-out training cases, and the outliers among them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..measurement.metrics import NO_OVERLAP, Agreement, compute_metrics
from ..models.model import Model
from ..segmentation.quality import QcStatus
from ..segmentation.search import segment_volume
from ..structures import Side
from .cases import TrainingCase

# An outlier's Dice is below the median by this many robust SDs, and by at least this gap.
_OUTLIER_Z_SCORE, _MIN_OUTLIER_DICE_GAP = 3.5, 0.07
_MAD_TO_STD = 1.483
_MIN_WRONG_SIDE_DICE_GAP = 0.05


class TrainFunction(Protocol):
    """Trains a model of one structure on `cases`, and reports to `progress`."""

    def __call__(self, cases: list[TrainingCase], /, *, progress: ProgressReporter) -> Model: ...


@dataclass(frozen=True)
class CaseScore:
    """A case's result under a model that was trained without its subject.

    `doubt` is the reason why the case is an outlier, or empty.
    """

    name: str
    side: Side
    subject_id: str
    fold: int
    agreement: Agreement
    verdict: QcStatus
    doubt: str = ""


@dataclass(frozen=True)
class Validation:
    """The `scores` of a cross-validation, in the order of the cases."""

    scores: tuple[CaseScore, ...]

    @property
    def dice(self) -> float:
        """The mean Dice over all cases."""
        return float(np.mean([score.agreement.dice for score in self.scores]))

    @property
    def suspects(self) -> list[CaseScore]:
        """The outliers, which may be mislabelled, from the lowest Dice upwards."""
        outliers = [score for score in self.scores if score.doubt]
        return sorted(outliers, key=lambda score: score.agreement.dice)


def assign_folds(cases: Sequence[TrainingCase], fold_count: int, seed: int) -> list[int]:
    """Assign each of `cases` a fold from 1 to `fold_count`, at random by `seed`.

    All cases of a subject get the same fold.
    """
    subject_ids = list(dict.fromkeys(case.subject_id for case in cases))
    subject_count = len(subject_ids)
    if subject_count < 2:
        raise InputError(
            f"Cross-validation needs at least two subjects, but has {subject_count}: "
            "add cases of other subjects."
        )
    if not 2 <= fold_count <= subject_count:
        raise InputError(
            f"{subject_count} subjects cannot be split into {fold_count} folds: "
            f"choose from 2 to {subject_count}."
        )
    folds = np.random.default_rng(seed).permutation(subject_count) % fold_count + 1
    fold_by_subject = dict(zip(subject_ids, folds.tolist(), strict=True))
    return [fold_by_subject[case.subject_id] for case in cases]


def cross_validate(
    cases: Sequence[TrainingCase],
    fold_count: int,
    train_model: TrainFunction,
    seed: int = 0,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> Validation:
    """Split `cases` into `fold_count` folds by `seed`, and score each fold, with `progress`.

    `train_model` is called on the other folds. A held-out case is segmented from its label's
    centroid.
    """
    folds, scores = assign_folds(cases, fold_count, seed), {}
    for fold in range(1, fold_count + 1):
        fold_progress = progress.select_range(
            (fold - 1) / fold_count, fold / fold_count, f"Fold {fold} of {fold_count}"
        )
        training_cases = [case for index, case in enumerate(cases) if folds[index] != fold]
        model = train_model(training_cases, progress=fold_progress.select_range(0, 0.9))
        held_out = [index for index in range(len(cases)) if folds[index] == fold]
        for index, case_progress in fold_progress.select_range(0.9, 1).split_over(held_out):
            scores[index] = _score_case(cases[index], model, fold, case_progress)
    return Validation(_mark_outliers([scores[index] for index in sorted(scores)]))


def _score_case(
    case: TrainingCase, model: Model, fold: int, progress: ProgressReporter
) -> CaseScore:
    """Segment `case` as each side of `model`, so that a wrongly declared side is detected."""
    seed_point = case.mask.to_world(np.argwhere(case.mask.voxels).mean(axis=0))
    metrics, qc_statuses = {}, {}
    for side, side_progress in progress.split_over(model.get_structure().sides):
        finding = segment_volume(case.crop, model, seed_point, side, progress=side_progress)[side]
        metrics[side] = compute_metrics(finding.shape, case.mask) if finding.shape else NO_OVERLAP
        qc_statuses[side] = finding.verdict
    score = CaseScore(
        case.name, case.side, case.subject_id, fold, metrics[case.side], qc_statuses[case.side]
    )
    for side, side_metrics in metrics.items():
        if side_metrics.dice > score.agreement.dice + _MIN_WRONG_SIDE_DICE_GAP:
            reason = (
                f"It fits the {side} side better (Dice {side_metrics.dice:.2f}): check its side."
            )
            return replace(score, doubt=reason)
    return score


def _mark_outliers(scores: Sequence[CaseScore]) -> tuple[CaseScore, ...]:
    """Give a reason to each of `scores` whose Dice is far below the median."""
    dice_values = np.array([score.agreement.dice for score in scores])
    median = np.median(dice_values)
    robust_std = _MAD_TO_STD * np.median(np.abs(dice_values - median))
    threshold = median - max(_OUTLIER_Z_SCORE * robust_std, _MIN_OUTLIER_DICE_GAP)
    return tuple(
        replace(score, doubt=f"Dice {dice:.2f}, where {median:.2f} is typical: check its label.")
        if dice < threshold and not score.doubt
        else score
        for score, dice in zip(scores, dice_values, strict=True)
    )
