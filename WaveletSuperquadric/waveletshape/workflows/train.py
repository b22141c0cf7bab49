"""Training and cross-validating a model, from labelled scans or a set of accepted cases."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..core import defaults
from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..image.label_maps import list_absent_values
from ..image.volume import Volume
from ..io.atomic import PathLike
from ..io.cases import read_labelled_cases
from ..models.model import Model
from ..shape.grid import Grid
from ..shape.wavelets import WaveletBasis
from ..structures import DEFAULT_STRUCTURE_NAME
from ..training.cases import TrainingCase, extract_training_cases, validate_case_count
from ..training.cross_validation import Validation, cross_validate
from ..training.subregion_names import name_subregions
from ..training.trainer import Trainer
from .case_sets import AcceptedCase, CaseSet
from .head_position import HeadPositionEstimator
from .inputs import ImageLike, LabelsLike, as_label_values, as_labels, as_volume
from .label_notes import report_label_note
from .library import Library

__all__ = [
    "CasesLike",
    "LabelSelection",
    "TrainingSettings",
    "Validation",
    "accept_labels",
    "cross_validate_model",
    "import_cases",
    "train_into_library",
    "train_model",
]

type CasesLike = PathLike | CaseSet | Iterable[tuple[ImageLike, ImageLike]]

_DEFAULT_FOLD_COUNT = 5
_READING_FRACTION = 0.03


@dataclass(frozen=True)
class LabelSelection:
    """`label` marks the structure on `side`, and `mirror_label` the one on the opposite side."""

    label: LabelsLike = None
    side: str | None = None
    mirror_label: LabelsLike = None

    @property
    def values(self) -> list[int] | None:
        return as_label_values(self.label)

    @property
    def mirror_values(self) -> list[int] | None:
        return as_label_values(self.mirror_label)

    @property
    def all_values(self) -> list[int]:
        return [*(self.values or ()), *(self.mirror_values or ())]


@dataclass(frozen=True)
class TrainingSettings:
    """The options of `waveletshape.train`, other than those that select the labels."""

    name: str = DEFAULT_STRUCTURE_NAME
    credit: str = ""
    subregion_names: Sequence[str] | None = None
    grid: tuple[int, int] = defaults.TRAINING_GRID
    wavelet: str = defaults.WAVELET
    effort: float = 1.0
    seed: int = 0

    def create_trainer(self) -> Trainer:
        """Return the trainer with these settings, which validates them."""
        basis = WaveletBasis(Grid(*self.grid), self.wavelet)
        return Trainer(basis, self.name, self.credit, self.effort, self.seed)


_ALL_LABELS = LabelSelection()


def train_model(
    source: CasesLike,
    settings: TrainingSettings,
    selection: LabelSelection = _ALL_LABELS,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> Model:
    """Train on the labels `selection` of `source` with `settings`, reporting to `progress`."""
    trainer = settings.create_trainer()
    estimator = HeadPositionEstimator()
    cases = _read_training_cases(source, selection, progress, estimator)
    subregions = name_subregions(cases, selection.values, settings.subregion_names)
    model = trainer.train_model(
        cases, subregions, progress=progress.select_range(_READING_FRACTION, 1)
    )
    return estimator.attach_position(model)


def cross_validate_model(
    source: CasesLike,
    fold_count: int | None,
    settings: TrainingSettings,
    selection: LabelSelection = _ALL_LABELS,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> Validation:
    """Cross-validate `train_model` of `source`, `settings` and `selection`, with `progress`.

    `fold_count` defaults to five, or to the number of subjects if that is smaller.
    """
    trainer = settings.create_trainer()
    cases = _read_training_cases(source, selection, progress)
    if fold_count is None:
        fold_count = min(len({case.subject_id for case in cases}), _DEFAULT_FOLD_COUNT)
    fold_progress = progress.select_range(_READING_FRACTION, 1)
    return cross_validate(
        cases, fold_count, trainer.train_model, settings.seed, progress=fold_progress
    )


def train_into_library(
    library: Library,
    set_name: str,
    effort: float = 1.0,
    seed: int = 0,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> str:
    """Train on the set `set_name` of `library`, store the model there, and return its name.

    `effort` and `seed` are as in `TrainingSettings`. Reports to `progress`.
    """
    case_set = library.get_case_set(set_name)
    settings = TrainingSettings(case_set.name, effort=effort, seed=seed)
    model = train_model(case_set, settings, progress=progress)
    case_count = model.shapes.count
    suffix = "1 case" if case_count == 1 else f"{case_count} cases"
    return library.store_model(model, f"{case_set.name} ({suffix})")


def accept_labels(
    case_set: CaseSet,
    image: Volume,
    labels: Volume,
    values: Sequence[int] | None,
    side: str | None,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> AcceptedCase:
    """Add the `values` of `labels`, a structure on `side` of `image`, to `case_set`.

    `side` is None or "unpaired" for an unpaired structure. Reports to `progress`.
    """
    side = None if side == "unpaired" else side
    progress = progress.select_range(0, 1, "Adding the case")
    progress.update(0)
    (case,) = extract_training_cases(image, labels, values, side, None)
    report_label_note(case.mask)
    return case_set.add_case(case, image, image.name, progress=progress)


def import_cases(
    case_set: CaseSet,
    source: PathLike,
    selection: LabelSelection,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> list[AcceptedCase]:
    """Add the labels `selection` of the table or directory `source` to `case_set`.

    After an error, or cancellation through `progress`, the cases that were added so far remain.
    """
    accepted, scans = [], _list_scans(source)
    _validate_label_values(scans, selection, progress)
    for scan, scan_progress in progress.split_over(scans):
        scan_progress = scan_progress.select_range(0, 1, scan.name)
        scan_progress.update(0)
        image, cases = scan.read_cases(selection)
        accepted += [
            case_set.add_case(case, image, scan.name, progress=case_progress)
            for case, case_progress in scan_progress.split_over(cases)
        ]
    return accepted


@dataclass(frozen=True)
class _LabelledScan:
    image: ImageLike
    labels: ImageLike
    name: str
    side: str | None = None
    subject_id: str = ""
    series: str = ""

    def read_cases(self, selection: LabelSelection) -> tuple[Volume, list[TrainingCase]]:
        image = as_volume(self.image, f"image {self.name}", self.series)
        labels = as_labels(self.labels, selection.all_values, f"label map {self.name}")
        side = self.side or selection.side
        cases = extract_training_cases(
            image, labels, selection.values, side, selection.mirror_values
        )
        for case in cases:
            report_label_note(case.mask)
        return image, [replace(c, name=self.name, subject_id=self.subject_id) for c in cases]


def _read_training_cases(
    source: CasesLike,
    selection: LabelSelection,
    progress: ProgressReporter,
    estimator: HeadPositionEstimator | None = None,
) -> list[TrainingCase]:
    progress = progress.select_range(0, _READING_FRACTION, "Reading the cases")
    if isinstance(source, str | os.PathLike) and CaseSet(Path(source)).list_cases():
        source = CaseSet(Path(source))
    if isinstance(source, CaseSet):
        if estimator:
            estimator.add_accepted_cases(source.list_cases())
        return source.load_training_cases(progress=progress)
    return list(_iter_training_cases(_list_scans(source), selection, progress, estimator))


def _iter_training_cases(
    scans: Sequence[_LabelledScan],
    selection: LabelSelection,
    progress: ProgressReporter,
    estimator: HeadPositionEstimator | None,
) -> Iterator[TrainingCase]:
    """One scan is in memory at a time; only the region around its label is kept."""
    validate_case_count(len(scans) * (2 if selection.mirror_values else 1))
    _validate_label_values(scans, selection, progress)
    for scan, scan_progress in progress.split_over(scans):
        # Without a stated subject, cases of one image file belong together.
        image_key = str(scan.image) if isinstance(scan.image, Path) else scan.name
        image, cases = replace(scan, subject_id=scan.subject_id or image_key).read_cases(selection)
        if estimator:
            estimator.add_scan(image, cases)
        yield from cases
        scan_progress.update(1)


def _validate_label_values(
    scans: Sequence[_LabelledScan], selection: LabelSelection, progress: ProgressReporter
) -> None:
    """Refuse a label value that no scan has. Usually the first label map has them all."""
    absent_values = selection.all_values
    for scan in scans:
        if not absent_values:
            return
        progress.update(0)
        labels = as_labels(scan.labels, selection.all_values, f"label map {scan.name}")
        absent_values = list_absent_values(labels, absent_values)
        if absent_values == selection.all_values:
            return  # the first scan has none of them, and fails with a more specific error
    if scans and absent_values:
        raise InputError(
            f"No label map has the value {min(absent_values)}: correct the label values."
        )


def _list_scans(source: PathLike | Iterable[tuple[ImageLike, ImageLike]]) -> list[_LabelledScan]:
    if isinstance(source, str | os.PathLike):
        return [
            _LabelledScan(
                Path(str(c.image)), Path(str(c.label)), c.id, c.side, c.subject_id, c.series
            )
            for c in read_labelled_cases(source)
        ]
    pairs = list(source)
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise InputError("Give the cases as a list of pairs: [(image, labels), ...].")
    return [
        _LabelledScan(image, labels, name=str(number), subject_id=str(number))
        for number, (image, labels) in enumerate(pairs, start=1)
    ]
