"""Our versions of the superquadric paper's computed figures. Only this needs matplotlib."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..core.arrays import Array
from ..core.defaults import MODEL, SAMPLE_HEAD, SHIPPED_MODELS
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..data_terms.point_cloud import PointCloud
from ..fitting.point_clouds import fit_cloud
from ..geometry.sections import cut_mesh
from ..io.atomic import write_atomically
from ..io.volumes import read_volume
from ..measurement.posterior import Posterior
from ..priors.fractal import compute_band_frequencies, compute_fractal_stiffness
from ..priors.shape_edit import ShapeEdit
from ..segmentation.edges import fit_to_edges, initialize_ellipsoid
from ..segmentation.search import locate_structures
from ..serialization.models import read_model
from ..shape.grid import Grid
from ..shape.shape import Shape
from ..shape.superquadric import Superquadric
from ..shape.wavelets import WaveletBasis
from ..structures import StructureId

_BASIS = WaveletBasis(Grid(32, 32))
_REFERENCE = Shape.from_superquadric(_BASIS, Superquadric((6, 6, 10), (0.6, 0.6)))
_GYRUS_BOX = [(-16, 18, -26), (-2, 52, -12)]  # around the sample's left gyrus rectus


def write_figures(directory: Path, *, progress: ProgressReporter = NO_PROGRESS) -> list[Path]:
    """Write the figures to `directory`, reporting to `progress`, and return their paths."""
    renderers: dict[int, Callable[[Figure], None]] = {
        1: _draw_tessellation,
        5: _draw_global_changes,
        6: _draw_stiffness_scaling,
        7: _draw_stiffness_map,
        8: _draw_map_and_sample,
        10: _draw_segmentations,
    }
    paths: list[Path] = []
    for number, draw in renderers.items():
        progress.update(len(paths) / len(renderers), f"Figure {number}")
        draw(figure := Figure((10, 6.5 if number == 10 else 4.5), layout="constrained"))
        paths.append(directory / f"figure-{number}.png")
        with write_atomically(paths[-1]) as temporary_path:
            figure.savefig(temporary_path, dpi=100)
    return paths


def _draw_surface(figure: Figure, subplot: int, title: str, vertices: Array, grid: Grid) -> Any:
    axes = figure.add_subplot(subplot, projection="3d", title=title)
    rings = vertices[: grid.size].reshape(*grid.shape, 3)
    rings = np.concatenate([rings, rings[:, :1]], axis=1).transpose(2, 0, 1)
    axes.plot_surface(*rings, rstride=1, cstride=1, color="wheat", edgecolor="k", linewidth=0.15)
    axes.set(aspect="equal")
    axes.set_axis_off()
    return axes


def _draw_tessellation(figure: Figure) -> None:
    grid, superquadric = _BASIS.grid, Superquadric((8, 6, 10), (0.3, 0.3))
    u, v = np.meshgrid(grid.latitudes, grid.longitudes, indexing="ij")
    cu, su, cv, sv = (
        np.sign(w) * np.abs(w) ** 0.3 for w in (np.cos(u), np.sin(u), np.cos(v), np.sin(v))
    )
    natural = np.stack([cu * cv, cu * sv, su], axis=-1).reshape(-1, 3) * superquadric.axes
    _draw_surface(figure, 121, "Natural tessellation", natural, grid)
    _draw_surface(figure, 122, "Uniform tessellation", superquadric.compute_points(grid), grid)


def _draw_global_changes(figure: Figure) -> None:
    changes = {
        "Reference": ShapeEdit(),
        "Bending": ShapeEdit(bend=(0.08, 0)),
        "A coarsest wavelet": ShapeEdit(coefficients={2: (1.2, 0, 0.8)}),
        "One of the next level": ShapeEdit(coefficients={14: (-0.8, 0, 0)}),
    }
    for subplot, (title, change) in enumerate(changes.items(), start=141):
        _draw_surface(figure, subplot, title, change.apply_to(_REFERENCE).vertices, _BASIS.grid)


def _draw_stiffness_scaling(figure: Figure) -> None:
    basis, (left, right) = WaveletBasis(Grid(128, 128)), figure.subplots(1, 2)
    last = [basis.count_coefficients(level) - 1 for level in range(2, basis.levels + 1)]
    for degree in (2, 3, 4):
        stiffness = compute_fractal_stiffness(basis, degree)[last]
        left.loglog(
            compute_band_frequencies(basis)[last], stiffness, "o-", label=f"degree {degree}"
        )
    left.set(xlabel="frequency of the level", ylabel="diagonal of K")
    left.minorticks_off()
    left.legend()
    right.bar(range(2, basis.levels + 1), compute_fractal_stiffness(basis, 2)[last], log=True)
    right.set(xlabel="level, from coarse to fine", title="The membrane: four times a level")


def _draw_stiffness_map(figure: Figure) -> None:
    pyramid = np.empty(_BASIS.grid.size)
    pyramid[_BASIS.order] = compute_fractal_stiffness(_BASIS, 2)
    axes: Any = figure.add_subplot(projection="3d", title="The diagonal of K on a 32 x 32 grid")
    axes.plot_surface(*np.indices((32, 32)), pyramid.reshape(32, 32), cmap="viridis")
    axes.view_init(30, -140)


def _draw_map_and_sample(figure: Figure) -> None:
    truth, rng = ShapeEdit(degree=4, roughness=1.2).apply_to(_REFERENCE), np.random.default_rng(0)
    points = rng.choice(truth.vertices, 150, p=truth.area_weights) + rng.normal(0, 0.1, (150, 3))
    shape = fit_cloud(cloud := PointCloud.from_points(points), _BASIS)
    sample = Posterior.from_springs(shape, cloud.compute_springs(shape), degree=2).sample(0)
    _draw_surface(figure, 121, "MAP estimate from 150 points", shape.vertices, _BASIS.grid)
    _draw_surface(figure, 122, "A sample of the posterior (membrane)", sample.vertices, _BASIS.grid)


def _draw_segmentations(figure: Figure) -> None:
    head, model = read_volume(SAMPLE_HEAD).to_canonical(), read_model(SHIPPED_MODELS[MODEL])
    cases = {
        "Gyrus, no training": (initialize_ellipsoid(head, None, _GYRUS_BOX), None),
        "Hippocampus, trained prior": (
            locate_structures(head, model, None, "left")[StructureId(model.name, "left")],
            model.shapes.prior,
        ),
    }
    for row, (name, (start, prior)) in zip(figure.subplots(2, 3), cases.items(), strict=True):
        centre = start.centroid
        a, s = np.meshgrid(*(np.linspace(-35, 35, 71) + centre[axis] for axis in (1, 2)))
        values = head.sample_nearest(np.stack([0 * a + centre[0], a, s], axis=-1))
        shapes = {
            name: None,
            "Start": start,
            "By the edge potential": fit_to_edges(head, start, prior)[0],
        }
        for axes, (title, shape) in zip(row, shapes.items(), strict=True):
            axes.pcolormesh(a, s, values, cmap="gray", shading="gouraud")
            for line in cut_mesh(shape.mesh, centre, np.eye(3)[0]) if shape else ():
                axes.plot(*line[:, 1:].T, color="gold")
            axes.set(title=title, aspect="equal", xticks=[], yticks=[])
