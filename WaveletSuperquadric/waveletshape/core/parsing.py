"""Parsing of numbers and label values in user input. Imports only the standard library."""

from __future__ import annotations

import math
import unicodedata
import zlib


class SegmentName(int):
    """A segment's name as an integer hash, so that it is accepted wherever a label value is.

    The hash ignores letter case and surrounding whitespace.
    """

    text: str

    def __new__(cls, text: str) -> SegmentName:
        checksum = zlib.crc32(normalize_name(text.strip()).encode())
        value = super().__new__(cls, checksum >> 1 | 1 << 30)
        value.text = text.strip()
        return value

    def __getnewargs__(self) -> tuple[str]:  # type: ignore[override]
        return (self.text,)

    def __str__(self) -> str:
        return self.text


def normalize_name(text: str) -> str:
    """Return `text` in Unicode form NFC and case-folded, for comparisons."""
    return unicodedata.normalize("NFC", text).casefold()


def parse_number(cell: object) -> float:
    """Parse `cell`, which may have a decimal point or comma. Returns NaN if it is not numeric."""
    try:
        return float(str(cell).replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan


def parse_labels(text: str) -> list[int]:
    """Parse the integers or segment names in `text`, separated by commas or semicolons.

    If all are integers, spaces also separate them.
    """
    tokens = [token.strip() for token in text.replace(";", ",").split(",") if token.strip()]
    if all(token.replace(" ", "").isdecimal() for token in tokens):
        tokens = " ".join(tokens).split()
    return [*map(parse_label_value, tokens)]


def parse_label_value(token: str) -> int:
    """Parse `token` as an integer, or else as a `SegmentName`. The inverse is `str`."""
    return int(token) if token.isdecimal() else SegmentName(token)
