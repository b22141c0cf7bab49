"""Writers of each type of result to a staging directory. Each returns the result's summary."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL.Image import Image

from waveletshape.core.arrays import Array
from waveletshape.io.atomic import write_atomically, write_json
from waveletshape.io.cases import sanitize_name
from waveletshape.io.tables import write_table
from waveletshape.io.validation import Record

from ..applications.codebook import Codebook, Folds
from ..applications.search import Matches, SegmentMatch
from ..applications.segment_windows import ContourMap
from ..applications.surface import SurfaceAnalysis
from ..contour import Contour
from ..io.settings import encode_settings
from ..method.analysis import Analysis
from ..method.pyramid import build_pyramid
from . import colors, figures

type Columns = Mapping[str, ArrayLike]

# The output tables that have coordinate columns, and so are also valid inputs.
POINT_TABLE_NAMES = ("points.csv", "segments.csv", "departure.csv", "folds.csv", "hits.csv")


def write_analysis(analysis: Analysis, directory: Path) -> Record:
    """Write the three tables, five figures and summary of `analysis` to `directory`."""
    contour, levels = analysis.contour, build_pyramid(analysis.contour, analysis.settings)
    spectra, errors = figures.get_spectra(analysis), analysis.rms_by_mode_count
    segment_count = len(analysis.segment_centres)
    point_columns = {
        **to_coordinate_columns(contour, analysis.samples),
        **to_coordinate_columns(contour, analysis.reconstructed_samples, "rebuilt_"),
        "error_mm": analysis.errors,
        **{f"detail_{level.step_count}_mm": np.abs(level.detail) for level in levels},
    }
    segment_columns = {
        "segment": np.arange(segment_count),
        **to_coordinate_columns(contour, analysis.segment_centres),
        **analysis.registration.warp_parameters,
        **_to_score_columns(analysis.scores),
    }
    _write_columns(directory / "points.csv", point_columns)
    _write_columns(directory / "segments.csv", segment_columns)
    _write_columns(directory / "spectrum.csv", _to_spectrum_columns(spectra, errors))
    for name, image in {
        "reconstruction": figures.draw_reconstruction(analysis),
        "segments": figures.draw_segments(analysis),
        "modes": figures.draw_modes(analysis),
        "spectra": figures.draw_spectra(spectra, errors),
        "pyramid": figures.draw_pyramid(analysis, levels),
    }.items():
        write_image(directory / f"{name}.png", image)
    summary = {
        "rms_mm": analysis.rms_mm,
        "max_error_mm": float(analysis.errors.max()),
        "length_mm": contour.length,
        "closed": contour.closed,
        "segments": segment_count,
        "prototype": analysis.prototype_index,
        "crosses_itself": analysis.has_self_intersection,
        "own_space": not analysis.uses_trained_space,
        "settings": encode_settings(analysis.settings),
        "spectrum": analysis.spectrum.tolist(),
        "unregistered_spectrum": analysis.unregistered_spectrum.tolist(),
        "rms_mm_by_modes": errors.tolist(),
        "pyramid_rms_mm": {level.step_count: level.rms_mm for level in levels},
    }
    return _write_summary(directory / "summary.json", summary)


def write_matches(matches: Matches, directory: Path) -> Record:
    """Write the hits of `matches` to `directory`, and a map per contour with a hit or the query."""
    rows = [
        {"rank": rank, "id": hit.contour.name, "unlikeness_mm": hit.distance, "rms_mm": hit.rms}
        | _get_centre_coordinates(hit)
        for rank, hit in enumerate(matches.hits, start=1)
    ]
    columns = dict.fromkeys(["rank", "id", "unlikeness_mm", *(key for row in rows for key in row)])
    write_table(directory / "hits.csv", list(columns), rows)
    for contour_map in matches.maps:
        segments = [
            match.samples
            for match in (matches.query, *matches.hits)
            if match.contour.is_identical_to(contour_map.contour)
        ]
        if segments:
            stem = f"likeness-{sanitize_name(contour_map.contour.name)}"
            scale = colors.create_similarity_scale(contour_map.values)
            title = "Similarity to the query segment. Boxes mark the hits."
            image = figures.draw_map(contour_map, scale, title, segments)
            write_image(directory / f"{stem}.png", image)
            _write_columns(directory / f"{stem}.csv", _to_map_columns(contour_map, "unlikeness_mm"))
    query_centre = _get_centre_coordinates(matches.query)
    summary = {"length_mm": matches.length, "picked": query_centre, "hits": rows}
    return _write_summary(directory / "search.json", summary)


def write_reference_distance(distance_map: ContourMap, directory: Path) -> Record:
    """Write the figure, table and summary of `distance_map` to `directory`."""
    distances = distance_map.values
    title = "Distance to the most similar segment of a reference"
    image = figures.draw_map(distance_map, colors.create_magnitude_scale(distances), title)
    write_image(directory / "departure.png", image)
    _write_columns(directory / "departure.csv", _to_map_columns(distance_map, "departure_mm"))
    summary = {
        "mean_mm": float(distances.mean()),
        "max_mm": float(distances.max()),
        **_to_coordinates(distance_map.contour, distance_map.samples[distances.argmax()]),
    }
    return _write_summary(directory / "departure.json", summary)


def write_codebook(codebook: Codebook, directory: Path) -> Record:
    """Write the codewords of `codebook` to `directory`, as a figure and as points."""
    write_image(directory / "words.png", figures.draw_words(codebook))
    summary = {
        "length_mm": codebook.length,
        "explained": codebook.explained_variance_ratio,
        "words": np.stack([codebook.curves.real, codebook.curves.imag], axis=-1).round(4).tolist(),
    }
    return _write_summary(directory / "codebook.json", summary)


def write_folds(folds: Folds, directory: Path) -> Record:
    """Write the figure and table of `folds` to `directory`, with codewords numbered from 1."""
    image = figures.draw_map(folds.map, colors.WORD_SCALE, "Each fold by its word")
    write_image(directory / "folds.png", image)
    columns = to_coordinate_columns(folds.map.contour, folds.centres)
    columns |= {"word": folds.words + 1, "distance": folds.distances}
    _write_columns(directory / "folds.csv", columns)
    return {"folds": len(folds.words)}


def write_word_counts(folds_by_id: Mapping[str, Folds], directory: Path) -> None:
    """Write each codeword's number of folds, by the case ids of `folds_by_id`, to `directory`."""
    rows = [
        {"id": case_id} | {f"word_{n}": count for n, count in enumerate(folds.counts, start=1)}
        for case_id, folds in folds_by_id.items()
    ]
    write_table(directory / "word-counts.csv", list(rows[0]), rows)


def write_surface(analysis: SurfaceAnalysis, directory: Path) -> Record:
    """Write the reconstructed mesh, tables, figures and summary of `analysis` to `directory`."""
    from waveletshape.io.meshes import write_mesh

    spectra, errors = {"registered": analysis.components.variances}, analysis.rms_by_mode_count
    write_mesh(analysis.reconstruction, directory / "warplets.vtp", {"error_mm": analysis.errors})
    vertex_columns = dict(zip("ras", analysis.shape.vertices.T, strict=True))
    _write_columns(directory / "vertices.csv", vertex_columns | {"error_mm": analysis.errors})
    _write_columns(directory / "patches.csv", _to_score_columns(analysis.scores))
    _write_columns(directory / "spectrum.csv", _to_spectrum_columns(spectra, errors))
    write_image(directory / "modes.png", figures.draw_surface_modes(analysis))
    write_image(directory / "spectra.png", figures.draw_spectra(spectra, errors))
    summary = {
        "rms_mm": analysis.rms_mm,
        "max_error_mm": float(analysis.errors.max()),
        "patches": len(analysis.scores),
        "patch": analysis.meridian_layout.basis.step_count,
        "terms": analysis.meridian_layout.basis.term_count,
        "modes": analysis.mode_count,
        "spectrum": analysis.components.variances.tolist(),
        "rms_mm_by_modes": errors.tolist(),
    }
    return _write_summary(directory / "summary.json", summary)


def to_coordinate_columns(contour: Contour, points: Array, prefix: str = "") -> dict[str, Array]:
    """Convert complex `points` to the columns r, a and s, or x and y for a 2D `contour`."""
    names = [prefix + axis for axis in ("xy" if contour.is_2d else "ras")]
    return dict(zip(names, contour.to_world(points).T, strict=False))


def _to_coordinates(contour: Contour, point: complex) -> dict[str, float]:
    columns = to_coordinate_columns(contour, np.array(point))
    return {axis: float(value) for axis, value in columns.items()}


def _get_centre_coordinates(match: SegmentMatch) -> dict[str, float]:
    return _to_coordinates(match.contour, match.samples[len(match.samples) // 2])


def _to_map_columns(contour_map: ContourMap, value_column: str) -> Columns:
    columns = to_coordinate_columns(contour_map.contour, contour_map.samples)
    return columns | {value_column: contour_map.values}


def _to_score_columns(scores: Array) -> dict[str, Array]:
    return {f"score_{mode}": column for mode, column in enumerate(scores.T, start=1)}


def _to_spectrum_columns(spectra: Mapping[str, Array], errors: Array) -> Columns:
    """Return one row per mode, after a row 0 that has only the error with no modes."""
    row_count = max(len(errors), 1 + max(map(len, spectra.values())))
    variances = {f"variance_{name}": np.r_[np.nan, values] for name, values in spectra.items()}
    return {"mode": np.arange(row_count), **variances, "rms_mm": errors}


def _write_columns(path: Path, columns: Columns) -> None:
    """Write numeric `columns` as CSV. NaN, and the rest of a short column, give empty cells."""
    cells: Sequence[list[str]] = [
        ["" if value != value else f"{value:.8g}" for value in np.asarray(column).tolist()]
        for column in columns.values()
    ]
    rows = (dict(zip(columns, row, strict=True)) for row in zip_longest(*cells, fillvalue=""))
    write_table(path, list(columns), rows)


def write_image(path: Path, image: Image) -> None:
    """Write `image` to `path`, atomically."""
    with write_atomically(path) as temporary_path:
        image.save(temporary_path, compress_level=1)


def _write_summary(path: Path, summary: Record) -> Record:
    write_json(summary, path)
    return summary
