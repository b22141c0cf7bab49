"""An initial shape for a folded boundary, which is too far from any superquadric to start from."""

import numpy as np

from ..core.arrays import Array
from ..data_terms.springs import Springs
from ..geometry.digital_topology import extract_voxel_surface
from ..geometry.mesh import Mesh
from ..geometry.parameterization import resample_on_grid
from ..image.volume import Volume
from ..priors.prior import Prior
from ..shape.shape import Shape
from .solver import SolverStage, solve_map

_ALIGNMENT_STD = 0.03  # of the mean residual, relative to the reference shape's radius


def build_parameterized_shape(
    closed_mask: Volume, reference: Shape, stage: SolverStage, *, keep_poles: bool
) -> Shape:
    """Return a shape that interpolates the surface of `closed_mask`, a result of `close_handles`.

    Its vertices are numbered to match those of `reference` as well as possible. With `keep_poles`
    its poles are also near those of `reference`, so that the shapes of a class correspond. Its
    pose and superquadric are fitted from `reference` by `stage`. It may intersect itself.
    """
    grid, surface = reference.basis.grid, extract_voxel_surface(closed_mask.voxels)
    surface = surface._replace(vertices=closed_mask.to_world(surface.vertices))
    rings = resample_on_grid(surface, grid.shape, reference.vertices[-2:] if keep_poles else None)
    if Mesh(_add_poles(rings), reference.mesh.triangles).volume < 0:
        rings = rings[:, ::-1]
    candidates = [rings] if keep_poles else [rings, rings[::-1, ::-1]]
    vertices = _add_poles(_match_longitudes(candidates, reference))
    count = len(vertices)
    stiffness = np.full(count, 1 / count / (_ALIGNMENT_STD * reference.radius) ** 2)
    springs = Springs.from_vertices(
        np.arange(count), vertices, reference.normals, stiffness, stiffness
    )
    aligned = solve_map(
        reference, [springs], Prior.around(reference), [stage], allow_intersections=True
    )
    return aligned.replace_vertices(vertices)


def _add_poles(rings: Array) -> Array:
    """Return the vertices (V, 3) of `rings` (rows, columns, 3), with a pole in each end ring."""
    return np.concatenate([*rings, rings[[0, -1]].mean(axis=1)])


def _match_longitudes(candidates: list[Array], reference: Shape) -> Array:
    """Return the one of `candidates` (rows, columns, 3), rolled, that is nearest to `reference`."""
    reference_rings = (reference.vertices[:-2] - reference.centre).reshape(candidates[0].shape)
    spectra = np.fft.rfft(reference_rings, axis=1) * np.fft.rfft(candidates, axis=2).conj()
    correlations = np.fft.irfft(spectra.sum(axis=(1, 3)))
    index, shift = np.unravel_index(correlations.argmax(), correlations.shape)
    return np.roll(candidates[index], shift, axis=1)
