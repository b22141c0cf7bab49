"""Scatter and group plots of adjusted volumes, with 95% confidence bands."""

from __future__ import annotations

import textwrap
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...core.arrays import Array
from ...statistics.design import Factor
from ...statistics.study import Study
from ...statistics.terms import Term
from ...statistics.volumes import VolumeEffect
from ..study_text import describe_sample, format_unit
from .layout import WIDTH_MM, add_axes, create_figure

# Okabe and Ito's colours, which readers with a colour vision deficiency can tell apart.
_COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_GOLDEN_RATIO_CONJUGATE = 0.618034  # spreads the points of a group evenly


def draw_volume_plots(study: Study, term: Term) -> Figure:
    """Draw a panel for each structure, side and part of `study`, against the factors of `term`."""
    effects_by_location: dict[str, list[VolumeEffect]] = {}
    for effect in study.volumes:
        if effect.fit.stratum.regressor.term == term:
            effects_by_location.setdefault(effect.location, []).append(effect)
    count = len(effects_by_location)
    column_count = count if count <= 3 else 3 if count in (5, 6, 9) else 4
    width_mm = WIDTH_MM / 2 if count == 1 else WIDTH_MM
    cell_width, strata = (
        width_mm / column_count,
        [e[0].fit.stratum for e in effects_by_location.values()],
    )
    cell_height = min(cell_width, 62)
    within_text = " of the change" if strata[0].scheme == "within subjects" else ""
    figure, page = create_figure(
        f"Volume by {' and '.join(term) or 'case'}",
        cell_height * -(-count // column_count),
        f"{describe_sample(strata)}. Points are adjusted volumes, and bands and bars are 95% "
        f"confidence intervals{within_text}. p is corrected over all volumes by Holm's method.",
        width_mm,
    )
    for index, (location, effects) in enumerate(effects_by_location.items()):
        row, column = divmod(index, column_count)
        box = column * cell_width + 15, row * cell_height + 8, cell_width - 17, cell_height - 18
        axes = add_axes(figure, page, box)
        _draw_panel(axes, effects[0], term)
        p_text = f"{'least ' * (len(effects) > 1)}p = {min(item.p_fwe for item in effects):.2g}"
        axes.set_title(f"{location.capitalize()}\n{p_text}", y=1)
        axes.set_ylabel("Volume, mm³" if column == 0 else "")
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        if index == 0 and len(set(term)) > 1:
            axes.legend(fontsize=6, frameon=False)
    return figure


def _draw_panel(axes: Axes, effect: VolumeEffect, term: Term) -> None:
    """Plot `effect` against one factor of `term`, numeric if possible, by series of the others."""
    design = effect.fit.stratum.design
    factors = (design.factors[name] for name in dict.fromkeys(term))
    horizontal, *others = sorted(factors, key=lambda factor: bool(factor.levels))
    adjusted = effect.compute_adjusted_values(term)
    all_series = list(product(*map(_list_series, others)))
    for index, series in enumerate(all_series):
        is_member = np.all([np.ones(len(adjusted), bool), *(mask for *_, mask in series)], axis=0)
        x, color = horizontal.values[is_member], _COLORS[index % len(_COLORS)]
        if not len(x):
            continue
        grid = (
            np.array(horizontal.levels) if horizontal.levels else np.linspace(x.min(), x.max(), 40)
        )
        settings = {f.name: np.full(len(grid), s[1]) for f, s in zip(others, series, strict=True)}
        mean, low, high = effect.predict_mean(settings | {horizontal.name: grid})
        label = ", ".join(text for text, *_ in series)
        if horizontal.levels:
            width = 0.8 / len(all_series)
            positions = np.arange(len(grid)) + (index + 0.5) * width - 0.4
            jitter = (np.arange(1, len(x) + 1) * _GOLDEN_RATIO_CONJUGATE % 1 - 0.5) * 0.6 * width
            x = positions[list(map(horizontal.levels.index, x))] + jitter
            shown = slice(1 if design.is_single_case else None)  # one patient has no interval
            margins = (high - mean)[shown]
            axes.errorbar(positions[shown], mean[shown], margins, fmt="k_", ms=10, lw=1, capsize=2)
            names = [textwrap.fill(level, 12) for level in horizontal.levels]
            axes.set(xticks=range(len(grid)), xticklabels=names, xlim=(-0.6, len(grid) - 0.4))
        else:
            axes.fill_between(grid, low, high, color=color, alpha=0.2, linewidth=0)
            axes.plot(grid, mean, color=color, linewidth=1)
            axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.scatter(x, adjusted[is_member], 7, color, alpha=0.6, linewidths=0, label=f" {label}")
    unit = horizontal.unit + "s" * (horizontal.unit in ("year", "month", "week", "day"))
    axes.set_xlabel(", ".join(filter(None, (horizontal.name, format_unit(unit)))))


def _list_series(factor: Factor) -> list[tuple[str, object, Array]]:
    """Return the label, value and members (n,) of each level, or of each half, of `factor`."""
    name, values = factor.name, factor.values
    if factor.levels:
        return [(f"{name} {level}", level, values == level) for level in factor.levels]
    halves = values <= values.mean(), values > values.mean()
    return [
        (f"{name} about {values[half].mean():.3g}", values[half].mean(), half) for half in halves
    ]
