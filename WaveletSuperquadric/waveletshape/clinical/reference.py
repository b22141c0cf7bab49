"""A normative reference: what it covers, and what it predicts for a subject."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import Array
from ..structures import StructureId
from .regression import Design, Prediction, Regression
from .scan_type import ScanType
from .visit import Subject

_SPACING_TOLERANCE = 1.15
_MIN_CORRECTED_SPACING_RATIO = 0.45  # the models smooth finer scans to their own resolution


@dataclass(frozen=True, eq=False)
class Norm:
    """The regression of K values: `adjusted` for intracranial volume, if possible, and `plain`.

    At the reference's fine resolution they are higher by `biases` (K,), known to `bias_stds` (K,).
    """

    plain: Regression
    adjusted: Regression | None = None
    biases: Array | None = None
    bias_stds: Array | None = None


@dataclass(frozen=True, eq=False)
class StructureNorms:
    """The norms of a structure's log `volume`, and of its `surface`'s distance from the mean's.

    `mean_vertices` (K, 3) are in mm, on `SURFACE_GRID`.
    """

    volume: Norm
    surface: Norm | None = None
    mean_vertices: Array | None = None


@dataclass(frozen=True)
class Coverage:
    """The controls' `count`, and the ranges in which a reference holds.

    `spacing_range_mm` is that of the voxels' longest side. `icv_range_mm3` is None if too few
    controls have an intracranial volume.
    """

    count: int
    age_range: tuple[float, float]
    sexes: tuple[str, ...]
    contrast: str
    spacing_range_mm: tuple[float, float]
    icv_range_mm3: tuple[float, float] | None


@dataclass(frozen=True)
class ResolutionCorrection:
    """The biases were measured at `spacing_mm`, where log intracranial volume has `icv_bias`."""

    spacing_mm: float
    icv_bias: float


@dataclass(frozen=True, eq=False)
class Reference:
    """Norms called `name`, for the results of the model `model_name` with `model_digest`.

    `asymmetries` are by structure name, of right minus left over their mean.
    """

    name: str
    credit: str
    model_name: str
    model_digest: str
    coverage: Coverage
    design: Design = field(repr=False)
    structures: Mapping[StructureId, StructureNorms] = field(repr=False)
    asymmetries: Mapping[str, Norm] = field(repr=False)
    correction: ResolutionCorrection | None = None

    def describe_controls(self, count: int | None = None) -> str:
        """Return one line with the name, ages, scan type and `count` of the controls."""
        coverage = self.coverage
        spacing_text = _format_range(*coverage.spacing_range_mm)
        sex_text = f"{coverage.sexes[0]} " if len(coverage.sexes) == 1 else ""
        return (
            f"{self.name}: {count or coverage.count} {sex_text}controls, "
            f"{_format_range(*coverage.age_range)} years, {coverage.contrast} at {spacing_text} mm"
        )

    def find_gap(self, subject: Subject) -> str:
        """Return why this reference gives `subject` no percentile, or "" if it covers them."""
        coverage, scan_type = self.coverage, subject.scan_type
        age, sex = subject.demographics.age, subject.demographics.sex
        if subject.model_digest != self.model_digest:
            return (
                f"The reference is for another model ({self.model_name} {self.model_digest}): "
                "segment with that, or fit norms to this one's results."
            )
        if age is None or sex is None:
            return f"The {'age' if age is None else 'sex'} is not known: give it."
        if not coverage.age_range[0] <= age <= coverage.age_range[1]:
            return (
                f"The age of {age:.4g} is outside the reference's "
                f"{_format_range(*coverage.age_range)} years."
            )
        if sex not in coverage.sexes:
            return f"The reference has no {sex} controls."
        if scan_type.contrast != coverage.contrast:
            return (
                f"The scan's contrast is {scan_type.contrast}; the reference's {coverage.contrast}."
            )
        low, high = self._get_spacing_limits()
        if not low <= scan_type.spacing_mm[-1] <= high:
            return (
                f"The resolution of {scan_type.voxel_size} mm is outside the reference's: "
                f"the longest side must be {low:.2g} to {high:.2g} mm."
            )
        limits = coverage.icv_range_mm3
        if limits and subject.icv_mm3 and not limits[0] <= subject.icv_mm3 <= limits[1]:
            return (
                f"The intracranial volume of {subject.icv_mm3 / 1000:.0f} mL is outside the "
                f"reference's {limits[0] / 1000:.0f} to {limits[1] / 1000:.0f} mL."
            )
        return ""

    def select_regression(self, norm: Norm, subject: Subject) -> Regression:
        """Return the regression of `norm` that applies to `subject`."""
        return norm.adjusted if norm.adjusted and subject.icv_mm3 else norm.plain

    def predict_values(self, norm: Norm, subject: Subject) -> Prediction:
        """Return the distribution under `norm` of controls like `subject`, who is covered."""
        age, sex = subject.demographics.age, subject.demographics.sex
        assert age is not None
        assert sex is not None
        weight, icv_mm3 = self.compute_bias_weight(subject.scan_type), None
        if (regression := self.select_regression(norm, subject)) is norm.adjusted:
            icv_bias = self.correction.icv_bias if self.correction else 0
            icv_mm3 = (subject.icv_mm3 or 0) * math.exp(-weight * icv_bias)
        prediction = regression.predict_values(self.design.build_terms(age, sex, icv_mm3))
        if norm.biases is None or norm.bias_stds is None:
            return prediction
        return Prediction(
            prediction.centres + weight * norm.biases,
            np.hypot(prediction.scales, weight * norm.bias_stds),
            prediction.degrees_of_freedom,
        )

    def compute_bias_weight(self, scan_type: ScanType) -> float:
        """Return where `scan_type` lies from the controls' resolution (0) to the fine one (1)."""
        if not self.correction:
            return 0.0
        spacings_mm = self.correction.spacing_mm, self.coverage.spacing_range_mm[0]
        return float(np.interp(scan_type.mean_spacing_mm, spacings_mm, (1, 0)))

    def _get_spacing_limits(self) -> tuple[float, float]:
        low, high = self.coverage.spacing_range_mm
        if self.correction:
            low = _MIN_CORRECTED_SPACING_RATIO * self.correction.spacing_mm
        else:
            low /= _SPACING_TOLERANCE
        return low, high * _SPACING_TOLERANCE


def _format_range(low: float, high: float) -> str:
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"
