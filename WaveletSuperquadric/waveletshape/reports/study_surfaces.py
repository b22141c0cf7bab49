"""The files of one analysis of a study: its mean shape, modes, displacements and maps."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..io.atomic import write_atomically
from ..io.meshes import write_mesh
from ..io.tables import write_table
from ..statistics.analysis import GroupAnalysis
from ..statistics.maps import ShapeMap
from ..statistics.population import Population
from ..statistics.study import Study
from .map_snapshot import draw_map
from .study_tables import Columns, get_case_columns, write_columns

MEAN_FILE, MAP_FILE, MAP_IMAGE_FILE = "mean.vtp", "map.vtp", "map.png"
_EXPORTED_MODE_COUNT = 3


def write_modes(study: Study, analysis: GroupAnalysis, directory: Path) -> None:
    """Write the mean, modes, scores and displacements of `analysis`, of `study`, to `directory`."""
    if not analysis.modes:
        return
    population, mode_rows = analysis.population, []
    write_mesh(population.mean, directory / MEAN_FILE)
    case_columns = get_case_columns(study.question, population.ids)
    scores: Columns = {"id": case_columns["id"]}
    for level, modes in enumerate(analysis.modes):
        for number, variance in enumerate(modes.variances.tolist(), start=1):
            name = f"level{level}_mode{number}" if level else f"mode{number}"
            scores[name] = modes.scores[:, number - 1]
            percent = round(100 * variance / analysis.modes[0].total_variance, 3)
            mode_rows.append({"mode": name, "sd_mm": round(variance**0.5, 4), "percent": percent})
            if number <= _EXPORTED_MODE_COUNT:
                for sign_name, score in (("minus", -2), ("plus", 2)):
                    mesh = modes.create_mesh([0] * (number - 1) + [score])
                    write_mesh(mesh, directory / "modes" / f"{name}-{sign_name}2sd.vtp")
    write_table(directory / "modes.csv", ("mode", "sd_mm", "percent"), mode_rows)
    write_columns(scores | case_columns, directory / "scores.csv")
    values = population.normal_displacements.round(4).T.tolist()
    displacements: Columns = {f"vertex_{index}": column for index, column in enumerate(values)}
    write_columns({"id": case_columns["id"]} | displacements, directory / "displacements.csv")


def write_map(shape_map: ShapeMap, population: Population, directory: Path) -> None:
    """Write `shape_map` of `population` to `directory`, as a surface, a picture and tables."""
    vertices = shape_map.surface.vertices
    write_mesh(shape_map.surface, directory / MAP_FILE, shape_map.arrays)
    with write_atomically(directory / MAP_IMAGE_FILE) as temporary_path:
        draw_map(shape_map).save(temporary_path)
    columns = {"vertex": np.arange(len(vertices))} | dict(zip("ras", vertices.T, strict=True))
    write_columns(columns | shape_map.arrays, directory / "vertices.csv")
    if effects := shape_map.wavelets:
        indices, basis = np.arange(len(effects.t)), population.basis
        level_starts = [basis.count_coefficients(level) for level in range(basis.levels)]
        peak_vertices = np.abs(population.to_vertex_values(np.eye(len(indices)))).argmax(axis=1)
        columns = {"wavelet": indices, "level": np.searchsorted(level_starts, indices, "right")}
        columns |= dict(zip("ras", vertices[peak_vertices].T, strict=True))
        columns |= {"effect_mm": effects.effect} | effects.arrays
        write_columns(columns, directory / "wavelets.csv")
