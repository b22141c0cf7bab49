"""One subject's percentiles against a reference."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from statistics import NormalDist

import numpy as np

from ..core.arrays import Array
from ..segmentation.result import compute_asymmetries
from ..shape.shape import Shape
from ..structures import StructureId, StructureKey, resolve_structure_key
from .reference import Norm, Reference
from .scan_type import ScanType
from .surface_samples import expand_values, measure_distances, sample_surface
from .visit import Subject, Visit

SURFACE_Z_LIMIT = 1.96  # at each vertex, 95% of the controls lie within it
Z_COLOR_LIMIT = 4
NO_REFERENCE_NOTE = "This model has no reference: fit one to its results for controls, with norms."
_LIMIT_PROBABILITY = 0.05


@dataclass(frozen=True)
class Score:
    """A value's `z_score`, and the `normal_range` from the 5th to the 95th percentile.

    `reference` describes the controls.
    """

    z_score: float
    normal_range: tuple[float, float]
    reference: str

    @property
    def percentile(self) -> float:
        """From 0 to 100."""
        return 100 * NormalDist().cdf(self.z_score)

    def __str__(self) -> str:
        percentile = self.percentile
        return "<1" if percentile < 1 else ">99" if percentile > 99 else str(math.floor(percentile))


@dataclass(frozen=True, eq=False)
class Percentiles:
    """The scores of a `subject`'s `volumes`, and of the `asymmetries` by structure name.

    There are none unless `reference` covers the subject. `note` then gives the reason, and
    otherwise any caveat. `surface_z_scores` (V,) are at the vertices of each structure's shape;
    below 0 is inward. Index it as a `Segmentation`, for a volume's score.
    """

    reference: Reference | None
    subject: Subject
    note: str = ""
    volumes: Mapping[StructureId, Score] = field(default_factory=dict)
    asymmetries: Mapping[str, Score] = field(default_factory=dict, repr=False)
    surface_z_scores: Mapping[StructureId, Array] = field(default_factory=dict, repr=False)

    def __getitem__(self, key: StructureKey) -> Score:
        if not self.volumes:
            raise KeyError(f"There are no percentiles. {self.note}")
        return self.volumes[resolve_structure_key(key, self.volumes)]

    def convert_volume(self, key: StructureId, volume_mm3: float, scan_type: ScanType) -> float:
        """Return `volume_mm3` of `key`, from a scan of `scan_type`, at the subject's resolution."""
        assert self.reference
        biases = self.reference.structures[key].volume.biases
        weights = [*map(self.reference.compute_bias_weight, (self.subject.scan_type, scan_type))]
        return volume_mm3 * (
            1 if biases is None else math.exp((weights[0] - weights[1]) * biases[0])
        )

    def compute_curves(self, key: StructureId, probabilities: list[float]) -> tuple[Array, Array]:
        """Return ages (n,) and, for each of `probabilities`, the volumes (P, n) of `key` there.

        They are in mm^3, for the subject's sex, head size and resolution.
        """
        assert self.reference
        ages, volumes = np.linspace(*self.reference.coverage.age_range, 40), []
        for age in ages:
            subject = replace(
                self.subject, demographics=replace(self.subject.demographics, age=age)
            )
            norm = self.reference.structures[key].volume
            prediction = self.reference.predict_values(norm, subject)
            volumes.append([math.exp(prediction.compute_quantiles(p)[0]) for p in probabilities])
        return ages, np.transpose(volumes)


def score_volumes(
    reference: Reference | None, subject: Subject, volumes_mm3: Mapping[StructureId, float]
) -> Percentiles:
    """Score the positive `volumes_mm3` of `subject` against `reference`, if there is one."""
    if not reference:
        return Percentiles(None, subject, NO_REFERENCE_NOTE)
    if gap := reference.find_gap(subject):
        return Percentiles(reference, subject, gap)

    def score_value(norm: Norm, value: float) -> Score:
        prediction = reference.predict_values(norm, subject)
        probabilities = _LIMIT_PROBABILITY, 1 - _LIMIT_PROBABILITY
        low, high = (float(prediction.compute_quantiles(p)[0]) for p in probabilities)
        description = reference.describe_controls(reference.select_regression(norm, subject).count)
        return Score(
            float(prediction.compute_z_scores(np.array(value))[0]), (low, high), description
        )

    volumes, is_adjusted = {}, bool(subject.icv_mm3)
    for key, volume_mm3 in volumes_mm3.items():
        if norms := reference.structures.get(key):
            score = score_value(norms.volume, math.log(volume_mm3))
            low, high = map(math.exp, score.normal_range)
            volumes[key] = replace(score, normal_range=(low, high))
            is_adjusted &= bool(norms.volume.adjusted)
    asymmetries = {
        name: score_value(reference.asymmetries[name], asymmetry)
        for name, asymmetry in compute_asymmetries(volumes_mm3).items()
        if name in reference.asymmetries
    }
    notes = []
    if not is_adjusted:
        owner = "the reference" if subject.icv_mm3 else "the scan"
        notes.append(f"Not adjusted for head size, since {owner} has no intracranial volume.")
    if missing := [key.display_name.lower() for key in volumes_mm3 if key not in volumes]:
        notes.append(f"The reference lacks the {', '.join(missing)}.")
    return Percentiles(reference, subject, " ".join(notes), volumes, asymmetries)


def score_visit(reference: Reference | None, visit: Visit) -> Percentiles:
    """Score the volumes and the surfaces of `visit` against `reference`, if there is one."""
    result, subject = visit.result, visit.subject
    percentiles = score_volumes(reference, subject, visit.volumes_mm3)
    z_scores = {
        key: values
        for key, shape in result.shapes_by_structure.items()
        if reference
        and key in percentiles.volumes
        and (values := _score_surface(reference, subject, key, shape)) is not None
    }
    return replace(percentiles, surface_z_scores=z_scores)


def _score_surface(
    reference: Reference, subject: Subject, key: StructureId, shape: Shape
) -> Array | None:
    norms = reference.structures[key]
    if not norms.surface or norms.mean_vertices is None:
        return None
    distances = measure_distances(sample_surface(shape), norms.mean_vertices)
    z_scores = reference.predict_values(norms.surface, subject).compute_z_scores(distances)
    return expand_values(z_scores, shape)
