"""A figure of a journal's page width, laid out in millimetres from its top left corner."""

import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure

DPI = 300
WIDTH_MM = 180
MM_PER_INCH = 25.4
LINE_MM = 3.2
_CHARACTERS_PER_MM = 0.72


def create_figure(
    title: str, height_mm: float, note: str, width_mm: float = WIDTH_MM
) -> tuple[Figure, Axes]:
    """Return a figure with `title` above, and `note` below, a drawing of `height_mm` by `width_mm`.

    The axes are invisible, and in mm from the drawing's top left corner.
    """
    titles, notes = (
        textwrap.wrap(text, int(width_mm * _CHARACTERS_PER_MM * scale))
        for text, scale in ((title, 0.7), (note, 1))
    )
    top, bottom = -1.3 * LINE_MM * len(titles) - 2, height_mm + LINE_MM * len(notes) + 2
    figure = Figure((width_mm / MM_PER_INCH, (bottom - top) / MM_PER_INCH))
    page = figure.add_axes((0, 0, 1, 1), xlim=(0, width_mm), ylim=(bottom, top))
    page.set_axis_off()
    page.set_autoscale_on(False)
    page.text(2, top + 1.5, "\n".join(titles), va="top", fontsize=8.5, weight="bold")
    page.text(2, height_mm + 1, "\n".join(notes), va="top", fontsize=6.5)
    return figure, page


def add_axes(figure: Figure, page: Axes, box_mm: tuple[float, float, float, float]) -> Axes:
    """Add axes to `figure` at the left, top, width and height `box_mm` of its `page`."""
    (left, top, width, height), (bottom_mm, top_mm) = box_mm, page.get_ylim()
    width_mm, height_mm = page.get_xlim()[1], bottom_mm - top_mm
    return figure.add_axes(
        (
            left / width_mm,
            (bottom_mm - top - height) / height_mm,
            width / width_mm,
            height / height_mm,
        )
    )
