"""The report's tables of volumes and of signal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...clinical.percentiles import Score
from ...clinical.signal import Signal
from ...segmentation.result import Finding, compute_asymmetries
from ...structures import Color, StructureId
from .content import HIGH_PERCENTILE, LOW_PERCENTILE, ReportContent
from .pdf import GREY, Box, Font, Page

ROW_HEIGHT, HEADER_HEIGHT = 11.5, 22
_FONT, _HEADER_FONT = Font(8), Font(7, GREY)
_ALERT_FONT = Font(8, (178, 24, 43), is_bold=True)
_STRIPE_COLOR = (243, 245, 248)
_NAME_WIDTH = 92
_NO_VALUE = "\N{EN DASH}"


class Cell(NamedTuple):
    """A `text`, which `is_alert` if it needs the reader's attention."""

    text: str = _NO_VALUE
    is_alert: bool = False


class TableRow(NamedTuple):
    """A structure's `name` and `color`, if it has one, and its `cells` by two-line heading."""

    name: str
    color: Color | None
    cells: dict[tuple[str, str], Cell]


def build_volume_rows(content: ReportContent) -> list[TableRow]:
    """Return a row for each structure of the last visit of `content`."""
    visit, rows = content.visit, []
    asymmetries = compute_asymmetries(visit.volumes_mm3)
    for finding in visit.result:
        key, status = finding.structure_id, visit.get_status(finding.structure_id)
        cells = _build_size_cells(content, finding)
        if asymmetries:
            unit = "% (percentile)" if content.scores.asymmetries else "%"
            cells["Right - left", unit] = _build_asymmetry_cell(content, key, asymmetries)
        cells |= _build_change_cells(content, key)
        cells["Outline", "quality"] = Cell(status, status in ("review", "failed", "rejected"))
        rows.append(TableRow(key.display_name, visit.result.label_table[key].color, cells))
    return rows


def build_signal_rows(signal: Signal) -> list[TableRow]:
    """Return a row for each structure name of `signal`."""
    values, ratios, rows = signal.normalized or signal.intensities, signal.left_right_ratios, []
    for name in dict.fromkeys(key.name for key in values):
        numbers = {
            ("", "Left"): values.get(StructureId(name, "left")),
            ("", "Right"): values.get(StructureId(name, "right")),
            ("Left /", "right"): ratios.get(name),
        }
        cells = {c: Cell() if n is None else Cell(f"{n:.2f}") for c, n in numbers.items()}
        if (unpaired := values.get(StructureId(name, "unpaired"))) is not None:
            name += f" {unpaired:.2f}"
            cells = dict.fromkeys(cells, Cell(""))
        rows.append(TableRow(name.capitalize(), None, cells))
    return rows


def draw_table(page: Page, box: Box, rows: Sequence[TableRow]) -> None:
    """Draw `rows` in `box` of `page`, below a header of `HEADER_HEIGHT`."""
    headings, row_height = list(rows[0].cells), (box.height - HEADER_HEIGHT) / len(rows)
    widths = [
        max(
            *map(_HEADER_FONT.measure_text, heading),
            *(_ALERT_FONT.measure_text(row.cells[heading].text) for row in rows),
        )
        for heading in headings
    ]
    gap = (box.width - 3 - _NAME_WIDTH - sum(widths)) / len(widths)
    rights = [box.left + _NAME_WIDTH + sum(widths[:n]) + n * gap for n in range(1, len(widths) + 1)]
    top = box.top + HEADER_HEIGHT
    for right, heading in zip(rights, headings, strict=True):
        for line, offset in zip(heading, (12, 4), strict=True):
            page.draw_text(right, top - offset, line, _HEADER_FONT, "r")
    for index, row in enumerate(rows):
        y = top + (index + 0.5) * row_height + 2.8
        if index % 2 == 0:
            page.fill_box(
                Box(box.left, top + index * row_height, box.width, row_height), _STRIPE_COLOR
            )
        indent = 12 if row.color else 3
        if row.color:
            page.fill_box(Box(box.left + 3, y - 5.8, 6, 6), row.color)
        page.draw_text(
            box.left + indent, y, _FONT.shorten_text(row.name, _NAME_WIDTH - indent), _FONT
        )
        for right, cell in zip(rights, row.cells.values(), strict=True):
            page.draw_text(right, y, cell.text, _ALERT_FONT if cell.is_alert else _FONT, "r")
    page.draw_line([(box.left, top), (box.right, top)], GREY, 0.5)


def _is_outside(score: Score) -> bool:
    return not LOW_PERCENTILE <= score.percentile <= HIGH_PERCENTILE


def _format_volume(volume_mm3: float) -> str:
    return f"{volume_mm3 / 1000:.2f}" if volume_mm3 >= 100 else f"{volume_mm3 / 1000:.2g}"


def _build_size_cells(content: ReportContent, finding: Finding) -> dict[tuple[str, str], Cell]:
    volume_mm3, score = finding.volume_mm3, content.scores.volumes.get(finding.structure_id)
    cells = {("Volume", "mL"): Cell(_format_volume(volume_mm3)) if volume_mm3 else Cell()}
    if content.scores.volumes:
        limits = " to ".join(map(_format_volume, score.normal_range)) if score else _NO_VALUE
        cells["Controls, mL", "5th to 95th"] = Cell(limits)
        cells["", "Percentile"] = Cell(str(score), _is_outside(score)) if score else Cell()
    return cells


def _build_asymmetry_cell(
    content: ReportContent, key: StructureId, asymmetries: dict[str, float]
) -> Cell:
    if key.side != "right" or key.name not in asymmetries:
        return Cell("")
    text, score = f"{100 * asymmetries[key.name]:+.1f}", content.scores.asymmetries.get(key.name)
    return Cell(f"{text} ({score})", _is_outside(score)) if score else Cell(text)


def _build_change_cells(content: ReportContent, key: StructureId) -> dict[tuple[str, str], Cell]:
    change = content.change
    if not change or not any(item.measurement for item in change):
        return {}
    item, total, annual = change.structures.get(key), Cell(), Cell()
    if item and (measurement := item.measurement):
        is_alert = measurement.exceeds_error
        total = Cell(_format_estimate(measurement.percent, measurement.error_percent), is_alert)
        annual = Cell(_format_estimate(*item.annual_rate), is_alert) if item.annual_rate else annual
    has_rates = any(item.annual_rate for item in change)
    return {("Change", "%"): total} | ({("Change", "% a year"): annual} if has_rates else {})


def _format_estimate(value: float, error: float) -> str:
    return f"{round(value, 1) + 0.0:+.1f} \N{PLUS-MINUS SIGN} {error:.1f}"
