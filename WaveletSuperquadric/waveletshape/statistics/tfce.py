"""Threshold-free cluster enhancement (TFCE) of t maps on a graph, for many maps at once.

TFCE(v) is the integral over h from 0 to |t(v)| of e(h)^E h^H, where e(h) is the extent of the
connected region of v in which t has v's sign and |t| >= h. Labelling every map at every threshold
would take minutes. But a vertex is connected to the peak that it ascends to at every threshold
that it passes, so only those peaks' basins, a few dozen in a map, have to be merged.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..core.arrays import Array
from ..geometry.mesh import Mesh

EXTENT_POWER, HEIGHT_POWER = 1, 2  # E and H, as is usual on a surface
THRESHOLD_STEP = 0.1
_MAX_LEVEL = 400  # |t| counts up to this many steps


@dataclass(frozen=True, eq=False)
class Neighborhood:
    """The `edges` (E, 2) between K measurements, and the `extents` (K,) that they stand for."""

    edges: Array
    extents: Array

    @classmethod
    def from_mesh(cls, mesh: Mesh) -> Neighborhood:
        """Return the vertices of the closed, oriented `mesh`, with their fractions of its area."""
        half_edges = np.stack([mesh.triangles, np.roll(mesh.triangles, 1, axis=1)], axis=-1)
        half_edges = half_edges.reshape(-1, 2)
        return cls(half_edges[half_edges[:, 0] < half_edges[:, 1]], mesh.area_weights)

    @classmethod
    def from_path(cls, length: int, *, closed: bool) -> Neighborhood:
        """Return a path of `length` equal steps, which may be `closed`."""
        edges = np.column_stack([np.arange(length), np.roll(np.arange(length), -1)])
        return cls(edges if closed else edges[:-1], np.full(length, 1 / length))

    def compute_scores(self, t: Array) -> Array:
        """Return the TFCE (K,) of the map `t` (K,). Both signs give positive scores."""
        basins, levels, scores = self._enhance_basins(t[:, None].astype(np.float32))
        return scores[levels[:, 0], basins[:, 0]]

    def compute_maxima(self, t: Array) -> Array:
        """Return the largest TFCE (P,) in each of the maps `t` (K, P)."""
        basins, _, scores = self._enhance_basins(t)
        return scores[-1][basins].max(axis=0)

    @cached_property
    def _neighbor_slots(self) -> list[tuple[Array, Array]]:
        """For each j, the vertices that have a j-th neighbour, and those neighbours."""
        pairs = np.unique(np.vstack([self.edges, self.edges[:, ::-1]]), axis=0)
        slots = np.arange(len(pairs)) - np.searchsorted(pairs[:, 0], pairs[:, 0])
        return [tuple(pairs[slots == slot].T) for slot in range(slots.max(initial=-1) + 1)]

    def _find_basins(self, t: Array) -> Array:
        """Return for `t` (K, P) the number of the peak of |t| that each vertex ascends to."""
        signs, heights = np.copysign(np.float32(1), t), np.abs(t)
        steps = np.zeros(t.shape, np.int32)
        for vertices, neighbors in self._neighbor_slots:
            rows = slice(None) if len(vertices) == len(t) else vertices
            neighbor_heights = t[neighbors] * signs[rows]
            differences = ((neighbors - vertices) * t.shape[1]).astype(np.int32)[:, None]
            steps[rows] += (neighbor_heights > heights[rows]) * (differences - steps[rows])
            heights[rows] = np.maximum(heights[rows], neighbor_heights)
        parents = np.arange(t.size) + steps.ravel()
        while not np.array_equal(ancestors := parents.take(parents), parents):
            parents = ancestors.take(ancestors)
        peak_numbers = np.cumsum(steps.ravel() == 0, dtype=np.int32) - 1
        return peak_numbers.take(parents).reshape(t.shape)

    def _enhance_basins(self, t: Array) -> tuple[Array, Array, Array]:
        """Return the basins (K, P) and threshold levels (K, P) of `t`, and the scores (L, B).

        A vertex of the basin b that reaches the level l has the score [l, b].
        """
        basins = self._find_basins(t)
        levels = np.minimum(np.abs(t) / np.float32(THRESHOLD_STEP), _MAX_LEVEL).astype(np.int16)
        basin_count, level_count = int(basins.max()) + 1, int(levels.max()) + 1
        added_extents = np.bincount(
            (levels * np.intp(basin_count) + basins).ravel(),
            self.extents.repeat(t.shape[1]),
            level_count * basin_count,
        ).reshape(level_count, basin_count)
        saddles, saddle_starts = self._list_saddles(t, basins, levels, level_count)
        components, extents = np.arange(basin_count), np.zeros(basin_count)
        scores = np.zeros((level_count, basin_count))
        for level in range(level_count - 1, 0, -1):
            first, second = components[saddles[:, saddle_starts[level] : saddle_starts[level + 1]]]
            if (is_new := first != second).any():
                links = np.ones(is_new.sum()), (first[is_new], second[is_new])
                graph = sparse.csr_array(links, (components.max() + 1,) * 2)
                components = connected_components(graph, directed=False)[1][components]
            extents += added_extents[level]
            cluster_extents = np.bincount(components, extents)[components]
            scores[level] = cluster_extents**EXTENT_POWER * (level * THRESHOLD_STEP) ** HEIGHT_POWER
        return basins, levels, THRESHOLD_STEP * scores.cumsum(axis=0)

    def _list_saddles(
        self, t: Array, basins: Array, levels: Array, level_count: int
    ) -> tuple[Array, Array]:
        """Return the basins (2, S) that an edge joins, sorted by level, and each level's start."""
        (first, second), is_positive = self.edges.T, t > 0
        first_basins, second_basins = basins[first], basins[second]
        is_saddle = (first_basins != second_basins) & (is_positive[first] == is_positive[second])
        indices = np.flatnonzero(is_saddle)
        saddle_levels = np.minimum(levels[first], levels[second]).take(indices)
        indices = indices[np.argsort(saddle_levels, kind="stable")]
        starts = np.cumsum(np.bincount(saddle_levels + 1, minlength=level_count + 1))
        return np.array([first_basins.take(indices), second_basins.take(indices)]), starts
