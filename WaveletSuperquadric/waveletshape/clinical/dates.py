"""Dates as people, spreadsheets, DICOM and BIDS write them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime

from ..core.errors import InputError
from ..statistics.cells import is_missing

DAYS_PER_YEAR = 365.25
_TIME_PATTERN = re.compile(r"[T ]\d{1,2}:\d\d.*$")
_UNAMBIGUOUS_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y"),
    *(
        order.format(month)
        for month in ("%b", "%B")
        for order in ("%d {} %Y", "{} %d, %Y", "{} %d %Y", "%d-{}-%Y", "%d-{}-%y")
    ),
)
_DAY_FIRST_FORMATS = ("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y")
_MONTH_FIRST_FORMATS = ("%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y")
_MIN_YEAR = 1800  # BIDS shifts dates to 1925 or earlier


def parse_dates(cells: Sequence[str]) -> list[date | None]:
    """Parse the `cells` of one column; a missing one is None.

    Whether 01/02/2024 has its day or its month first follows from the other cells. If it does
    not, or a cell is no date, this raises `InputError`.
    """
    readings, unread_cells = [], []
    for formats in (_DAY_FIRST_FORMATS, _MONTH_FIRST_FORMATS):
        dates = [_parse_date(cell, formats) for cell in cells]
        unread = [c for c, day in zip(cells, dates, strict=True) if not (day or is_missing(c))]
        unread_cells += unread
        readings += [] if unread else [dates]
    if not readings:
        cell = max(unread_cells, key=unread_cells.count)
        raise InputError(f"Cannot read the date '{cell}': write dates as year-month-day.")
    for cell, first, second in zip(cells, readings[0], readings[-1], strict=True):
        if first != second:
            raise InputError(
                f"The date '{cell}' may be {first} or {second}: write dates as year-month-day."
            )
    return readings[0]


def _parse_date(cell: str, numeric_formats: Sequence[str]) -> date | None:
    text = _TIME_PATTERN.sub("", " ".join(cell.split()))
    is_compact = re.fullmatch(r"\d{8}", text)
    for date_format in ("%Y%m%d",) if is_compact else (*_UNAMBIGUOUS_FORMATS, *numeric_formats):
        with suppress(ValueError):
            if (parsed := datetime.strptime(text, date_format)).year >= _MIN_YEAR:
                return parsed.date()
    return None
