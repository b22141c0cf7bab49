"""A study: the analyses of its structures and sides, and which cases they rest on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from .analysis import POOLED_SIDES, GroupAnalysis, Question
from .exclusions import Exclusion
from .maps import ShapeMap
from .volumes import VolumeEffect

_POSITION_ITERATION_COUNT = 10


class Provenance(NamedTuple):
    """Where a study's shapes come from.

    Of `case_count` cases, the user has corrected or accepted so many of the analysed results.
    `models` and `versions` segmented them; there are none for label maps. `fitted_count` shapes
    were fitted from a mean shape for the study, and the others are the segmenter's own.
    """

    case_count: int = 0
    models: tuple[str, ...] = ()
    versions: tuple[str, ...] = ()
    corrected_count: int = 0
    accepted_count: int = 0
    fitted_count: int = 0


@dataclass(frozen=True, eq=False)
class Study:
    """The answer to `question`.

    `sides` has "left" and "right" if subjects have both, and else only "all". With several
    structures, its keys are such as "left caudate" and "brain stem". `exclusions` are the cases
    that were left out, and `warnings` concern those that were not.
    """

    question: Question
    sides: Mapping[str, GroupAnalysis]
    exclusions: tuple[Exclusion, ...] = ()
    warnings: tuple[str, ...] = ()
    provenance: Provenance = field(default_factory=Provenance)

    @property
    def ids(self) -> list[str]:
        """The cases that are in at least one analysis."""
        return list({i: None for item in self.sides.values() for i in item.population.ids})

    @property
    def structures(self) -> list[str]:
        """The structures' names; for label maps, only ""."""
        return list(dict.fromkeys(analysis.structure for analysis in self.sides.values()))

    @property
    def left_out(self) -> dict[str, str]:
        """The reason for each exclusion, by case id, which a side and a structure may follow."""
        return {exclusion.name: exclusion.reason for exclusion in self.exclusions}

    @property
    def description(self) -> list[str]:
        """Lines that say which cases each side has, and how their covariates were read."""
        names_by_content: dict[tuple[object, ...], list[str]] = {}
        for name, analysis in self.sides.items():
            content = len(analysis.population.ids), *analysis.description
            names_by_content.setdefault(content, []).append(name)
        lines = []
        for (count, *details), names in names_by_content.items():
            lines.append(f"{', '.join(names).capitalize()}: {count} shapes")
            lines += [f"  {line}" for line in details]
        return [*lines, *self.warnings]

    @property
    def maps(self) -> dict[str, ShapeMap]:
        """The maps by name, which starts with the key in `sides` unless that is "all"."""
        return {
            shape_map.name if side == POOLED_SIDES else f"{side}, {shape_map.name}": shape_map
            for side, analysis in self.sides.items()
            for shape_map in analysis.maps
        }

    @property
    def volumes(self) -> list[VolumeEffect]:
        """Each tested effect on the volume of each structure, side and part."""
        return [effect for analysis in self.sides.values() for effect in analysis.volumes]

    def compute_positions(self) -> Array:
        """Return where the mean shapes of `sides` lie (S, 3), in mm about their common centre.

        Each case has its own offset in the scanner, and may lack some structures.
        """
        indices = {case_id: index for index, case_id in enumerate(self.ids)}
        centroids = np.full((len(indices), len(self.sides), 3), np.nan)
        for column, population in enumerate(item.population for item in self.sides.values()):
            centroids[[indices[i] for i in population.ids], column] = population.centroids
        positions = np.zeros((len(self.sides), 3))
        for _ in range(_POSITION_ITERATION_COUNT):
            offsets = np.nanmean(centroids - positions, axis=1, keepdims=True)
            positions = np.nanmean(centroids - offsets, axis=0)
        return positions - positions.mean(axis=0)

    def __repr__(self) -> str:
        return (
            f"Study({len(self.ids)} cases, {len(self.exclusions)} left out, {len(self.sides)} "
            f"sides, {len(self.maps)} maps, {len(self.volumes)} volume effects)"
        )
