"""A quick look at one map from four sides, drawn with Pillow, which Slicer bundles."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..statistics.maps import SIGNIFICANCE_LEVEL, ShapeMap
from .surface_rendering import VIEWS, PaintedSurface, map_effect_colors, render_surfaces

SINGLE_STRUCTURE_VIEWS = ("superior", "inferior", "left", "right")
_PANEL_PIXELS, _HEADING_PIXELS = 300, 50


def paint_map(shape_map: ShapeMap, color_limit: float) -> PaintedSurface:
    """Colour the surface of `shape_map` up to `color_limit`, and outline what is significant."""
    colors, p = map_effect_colors(shape_map.effect / color_limit), shape_map.corrected_p
    # The offset puts a vertex that is exactly at the significance level inside the outline.
    outline = None if p is None else np.log(p / SIGNIFICANCE_LEVEL) - 1e-6
    return PaintedSurface(shape_map.surface, colors, outline)


def draw_map(shape_map: ShapeMap) -> Image.Image:
    """Draw the effect of `shape_map` and, if it was tested, the outline of what is significant."""
    color_limit = float(np.abs(shape_map.effect).max()) or 1
    title = (
        f"{shape_map.name}: blue is {color_limit:.2g} {shape_map.unit} inward, red as far outward"
    )
    if shape_map.vertices:
        title += "\nA black line encloses p of at most 0.05, corrected over the surface"
    size = len(SINGLE_STRUCTURE_VIEWS) * _PANEL_PIXELS, _PANEL_PIXELS + _HEADING_PIXELS
    snapshot, surface = Image.new("RGB", size, "white"), paint_map(shape_map, color_limit)
    draw, font = ImageDraw.Draw(snapshot), ImageFont.load_default(15)
    draw.text((8, 6), title, "black", font)
    pixels_per_mm = 0.8 * _PANEL_PIXELS / np.ptp(shape_map.surface.vertices, axis=0).max()
    for column, name in enumerate(SINGLE_STRUCTURE_VIEWS):
        image = render_surfaces([surface], VIEWS[name], pixels_per_mm, line_pixels=2)
        half, letters = _PANEL_PIXELS // 2, VIEWS[name].letters
        x, y = column * _PANEL_PIXELS + half, _HEADING_PIXELS + half
        snapshot.paste(image, (x - image.width // 2, y - image.height // 2), image)
        draw.text((x - half + 8, y + half - 4), f"{name} view", "grey", font, "ld")
        draw.text((x + half - 8, y), letters[0], "grey", font, "rm")
        draw.text((x, y - half), letters[1], "grey", font, "ma")
    return snapshot
