"""Colour scales for the figures and Slicer's overlays, legible on white and on an MR image."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from waveletshape.core.arrays import Array
from waveletshape.reports.surface_rendering import map_effect_colors

_RAMP_STOPS = np.array([(40, 110, 255), (0, 205, 200), (245, 215, 0), (255, 120, 0), (225, 0, 30)])
_RAMP = np.transpose(
    [np.interp(np.linspace(0, 4, 64), range(5), channel) for channel in _RAMP_STOPS.T]
)
_CATEGORICAL_COLORS = np.array(
    [
        *((230, 25, 75), (60, 180, 75), (0, 130, 200), (245, 130, 48), (145, 30, 180)),
        *((70, 210, 210), (240, 50, 230), (200, 200, 30), (170, 110, 40), (0, 128, 128)),
    ]
)
_MIN_RANGE_MM = 1e-3  # so that rounding errors do not span the palette


class ColorScale(NamedTuple):
    """An RGB `palette` (n, 3) that spans `low` to `high` evenly, and its colour bar's `end_labels`.

    Saved scenes store `name`, which identifies the palette's colour table.
    """

    name: str
    palette: Array
    low: float
    high: float
    end_labels: tuple[str, str] | None = None

    def map_values(self, values: Array) -> Array:
        """Return the RGB colours (n, 3) of `values` (n,)."""
        indices = (values - self.low) / (self.high - self.low) * len(self.palette)
        return self.palette[indices.clip(0, len(self.palette) - 1).astype(int)].astype(np.uint8)


WORD_SCALE = ColorScale(
    "words",
    np.vstack([_CATEGORICAL_COLORS, _CATEGORICAL_COLORS // 2]),
    -0.5,
    2 * len(_CATEGORICAL_COLORS) - 0.5,
)


def create_magnitude_scale(values: Array) -> ColorScale:
    """Return a scale from blue at 0 to red at the maximum of `values`, in mm."""
    maximum = max(float(values.max()), _MIN_RANGE_MM)
    return ColorScale("rising", _RAMP, 0, maximum, ("0", f"{maximum:.2g} mm"))


def create_effect_scale(effects: Array, unit: str) -> ColorScale:
    """Return a scale from blue through white at 0 to red, that holds `effects` in `unit`."""
    limit = float(np.abs(effects).max()) or 1
    labels = f"{-limit:.2g}", f"{limit:+.2g} {unit}"
    return ColorScale("effect", map_effect_colors(np.linspace(-1, 1, 65)), -limit, limit, labels)


def create_similarity_scale(distances: Array) -> ColorScale:
    """Return a scale from red at a quarter of the median of `distances` to blue at the median."""
    median = max(float(np.median(distances)), _MIN_RANGE_MM)
    return ColorScale("likeness", _RAMP[::-1], median / 4, median, ("alike", "unlike"))
