"""The paper's figures, and figures of the applications."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from PIL.Image import Image

from waveletshape.core.arrays import Array

from ..applications.codebook import Codebook
from ..applications.segment_windows import ContourMap
from ..applications.surface import SurfaceAnalysis
from ..method.analysis import Analysis
from ..method.pyramid import PyramidLevel
from .canvas import BLACK, BLUE, GRAY, GREEN, Canvas, compute_oriented_box, create_pixel_transform
from .colors import WORD_SCALE, ColorScale, create_magnitude_scale

_STANDARD_DEVIATIONS = np.arange(-2.0, 3)
_FIGURE_SIZE, _CELL_SIZE = 640, 80  # pixels
_MAX_SEGMENT_COUNT, _MAX_MODE_COUNT, _MAX_POINT_COUNT = 64, 8, 4096


def draw_map(
    contour_map: ContourMap, scale: ColorScale, title: str, boxed_segments: Sequence[Array] = ()
) -> Image:
    """Draw `contour_map` in the colours of `scale` over its grey contour, under `title`.

    Each of the complex `boxed_segments` gets a box, which is blue for the first.
    """
    canvas, contour = Canvas(_FIGURE_SIZE, _FIGURE_SIZE + 56), contour_map.contour
    outline, line, colors = (
        _subsample_path(values, contour.closed)
        for values in (contour.vertices, contour_map.samples, scale.map_values(contour_map.values))
    )
    boxes = [compute_oriented_box(segment) for segment in boxed_segments]
    to_pixels = create_pixel_transform(
        np.concatenate([outline, line, *boxes]), (0, 28, _FIGURE_SIZE, _FIGURE_SIZE)
    )
    canvas.draw_text(12 + 8j, title)
    canvas.draw_polyline(to_pixels(outline), GRAY)
    canvas.draw_polyline(to_pixels(line), colors, 3)
    for index, box in enumerate(boxes):
        canvas.draw_polyline(to_pixels(box), BLACK if index else BLUE, 1 if index else 2)
    canvas.draw_color_bar(complex(_FIGURE_SIZE / 2 - 80, _FIGURE_SIZE + 38), scale)
    return canvas.to_image()


def draw_reconstruction(analysis: Analysis) -> Image:
    """Draw figures 4 and 7: the error-coloured reconstruction and prototype of `analysis`."""
    title = (
        f"{analysis.mode_count} modes: {analysis.rms_mm:.3g} mm RMS. The box marks the prototype."
    )
    error_map = ContourMap(analysis.contour, analysis.reconstructed_samples, analysis.errors)
    scale = create_magnitude_scale(error_map.values)
    return draw_map(error_map, scale, title, [analysis.prototype_samples])


def draw_segments(analysis: Analysis) -> Image:
    """Draw figures 2 and 4: the fitted segments of `analysis` before and after registration."""
    vectors = analysis.registration.vectors
    indices = np.arange(0, len(vectors), -(-len(vectors) // _MAX_SEGMENT_COUNT))
    unregistered = analysis.registration.invert_warps(vectors)[indices]
    panels = {
        "Segments as they lie": unregistered - unregistered.mean(axis=1, keepdims=True),
        "After registration; the prototype is blue": analysis.segments.to_curves(vectors[indices]),
    }
    height = 28 + _CELL_SIZE * -(-len(indices) // 8)
    canvas = Canvas(8 * _CELL_SIZE, 2 * height)
    for top, (title, curves) in zip((0, height), panels.items(), strict=True):
        canvas.draw_text(complex(12, top + 8), title)
        curves = _trim_ends(curves) if analysis.settings.weighted else curves
        to_pixels = create_pixel_transform(curves.ravel(), (0, top + 28, _CELL_SIZE, _CELL_SIZE), 3)
        for cell, (index, curve) in enumerate(zip(indices, curves, strict=True)):
            corner = _CELL_SIZE * complex(cell % 8, cell // 8)
            color = BLUE if index == analysis.prototype_index else BLACK
            canvas.draw_polyline(to_pixels(curve) + corner, color, 2.5)
            canvas.draw_text(corner + complex(4, top + 30), str(index), color=GRAY)
    return canvas.to_image()


def draw_modes(analysis: Analysis) -> Image:
    """Draw figure 6: each mode of `analysis` from -2 to +2 standard deviations."""
    vectors = analysis.space.components.sample_along_modes(_STANDARD_DEVIATIONS)
    curves = analysis.segments.to_curves(vectors[:_MAX_MODE_COUNT])
    curves = _trim_ends(curves) if analysis.settings.weighted else curves
    return _draw_mode_grid(curves[:, :, None], analysis.spectrum)


def draw_surface_modes(analysis: SurfaceAnalysis) -> Image:
    """Draw each mode of `analysis` as wireframe patches, in an oblique view from outside."""
    vectors = analysis.components.sample_along_modes(_STANDARD_DEVIATIONS)
    patches = analysis.to_patches(vectors[:_MAX_MODE_COUNT])
    projected = patches @ np.array([0.94 - 0.2j, 0.34 + 0.55j, 0.8j])
    wireframes = np.concatenate([projected, projected.swapaxes(2, 3)], axis=2)
    return _draw_mode_grid(wireframes, analysis.components.variances)


def draw_spectra(spectra: Mapping[str, Array], errors: Array) -> Image:
    """Draw figures 5 and 7: the named `spectra`, and the RMS `errors` in mm by mode count."""
    canvas, height = Canvas(_FIGURE_SIZE, _FIGURE_SIZE), _FIGURE_SIZE / 2
    upper_box, lower_box = (0, 0, _FIGURE_SIZE, height), (0, height, _FIGURE_SIZE, height)
    canvas.draw_chart(upper_box, "Variance of each mode", spectra, 1, log_scale=True)
    canvas.draw_chart(lower_box, "RMS error (mm)", {"": errors}, 0, log_scale=False)
    return canvas.to_image()


def get_spectra(analysis: Analysis) -> dict[str, Array]:
    """Return both spectra of `analysis`, by their names in legends, tables and saved scenes."""
    return {"registered": analysis.spectrum, "unregistered": analysis.unregistered_spectrum}


def draw_pyramid(analysis: Analysis, levels: Sequence[PyramidLevel]) -> Image:
    """Draw figure 3: the contour of `analysis`, and its reconstruction at each of `levels`."""
    size, closed = _FIGURE_SIZE / 2, analysis.contour.closed
    canvas = Canvas(_FIGURE_SIZE, (size + 24) * -(-len(levels) // 2))
    for index, level in enumerate(levels):
        left, top = size * (index % 2), (size + 24) * (index // 2)
        to_pixels = create_pixel_transform(analysis.samples, (left, top + 24, size, size))
        title = f"Down to {level.length_mm:.3g} mm segments: {level.rms_mm:.2g} mm RMS"
        canvas.draw_text(complex(left + 12, top + 8), title)
        canvas.draw_polyline(to_pixels(_subsample_path(analysis.samples, closed)), GRAY)
        reconstruction = _subsample_path(level.reconstructed_samples, closed)
        canvas.draw_polyline(to_pixels(reconstruction), GREEN, 2)
    return canvas.to_image()


def draw_words(codebook: Codebook) -> Image:
    """Draw the codewords of `codebook`, numbered from 1, in the colours of `WORD_SCALE`."""
    curves, cell_size = _trim_ends(codebook.curves), _FIGURE_SIZE / 5
    canvas = Canvas(_FIGURE_SIZE, 28 + cell_size * -(-len(curves) // 5))
    title = f"The words explain {codebook.explained_variance_ratio:.0%}. The inside is above each."
    canvas.draw_text(12 + 8j, title)
    to_pixels = create_pixel_transform(curves.ravel(), (0, 28, cell_size, cell_size), 8)
    for index, color in enumerate(WORD_SCALE.palette[: len(curves)].tolist()):
        corner = cell_size * complex(index % 5, index // 5)
        canvas.draw_polyline(to_pixels(curves[index]) + corner, tuple(color), 4)
        canvas.draw_text(corner + 6 + 32j, str(index + 1))
    return canvas.to_image()


def _draw_mode_grid(polylines: Array, variances: Array) -> Image:
    """Draw complex `polylines` (modes, deviations, lines, points), with one row per mode."""
    left = 90
    cell_size = (_FIGURE_SIZE - left) / len(_STANDARD_DEVIATIONS)
    canvas = Canvas(_FIGURE_SIZE, 28 + cell_size * len(polylines))
    for column, deviation in enumerate(_STANDARD_DEVIATIONS):
        title = f"{deviation:+.0f} SD" if deviation else "mean"
        canvas.draw_text(complex(left + cell_size * (column + 0.5), 8), title, "ma")
    for row, cells in enumerate(polylines):
        box = left, 28 + cell_size * row, cell_size, cell_size
        to_pixels = create_pixel_transform(polylines.ravel(), box, 5)
        label = f"Mode {row + 1}\n{variances[row] / (variances.sum() or 1):.0%}"
        canvas.draw_text(complex(12, 10 + cell_size * (row + 0.5)), label)
        for column, curves in enumerate(cells):
            color = BLACK if _STANDARD_DEVIATIONS[column] else BLUE
            width = 2.5 if len(curves) == 1 else 0.5
            for curve in curves:
                canvas.draw_polyline(to_pixels(curve) + cell_size * column, color, width)
    return canvas.to_image()


def _trim_ends(curves: Array) -> Array:
    """Remove the outer sixths of `curves`, which a windowed fit barely constrains."""
    margin = curves.shape[-1] // 6
    return curves[..., margin : curves.shape[-1] - margin]


def _subsample_path(values: Array, closed: bool) -> Array:
    """Return at most `_MAX_POINT_COUNT` of `values`, followed by the first if `closed`."""
    values = values[:: -(-len(values) // _MAX_POINT_COUNT)]
    return np.concatenate([values, values[:1]]) if closed else values
