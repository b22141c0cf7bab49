"""The order and size of the report's blocks on its pages."""

from __future__ import annotations

import math
from itertools import batched

from ...clinical.percentiles import SURFACE_Z_LIMIT, Z_COLOR_LIMIT
from ...clinical.signal import Signal
from .anatomy import Anatomy
from .content import ReportContent
from .curves import draw_curves
from .pdf import GREY, PAGE_HEIGHT, PAGE_WIDTH, Box, Font, Page, encode_document
from .tables import HEADER_HEIGHT, ROW_HEIGHT, build_signal_rows, build_volume_rows, draw_table

_TITLE = "Volumetry report"
_DISCLAIMER = "For research use only. Not for diagnosis."
_BODY = Box(36, 62, PAGE_WIDTH - 72, PAGE_HEIGHT - 62 - 36)
_GAP, _CAPTION_WIDTH, _HEADING_HEIGHT = 7, 48, 24
_TEXT_FONT, _NOTE_FONT = Font(8.5), Font(7, GREY)
_MAP_HEIGHTS = (125, 200)
_MAX_LINE_COUNT, _MAX_ROWS_PER_PAGE, _CHARTS_PER_ROW = 4, 60, 5


class _Flow:
    """Hands out boxes from the top of the `pages` down."""

    def __init__(self) -> None:
        self.pages, self._top = [Page()], _BODY.top

    @property
    def free_height(self) -> float:
        return _BODY.bottom - self._top

    def reserve_box(self, height: float, gap: float = _GAP) -> tuple[Page, Box]:
        if self._top + height > _BODY.bottom:
            self.pages.append(Page())
            self._top = _BODY.top
        box = _BODY._replace(top=self._top, height=height)
        self._top += height + gap
        return self.pages[-1], box

    def add_paragraph(self, caption: str, text: str, font: Font) -> None:
        lines = font.wrap_text(text, _BODY.width - _CAPTION_WIDTH, _MAX_LINE_COUNT)
        page, box = self.reserve_box(1.25 * font.size * len(lines), 3)
        page.draw_text(box.left, box.top + font.size, caption, font._replace(is_bold=True))
        for index, line in enumerate(lines):
            page.draw_text(
                box.left + _CAPTION_WIDTH, box.top + (1 + 1.25 * index) * font.size, line, font
            )


def render_report(content: ReportContent) -> bytes:
    """Return the PDF file of `content`."""
    flow, anatomy = _Flow(), Anatomy(content.visit)
    for caption, text in (
        ("Patient", content.describe_patient()),
        ("Scans" if content.change else "Scan", content.describe_scans()),
        ("Size", content.describe_size()),
        ("Change", content.describe_change()),
        ("Quality", content.describe_quality()),
    ):
        flow.add_paragraph(caption, text, _TEXT_FONT)
    page, box = flow.reserve_box(165)
    slices_box = Box(box.left, box.top + 4, 0.68 * box.width, box.height - 4)
    grid = (2, 2) if anatomy.is_wide else (1, 3)
    anatomy.draw_slices(page, slices_box.split_grid(*grid, 2), content.visit.result.image)
    anatomy.draw_structures(
        page, slices_box._replace(left=slices_box.right + 4, width=0.32 * box.width - 4)
    )
    for rows in batched(build_volume_rows(content), _MAX_ROWS_PER_PAGE):
        draw_table(*flow.reserve_box(HEADER_HEIGHT + ROW_HEIGHT * len(rows)), rows)
    has_many_charts = len(content.scores.volumes) > _CHARTS_PER_ROW
    # Many charts need the second page, and leave room for the maps on the first.
    for add_block in (_add_maps, _add_curves) if has_many_charts else (_add_curves, _add_maps):
        add_block(flow, content, anatomy)
    for signal in content.signals:
        _add_signal(flow, signal, anatomy)
    for caption, text in content.list_methods().items():
        flow.add_paragraph(caption, text, _NOTE_FONT)
    for number, page in enumerate(flow.pages, 1):
        page.draw_text(_BODY.left, 48, _TITLE, Font(16, is_bold=True))
        page.draw_text(_BODY.right, 48, _DISCLAIMER, Font(9, (178, 24, 43)), "r")
        page.draw_line([(_BODY.left, 55), (_BODY.right, 55)], GREY, 0.7)
        footer = f"Page {number} of {len(flow.pages)}"
        page.draw_text(_BODY.right, _BODY.bottom + 12, footer, _NOTE_FONT, "r")
    return encode_document(flow.pages, _TITLE)


def _draw_heading(page: Page, box: Box, title: str, caption: str) -> Box:
    """Draw `title` and `caption` at the top of `box`, and return the rest of it."""
    page.draw_text(box.left, box.top + 9, title, Font(9.5, is_bold=True))
    page.draw_text(box.left, box.top + 19, _NOTE_FONT.shorten_text(caption, box.width), _NOTE_FONT)
    return box._replace(top=box.top + _HEADING_HEIGHT, height=box.height - _HEADING_HEIGHT)


def _add_curves(flow: _Flow, content: ReportContent, _anatomy: Anatomy) -> None:
    keys = list(content.scores.volumes)
    column_count = min(max(len(keys), 2), _CHARTS_PER_ROW)
    height = 130 if column_count == 2 else 90
    for page_keys in batched(keys, _CHARTS_PER_ROW * 7):
        row_count = math.ceil(len(page_keys) / column_count)
        page, box = flow.reserve_box(_HEADING_HEIGHT + row_count * height)
        caption = (
            "Volume in mL by age in years, for controls like this patient: percentiles 5, 25, 50, "
            "75 and 95. The black dot is this scan"
            + (", and rings are earlier ones." if content.change else ".")
        )
        box = _draw_heading(page, box, "Percentile curves", caption)
        for key, cell in zip(page_keys, box.split_grid(row_count, column_count, 4), strict=False):
            draw_curves(page, cell, content, key)


def _add_maps(flow: _Flow, content: ReportContent, anatomy: Anatomy) -> None:
    z_scores = content.scores.surface_z_scores
    change = content.change
    displacements = change.displacements_mm if change else {}
    if not (z_scores or displacements):
        return
    height = _MAP_HEIGHTS[not anatomy.is_wide]
    is_shrunk = _MAP_HEIGHTS[0] <= flow.free_height < height  # rather than start another page
    page, box = flow.reserve_box(math.floor(flow.free_height) if is_shrunk else height)
    boxes = box.split_grid(1, 2, 10) if z_scores and displacements else [box]
    if z_scores:
        caption = "Coloured outside the range of 95% of controls; by chance, so is some surface."
        map_box = _draw_heading(page, boxes[0], "Surface against controls", caption)
        anatomy.draw_map(page, map_box, z_scores, Z_COLOR_LIMIT, "z", SURFACE_Z_LIMIT)
    if change and displacements:
        caption = "From the first scan to the last. Pale patches occur between any two scans."
        map_box = _draw_heading(page, boxes[-1], "Surface displacement", caption)
        anatomy.draw_map(page, map_box, displacements, change.color_limit_mm, "mm")


def _add_signal(flow: _Flow, signal: Signal, anatomy: Anatomy) -> None:
    rows = build_signal_rows(signal)[:_MAX_ROWS_PER_PAGE]
    table_height = HEADER_HEIGHT + (ROW_HEIGHT - 1) * len(rows)
    page, box = flow.reserve_box(_HEADING_HEIGHT + max(table_height, 80))
    unit = "over that of white matter" if signal.normalized else "in the scan's units"
    caption = f"Registered rigidly. Each structure's median signal, {unit}."
    box = _draw_heading(page, box, f"Signal in {signal.scan_type}", caption)
    slices_box = box._replace(width=0.62 * box.width)
    boxes = slices_box.split_grid(1, 2 if anatomy.is_wide else 3, 2)
    anatomy.draw_slices(page, boxes, signal.result.image)
    if rows:
        draw_table(
            page, Box(slices_box.right + 8, box.top, 0.38 * box.width - 8, table_height), rows
        )
