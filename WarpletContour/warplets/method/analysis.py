"""One contour in a shape space: its warplets (eq. 11) and its reconstruction."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from waveletshape.core.arrays import Array
from waveletshape.geometry.pca import PrincipalComponents

from ..contour import Contour
from ..settings import Settings
from .form import Registration, Segments
from .space import FittedContour, ShapeSpace


@dataclass(frozen=True, eq=False)
class Analysis:
    """A contour's `samples` (N,) and their reconstruction from `mode_count` modes of `space`.

    Samples are complex mm in the contour's plane. `uses_trained_space` is false if `space` was
    computed from this contour's segments.
    """

    contour: Contour
    space: ShapeSpace
    uses_trained_space: bool
    mode_count: int
    samples: Array
    reconstructed_samples: Array
    segments: Segments
    registration: Registration

    @classmethod
    def from_contour(
        cls, contour: Contour, settings: Settings, trained_space: ShapeSpace | None = None
    ) -> Analysis:
        """Analyse `contour` with `settings`, of which a `trained_space` overrides all but modes."""
        fit = FittedContour.from_contour(
            contour, trained_space.settings if trained_space else settings
        )
        space = trained_space or ShapeSpace.from_fits([fit], settings)
        registration = fit.segments.register_to(space.prototype)
        mode_count = len(space.components.variances[: settings.modes])
        return cls(
            contour,
            space,
            bool(trained_space),
            mode_count,
            fit.samples,
            space.reconstruct_samples(registration, fit.segments.layout, mode_count),
            fit.segments,
            registration,
        )

    @property
    def settings(self) -> Settings:
        """The effective settings, with the actual numbers of points and modes."""
        step_count = self.space.settings.count_steps(self.contour.length)
        return replace(self.space.settings, points=step_count, modes=self.mode_count)

    @property
    def segment_length_mm(self) -> float:
        """The requested segment length or, if there is none, the actual one."""
        settings = self.settings
        return settings.length or settings.segment * self.contour.length / settings.points

    @property
    def points(self) -> Array:
        """The resampled contour (N, 3) in RAS mm."""
        return self.contour.to_world(self.samples)

    @property
    def reconstruction(self) -> Array:
        """The reconstructed contour (N, 3) in RAS mm."""
        return self.contour.to_world(self.reconstructed_samples)

    @property
    def errors(self) -> Array:
        """The distance (N,) in mm from each sample to its reconstruction."""
        return np.abs(self.reconstructed_samples - self.samples)

    @property
    def rms_mm(self) -> float:
        """The root mean square of `errors`."""
        return compute_rms(self.reconstructed_samples - self.samples)

    @property
    def scores(self) -> Array:
        """The segments' coordinates (n, D) along every mode: the paper's Gamma."""
        return self.space.components.compute_scores(self.registration.vectors)

    @property
    def spectrum(self) -> Array:
        """The variance (D,) of each mode."""
        return self.space.components.variances

    @cached_property
    def unregistered_spectrum(self) -> Array:
        """The modes' variances for this contour's segments before registration (figure 5)."""
        max_count = self.segments.max_mode_count + 1
        return PrincipalComponents.from_vectors(self.segments.vectors, max_count).variances

    @cached_property
    def rms_by_mode_count(self) -> Array:
        """The RMS error (D + 1,) in mm with 0, 1, ... modes (figure 7)."""
        reconstructions = (
            self.space.reconstruct_samples(self.registration, self.segments.layout, mode_count)
            for mode_count in range(len(self.spectrum) + 1)
        )
        return np.array([compute_rms(samples - self.samples) for samples in reconstructions])

    @cached_property
    def prototype_index(self) -> int:
        """The index of the prototype segment or, if there is none, of the most similar segment."""
        if not self.uses_trained_space and self.space.prototype_index is not None:
            return self.space.prototype_index
        return int(((self.registration.vectors - self.space.prototype) ** 2).sum(axis=1).argmin())

    @property
    def prototype_samples(self) -> Array:
        """The complex samples (B + 1,) of the segment at `prototype_index`."""
        return self.samples[self.segments.layout.indices[self.prototype_index]]

    @property
    def segment_centres(self) -> Array:
        """The complex central sample (n,) of each segment."""
        return self.samples[self.segments.layout.centre_indices]

    def find_nearest_segment(self, point: complex) -> int:
        """Return the index of the segment whose centre is nearest to `point` in the plane."""
        return int(np.abs(self.segment_centres - point).argmin())

    @cached_property
    def has_self_intersection(self) -> bool:
        """Whether the reconstruction intersects itself, which invertible warps do not prevent."""
        from scipy.spatial import KDTree

        samples = self.reconstructed_samples
        path = np.append(samples, samples[:1]) if self.contour.closed else samples
        starts, edges = path[:-1], np.diff(path)
        midpoints = (starts + edges / 2).view(float).reshape(-1, 2)
        first, second = KDTree(midpoints).query_pairs(np.abs(edges).max(), output_type="ndarray").T

        def are_ends_separated(line_indices: Array, edge_indices: Array) -> Array:
            start_sides, end_sides = (
                ((points[edge_indices] - starts[line_indices]) * edges[line_indices].conj()).imag
                for points in (starts, path[1:])
            )
            return start_sides * end_sides < -1e-9 * np.abs(edges[line_indices]) ** 4

        return bool((are_ends_separated(first, second) & are_ends_separated(second, first)).any())


def compute_rms(offsets: Array) -> float:
    """Return the root mean square of complex `offsets` (n,)."""
    return float(np.sqrt(np.vdot(offsets, offsets).real / len(offsets)))
