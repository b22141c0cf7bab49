"""Line drawings with Pillow, because Slicer bundles Pillow but not matplotlib."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from waveletshape.core.arrays import Array

from .colors import ColorScale

type Box = tuple[float, float, float, float]  # left, top, width and height in pixels
type Color = tuple[int, int, int]

BLACK = (30, 30, 30)
GRAY = (175, 175, 175)
BLUE = (0, 110, 220)
RED = (215, 50, 40)
GREEN = (0, 150, 90)
_GRID_COLOR = (225, 225, 225)
_SUPERSAMPLING = 2  # Pillow does not antialias lines


class Canvas:
    """A white image of `width` by `height` pixels. Points are complex pixels, with y downward."""

    def __init__(self, width: float, height: float) -> None:
        size = round(_SUPERSAMPLING * width), round(_SUPERSAMPLING * height)
        self._image = Image.new("RGB", size, "white")
        self._painter = ImageDraw.Draw(self._image)
        self._font = ImageFont.load_default(14 * _SUPERSAMPLING)

    def to_image(self) -> Image.Image:
        """Return the drawing at its nominal size."""
        return self._image.reduce(_SUPERSAMPLING)

    def draw_text(
        self, position: complex, text: str, anchor: str = "la", color: Color = BLACK
    ) -> None:
        """Draw `text` in `color` at `position`, aligned by a Pillow text `anchor`."""
        pixel = _SUPERSAMPLING * position.real, _SUPERSAMPLING * position.imag
        self._painter.text(pixel, text, color, self._font, anchor)

    def draw_polyline(self, points: Array, color: Color | Array, width: float = 1.5) -> None:
        """Connect `points` (n,) by lines `width` pixels wide, in one `color` or one per point."""
        pixels = (_SUPERSAMPLING * np.asarray(points, dtype=complex)).view(float).tolist()
        pixel_width = round(_SUPERSAMPLING * width)
        if isinstance(color, tuple):
            self._painter.line(pixels, color, pixel_width, "curve" if width > 2 else None)
            return
        for index in range(len(points) - 1):
            fill = tuple(color[index].tolist())
            self._painter.line(pixels[2 * index : 2 * index + 6], fill, pixel_width)

    def draw_color_bar(self, position: complex, scale: ColorScale) -> None:
        """Draw the palette of `scale` to the right of `position`, if it has end labels."""
        if scale.end_labels:
            points = position + np.linspace(0, 160, len(scale.palette))
            self.draw_polyline(points, scale.palette.astype(int), 10)
            self.draw_text(position - 6, scale.end_labels[0], "rm")
            self.draw_text(position + 166, scale.end_labels[1], "lm")

    def draw_chart(
        self, box: Box, title: str, series: Mapping[str, Array], first_mode: int, log_scale: bool
    ) -> None:
        """Plot up to two named `series` in `box`, under `title`, against modes from `first_mode`.

        `log_scale` makes the y axis logarithmic.
        """
        left, top, width, height = box
        floor = 1e-8 * max(max(values.max(initial=0) for values in series.values()), 1e-12)
        if log_scale:
            series = {name: np.log10(values.clip(floor)) for name, values in series.items()}
        all_values, count = np.concatenate([*series.values()]), max(map(len, series.values()))
        if log_scale:
            low = np.floor(all_values.min(initial=0))
            high = np.ceil(all_values.max(initial=low + 1))
        else:
            low, high = 0, 1.05 * all_values.max() or 1

        def to_pixels(x: Array | float, y: Array | float) -> Array:
            x_offset = (np.asarray(x) + 0.3) / max(count - 0.4, 1) * (width - 70)
            y_offset = (high - y) / (high - low) * (height - 75)
            return left + 55 + x_offset + 1j * (top + 30 + y_offset)

        self.draw_text(complex(left + 55, top + 6), title)
        for tick in np.arange(low, high + 1) if log_scale else np.linspace(low, high, 5):
            ends = to_pixels(np.array([-0.3, count - 0.7]), tick)
            self.draw_polyline(ends, _GRID_COLOR, 1)
            self.draw_text(ends[0] - 5, f"{10**tick:.0e}" if log_scale else f"{tick:.2g}", "rm")
        for x in range(0, count, count // 12 + 1):
            self.draw_text(complex(to_pixels(x, low)) + 4j, str(first_mode + x), "ma")
        for row, (name, color) in enumerate(zip(series, (GREEN, RED), strict=False)):
            self.draw_polyline(to_pixels(np.arange(len(series[name])), series[name]), color, 2.5)
            self.draw_text(complex(left + width - 20, top + 34 + 18 * row), name, "ra", color)
        x_label = "mode" if first_mode else "modes used"
        self.draw_text(complex(left + width / 2, top + height - 20), x_label, "ma")


def create_pixel_transform(points: Array, box: Box, margin: float = 12) -> Callable[[Array], Array]:
    """Return the transform, with y up, that fits complex `points` into `box` less a `margin`."""
    left, top, width, height = box
    corner = complex(points.real.min(), points.imag.min())
    size = complex(points.real.max(), points.imag.max()) - corner
    scale = 1 / (max(size.real / (width - 2 * margin), size.imag / (height - 2 * margin)) or 1)
    box_centre = complex(left + width / 2, top + height / 2)
    return lambda positions: box_centre + scale * (positions - corner - size / 2).conj()


def compute_oriented_box(points: Array) -> Array:
    """Return a closed rectangle (5,) around complex `points`, parallel to their chord."""
    rotation = np.exp(1j * np.angle(points[-1] - points[0]))
    aligned = points / rotation
    margin = 0.06 * max(np.ptp(aligned.real), np.ptp(aligned.imag))
    x = aligned.real.min() - margin, aligned.real.max() + margin
    y = aligned.imag.min() - margin, aligned.imag.max() + margin
    return rotation * np.array(
        [complex(x[i], y[j]) for i, j in ((0, 0), (1, 0), (1, 1), (0, 1), (0, 0))]
    )
