"""Training models, and measuring their accuracy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..core import defaults
from ..core.blas import limit_blas_threads
from ..core.progress import ProgressCallback, ProgressReporter
from ..models.model import Model
from ..shape.shape import Shape
from ..structures import DEFAULT_STRUCTURE_NAME
from ..workflows.inputs import ImageLike, LabelsLike

if TYPE_CHECKING:
    from ..measurement.metrics import Agreement
    from ..workflows.train import CasesLike, Validation


@limit_blas_threads()
def train(
    cases: CasesLike,
    *,
    label: LabelsLike = None,
    side: str | None = None,
    mirror_label: LabelsLike = None,
    parts: Sequence[str] | None = None,
    name: str = DEFAULT_STRUCTURE_NAME,
    credit: str = "",
    grid: tuple[int, int] = defaults.TRAINING_GRID,
    wavelet: str = defaults.WAVELET,
    effort: float = 1.0,
    seed: int = 0,
    progress: ProgressCallback | None = None,
) -> Model:
    """Train a model on `cases`: a table, a directory, accepted cases, or (image, label) pairs.

    `label` lists the values that make the structure (default: all but 0), and `parts` names them.
    `side` says that it is paired and which side they show, and `mirror_label` adds each scan's
    opposite side as a case. The model keeps `name` and `credit`. `grid` (rows, columns) and
    `wavelet` define its basis. `effort` multiplies the number of training steps, and `seed` fixes
    the random numbers. Reports to `progress`.
    """
    from ..workflows.train import LabelSelection, TrainingSettings, train_model

    settings = TrainingSettings(name, credit, parts, grid, wavelet, effort, seed)
    selection = LabelSelection(label, side, mirror_label)
    return train_model(cases, settings, selection, progress=ProgressReporter(progress))


@limit_blas_threads()
def cross_validate(
    cases: CasesLike,
    folds: int = 5,
    *,
    label: LabelsLike = None,
    side: str | None = None,
    mirror_label: LabelsLike = None,
    grid: tuple[int, int] = defaults.TRAINING_GRID,
    wavelet: str = defaults.WAVELET,
    effort: float = 1.0,
    seed: int = 0,
    progress: ProgressCallback | None = None,
) -> Validation:
    """Estimate the Dice of `train` on `cases` in so many `folds`, split by subject.

    `label`, `side`, `mirror_label`, `grid`, `wavelet`, `effort`, `seed`, `progress`: as there.
    """
    from ..workflows.train import LabelSelection, TrainingSettings, cross_validate_model

    settings = TrainingSettings(grid=grid, wavelet=wavelet, effort=effort, seed=seed)
    selection, reporter = LabelSelection(label, side, mirror_label), ProgressReporter(progress)
    return cross_validate_model(cases, folds, settings, selection, progress=reporter)


def evaluate(
    result: Shape | ImageLike, reference: ImageLike, *, label: LabelsLike = None
) -> Agreement:
    """Compare `result`, a shape or a whole label map, with the values `label` of `reference`."""
    from ..workflows.evaluate import evaluate_result

    return evaluate_result(result, reference, label)
