"""A study in words: its question, its figures' notes and its methods, from what was really run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import scipy

from .. import __version__
from ..statistics.analysis import GroupAnalysis
from ..statistics.strata import Scheme, Stratum
from ..statistics.study import Study
from ..statistics.tfce import EXTENT_POWER, HEIGHT_POWER, THRESHOLD_STEP

CITATIONS = (
    "B. C. Vemuri and A. Radisavljevic, From Global to Local, a Continuum of Shape Models with "
    "Fractal Priors. Departments of Computer & Information Sciences and of Electrical Engineering, "
    "University of Florida.",
    "A. Bhalerao and R. Wilson, Local Shape Modelling Using Warplets. Department of Computer "
    "Science, University of Warwick.",
)
_RESAMPLING_TEXTS: dict[Scheme, str] = {
    "between subjects": "Freedman-Lane permutations of the residuals between subjects",
    "within subjects": "reversals of the signs of whole subjects' within-subject residuals",
    "single case": "random rotations of the residuals, which assumes normal distributions",
}


def join_names(names: Iterable[str]) -> str:
    """Return the distinct `names` as in "a, b and c"."""
    *others, last = dict.fromkeys(names)
    return f"{', '.join(others)} and {last}" if others else last


def format_unit(unit: str) -> str:
    """Return `unit` with superscripts."""
    return unit.replace("mm3", "mm³").replace("mm2", "mm²")


def describe_question(study: Study) -> str:
    """Return a title that differs between the questions that can be asked of one cohort."""
    options, analyses = study.question.options, list(study.sides.values())
    if options.patient:
        text = f"{options.patient} against {options.against or options.reference or 'controls'}"
    else:
        text = ", ".join(" by ".join(term) for term in options.tested_terms) or "mean shape"
        text += f" against {options.reference}" if options.reference else ""
    if options.covariates:
        text += f" adjusted for {', '.join(' by '.join(term) for term in options.adjusted_terms)}"
    structures = study.structures
    names = f"{len(structures)} structures" if len(structures) > 3 else join_names(structures)
    if names := analyses[0].name if len(analyses) == 1 else names:
        text += f" in {names}"
    return text if options.keep_size else f"{text} without size"


def describe_sample(strata: Sequence[Stratum]) -> str:
    """Return the subjects' number and the covariates of `strata`, which test one effect."""
    counts, design = sorted({stratum.subject_count for stratum in strata}), strata[0].design
    if design.is_single_case:
        counts = [count - 1 for count in counts]
    text = f"n = {counts[0]}" + (f" to {counts[-1]}" if len(counts) > 1 else "")
    text += " controls" if design.is_single_case else ""
    text += f" subjects, tested {strata[0].scheme}" if design.has_repeated_visits else ""
    terms = [item.term for item in design.regressors[1:] if item.term != strata[0].regressor.term]
    names = [" × ".join(term) for term in terms]  # noqa: RUF001
    return f"{text}; adjusted for {join_names(names)}" if names else f"{text}; no covariates"


def describe_methods(study: Study) -> str:
    """Return the methods paragraph of `study`. Its references [1] and [2] are `CITATIONS`."""
    analyses = list(study.sides.values())
    sentences = [*_describe_shapes(study, analyses)]
    if strata := [stratum for analysis in analyses for stratum in analysis.strata]:
        sentences += [*_describe_model(strata), *_describe_inference(study, strata)]
    sentences.append(
        f"The analysis used WaveletShape {__version__}, which implements [1] and, for contours, "
        f"[2], with NumPy {np.__version__} and SciPy {scipy.__version__}."
    )
    return " ".join(sentences)


def _describe_shapes(study: Study, analyses: Sequence[GroupAnalysis]) -> Iterable[str]:
    provenance, options = study.provenance, study.question.options
    surface = "a deformable superquadric in a wavelet basis [1]"
    if provenance.versions:
        models = join_names(provenance.models or ["Slicer's panel"])
        yield (
            f"WaveletShape {join_names(provenance.versions)}, with {models}, segmented the "
            f"{join_names(study.structures)}. Each surface is {surface}."
        )
        yield (
            "Results that failed, that a reviewer rejected, or that automatic quality control "
            "marked for review and nobody accepted or corrected were left out."
        )
        if provenance.accepted_count or provenance.corrected_count:
            yield (
                f"Of the analysed results, {provenance.accepted_count} had been accepted and "
                f"{provenance.corrected_count} corrected manually."
            )
        if provenance.fitted_count:
            yield f"{provenance.fitted_count} surfaces were fitted again from the mean shape."
    else:
        yield f"Each label or mesh was fitted, from the cohort's mean shape, with {surface}."
    vertex_counts = join_names(f"{item.population.points.shape[1]:,}" for item in analyses)
    size = "size was kept" if options.keep_size else "all were scaled to the mean volume"
    yield (
        f"The surfaces of {len(study.ids)} cases, with {vertex_counts} corresponding vertices, "
        f"were aligned by area-weighted generalised Procrustes analysis; {size}."
    )
    yield "Shape was measured at each vertex as the displacement along the mean's outward normal."


def _describe_model(strata: Sequence[Stratum]) -> Iterable[str]:
    design = strata[0].design
    terms = [" × ".join(item.term) or "patient" for item in design.regressors[1:]]  # noqa: RUF001
    yield (
        f"Volumes and displacements got the same general linear model, with {join_names(terms)}, "
        "and two-sided tests."
    )
    if any(len(item.term) > 1 for item in design.regressors):
        yield "Variables were centred, so a main effect is the average over the sample."
    if design.is_single_case:
        yield "The patient was a group of one, which gives Crawford and Howell's t test."
    for scheme, text in (
        ("between subjects", "on the mean of each subject's visits"),
        ("within subjects", "with an intercept for each subject"),
    ):
        names = [" × ".join(s.regressor.term) for s in strata if s.scheme == scheme]  # noqa: RUF001
        if names and design.has_repeated_visits:
            yield f"The effect of {join_names(names)} was tested {scheme}, {text}."
    if any(stratum.is_clustered for stratum in strata):
        yield "Within-subject standard errors were cluster-robust by subject."


def _describe_inference(study: Study, strata: Sequence[Stratum]) -> Iterable[str]:
    options = study.question.options
    locations = {effect.location for effect in study.volumes}
    yield (
        f"For each effect, the p values of {len(locations)} "
        f"volume{'s' * (len(locations) > 1)} were corrected by Holm's method; confidence "
        "intervals are 95% and uncorrected."
    )
    statistic = "the maximum |t|"
    if options.tfce:
        statistic = (
            f"the maximum of threshold-free cluster enhancement (TFCE; E = {EXTENT_POWER}, "
            f"H = {HEIGHT_POWER}, steps of {THRESHOLD_STEP} in t)"
        )
    schemes = " or ".join(dict.fromkeys(_RESAMPLING_TEXTS[stratum.scheme] for stratum in strata))
    yield (
        f"The family-wise error rate over each surface was controlled at 5% by {statistic}, under "
        f"{options.permutations:,} {schemes} (seed {options.seed})."
    )
    if any(stratum.family_size > 1 for stratum in strata):
        yield "Several groups against one reference were corrected by Bonferroni's method."
    if len(study.maps) > max(stratum.family_size for stratum in strata):
        yield "Maps were not corrected over structures, sides or effects."
