"""Maps on the mean shapes from standard views: all structures together, or one at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...statistics.maps import ShapeMap
from ...statistics.study import Study
from ..map_snapshot import SINGLE_STRUCTURE_VIEWS, paint_map
from ..study_text import describe_sample, format_unit
from ..surface_rendering import EFFECT_COLORS, VIEWS, PaintedSurface, render_surfaces
from .layout import DPI, MM_PER_INCH, WIDTH_MM, add_axes, create_figure

_OPPOSITE_LETTERS = dict(zip("RLAPSI", "LRPAIS", strict=True))
_LETTER_MM, _HEADING_MM, _LEGEND_MM = 4, 7, 14
_SPREAD_FACTOR = 1.5  # moves the structures apart, so that they hide less of each other


def draw_structure_maps(study: Study, name: str, structure: str) -> Figure:
    """Draw the effect `name` on `structure` of `study`, with a row of views for each side."""
    maps = {
        key: shape_map
        for key, shape_map in _select_maps(study, name).items()
        if study.sides[key].structure == structure
    }
    limit = _find_color_limit(list(maps.values()))
    rows = [
        (study.sides[key].name, [paint_map(shape_map, limit)], SINGLE_STRUCTURE_VIEWS)
        for key, shape_map in maps.items()
    ]
    return _draw_rows(study, maps, rows, "")


def draw_whole_map(study: Study, name: str) -> Figure:
    """Draw the effect `name` on all structures of `study`, from six sides."""
    maps, surfaces = _select_maps(study, name), []
    limit = _find_color_limit(list(maps.values()))
    for key, position in zip(study.sides, study.compute_positions(), strict=True):
        if key in maps:
            mesh = maps[key].surface
            mesh = replace(mesh, vertices=mesh.vertices + _SPREAD_FACTOR * position)
            surfaces.append(paint_map(maps[key], limit)._replace(mesh=mesh))
    views = ("superior", "left", "anterior"), ("inferior", "right", "posterior")
    note = f" The structures' centres are drawn {_SPREAD_FACTOR} times as far apart as they are."
    return _draw_rows(study, maps, [("", surfaces, row) for row in views], note)


def _select_maps(study: Study, name: str) -> dict[str, ShapeMap]:
    return {key: m for key, side in study.sides.items() for m in side.maps if m.name == name}


def _find_color_limit(maps: Sequence[ShapeMap]) -> float:
    return max(float(np.abs(shape_map.effect).max()) for shape_map in maps) or 1


def _draw_rows(
    study: Study,
    maps: dict[str, ShapeMap],
    rows: Sequence[tuple[str, Sequence[PaintedSurface], Sequence[str]]],
    note: str,
) -> Figure:
    """Draw `rows`, each a label with surfaces and their views, of `maps` by key of `study`."""
    sizes = np.array(
        [
            [
                np.ptp(np.vstack([s.mesh.vertices for s in surfaces]) @ VIEWS[v].axes[:2].T, axis=0)
                for v in views
            ]
            for _, surfaces, views in rows
        ]
    )
    widths, heights = sizes[..., 0].max(axis=0), sizes[..., 1].max(axis=1)
    scale = min((WIDTH_MM - 2.5 * _LETTER_MM * len(widths)) / widths.sum(), 60 / heights.max())
    cell_widths = scale * widths + (WIDTH_MM - scale * widths.sum()) / len(widths)
    cell_heights = scale * heights + 2 * _LETTER_MM + _HEADING_MM
    first_map, height_mm = next(iter(maps.values())), cell_heights.sum() + _LEGEND_MM
    figure, page = create_figure(
        f"Shape: {first_map.name}", height_mm, _describe_maps(study, maps) + note
    )
    for (label, surfaces, views), bottom, height in zip(
        rows, cell_heights.cumsum(), cell_heights, strict=True
    ):
        page.text(2, bottom - height + 1, label[:1].upper() + label[1:], va="top", weight="bold")
        for view, right, width in zip(views, cell_widths.cumsum(), cell_widths, strict=True):
            x = right - width / 2
            page.text(
                x, bottom - height + _HEADING_MM - 1, f"{view.capitalize()} view", ha="center"
            )
            _draw_view(page, surfaces, view, complex(x, bottom - (height - _HEADING_MM) / 2), scale)
    top, limit = height_mm - _LEGEND_MM + 2, _find_color_limit(list(maps.values()))
    colors = LinearSegmentedColormap.from_list("effect", EFFECT_COLORS / 255)
    figure.colorbar(
        ScalarMappable(Normalize(-limit, limit), colors),
        add_axes(figure, page, (WIDTH_MM / 2 - 35, top, 70, 2.5)),
        orientation="horizontal",
        ticks=MaxNLocator(5, symmetric=True),
        label=f"Displacement, {format_unit(first_map.unit)} (blue inward, red outward)",
    )
    bar_mm = 10 ** np.floor(np.log10(25 / scale))
    page.plot([8, 8 + bar_mm * scale], [top + 2] * 2, color="black", solid_capstyle="butt")
    page.text(8, top + 3.5, f"{bar_mm:g} mm", va="top")
    return figure


def _draw_view(
    page: Axes, surfaces: Sequence[PaintedSurface], view: str, centre: complex, scale: float
) -> None:
    """Draw `surfaces` around `centre`, in `scale` mm of the page per mm, with direction letters."""
    pixels_per_mm = DPI / MM_PER_INCH
    image = render_surfaces(surfaces, VIEWS[view], scale * pixels_per_mm)
    x, y, (dx, dy) = centre.real, centre.imag, np.array(image.size) / pixels_per_mm / 2
    page.imshow(image, extent=(x - dx, x + dx, y + dy, y - dy), interpolation="none", aspect="auto")
    offsets = (dx + _LETTER_MM / 2, 0), (0, -dy - _LETTER_MM / 2)
    for letter, (du, dv) in zip(VIEWS[view].letters, offsets, strict=True):
        for text, sign in ((letter, 1), (_OPPOSITE_LETTERS[letter], -1)):
            page.text(x + sign * du, y + sign * dv, text, ha="center", va="center", color="0.35")


def _describe_maps(study: Study, maps: dict[str, ShapeMap]) -> str:
    options = study.question.options
    strata = [s for k in maps for s in study.sides[k].strata if s.regressor.name == maps[k].name]
    if not strata:
        return "Two cases; there is no test."
    is_significant = any(
        m.corrected_p is not None and m.measure_area(m.corrected_p) for m in maps.values()
    )
    return (
        f"{describe_sample(strata)}{'' if options.keep_size else '; scaled to one volume'}. "
        f"{'Black lines enclose' if is_significant else 'No region has'} p ≤ 0.05, corrected over "
        f"each surface by {'TFCE' if options.tfce else 'the maximum |t|'}."
    )
