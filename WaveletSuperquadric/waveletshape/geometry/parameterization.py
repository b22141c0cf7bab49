"""Resampling a surface with the topology of a sphere on a latitude-longitude grid.

Latitude and longitude are harmonic functions (Brechbuehler et al., 1995). That alone leaves almost
no grid points on a side branch, so edges are weakened wherever the map compresses area, and the
functions are solved again (after Yoshizawa et al., 2004). Positive weights keep the map one-to-one.
"""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import splu

from ..core.arrays import Array, compute_norms
from .digital_topology import VoxelSurface
from .rasterization import TIE_BREAK_OFFSET, find_covered_pixels

_REWEIGHTING_COUNT = 3
_MIN_WEIGHT_FACTOR = 1e-4
_OVERSAMPLING = 3
_POLE_HINT_WEIGHT = 0.5  # the cost of moving a pole from its hint, per mm gained between the poles
_QUAD_TRIANGLES = [0, 1, 2, 0, 2, 3]


def resample_on_grid(
    surface: VoxelSurface, grid_shape: tuple[int, int], pole_hints: Array | None = None
) -> Array:
    """Return points (rows, columns, 3) of `surface` that form a grid of `grid_shape`.

    The rows are rings from one pole to the other; the direction of the columns is arbitrary. The
    poles are the two most distant ends of the surface or, with `pole_hints` (2, 3), the ends near
    those points.
    """
    centres = surface.vertices[surface.quads].mean(axis=1)
    links = np.arange(len(surface.twins)) // 4, surface.twins // 4
    graph = sparse.csr_array((compute_norms(centres[links[0]] - centres[links[1]]), links))
    poles = _find_poles(graph, centres, pole_hints)
    jumps = _cut_between_poles(graph, surface.twins, poles)
    coordinates = _compute_coordinates(surface, poles, jumps)
    fine_shape = _OVERSAMPLING * np.array(grid_shape)
    points = _invert_coordinates(surface.vertices[surface.quads], coordinates, fine_shape)
    rows, columns = grid_shape
    points = _resample_evenly(points, (np.arange(rows) + 0.5) / rows).swapaxes(0, 1)
    points = _resample_evenly(np.r_[points, points[:1]], np.arange(columns) / columns)
    return points.swapaxes(0, 1)


def _find_poles(graph: sparse.csr_array, centres: Array, hints: Array | None) -> list[int]:
    """Return the south and north poles, as two of the quads with `centres` (Q, 3) in `graph`."""
    if hints is None:
        poles, penalties = [0, int(dijkstra(graph, indices=0).argmax())], np.zeros((2, 1))
    else:
        poles = compute_norms(centres - hints[:, None]).argmin(axis=1).tolist()
        penalties = _POLE_HINT_WEIGHT * dijkstra(graph, indices=poles)
    for end in range(2):
        poles[end] = int((dijkstra(graph, indices=poles[1 - end]) - penalties[end]).argmax())
    return poles


def _cut_between_poles(graph: sparse.csr_array, twins: Array, poles: list[int]) -> Array:
    """Return the jump (4 Q,) of the longitude along each half-edge: +-1 across the date line."""
    predecessors = dijkstra(graph, indices=poles[0], return_predecessors=True)[1]
    jumps, quad = np.zeros(len(twins)), poles[1]
    while quad != poles[0]:
        half_edge = 4 * quad + (twins[4 * quad : 4 * quad + 4] // 4 == predecessors[quad]).argmax()
        jumps[half_edge], jumps[twins[half_edge]], quad = 1, -1, predecessors[quad]
    return jumps


def _compute_coordinates(surface: VoxelSurface, poles: list[int], jumps: Array) -> Array:
    """Return the latitude, from 0 to 1, and the longitude in cycles (2, Q, 4) of all quad corners.

    The longitude is continuous within each quad. The quads at the `poles` get zero area.
    """
    vertices, quads, _ = surface
    starts, ends = quads.ravel(), np.roll(quads, -1, axis=1).ravel()
    identity = sparse.eye_array(len(vertices), format="csr")
    differences = identity[ends] - identity[starts]
    grounding = sparse.csc_array(([1.0], ([0], [0])), identity.shape)  # fixes the free constant
    sources = np.zeros(len(vertices))
    np.add.at(sources, quads[poles], [[-1], [1]])
    corners = vertices[quads]
    diagonals = corners[:, 2:] - corners[:, :2]
    areas = np.bincount(starts, compute_norms(np.cross(*diagonals.swapaxes(0, 1))).repeat(4))
    offsets = jumps.reshape(-1, 4).cumsum(axis=1) - jumps.reshape(-1, 4)
    weights = np.ones(len(starts))
    for _ in range(_REWEIGHTING_COUNT + 1):
        weighted = (differences * weights[:, None]).T
        laplacian = (weighted @ differences + grounding).tocsc()
        factors = splu(laplacian, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        latitudes, longitudes = factors.solve(np.c_[sources, -weighted @ jumps]).T
        latitudes = (latitudes - latitudes.min()) / np.ptp(latitudes)
        coordinates = np.stack([latitudes[quads], longitudes[quads] + offsets])
        coordinates[:, poles] = 0
        u, v = coordinates[..., 2:] - coordinates[..., :2]
        mapped_areas = np.bincount(starts, abs(u[:, 0] * v[:, 1] - u[:, 1] * v[:, 0]).repeat(4))
        densities = mapped_areas / mapped_areas.sum() / np.maximum(areas / areas.sum(), 1e-12)
        weights *= np.sqrt(densities[starts] * densities[ends]).clip(_MIN_WEIGHT_FACTOR)
    # Give equal intervals of latitude equal areas.
    quantiles = np.linspace(0, 1, 65)
    coordinates[0] = np.interp(coordinates[0], np.quantile(latitudes, quantiles), quantiles)
    return coordinates


def _invert_coordinates(corners: Array, coordinates: Array, size: Array) -> Array:
    """Return the surface points (*size, 3) at evenly spaced latitudes and longitudes.

    `corners` (Q, 4, 3) are the positions that have the `coordinates` (2, Q, 4).
    """
    latitudes, longitudes = coordinates
    longitudes = longitudes - np.floor(longitudes.min(axis=1, keepdims=True))
    pixels = np.stack([latitudes * size[0] - 0.5, longitudes * size[1]], axis=-1)
    pixels = pixels[:, _QUAD_TRIANGLES].reshape(-1, 3, 2) + TIE_BREAK_OFFSET[:2]
    triangles, (rows, columns), areas = find_covered_pixels(pixels.T, size * (1, 2))
    triangle_corners = corners[:, _QUAD_TRIANGLES].reshape(-1, 3, 3)[triangles]
    points = np.full((*size, 3), np.nan)
    points[rows, columns % size[1]] = np.einsum(
        "kn,nki->ni", areas / areas.sum(0), triangle_corners
    )
    # The quads at the poles leave gaps in the first and last rows.
    nearest = ndimage.distance_transform_edt(
        np.isnan(points[..., 0]), return_distances=False, return_indices=True
    )
    return points[tuple(nearest)]


def _resample_evenly(curves: Array, fractions: Array) -> Array:
    """Interpolate parallel `curves` (n, m, 3) at `fractions` (k,) of their RMS arc length."""
    steps = np.sqrt((np.diff(curves, axis=0) ** 2).sum(axis=(1, 2)))
    lengths = np.r_[0, steps.cumsum()]
    positions = np.interp(fractions * lengths[-1], lengths, np.arange(len(curves)))
    lower = positions.astype(int)
    return curves[lower] + (positions - lower)[:, None, None] * (curves[lower + 1] - curves[lower])
