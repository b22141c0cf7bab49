"""A study's figures for print. This package needs matplotlib."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal

import matplotlib.style
from matplotlib.figure import Figure

from ...core.progress import NO_PROGRESS, ProgressReporter
from ...io.atomic import write_atomically
from ...io.cases import sanitize_name
from ...statistics.study import Study
from ..figure_formats import SavedFigure
from .layout import DPI
from .maps import draw_structure_maps, draw_whole_map
from .plots import draw_volume_plots

_STYLE: dict[str, Any] = {
    "font.size": 7,
    "axes.titlesize": 7,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # a user's names are text
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "waveletshape",
}
# Without dates, a repeated run gives the same bytes, and so makes no backup.
_METADATA: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}

type _Drawings = dict[tuple[Literal["plot", "map"], str], Callable[[], Figure]]


def write_figures(
    study: Study, directory: Path, vector_format: str, *, progress: ProgressReporter = NO_PROGRESS
) -> list[SavedFigure]:
    """Write the plots and maps of `study` to `directory`, as PNG and in `vector_format`.

    Reports to `progress`.
    """
    figures, drawings = [], _list_drawings(study)
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        for (kind, caption), figure_progress in progress.split_over(drawings):
            figure_progress.update(0)
            figure, stem = drawings[kind, caption](), sanitize_name(f"{kind} of {caption}")
            for suffix in ("png", vector_format):
                with write_atomically(directory / f"{stem}.{suffix}") as temporary_path:
                    figure.savefig(temporary_path, dpi=DPI, metadata=_METADATA.get(suffix))
            figures.append(SavedFigure(kind, caption, directory / f"{stem}.png"))
    return figures


def _list_drawings(study: Study) -> _Drawings:
    drawings: _Drawings = {}
    for term in dict.fromkeys(effect.fit.stratum.regressor.term for effect in study.volumes):
        caption = f"volume by {' and '.join(term) or 'case'}"
        drawings["plot", caption] = partial(draw_volume_plots, study, term)
    for name in dict.fromkeys(item.name for side in study.sides.values() for item in side.maps):
        if len(study.structures) > 1:
            drawings["map", f"{name} in all structures"] = partial(draw_whole_map, study, name)
        for analysis in study.sides.values():
            if any(shape_map.name == name for shape_map in analysis.maps):
                caption = f"{name} in {analysis.structure}" if analysis.structure else name
                drawings["map", caption] = partial(
                    draw_structure_maps, study, name, analysis.structure
                )
    return drawings
