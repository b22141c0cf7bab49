"""Deformable superquadrics in a wavelet basis: segment, train and fit.

Names are imported on first use, so importing the package costs nothing at Slicer's start.
"""

from typing import TYPE_CHECKING

from .core.errors import InputError, OutputError, WaveletShapeError
from .core.lazy_imports import create_lazy_accessors

if TYPE_CHECKING:
    from .api import (
        accept,
        classify,
        compare,
        compute_percentiles,
        correct,
        cross_validate,
        degree,
        evaluate,
        explore,
        export,
        fit,
        fit_contours,
        fit_norms,
        fit_together,
        labels,
        load_model,
        load_shape,
        load_visit,
        measure_change,
        measure_cohort_change,
        measure_signal,
        posterior,
        sample_head,
        save,
        segment,
        segment_cohort,
        segment_visit,
        track,
        train,
        write_report,
    )

__version__ = "0.4.0"
__all__ = [
    "InputError",
    "OutputError",
    "WaveletShapeError",
    "accept",
    "classify",
    "compare",
    "compute_percentiles",
    "correct",
    "cross_validate",
    "degree",
    "evaluate",
    "explore",
    "export",
    "fit",
    "fit_contours",
    "fit_norms",
    "fit_together",
    "labels",
    "load_model",
    "load_shape",
    "load_visit",
    "measure_change",
    "measure_cohort_change",
    "measure_signal",
    "posterior",
    "sample_head",
    "save",
    "segment",
    "segment_cohort",
    "segment_visit",
    "track",
    "train",
    "write_report",
]
__getattr__, __dir__ = create_lazy_accessors(__name__, __all__)
