"""The formats of a study's figures. This module imports neither numpy nor matplotlib."""

from pathlib import Path
from typing import Literal, NamedTuple

from ..core.errors import InputError

DEFAULT_FIGURE_FORMAT, NO_FIGURES = "pdf", "none"
FIGURE_FORMATS = (DEFAULT_FIGURE_FORMAT, "svg", NO_FIGURES)


class SavedFigure(NamedTuple):
    """The PNG file `path` of a `kind` of figure, with its `caption`."""

    kind: Literal["plot", "map"]
    caption: str
    path: Path


def validate_figure_format(figure_format: str) -> None:
    """Raise `InputError` unless `figure_format` is one of `FIGURE_FORMATS`."""
    if figure_format not in FIGURE_FORMATS:
        raise InputError(
            f"figures must be one of {', '.join(FIGURE_FORMATS)}; got {figure_format!r}."
        )
