"""Smooth-shaded orthographic views of surfaces. It needs no OpenGL, which a server may lack."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from ..core.arrays import Array, normalize_vectors
from ..geometry.mesh import Mesh

# Blue is inward and red outward.
EFFECT_COLORS = np.array([(33, 102, 172), (240, 240, 240), (178, 24, 43)])
_LIGHT_DIRECTION = normalize_vectors(np.array([-0.3, 0.4, 1], np.float32))  # in the view's frame
_AMBIENT_LIGHT = 0.5
_MARGIN_PIXELS = 2


class View(NamedTuple):
    """The `rightward` and `upward` directions in RAS, and the `letters` at the right and top."""

    rightward: tuple[float, float, float]
    upward: tuple[float, float, float]
    letters: str

    @property
    def axes(self) -> Array:
        """The rows (3, 3) rightward, upward and towards the viewer."""
        return np.array([self.rightward, self.upward, np.cross(self.rightward, self.upward)], float)


VIEWS = {
    "superior": View((1, 0, 0), (0, 1, 0), "RA"),
    "inferior": View((-1, 0, 0), (0, 1, 0), "LA"),
    "left": View((0, -1, 0), (0, 0, 1), "PS"),
    "right": View((0, 1, 0), (0, 0, 1), "AS"),
    "anterior": View((-1, 0, 0), (0, 0, 1), "LS"),
    "posterior": View((1, 0, 0), (0, 0, 1), "RS"),
}
"""The standard views, by the direction that they look from."""


class PaintedSurface(NamedTuple):
    """A `mesh` with RGB `colors` (V, 3) or (3,), from 0 to 255.

    A black line follows the zeros of the field `outline` (V,), if there is one.
    """

    mesh: Mesh
    colors: Array
    outline: Array | None = None


def map_effect_colors(values: Array) -> Array:
    """Return the RGB colours (n, 3) of `values` (n,), from -1 for blue to 1 for red."""
    return np.column_stack([np.interp(values, (-1, 0, 1), channel) for channel in EFFECT_COLORS.T])


def render_surfaces(
    surfaces: Sequence[PaintedSurface], view: View, pixels_per_mm: float, line_pixels: float = 3
) -> Image.Image:
    """Return `surfaces` from `view` at `pixels_per_mm`, as an RGBA image that just holds them.

    Outlines are `line_pixels` wide.
    """
    offsets = np.cumsum([0, *(len(surface.mesh.vertices) for surface in surfaces)])
    triangles = np.vstack([s.mesh.triangles + n for s, n in zip(surfaces, offsets, strict=False)])
    points = np.vstack([surface.mesh.vertices for surface in surfaces]) @ view.axes.T
    pixels = points[:, :2] * (pixels_per_mm, -pixels_per_mm)
    pixels += _MARGIN_PIXELS - pixels.min(axis=0)
    # Each triangle's matrix takes barycentric weights to (x, y, 1); a front face is clockwise.
    corners = np.dstack([pixels[triangles], np.ones(triangles.shape)])
    order = np.argsort(points[triangles, 2].mean(axis=1), kind="stable")
    order = order[np.linalg.det(corners[order]) < -1e-6]
    width, height = np.ceil(pixels.max(axis=0) + _MARGIN_PIXELS).astype(int).tolist()
    index_image = Image.new("I", (width, height), -1)
    draw = ImageDraw.Draw(index_image)
    for index, polygon in enumerate(corners[order, :, :2].round().reshape(-1, 6).tolist()):
        draw.polygon(polygon, index)
    rows, columns = np.nonzero((index_map := np.asarray(index_image)) >= 0)
    indices = index_map[rows, columns]
    attributes = np.vstack([_list_attributes(surface, view) for surface in surfaces])
    corner_values = attributes[triangles[order]]
    planes = np.linalg.solve(corners[order], corner_values).astype(np.float32)
    x, y = columns.astype(np.float32), rows.astype(np.float32)

    def interpolate_channel(channel: int) -> Array:
        x_slope, y_slope, intercept = planes[:, :, channel].T.take(indices, axis=1)
        # A pixel's centre may lie just outside a thin triangle, where its plane is steep.
        values = corner_values[:, :, channel].astype(np.float32)
        bounds = values.min(axis=1).take(indices), values.max(axis=1).take(indices)
        return (x_slope * x + y_slope * y + intercept).clip(*bounds)

    is_crossed = np.ptp(np.sign(corner_values[:, :, 3]), axis=1) > 0
    slopes = np.where(is_crossed, np.hypot(*planes[:, :2, 3].T), 0).clip(1e-9).take(indices)
    distances = np.abs(interpolate_channel(3)) / slopes
    is_near = is_crossed.take(indices)
    clearance = np.where(is_near, (distances - line_pixels / 2 + 0.5).clip(0, 1), 1)
    image = np.zeros((height, width, 4), np.uint8)
    for channel in range(3):
        image[rows, columns, channel] = interpolate_channel(channel) * clearance
    image[rows, columns, 3] = 255
    return Image.fromarray(image)


def _list_attributes(surface: PaintedSurface, view: View) -> Array:
    """Return the lit colour and the outline's field (V, 4) of `surface` in `view`."""
    cosines = surface.mesh.vertex_normals @ view.axes.T @ _LIGHT_DIRECTION
    light = _AMBIENT_LIGHT + (1 - _AMBIENT_LIGHT) * cosines.clip(0)
    outline = np.ones(len(light)) if surface.outline is None else surface.outline
    return np.column_stack([light[:, None] * surface.colors, outline])
