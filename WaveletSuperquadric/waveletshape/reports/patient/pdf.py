"""Drawing text, paths and images on PDF pages. Slicer bundles no library that does this.

Coordinates are in points from the page's top left corner. Text is in the standard font Helvetica,
which has the characters of Windows-1252.
"""

from __future__ import annotations

import io
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from PIL.PdfParser import PdfDict, PdfName, PdfParser

from ...structures import Color

PAGE_WIDTH, PAGE_HEIGHT = 595, 842  # A4
BLACK, GREY, WHITE = (20, 20, 20), (105, 105, 105), (255, 255, 255)
# Helvetica's advances in 1/1000 em, for the characters from the space to the tilde.
_ADVANCES = (
    *(278, 278, 355, 556, 556, 889, 667, 191, 333, 333, 389, 584, 278, 333, 278, 278, *[556] * 10),
    *(278, 278, 584, 584, 584, 556, 1015, 667, 667, 722, 722, 667, 611, 778, 722, 278, 500, 667),
    *(556, 833, 722, 778, 667, 778, 722, 667, 611, 722, 667, 944, 667, 667, 611, 278, 278, 278),
    *(469, 556, 333, 556, 556, 500, 556, 556, 278, 556, 556, 222, 222, 500, 222, 833, 556, 556),
    *(556, 556, 333, 500, 278, 556, 500, 722, 500, 500, 500, 334, 260, 334, 584),
)
_DEFAULT_ADVANCE = 600
_FONTS = {"Regular": "Helvetica", "Bold": "Helvetica-Bold"}


class Box(NamedTuple):
    """A rectangle in points."""

    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    def split_grid(self, row_count: int, column_count: int, gap: float) -> list[Box]:
        """Return the cells of `row_count` rows and `column_count` columns, `gap` points apart."""
        width, height = (self.width + gap) / column_count, (self.height + gap) / row_count
        return [
            Box(self.left + column * width, self.top + row * height, width - gap, height - gap)
            for row in range(row_count)
            for column in range(column_count)
        ]


class Font(NamedTuple):
    """A text style: its `size` in points, its `color`, and whether it `is_bold`."""

    size: float = 8
    color: Color = BLACK
    is_bold: bool = False

    def measure_text(self, text: str) -> float:
        """Return the width of `text` in points; for bold letters, an estimate."""
        advances = (_ADVANCES[c - 32] if c < 127 else _DEFAULT_ADVANCE for c in _encode_text(text))
        has_bold_letters = self.is_bold and any(map(str.isalpha, text))
        return self.size * sum(advances) / 1000 * (1.07 if has_bold_letters else 1)

    def shorten_text(self, text: str, width: float) -> str:
        """Return `text`, ended with an ellipsis if it is wider than `width` points."""
        if self.measure_text(text) <= width:
            return text
        text = text[: int(5 * width / self.size)]
        while text and self.measure_text(f"{text}...") > width:
            text = text[:-1]
        return f"{text}..."

    def wrap_text(self, text: str, width: float, max_line_count: int) -> list[str]:
        """Break `text` into at most `max_line_count` lines of `width` points."""
        lines: list[str] = []
        words = text.split()
        for index, word in enumerate(words):
            if lines and self.measure_text(f"{lines[-1]} {word}") <= width:
                lines[-1] += f" {word}"
            elif len(lines) < max_line_count:
                lines.append(word)
            else:
                lines[-1] = " ".join([lines[-1], *words[index:]])
                break
        return [self.shorten_text(line, width) for line in lines]


class Page:
    """The drawing `operators` of one page, and the `images` that they name by index."""

    def __init__(self) -> None:
        self.operators = [f"1 0 0 -1 0 {PAGE_HEIGHT} cm 1 j 1 J"]
        self.images: list[Image.Image] = []

    def draw_text(
        self, x: float, y: float, text: str, font: Font, align: Literal["l", "c", "r"] = "l"
    ) -> None:
        """Draw `text` in `font` on the baseline `y`, with its left, centre or right at `x`."""
        x -= "lcr".index(align) * font.measure_text(text) / 2
        font_key = "Bold" if font.is_bold else "Regular"
        self.operators.append(
            f"BT /{font_key} {font.size} Tf {_format_color(font.color)}"
            f" rg 1 0 0 -1 {x:.2f} {y:.2f} Tm <{_encode_text(text).hex()}> Tj ET"
        )

    def draw_line(self, points: ArrayLike, color: Color, width: float) -> None:
        """Draw the polyline through `points` (n, 2) in `color`, `width` points wide."""
        self.operators.append(f"{_format_color(color)} RG {width} w {_format_path(points)} S")

    def draw_dot(self, x: float, y: float, color: Color, diameter: float) -> None:
        """Draw a disc of `color` and `diameter` at (`x`, `y`)."""
        self.draw_line([(x, y), (x + 0.01, y)], color, diameter)

    def fill_polygon(self, points: ArrayLike, color: Color) -> None:
        """Fill the polygon `points` (n, 2) with `color`."""
        self.operators.append(f"{_format_color(color)} rg {_format_path(points)} f")

    def fill_box(self, box: Box, color: Color) -> None:
        """Fill `box` with `color`."""
        self.operators.append(f"{_format_color(color)} rg {_format_numbers(box)} re f")

    def draw_image(self, image: Image.Image, box: Box) -> None:
        """Draw `image`, in the mode L or RGB, stretched to `box`."""
        matrix = _format_numbers([box.width, 0, 0, -box.height, box.left, box.bottom])
        self.operators.append(f"q {matrix} cm /Image{len(self.images)} Do Q")
        self.images.append(image)

    @contextmanager
    def clip_to(self, box: Box) -> Iterator[None]:
        """Confine what is drawn in the block to `box`."""
        self.operators.append(f"q {_format_numbers(box)} re W n")
        yield
        self.operators.append("Q")


def encode_document(pages: Sequence[Page], title: str) -> bytes:
    """Return the PDF file of `pages`. Its only metadata is the `title`."""
    stream = io.BytesIO()
    pdf = PdfParser(f=stream, mode="w+b")
    pdf.start_writing()
    pdf.write_header()
    pdf.info["Title"] = title
    pdf.pages += [pdf.next_object_id(0) for _ in pages]
    pdf.write_catalog()
    font_keys = {"Type": "Font", "Subtype": "Type1", "Encoding": "WinAnsiEncoding"}
    fonts = {
        key: pdf.write_obj(None, **_to_names(font_keys | {"BaseFont": name}))
        for key, name in _FONTS.items()
    }
    for reference, page in zip(pdf.pages, pages, strict=True):
        images = {f"Image{i}": _write_image(pdf, image) for i, image in enumerate(page.images)}
        content = zlib.compress("\n".join(page.operators).encode("ascii"))
        pdf.write_page(
            reference,
            Resources=PdfDict(Font=PdfDict(fonts), XObject=PdfDict(images)),
            MediaBox=[0, 0, PAGE_WIDTH, PAGE_HEIGHT],
            Contents=pdf.write_obj(None, stream=content, Filter=PdfName("FlateDecode")),
        )
    pdf.write_xref_and_trailer()
    return stream.getvalue()


def _write_image(pdf: PdfParser, image: Image.Image) -> object:
    color_space = "DeviceGray" if image.mode == "L" else "DeviceRGB"
    names = {"Type": "XObject", "Subtype": "Image", "Filter": "FlateDecode"}
    return pdf.write_obj(
        None,
        stream=zlib.compress(image.tobytes()),
        Width=image.width,
        Height=image.height,
        BitsPerComponent=8,
        **_to_names(names | {"ColorSpace": color_space}),
    )


def _to_names(values: dict[str, str]) -> dict[str, PdfName]:
    return {key: PdfName(value) for key, value in values.items()}


def _encode_text(text: str) -> bytes:
    """Encode `text` for the font. A letter that it lacks loses its accent, or becomes "?"."""

    def encode_character(character: str) -> bytes:
        if not character.isprintable():
            return b" "
        base = unicodedata.normalize("NFKD", character)[0]
        return character.encode("cp1252", "ignore") or base.encode("cp1252", "replace")

    return b"".join(map(encode_character, unicodedata.normalize("NFC", text)))


def _format_numbers(values: Sequence[float]) -> str:
    return " ".join(f"{value:.2f}" for value in values)


def _format_color(color: Color) -> str:
    return _format_numbers([channel / 255 for channel in color])


def _format_path(points: ArrayLike) -> str:
    first, *others = (_format_numbers(point) for point in np.asarray(points).tolist())
    return " ".join([f"{first} m", *(f"{point} l" for point in others)])
