"""Fitting a reference to controls, and measuring its bias at a finer resolution."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..segmentation.result import compute_asymmetries
from ..structures import StructureId
from .reference import Coverage, Norm, Reference, ResolutionCorrection, StructureNorms
from .regression import Design, Regression
from .surface_samples import compute_mean_surface, measure_distances
from .visit import Subject

MIN_CONTROL_COUNT = 10
MIN_SEX_COUNT = 3  # with fewer, the coefficient would be one subject's data
_MIN_ADJUSTED_FRACTION = 0.5
_ICV_RANGE_STDS = 4
_ICV_ROUNDING_MM3 = 10_000
_MAX_CONDITION_NUMBER = 1e6


@dataclass(frozen=True, eq=False)
class Control:
    """A healthy `subject`'s `volumes_mm3`, and `surfaces` as `sample_surface` gives them."""

    subject: Subject
    volumes_mm3: Mapping[StructureId, float]
    surfaces: Mapping[StructureId, Array] = field(default_factory=dict)


def fit_reference(controls: Sequence[Control], name: str, credit: str, model: str) -> Reference:
    """Fit the reference `name`, with its `credit`, to `controls` of the model called `model`.

    They have an age and a sex, and share a model and a contrast.
    """
    ages = [control.subject.demographics.age or 0 for control in controls]
    sexes = [control.subject.demographics.sex or "" for control in controls]
    design = Design.from_controls(ages, sexes) if controls else Design(0, (), False)
    structures, asymmetries = {}, {}
    for key in dict.fromkeys(key for control in controls for key in control.volumes_mm3):
        if volume := _fit_norm(design, [(c, _measure_volume(c, key)) for c in controls]):
            structures[key] = _add_surface(StructureNorms(volume), design, controls, key)
    if not structures:
        raise InputError(
            f"A reference needs {MIN_CONTROL_COUNT} usable controls of different ages; "
            f"got {len(controls)}, of {len(set(ages))} ages."
        )
    for structure_name in dict.fromkeys(key.name for key in structures):
        samples = [(c, _measure_asymmetry(c, structure_name)) for c in controls]
        if norm := _fit_norm(design, samples):
            asymmetries[structure_name] = norm
    spacings_mm = [control.subject.scan_type.spacing_mm[-1] for control in controls]
    coverage = Coverage(
        len(controls),
        (math.floor(min(ages)), math.floor(max(ages)) + 1),
        tuple(sorted(set(sexes))),
        controls[0].subject.scan_type.contrast,
        (min(spacings_mm), max(spacings_mm)),
        _compute_icv_range(controls)
        if any(n.volume.adjusted for n in structures.values())
        else None,
    )
    digest = controls[0].subject.model_digest
    return Reference(name, credit, model, digest, coverage, design, structures, asymmetries)


def add_resolution_correction(
    reference: Reference, heads: Sequence[Sequence[Control]], spacing_mm: float
) -> Reference:
    """Return `reference` with the biases of scans at the finer `spacing_mm`.

    Each of `heads` is the result for such a scan, then those for its copies at the reference's.
    A bias is the median over both sides, so one poor outline shifts neither it nor an asymmetry.
    """

    def add_biases(
        norm: Norm, name: str, measure: Callable[[Control, StructureId], Array | None]
    ) -> Norm:
        values = [
            [measure(control, key) for control in head]
            for head in heads
            for key in reference.structures
            if key.name == name
        ]
        differences = [
            fine - np.mean(copies, axis=0)
            for fine, *others in values
            if fine is not None and (copies := [copy for copy in others if copy is not None])
        ]
        stds = np.std(differences, axis=0, ddof=1) / math.sqrt(len(heads))
        return replace(norm, biases=np.median(differences, axis=0), bias_stds=stds)

    def measure_surface(control: Control, key: StructureId) -> Array | None:
        mean = reference.structures[key].mean_vertices
        return None if mean is None else _measure_surface(control, key, mean)

    structures = {
        key: replace(
            norms,
            volume=add_biases(norms.volume, key.name, _measure_volume),
            surface=norms.surface and add_biases(norms.surface, key.name, measure_surface),
        )
        for key, norms in reference.structures.items()
    }
    icvs = [[control.subject.icv_mm3 or 0 for control in head] for head in heads]
    icv_biases = [math.log(fine / np.mean(copies)) for fine, *copies in filter(all, icvs)]
    correction = ResolutionCorrection(spacing_mm, float(np.mean(icv_biases or 0)))
    return replace(reference, structures=structures, correction=correction)


def _measure_volume(control: Control, key: StructureId) -> Array | None:
    return np.log([control.volumes_mm3[key]]) if key in control.volumes_mm3 else None


def _measure_asymmetry(control: Control, name: str) -> Array | None:
    asymmetries = compute_asymmetries(control.volumes_mm3)
    return np.array([asymmetries[name]]) if name in asymmetries else None


def _measure_surface(control: Control, key: StructureId, mean: Array) -> Array | None:
    return measure_distances(control.surfaces[key], mean) if key in control.surfaces else None


def _add_surface(
    norms: StructureNorms, design: Design, controls: Sequence[Control], key: StructureId
) -> StructureNorms:
    if not (surfaces := [control.surfaces[key] for control in controls if key in control.surfaces]):
        return norms
    mean = compute_mean_surface(surfaces)
    surface = _fit_norm(design, [(c, _measure_surface(c, key, mean)) for c in controls])
    return replace(norms, surface=surface, mean_vertices=mean) if surface else norms


def _fit_norm(design: Design, samples: list[tuple[Control, Array | None]]) -> Norm | None:
    """Fit the controls of `samples` that have values; return None if they are too few."""
    measured = [(control.subject, values) for control, values in samples if values is not None]
    if not (plain := _fit_regression(design, measured, with_icv=False)):
        return None
    with_icv = [sample for sample in measured if sample[0].icv_mm3]
    if len(with_icv) < _MIN_ADJUSTED_FRACTION * len(measured):
        return Norm(plain)
    return Norm(plain, _fit_regression(design, with_icv, with_icv=True))


def _fit_regression(
    design: Design, samples: list[tuple[Subject, Array]], *, with_icv: bool
) -> Regression | None:
    if len(samples) < MIN_CONTROL_COUNT:
        return None
    terms = np.array(
        [
            design.build_terms(
                subject.demographics.age or 0,
                subject.demographics.sex or "",
                subject.icv_mm3 if with_icv else None,
            )
            for subject, _ in samples
        ]
    )
    singular_values = np.linalg.svd(terms, compute_uv=False)
    if singular_values[0] > _MAX_CONDITION_NUMBER * singular_values[-1]:
        return None
    return Regression.from_values(terms, np.array([values for _, values in samples]))


def _compute_icv_range(controls: Sequence[Control]) -> tuple[float, float]:
    logs = np.log([control.subject.icv_mm3 for control in controls if control.subject.icv_mm3])
    limits = np.exp(logs.mean() + _ICV_RANGE_STDS * logs.std(ddof=1) * np.array([-1, 1]))
    low, high = limits / _ICV_ROUNDING_MM3
    return math.floor(low) * _ICV_ROUNDING_MM3, math.ceil(high) * _ICV_ROUNDING_MM3
