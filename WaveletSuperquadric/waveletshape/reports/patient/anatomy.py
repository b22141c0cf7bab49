"""The report's images: coronal slices with outlines, and views of the surfaces."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from PIL import Image

from ...clinical.visit import Visit
from ...core.arrays import Array
from ...geometry.mesh import Mesh
from ...geometry.sections import cut_mesh, extract_isosurface
from ...image.volume import Volume
from ...models.scale_space import crop_around
from ...structures import StructureId
from ..surface_rendering import VIEWS, PaintedSurface, map_effect_colors, render_surfaces
from .pdf import GREY, WHITE, Box, Font, Page

_PIXELS_PER_POINT = 3
_SLICE_MARGIN = 1.35
_MIN_WINDOW = 1.45  # keeps the brain grey in FLAIR, where nothing is brighter
_LABEL_FONT, _CAPTION_FONT = Font(8, WHITE, is_bold=True), Font(7, GREY)
_COLOR_BAR_HEIGHT = 24
_VIEW_CAPTIONS = {"superior": "from above", "inferior": "from below", "anterior": "from the front"}


class Anatomy:
    """The outlines of `visit`, in the head's own axes, so that a tilted head is shown upright."""

    def __init__(self, visit: Visit) -> None:
        self._rotation = visit.head.rotation if visit.head else np.eye(3)
        self._label_table, self._shapes = visit.result.label_table, visit.result.shapes_by_structure
        self._meshes: dict[StructureId, Mesh] = {}
        for item in visit.result:
            if item.manual_mask:
                mesh = extract_isosurface(item.manual_mask.pad_edges(np.full(3, 3), "constant"))
            elif item.shape:
                mesh = item.shape.mesh
            else:
                continue
            if len(mesh.triangles):
                self._meshes[item.structure_id] = self._rotate_mesh(mesh)
        vertices = np.vstack([mesh.vertices for mesh in self._meshes.values()])
        self._low, self._high = vertices.min(axis=0), vertices.max(axis=0)

    @property
    def is_wide(self) -> bool:
        """Whether the structures, seen from the front, are much wider than tall."""
        width_mm, _, height_mm = self._high - self._low
        return bool(width_mm > 1.5 * height_mm)

    def draw_slices(self, page: Page, boxes: list[Box], image: Volume) -> None:
        """Draw a coronal slice of `image` in each of `boxes` of `page`, from front to back."""
        size, extent_mm = np.array([boxes[0].width, boxes[0].height]), self._high - self._low
        scale = (size / (_SLICE_MARGIN * extent_mm[[0, 2]])).min()  # points per mm
        pixel_counts = (size * _PIXELS_PER_POINT).astype(int)
        x, z = (
            -((np.arange(n) + 0.5) / n - 0.5) * s / scale
            for n, s in zip(pixel_counts, size, strict=True)
        )
        offsets = np.stack(np.broadcast_arrays(x, 0.0, z[:, None]), axis=-1)
        centres = np.tile((self._low + self._high) / 2, (len(boxes), 1))
        centres[:, 1] = self._select_positions(len(boxes))
        points = (centres[:, None, None] + offsets) @ self._rotation.T
        corners = points[:, :: len(z) - 1, :: len(x) - 1].reshape(-1, 3)
        values = crop_around(image, corners, 2 * image.spacing.max()).sample_linear(points)
        in_view = image.contains_points(points)
        low, high = np.percentile(values[in_view] if in_view.any() else values, [0.5, 99])
        high = max(high, low + _MIN_WINDOW * (np.percentile(values, 75) - low))
        greys = (255 * ((values - low) / (high - low or 1)).clip(0, 1) * in_view).astype(np.uint8)
        for box, centre, grey in zip(boxes, centres, greys, strict=True):
            page.draw_image(Image.fromarray(grey), box)
            middle = np.array([box.left, box.top]) + size / 2
            with page.clip_to(box):
                for key, mesh in self._meshes.items():
                    for outline in cut_mesh(mesh, centre, np.array([0.0, 1, 0])):
                        outline = middle - scale * (outline - centre)[:, [0, 2]]
                        page.draw_line(outline, self._label_table[key].color, 0.6)
            for letter, left in (("R", box.left), ("L", box.right - 10)):
                page.fill_box(Box(left, box.top, 10, 11), (0, 0, 0))
                page.draw_text(left + 5, box.top + 8.5, letter, _LABEL_FONT, "c")

    def draw_structures(self, page: Page, box: Box) -> None:
        """Draw the surfaces in their colours in `box` of `page`."""
        surfaces = [
            PaintedSurface(mesh, np.array(self._label_table[key].color))
            for key, mesh in self._meshes.items()
        ]
        _draw_view(page, box, surfaces, "inferior" if self.is_wide else "anterior")

    def draw_map(
        self,
        page: Page,
        box: Box,
        values: Mapping[StructureId, Array],
        limit: float,
        unit: str,
        threshold: float = 0.0,
    ) -> None:
        """Draw the vertex `values` (V,) in `box` of `page`, coloured up to `limit` of `unit`.

        Values within `threshold` of 0 have no colour, and a line surrounds the others.
        """

        def map_colors(numbers: Array) -> Array:
            return map_effect_colors(np.where(np.abs(numbers) < threshold, 0, numbers / limit))

        surfaces = [
            PaintedSurface(
                self._rotate_mesh(self._shapes[key].mesh),
                map_colors(numbers),
                threshold - np.abs(numbers) if threshold else None,
            )
            for key, numbers in values.items()
        ]
        views = box._replace(height=box.height - _COLOR_BAR_HEIGHT).split_grid(1, 2, 4)
        for view_box, name in zip(views, ("superior", "inferior"), strict=True):
            _draw_view(page, view_box, surfaces, name)
        bar = Box(box.left + box.width / 4, box.bottom - 17, box.width / 2, 6)
        colors = map_colors(np.linspace(-limit, limit, 256))[None].astype(np.uint8)
        page.draw_image(Image.fromarray(colors), bar)
        page.draw_text(bar.left - 3, bar.bottom, "inward", _CAPTION_FONT, "r")
        page.draw_text(bar.right + 3, bar.bottom, "outward", _CAPTION_FONT)
        for x, text in ((0, f"{-limit:g}"), (0.5, unit), (1, f"+{limit:g}")):
            page.draw_text(bar.left + x * bar.width, bar.bottom + 8, text, _CAPTION_FONT, "c")

    def _rotate_mesh(self, mesh: Mesh) -> Mesh:
        return Mesh(mesh.vertices @ self._rotation, mesh.triangles)

    def _select_positions(self, count: int) -> Array:
        """Return `count` coronal positions in mm: along one structure, or through several."""
        fractions = np.linspace(0.8, 0.2, count)
        if len(self._label_table.names) == 1:
            return self._low[1] + fractions * (self._high[1] - self._low[1])
        return np.quantile(
            [mesh.vertices[:, 1].mean() for mesh in self._meshes.values()], fractions
        )


def _draw_view(page: Page, box: Box, surfaces: list[PaintedSurface], name: str) -> None:
    """Draw `surfaces` from the view `name` in `box`, between their sides' letters."""
    view, inner = VIEWS[name], Box(box.left + 9, box.top, box.width - 18, box.height - 11)
    extent_mm = np.ptp(np.vstack([s.mesh.vertices for s in surfaces]) @ view.axes[:2].T, axis=0)
    scale = float(min(inner.width / extent_mm[0], inner.height / extent_mm[1]))
    rendered = render_surfaces(surfaces, view, scale * _PIXELS_PER_POINT, line_pixels=1.5)
    image = Image.alpha_composite(Image.new("RGBA", rendered.size, "white"), rendered)
    width, height = image.width / _PIXELS_PER_POINT, image.height / _PIXELS_PER_POINT
    x, y = inner.left + inner.width / 2, inner.top + inner.height / 2
    page.draw_image(image.convert("RGB"), Box(x - width / 2, y - height / 2, width, height))
    right_letter, font = view.letters[0], Font(8, is_bold=True)
    page.draw_text(x - width / 2 - 2, y + 3, "R" if right_letter == "L" else "L", font, "r")
    page.draw_text(x + width / 2 + 2, y + 3, right_letter, font)
    page.draw_text(x, box.bottom - 2, _VIEW_CAPTIONS[name], _CAPTION_FONT, "c")
