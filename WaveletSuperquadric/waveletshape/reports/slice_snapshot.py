"""A snapshot of the outlines on three slices through each structure, drawn with Pillow."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont

from ..core.arrays import Array
from ..geometry.sections import cut_mesh
from ..image.intensity_repair import replace_invalid_voxels
from ..image.volume import Volume
from ..segmentation.result import Finding, Segmentation
from ..structures import LabelTable

_PANEL_PIXELS, _HEADING_PIXELS, _GAP_PIXELS, _LEGEND_PIXELS = 320, 30, 4, 20
_SAMPLE_COUNT_RANGE = (40, 120)  # along a panel's side
# Each view's rightward and downward directions in RAS, and the letters at its left and right.
# Like Slicer's views, they show the patient's right on the left.
_VIEWS = {
    "axial": (np.array([[-1, 0, 0], [0, -1, 0]]), "RL"),
    "coronal": (np.array([[-1, 0, 0], [0, 0, -1]]), "RL"),
    "sagittal": (np.array([[0, -1, 0], [0, 0, -1]]), "AP"),
}


def draw_outlines(result: Segmentation) -> Image.Image:
    """Draw one row for each surface of `result`, headed by its volume and QC status.

    A model of several structures gets a montage of all of them instead, with a legend. If a
    structure failed, a last row shows the whole scan.
    """
    snapshot = _draw_montage(result) if len(result.label_table.names) > 1 else _draw_rows(result)
    if all(finding.shape or finding.manual_mask for finding in result):
        return snapshot
    extended = snapshot.crop((0, 0, snapshot.width, snapshot.height + _PANEL_PIXELS))
    extended.paste(draw_scan(result.image), (0, snapshot.height))
    return extended


def draw_scan(image: Volume) -> Image.Image:
    """Draw the three central slices of `image`, which show its orientation and field of view."""
    size = np.array(image.voxels.shape)
    views = [(view_name, image.to_world((size - 1) / 2)) for view_name in _VIEWS]
    empty_result = Segmentation(image, (), LabelTable({}))
    snapshot = Image.new("RGB", (3 * _PANEL_PIXELS + 2 * _GAP_PIXELS, _PANEL_PIXELS))
    for column, panel in enumerate(_draw_panels(empty_result, views, (size * image.spacing).max())):
        snapshot.paste(panel, (column * (_PANEL_PIXELS + _GAP_PIXELS), 0))
    return snapshot


def _draw_rows(result: Segmentation) -> Image.Image:
    shapes, font = result.shapes_by_structure, ImageFont.load_default(15)
    row_height = _PANEL_PIXELS + _HEADING_PIXELS
    snapshot = Image.new("RGB", (3 * _PANEL_PIXELS + 2 * _GAP_PIXELS, len(shapes) * row_height))
    draw = ImageDraw.Draw(snapshot)
    for row, (structure_id, shape) in enumerate(shapes.items()):
        finding, top = result[structure_id], row * row_height + _HEADING_PIXELS
        heading, color = _describe_finding(finding), result.label_table[structure_id].color
        draw.text((6, top - _HEADING_PIXELS / 2), heading, color, font, "lm")
        width_mm = 2.6 * np.abs(shape.vertices - shape.centroid).max()
        views = [(view_name, shape.centroid) for view_name in _VIEWS]
        for column, panel in enumerate(_draw_panels(result, views, width_mm)):
            snapshot.paste(panel, (column * (_PANEL_PIXELS + _GAP_PIXELS), top))
    return snapshot


def _draw_montage(result: Segmentation) -> Image.Image:
    """Draw each view at three positions, which are spread over the structures' centroids."""
    shapes, font = result.shapes_by_structure.values(), ImageFont.load_default(14)
    vertices, centroids = np.vstack([s.vertices for s in shapes]), [s.centroid for s in shapes]
    centre, views = (vertices.min(axis=0) + vertices.max(axis=0)) / 2, []
    for view_name, (axes, _) in _VIEWS.items():
        normal = np.abs(np.cross(*axes))
        low, high = np.quantile((centroids - centre) @ normal, [0.15, 0.85], method="nearest")
        views += [(view_name, centre + height * normal) for height in np.linspace(low, high, 3)]
    step, legend_rows = _PANEL_PIXELS + _GAP_PIXELS, -(-len(result.findings) // 3)
    montage = Image.new("RGB", (3 * step - _GAP_PIXELS, 3 * step + legend_rows * _LEGEND_PIXELS))
    for index, panel in enumerate(
        _draw_panels(result, views, 1.15 * np.ptp(vertices, axis=0).max())
    ):
        montage.paste(panel, (index % 3 * step, index // 3 * step))
    draw = ImageDraw.Draw(montage)
    for index, finding in enumerate(result):
        left, top = index // legend_rows * step + 6, 3 * step + index % legend_rows * _LEGEND_PIXELS
        color = result.label_table[finding.structure_id].color
        draw.rectangle((left, top + 4, left + 12, top + 16), color)
        draw.text((left + 20, top + 10), _describe_finding(finding), "white", font, "lm")
    return montage


def _describe_finding(finding: Finding) -> str:
    volume_text = f"{finding.volume_mm3 / 1000:.2f} mL, " if finding.volume_mm3 else ""
    status = "edited" if finding.manual_mask else finding.verdict
    return f"{finding.structure_id.display_name}: {volume_text}{status}"


def _draw_panels(
    result: Segmentation, views: Sequence[tuple[str, Array]], width_mm: float
) -> list[Image.Image]:
    """Draw each of `views`, a name and an RAS centre, `width_mm` wide and in one grey scale."""
    slices = _sample_slices(result.image, views, width_mm)
    # Drawn at twice the size, since Pillow does not antialias lines.
    panels, size = [], 2 * _PANEL_PIXELS
    for (view_name, centre), grey in zip(views, slices, strict=True):
        panel = Image.fromarray(grey).resize((size, size), Image.Resampling.BICUBIC).convert("RGB")
        draw, axes = ImageDraw.Draw(panel), _VIEWS[view_name][0]
        normal = np.cross(*axes)
        for structure_id, shape in result.shapes_by_structure.items():
            if result[structure_id].manual_mask:
                continue
            heights = (shape.vertices - centre) @ normal
            for outline in (
                cut_mesh(shape.mesh, centre, normal) if heights.min() < 0 < heights.max() else ()
            ):
                pixels = ((outline - centre) @ axes.T / width_mm + 0.5) * size
                color = result.label_table[structure_id].color
                draw.line(pixels.ravel().tolist(), color, width=3, joint="curve")
        for finding in result:
            if finding.manual_mask:
                edge = _draw_mask_edge(finding.manual_mask, centre, axes * width_mm)
                color = result.label_table[finding.structure_id].color
                panel.paste(color, mask=edge.resize((size, size)))
        panels.append(_annotate_panel(panel.reduce(2), view_name))
    return panels


def _annotate_panel(panel: Image.Image, view_name: str) -> Image.Image:
    draw, font, letters = ImageDraw.Draw(panel), ImageFont.load_default(15), _VIEWS[view_name][1]
    for position, text, anchor in (
        ((6, 4), view_name, "la"),
        ((6, _PANEL_PIXELS / 2), letters[0], "lm"),
        ((_PANEL_PIXELS - 6, _PANEL_PIXELS / 2), letters[1], "rm"),
    ):
        draw.text(position, text, "white", font, anchor, stroke_width=1, stroke_fill="black")
    return panel


def _draw_mask_edge(mask: Volume, centre: Array, axes_mm: Array) -> Image.Image:
    """Return the edge of `mask` in the square that `axes_mm` (2, 3) span around `centre`."""
    offsets = (np.arange(_PANEL_PIXELS) + 0.5) / _PANEL_PIXELS - 0.5
    points = centre + np.stack(np.meshgrid(offsets, offsets), axis=-1) @ axes_mm
    inside = Image.fromarray(
        255 * (mask.sample_nearest(points) & mask.contains_points(points)).astype(np.uint8)
    )
    return ImageChops.subtract(inside, inside.filter(ImageFilter.MinFilter(5)))


def _sample_slices(image: Volume, views: Sequence[tuple[str, Array]], width_mm: float) -> Array:
    """Return the uint8 grey levels (V, n, n) of `image` in the `views`, each `width_mm` wide."""
    sample_count = int(np.clip(width_mm / image.spacing.min(), *_SAMPLE_COUNT_RANGE))
    offsets = ((np.arange(sample_count) + 0.5) / sample_count - 0.5) * width_mm
    lattice = np.stack(np.meshgrid(offsets, offsets), axis=-1)
    points = np.array([centre + lattice @ _VIEWS[name][0] for name, centre in views])
    if not (in_view := image.contains_points(points)).any():
        return np.zeros(in_view.shape, np.uint8)
    # Padding and outliers must not set the grey scale, and interpolation would hide them.
    nearest = Volume(image.sample_nearest(points).astype(np.float32), np.eye(4))
    low, high = np.percentile(replace_invalid_voxels(nearest).voxels[in_view], [1, 99.5])
    with np.errstate(invalid="ignore", over="ignore"):
        grey = (image.sample_linear(points) - low) / ((high - low) or 1)
    return (255 * np.nan_to_num(grey).clip(0, 1) * in_view).astype(np.uint8)
