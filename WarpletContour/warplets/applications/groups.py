"""Where along their contours a cohort's cases differ, by `waveletshape`'s statistics."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from waveletshape.core.arrays import Array
from waveletshape.core.errors import InputError
from waveletshape.core.progress import NO_PROGRESS, ProgressReporter
from waveletshape.statistics.analysis import Question
from waveletshape.statistics.exclusions import Exclusion
from waveletshape.statistics.linear_model import (
    SIGNIFICANCE_LEVEL,
    Effects,
    JointTests,
    Resampling,
    estimate_effects,
    run_joint_tests,
)
from waveletshape.statistics.strata import Stratum
from waveletshape.statistics.tfce import Neighborhood
from waveletshape.statistics.volumes import VolumeEffect, correct_p_values

from ..contour import Contour
from ..method.layout import SegmentLayout
from ..method.polynomials import get_basis
from ..method.similarity import SimilaritySegments, normalize_shapes
from ..method.space import FittedContour, ShapeSpace
from ..settings import Settings
from .correspondence import align_contours, compute_tangents

_SEGMENT_STRIDE = 4  # samples; a feature between two half-overlapping segments would be missed
_MAX_SAMPLE_COUNT = 4096
_MIN_SQUARED_RESIDUAL = 1e-6  # of a segment's squared size; a straight one has none


class DenseLayout(SegmentLayout):
    """Segments that start every few samples, all with the same weights. They are not blended."""

    @cached_property
    def indices(self) -> Array:
        """The sample indices (n, B + 1) of the segments."""
        step_count = self.basis.step_count
        start_count = self.sample_count - (0 if self.closed else step_count)
        starts = np.arange(0, start_count, _SEGMENT_STRIDE) - self.closed * (step_count // 2)
        return (starts[:, None] + np.arange(step_count + 1)) % self.sample_count

    def fit_segments(self, segments: Array) -> Array:
        """Fit coefficients (..., n, M) to `segments` (..., n, B + 1)."""
        return segments @ self.basis.fit_matrix


@dataclass(frozen=True, eq=False)
class ContourPopulation:
    """The corresponding `samples` (n, N) of the cases `ids`, in the plane of the contour `mean`.

    `scores` (n, S, D) are the coordinates in `space` of the segments of `layout`.
    """

    ids: tuple[str, ...]
    samples: Array
    mean: Contour
    layout: DenseLayout
    space: ShapeSpace
    scores: Array

    @classmethod
    def from_contours(
        cls, contours: Mapping[str, Contour], settings: Settings, *, keep_size: bool = True
    ) -> ContourPopulation:
        """Align `contours` by case id, and score their segments in one space with `settings`.

        Without `keep_size`, all get the mean size.
        """
        items = list(contours.values())
        if len({contour.closed for contour in items}) > 1:
            open_id, closed_id = (
                next(key for key in contours if contours[key].closed == closed)
                for closed in (False, True)
            )
            raise InputError(
                f"The contour {open_id} is open, and {closed_id} is closed: use --closed or --open."
            )
        step_count = settings.count_steps(float(np.median([item.length for item in items])))
        if not 2 * settings.segment <= step_count <= _MAX_SAMPLE_COUNT:
            raise InputError(
                f"The contours would be {step_count / settings.segment:.3g} segments long: choose "
                f"a length that gives 2 to {_MAX_SAMPLE_COUNT // settings.segment}."
            )
        samples = align_contours(items, step_count, settings.segment / 2, keep_size=keep_size)
        basis = get_basis(settings.segment, settings.terms)
        layout = DenseLayout(samples.shape[1], items[0].closed, basis)
        fits = [FittedContour(row, SimilaritySegments(row, layout)) for row in samples]
        space = ShapeSpace.from_fits(fits, settings)
        vectors = np.array([fit.segments.register_to(space.prototype).vectors for fit in fits])
        origin = np.mean(
            [item.to_world(item.sample_uniformly(64).mean()) for item in items], axis=0
        )
        first = items[0]
        mean = Contour(samples.mean(axis=0), first.closed, origin, first.axes, "mean", first.is_2d)
        return cls(
            tuple(contours), samples, mean, layout, space, space.components.compute_scores(vectors)
        )

    @property
    def centres(self) -> Array:
        """The complex centre (S,) of each segment on the mean contour."""
        return self.mean.vertices[self.layout.centre_indices]

    @property
    def normals(self) -> Array:
        """The mean's complex unit normals (S,): outward, or if it is open, to its right."""
        return -1j * np.exp(1j * np.angle(compute_tangents(self.centres, self.mean.closed)))

    @cached_property
    def normal_displacements(self) -> Array:
        """Each contour's distance (n, S) in mm from the mean, along `normals`."""
        offsets = self.samples[:, self.layout.centre_indices] - self.centres
        return (offsets * self.normals.conj()).real

    @cached_property
    def roughness(self) -> Array:
        """The log (n, S) of each segment's squared residual from its fit, over its squared size."""
        segments, basis = self.samples[:, self.layout.indices], self.layout.basis
        coefficients = self.layout.fit_segments(segments)
        squares = np.abs(segments - coefficients @ basis.design_matrix.T) ** 2 @ basis.weights
        sizes = normalize_shapes(coefficients[..., 1:])[1].clip(1e-30)
        return np.log(squares / sizes**2 + _MIN_SQUARED_RESIDUAL)

    def __repr__(self) -> str:
        return "ContourPopulation({} contours, {} segments, {} modes)".format(*self.scores.shape)


@dataclass(frozen=True, eq=False)
class ContourEffect:
    """The effect `name` at each of the S segments of `population`, as tested in `stratum`.

    `displacement` (S,) tests where the contour lies, in `unit`, and `local_shape` (S,) each
    segment's scores and roughness together, which depend on neither its position nor its size.
    """

    name: str
    unit: str
    population: ContourPopulation
    stratum: Stratum
    displacement: Effects
    local_shape: JointTests

    @classmethod
    def from_population(
        cls,
        population: ContourPopulation,
        stratum: Stratum,
        resampling: Resampling,
        *,
        progress: ProgressReporter = NO_PROGRESS,
    ) -> ContourEffect:
        """Test `population` in `stratum`, by `resampling` and with `progress`."""
        displacements = population.normal_displacements
        features = np.dstack([population.scores, population.roughness])
        path = Neighborhood.from_path(displacements.shape[1], closed=population.mean.closed)
        first_half, second_half = progress.select_range(0, 0.5), progress.select_range(0.5, 1)
        return cls(
            stratum.regressor.name,
            stratum.regressor.format_unit("mm"),
            population,
            stratum,
            estimate_effects(stratum, displacements, resampling, path, progress=first_half),
            # A local feature gives scores of alternating signs, which form no clusters.
            run_joint_tests(stratum, features, resampling, progress=second_half),
        )

    @property
    def effect(self) -> Array:
        """The outward displacement (S,) in `unit`."""
        return self.displacement.effect

    @property
    def p_displacement(self) -> Array:
        """The displacement's p value (S,), corrected along the contour and for the two tests."""
        return (2 * self.displacement.corrected_p).clip(max=1)

    @property
    def p_shape(self) -> Array:
        """The local shape's p value (S,), corrected likewise."""
        return (2 * self.local_shape.p_fwe).clip(max=1)

    @property
    def corrected_p(self) -> Array:
        """The lesser (S,) of `p_displacement` and `p_shape`."""
        return np.minimum(self.p_displacement, self.p_shape)

    @property
    def peak(self) -> int:
        """The index of the segment with the largest statistic, in the test that has the least p."""
        is_local = self.p_shape.min() <= self.p_displacement.min()
        return int(
            np.abs(self.local_shape.statistics if is_local else self.displacement.t).argmax()
        )

    @property
    def summary(self) -> str:
        """One line with the peak, and the extent of the significant differences."""
        mean = self.population.mean
        point = mean.to_world(self.population.centres[self.peak])[: 2 if mean.is_2d else 3]
        extents = (
            f"{name} differs along {np.mean(p <= SIGNIFICANCE_LEVEL):.0%} "
            f"(corrected p = {p.min():.2g})"
            for name, p in (("position", self.p_displacement), ("local shape", self.p_shape))
        )
        return (
            f"{self.name}: {self.effect[self.peak]:+.3g} {self.unit} at the peak, "
            f"({', '.join(f'{value:.0f}' for value in point)}); {', '.join(extents)}"
        )

    def __repr__(self) -> str:
        return f"ContourEffect({self.summary})"


@dataclass(frozen=True, eq=False)
class ContourStudy:
    """The answer to `question` for `population`: its `maps` by name, and its `sizes`.

    Those are the effects on the contours' length and, if closed, their area. `description` has a
    line on each covariate.
    """

    question: Question
    population: ContourPopulation
    maps: Mapping[str, ContourEffect]
    sizes: tuple[VolumeEffect, ...]
    description: tuple[str, ...]
    exclusions: tuple[Exclusion, ...] = ()

    @classmethod
    def from_contours(
        cls,
        contours: Mapping[str, Contour],
        question: Question,
        settings: Settings,
        exclusions: Sequence[Exclusion] = (),
        *,
        progress: ProgressReporter = NO_PROGRESS,
    ) -> ContourStudy:
        """Answer `question` for `contours` by case id, with `settings` and `progress`.

        `exclusions` are the cases that `contours` lack.
        """
        if len(contours) < 2:
            raise InputError(f"It takes two contours to compare; got {len(contours)}.")
        ids, keep_size = tuple(contours), question.options.keep_size
        strata = question.build_strata(ids)
        population = ContourPopulation.from_contours(contours, settings, keep_size=keep_size)
        effects = (
            ContourEffect.from_population(population, stratum, question.resampling, progress=step)
            for stratum, step in progress.split_over(strata)
        )
        measures = {("length", "mm"): [contour.length for contour in contours.values()]}
        if population.mean.closed:
            measures["area", "mm2"] = [contour.area for contour in contours.values()]
        sizes = [
            VolumeEffect.from_values(("", "", name), stratum, np.array(values), unit)
            for (name, unit), values in measures.items()
            for stratum in strata
        ]
        description = f"{len(ids)} contours", *question.describe_cases(ids, strata)
        maps = {effect.name: effect for effect in effects}
        return cls(question, population, maps, correct_p_values(sizes), description, (*exclusions,))

    @property
    def left_out(self) -> dict[str, str]:
        """The reason for each exclusion, by case id."""
        return {exclusion.id: exclusion.reason for exclusion in self.exclusions}

    def __repr__(self) -> str:
        return (
            f"ContourStudy({len(self.population.ids)} contours, {len(self.exclusions)} left out, "
            f"{len(self.maps)} maps)"
        )
