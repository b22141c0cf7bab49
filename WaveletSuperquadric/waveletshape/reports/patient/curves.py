"""A structure's percentile curves by age, with the patient's visits on them."""

import math

import numpy as np

from ...core.arrays import Array
from ...structures import StructureId
from .content import ReportContent
from .pdf import BLACK, GREY, WHITE, Box, Font, Page

_PERCENTILES = (5, 25, 50, 75, 95)
_BAND_COLORS = ((224, 234, 244), (192, 211, 231))
_MEDIAN_COLOR, _AXIS_COLOR = (70, 110, 160), (170, 170, 170)
_TICK_FONT = Font(6, GREY)


def draw_curves(page: Page, box: Box, content: ReportContent, key: StructureId) -> None:
    """Draw the chart of the structure `key` of `content` in `box` of `page`."""
    scores = content.scores
    ages, curves_mm3 = scores.compute_curves(key, [value / 100 for value in _PERCENTILES])
    visits = np.array(
        [
            (visit.demographics.age, scores.convert_volume(key, volume_mm3, visit.scan_type) / 1000)
            for visit, percentiles in zip(content.visits, content.percentiles, strict=True)
            if key in percentiles.volumes and (volume_mm3 := visit.result[key].volume_mm3)
        ]
    )
    curves = curves_mm3 / 1000
    low, high = min(curves.min(), visits[:, 1].min()), max(curves.max(), visits[:, 1].max())
    low, high = low - 0.1 * (high - low), high + 0.1 * (high - low)
    plot = Box(box.left + 20, box.top + 11, box.width - 31, box.height - 21)

    def to_points(x: Array, y: Array) -> Array:
        return np.column_stack(
            [
                np.interp(x, ages[[0, -1]], (plot.left, plot.right)),
                np.interp(y, (low, high), (plot.bottom, plot.top)),
            ]
        )

    title_font = Font(7.5, is_bold=True)
    page.draw_text(
        plot.left, box.top + 7, title_font.shorten_text(key.display_name, plot.width), title_font
    )
    lines = [to_points(ages, curve) for curve in curves]
    for index, color in enumerate(_BAND_COLORS):
        page.fill_polygon(np.vstack([lines[index], lines[-1 - index][::-1]]), color)
    page.draw_line(lines[2], _MEDIAN_COLOR, 0.7)
    for percentile, line in list(zip(_PERCENTILES, lines, strict=True))[::2]:
        page.draw_text(plot.right + 2, line[-1, 1] + 2, str(percentile), _TICK_FONT)
    axes = [(plot.left, plot.top), (plot.left, plot.bottom), (plot.right, plot.bottom)]
    page.draw_line(axes, _AXIS_COLOR, 0.5)
    age_ticks, volume_ticks = _select_ticks(ages[0], ages[-1], 6), _select_ticks(low, high, 4)
    for tick, (x, _) in zip(age_ticks, to_points(age_ticks, age_ticks), strict=True):
        page.draw_line([(x, plot.bottom), (x, plot.bottom + 2)], _AXIS_COLOR, 0.5)
        page.draw_text(x, plot.bottom + 8, f"{tick:g}", _TICK_FONT, "c")
    for tick, (_, y) in zip(volume_ticks, to_points(volume_ticks, volume_ticks), strict=True):
        page.draw_line([(plot.left - 2, y), (plot.left, y)], _AXIS_COLOR, 0.5)
        page.draw_text(plot.left - 3, y + 2, f"{tick:g}", _TICK_FONT, "r")
    points = to_points(*visits.T)
    page.draw_line(points, BLACK, 0.7)
    for x, y in points[:-1]:
        page.draw_dot(x, y, BLACK, 4.5)
        page.draw_dot(x, y, WHITE, 3)
    page.draw_dot(points[-1, 0], points[-1, 1], BLACK, 4.5)


def _select_ticks(low: float, high: float, max_count: int) -> Array:
    """Return round values from `low` to `high`, about `max_count` at most."""
    unit = 10 ** math.floor(math.log10((high - low) / max_count))
    step = next(unit * n for n in (1, 2, 5, 10, 20) if (high - low) / (unit * n) <= max_count)
    return step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
