"""The public calls. Each converts its arguments and calls a workflow.

An image is a path, a SimpleITK or nibabel image, or an (array, affine) pair. Arrays are indexed
[i, j, k], and an affine takes those to RAS millimetres. `progress`, where a call takes it,
is called with a `Progress(fraction, message, shape)`, and cancels the call by raising.

Fitting and training need SciPy, which takes longer to import than a head takes to segment, so each
call imports such a workflow itself.
"""

from ..core.arrays import raise_mmap_threshold
from .cohorts import accept, compare, segment_cohort
from .files import load_model, load_shape, sample_head, save
from .fitting import fit, fit_contours, fit_together, labels, posterior
from .patients import (
    compute_percentiles,
    fit_norms,
    load_visit,
    measure_change,
    measure_cohort_change,
    measure_signal,
    segment_visit,
    write_report,
)
from .segmentation import correct, segment, track
from .shapes import classify, degree, explore
from .studies import export
from .training import cross_validate, evaluate, train

__all__ = [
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

raise_mmap_threshold()
