"""The files of a study of contours: tables, and each effect's map on the mean outline."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL.Image import Image

from waveletshape import __version__
from waveletshape.batch.outputs import Origin, stage_outputs
from waveletshape.io.atomic import write_json
from waveletshape.io.cases import sanitize_name
from waveletshape.io.validation import Record
from waveletshape.reports import study_tables
from waveletshape.reports.study_text import describe_sample
from waveletshape.serialization.run_records import hash_arrays
from waveletshape.statistics.linear_model import SIGNIFICANCE_LEVEL, LinearFit
from waveletshape.workflows.study_files import encode_options

from ..applications.groups import ContourEffect, ContourStudy
from ..io.settings import encode_settings
from .canvas import BLACK, GRAY, Canvas, create_pixel_transform
from .colors import create_effect_scale
from .result_files import to_coordinate_columns, write_image

STUDY_FILE = "groups.json"
TABLE_FILES = (
    "mean.csv",
    "scores.csv",
    "displacements.csv",
    "left-out.csv",
    "sizes.csv",
    "map.csv",
)
_FIGURE_SIZE = 640  # pixels


def write_contour_study(study: ContourStudy, directory: Path, *, overwrite: bool = False) -> None:
    """Write `study` to `directory`, with a subdirectory for each effect. Other effects' stay.

    `overwrite` is as for `stage_outputs`.
    """
    population, question = study.population, study.question
    origins = {"groups": Origin(hash_arrays(population.samples, population.scores))}
    origins |= {sanitize_name(name): Origin() for name in study.maps}
    record: Record = {
        "version": __version__,
        "question": encode_options(question.options),
        "settings": encode_settings(population.space.settings),
        "cases": population.ids,
        "description": study.description,
        "left_out": study.left_out,
        "maps": {name: effect.summary for name, effect in study.maps.items()},
    }
    with stage_outputs(directory, origins, overwrite=overwrite) as staging:
        mean, cases = population.mean, study_tables.get_case_columns(question, population.ids)
        study_tables.write_columns(to_coordinate_columns(mean, mean.vertices), staging / "mean.csv")
        scores = {
            f"segment{segment}_mode{mode + 1}": population.scores[:, segment, mode]
            for segment, mode in np.ndindex(population.scores.shape[1:])
        }
        displacements = {
            f"segment{i}": row for i, row in enumerate(population.normal_displacements.T)
        }
        scores |= {f"segment{i}_roughness": row for i, row in enumerate(population.roughness.T)}
        study_tables.write_columns(cases | scores, staging / "scores.csv")
        study_tables.write_columns(cases | displacements, staging / "displacements.csv")
        study_tables.write_exclusions(study.exclusions, staging / "left-out.csv")
        write_json(record, staging / STUDY_FILE)
        for name, effect in study.maps.items():
            sizes, path = (
                [item for item in study.sizes if item.name == name],
                staging / sanitize_name(name),
            )
            study_tables.write_volume_effects(sizes, path / "sizes.csv")
            study_tables.write_columns(_to_map_columns(effect), path / "map.csv")
            write_image(path / "map.png", draw_effect(effect))
            write_json(record, path / "question.json")


def draw_effect(effect: ContourEffect) -> Image:
    """Draw `effect` on the mean outline, beside lines where it is significant."""
    population, scale = effect.population, create_effect_scale(effect.effect, effect.unit)
    order = np.arange(len(effect.effect) + population.mean.closed) % len(effect.effect)
    canvas, outline = Canvas(_FIGURE_SIZE, _FIGURE_SIZE + 110), population.mean.vertices
    to_pixels = create_pixel_transform(outline, (0, 28, _FIGURE_SIZE, _FIGURE_SIZE), 30)
    centres = to_pixels(population.centres)
    canvas.draw_text(12 + 8j, f"{effect.name}: blue is inward, and red outward")
    canvas.draw_polyline(to_pixels(outline), GRAY)
    canvas.draw_polyline(centres[order], GRAY, 11)
    canvas.draw_polyline(centres[order], scale.map_values(effect.effect[order]), 9)
    normals = population.normals.conj()  # the canvas's y runs downward
    for p, offset, color in ((effect.p_shape, 13, BLACK), (effect.p_displacement, -13, GRAY)):
        for index in np.flatnonzero(p <= SIGNIFICANCE_LEVEL):
            half_step = 0.55j * normals[index] * np.median(np.abs(np.diff(centres)))
            ends = centres[index] + offset * normals[index] + np.array([-half_step, half_step])
            canvas.draw_polyline(ends, color, 4)
    canvas.draw_color_bar(complex(_FIGURE_SIZE / 2 - 80, _FIGURE_SIZE + 38), scale)
    legend = "Corrected p of at most 0.05: black for the local shape, grey for the position."
    canvas.draw_text(
        complex(12, _FIGURE_SIZE + 60), f"{legend}\n{describe_sample([effect.stratum])}"
    )
    return canvas.to_image()


def _to_map_columns(effect: ContourEffect) -> study_tables.Columns:
    population = effect.population
    scores = population.scores.reshape(len(population.ids), -1)
    shape_t = LinearFit(effect.stratum, scores).t.reshape(len(effect.effect), -1)
    return {
        "segment": np.arange(len(shape_t)),
        **to_coordinate_columns(population.mean, population.centres),
        "effect_mm": effect.effect,
        "t": effect.displacement.t,
        "p_displacement": effect.p_displacement,
        "p_shape": effect.p_shape,
        **{f"t_mode{number}": column for number, column in enumerate(shape_t.T, start=1)},
    }
