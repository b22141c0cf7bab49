"""The group analysis of one structure's corresponding shapes, on one side."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..core.errors import InputError
from ..core.progress import ProgressReporter
from ..shape.shape import Shape
from .covariates import Covariate
from .design import Design
from .linear_model import Resampling
from .maps import ShapeMap, compute_pair_map, compute_term_map
from .modes import ShapeModes
from .options import OTHER_SIDE, AnalysisOptions
from .population import Population
from .strata import Stratum
from .volumes import VolumeEffect

POOLED_SIDES = "all"
_MODE_LEVEL_COUNT = 4


class Observation(NamedTuple):
    """A case's `shape`, and its `volumes` in mm^3 by part; the whole structure's key is ""."""

    shape: Shape
    volumes: Mapping[str, float]


type ObservationsBySide = Mapping[str, Mapping[str, Observation]]
"""One structure's observations by side ("left", "right" or ""), then by case id."""


@dataclass(frozen=True, eq=False)
class Sample:
    """The `observations`, by case id, of a `structure` that are analysed together.

    `side` is "" if they have none, or not the same one. `is_separate` says that the other side has
    a sample of its own.
    """

    structure: str
    side: str
    is_separate: bool
    observations: Mapping[str, Observation]


@dataclass(frozen=True, eq=False)
class GroupAnalysis:
    """The results for one `structure` and `side`, either of which may be "".

    `modes[0]` are overall, and `modes[j]` of wavelet level j. `maps` and `strata` have an item for
    each tested column of the design. `case_volumes` are in mm^3 by case id, then by part.
    `description` has a line on each covariate's type, and on the cases that were left out.
    """

    structure: str
    side: str
    population: Population
    case_volumes: Mapping[str, Mapping[str, float]]
    modes: tuple[ShapeModes, ...] = ()
    maps: tuple[ShapeMap, ...] = ()
    strata: tuple[Stratum, ...] = ()
    volumes: tuple[VolumeEffect, ...] = ()
    description: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """For example "left hippocampus"."""
        return f"{self.side} {self.structure}".strip()

    def __repr__(self) -> str:
        shape_count = len(self.population.ids)
        return f"GroupAnalysis({self.name or 'all'}: {shape_count} shapes, {len(self.maps)} maps)"


@dataclass(frozen=True, eq=False)
class Question:
    """`options`, with the `covariates` by name and the `subject_ids` by case id that they read."""

    options: AnalysisOptions
    covariates: Mapping[str, Covariate]
    subject_ids: Mapping[str, str]

    @property
    def resampling(self) -> Resampling:
        return Resampling(self.options.permutations, self.options.seed, self.options.tfce)

    def build_design(self, ids: tuple[str, ...]) -> Design:
        """Build the design of the cases `ids`."""
        return self.options.build_design(ids, self.covariates, self.subject_ids)

    def build_strata(self, ids: tuple[str, ...]) -> tuple[Stratum, ...]:
        """Return the stratum of each tested column for the cases `ids`, if there is a test."""
        if not self.options.is_tested:
            return ()
        design = self.build_design(ids)
        return tuple(Stratum.from_design(design, column) for column in design.tested_columns)

    def describe_cases(self, ids: tuple[str, ...], strata: tuple[Stratum, ...]) -> tuple[str, ...]:
        """Return a line on each covariate of `ids`, and with visits on each of `strata`."""
        lines = [
            covariate.describe_cases([case_id for case_id in ids if case_id in covariate.values])
            for covariate in self.covariates.values()
        ]
        lines += [
            f"{stratum.regressor.name}: tested {stratum.scheme}, n = {stratum.subject_count}"
            for stratum in strata
            if stratum.design.has_repeated_visits
        ]
        return tuple(lines)

    def __repr__(self) -> str:
        return f"Question({self.options})"


def list_samples(
    structure: str, observations: ObservationsBySide, options: AnalysisOptions
) -> list[Sample]:
    """Return the samples of the `observations` of `structure` that `options` can analyse.

    A subject's two sides are not independent, so if any has both, each side is a sample.
    """
    pooled = {case_id: item for group in observations.values() for case_id, item in group.items()}
    patient, sides = options.patient, sorted(observations)
    if len(pooled) < sum(map(len, observations.values())):
        samples = [Sample(structure, side, True, observations[side]) for side in sides]
    else:
        samples = [Sample(structure, sides[0] if len(sides) == 1 else "", False, pooled)]
    samples = [sample for sample in samples if not patient or patient in sample.observations]
    if options.against == OTHER_SIDE:
        pair = {sample.side: sample.observations[patient] for sample in reversed(samples)}
        return [Sample(structure, "", False, pair)] if len(pair) == 2 else []
    if options.against:
        return [
            replace(
                sample, observations={i: sample.observations[i] for i in (patient, options.against)}
            )
            for sample in samples
            if options.against in sample.observations
        ]
    return samples


def analyze_sample(question: Question, sample: Sample, progress: ProgressReporter) -> GroupAnalysis:
    """Answer `question` for `sample`, reporting to `progress`.

    Its volumes' p values are not yet corrected over the structures.
    """
    shapes = {case_id: item.shape for case_id, item in sample.observations.items()}
    if len(shapes) < 2:
        raise InputError("It takes two cases, or two sides, to compare: check the input.")
    population = Population.from_shapes(shapes, keep_size=question.options.keep_size)
    case_volumes = {case_id: item.volumes for case_id, item in sample.observations.items()}
    analysis = GroupAnalysis(sample.structure, sample.side, population, case_volumes)
    if question.options.against:
        return replace(analysis, maps=(compute_pair_map(population, " minus ".join(shapes)),))
    strata, modes = question.build_strata(population.ids), []
    for level in range(min(population.basis.levels, _MODE_LEVEL_COUNT) + 1):
        modes.append(ShapeModes.from_population(population, level))
        progress.update(0, "Computing the modes")
    maps = tuple(
        compute_term_map(population, stratum, question.resampling, progress=map_progress)
        for stratum, map_progress in progress.split_over(strata)
    )
    return replace(
        analysis,
        modes=tuple(modes),
        maps=maps,
        strata=strata,
        volumes=_test_volumes(analysis, strata),
        description=question.describe_cases(population.ids, strata),
    )


def _test_volumes(analysis: GroupAnalysis, strata: tuple[Stratum, ...]) -> tuple[VolumeEffect, ...]:
    """Test the whole volume, and that of each part that all cases have."""
    rows = list(analysis.case_volumes.values())
    return tuple(
        VolumeEffect.from_values(
            (analysis.structure, analysis.side, part),
            stratum,
            np.array([row[part] for row in rows]),
        )
        for part in rows[0]
        if all(part in row for row in rows)
        for stratum in strata
    )
