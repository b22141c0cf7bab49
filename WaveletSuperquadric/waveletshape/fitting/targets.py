"""Dispatch on the type of a fit's target: a label map, a mesh, a point cloud or contours."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array, compute_norms
from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..data_terms.boundary import Boundary, sample_surface_points
from ..data_terms.contours import Contours
from ..data_terms.point_cloud import PointCloud
from ..data_terms.springs import Springs
from ..geometry.mesh import Mesh
from ..image.volume import Volume
from ..shape.shape import Shape
from ..shape.wavelets import WaveletBasis
from .boundaries import FitOptions, fit_boundary
from .point_clouds import fit_cloud, fit_contours

type FitTarget = Boundary | PointCloud | Contours

# A closed mesh's area vectors sum to 0. This bounds the sum's length, relative to the total area.
_MAX_HOLE_FRACTION = 0.1


def as_target(
    source: Volume | Mesh | list[Array], label_values: Sequence[int] | None, name: str
) -> FitTarget:
    """Convert `source` to a fit target.

    A list gives contours, called `name` in errors. A mesh that is open or has no triangles gives
    a point cloud. `label_values` select the voxels of a label map (None: all but 0).
    """
    if isinstance(source, list):
        return Contours.from_curves(source, name)
    if isinstance(source, Mesh):
        if not len(source.triangles):
            return PointCloud.from_points(source.vertices, source.name)
        hole_area = np.linalg.norm(source.area_vectors.sum(axis=0))
        if hole_area > _MAX_HOLE_FRACTION * compute_norms(source.area_vectors).sum():
            return PointCloud.from_points(sample_surface_points(source)[0], source.name)
    return Boundary.from_source(source, label_values)


def as_boundary(target: FitTarget) -> Boundary:
    """Return `target` if it is a `Boundary`; otherwise raise `InputError`."""
    if not isinstance(target, Boundary):
        raise InputError(
            "Fitting in correspondence needs label maps or closed meshes: "
            f"fit {target.name} alone first."
        )
    return target


def compute_measurement_springs(target: FitTarget, shape: Shape) -> Springs:
    """Return the likelihood of `target` at its fitted `shape` as springs, for the posterior."""
    if isinstance(target, Boundary):
        return target.compute_measurement_springs(shape)
    return (target if isinstance(target, PointCloud) else target.cloud).compute_springs(shape)


def fit_target(
    target: FitTarget,
    basis: WaveletBasis,
    options: FitOptions,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> Shape:
    """Fit a shape in `basis` to `target`, with the method for its type.

    `options` limit the degrees of freedom. `progress` receives the intermediate shapes.
    """
    if isinstance(target, PointCloud):
        return fit_cloud(target, basis, options, progress=progress)
    if isinstance(target, Contours):
        return fit_contours(target, basis, options, progress=progress)
    return fit_boundary(target, basis, options, progress=progress)
