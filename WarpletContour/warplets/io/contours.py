"""Contours from point files, and from plane sections of label maps and meshes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from waveletshape.core.errors import InputError
from waveletshape.geometry.curves import interpolate_spline
from waveletshape.geometry.mesh import Mesh
from waveletshape.image.volume import Volume
from waveletshape.io.atomic import PathLike
from waveletshape.io.cases import get_file_id
from waveletshape.io.points import PointList, is_points_file, read_point_lists

from ..contour import Contour
from ..settings import MAX_POINT_COUNT

type Plane = tuple[ArrayLike | None, ArrayLike]
"""An RAS point and a normal. If the point is None, the structure's mean vertex is used."""
type ContourLoader = Callable[[], Contour]

AXIAL_PLANE: Plane = (None, (0, 0, 1))
_MIN_LENGTH_FRACTION = 0.25  # of the longest outline in a slice


def read_contours(
    path: PathLike,
    closed: bool | None = None,
    plane: Plane = AXIAL_PLANE,
    label_values: Sequence[int] | None = None,
) -> list[Contour]:
    """Read the contours of the markups file, table, label map or mesh at `path`.

    `closed`, unless None, overrides whether a curve is closed. A mesh, or the `label_values` of a
    label map, is cut by `plane`.
    """
    return [load() for _, load in list_contour_loaders(path, closed, plane, label_values)]


def list_contour_loaders(
    path: PathLike, closed: bool | None, plane: Plane, label_values: Sequence[int] | None
) -> list[tuple[str, ContourLoader]]:
    """Return an id and a loader for each contour at `path`, so that each can fail separately.

    `closed`, `plane` and `label_values` are as in `read_contours`. An unreadable file gets one
    loader, which raises its error.
    """
    try:
        return _list_loaders(path, closed, plane, label_values)
    except InputError as error:
        return [(get_file_id(path), partial(_raise_error, error))]


def _raise_error(error: InputError) -> NoReturn:
    raise error


def _list_loaders(
    path: PathLike, closed: bool | None, plane: Plane, label_values: Sequence[int] | None
) -> list[tuple[str, ContourLoader]]:
    if is_points_file(path):
        return [
            (point_list.id, partial(_convert_point_list, point_list, closed))
            for point_list in read_point_lists(path, MAX_POINT_COUNT)
        ]
    from waveletshape.workflows.inputs import as_volume_or_mesh

    source = as_volume_or_mesh(path, label_values)
    contours = slice_contours(source, plane, label_values, get_file_id(path))
    return [(contour.name, partial(replace, contour)) for contour in contours]


def slice_contours(
    source: Volume | Mesh, plane: Plane, label_values: Sequence[int] | None, name: str
) -> list[Contour]:
    """Return the outlines of `source` in `plane`, longest first, without small components.

    `label_values` selects the structure in a label map. The outlines are called `name`, `name`-2
    and so on.
    """
    from waveletshape.geometry.sections import compute_path_length, cut_mesh, extract_isosurface
    from waveletshape.image.masks import extract_label_mask
    from waveletshape.workflows.label_notes import report_label_note

    if isinstance(source, Mesh):
        mesh, note = source, ""
    else:
        mask = extract_label_mask(source, label_values)
        report_label_note(mask)
        mesh, note = extract_isosurface(mask), mask.note
    if not len(mesh.triangles):
        raise InputError(f"{source.name} has no triangles, and so no outline: fit a surface first.")
    origin = mesh.vertices.mean(axis=0) if plane[0] is None else np.asarray(plane[0], dtype=float)
    normal = np.asarray(plane[1], dtype=float)
    if origin.shape != (3,) or normal.shape != (3,) or not normal.any():
        raise InputError(
            "plane must be an RAS point and a non-zero normal, of 3 numbers each; "
            f"got {origin.tolist()} and {normal.tolist()}."
        )
    if not (polylines := cut_mesh(mesh, origin, normal)):
        distances = (mesh.vertices - origin) @ normal / np.linalg.norm(normal)
        raise InputError(
            f"{source.name} does not intersect the slice: move the slice by "
            f"{distances.min():+.1f} to {distances.max():+.1f} mm along its normal."
        )
    min_length = _MIN_LENGTH_FRACTION * compute_path_length(polylines[0])
    contours = [
        Contour.from_points(
            polyline,
            np.array_equal(polyline[0], polyline[-1]),
            f"{name}-{index + 1}" if index else name,
        )
        for index, polyline in enumerate(polylines)
        if compute_path_length(polyline) >= min_length
    ]
    return [replace(contour, note=note) for contour in contours]


def _convert_point_list(point_list: PointList, closed: bool | None) -> Contour:
    """Return the polygon of `point_list` or, for a markups curve, the spline that Slicer draws."""
    if point_list.kind not in ("Curve", "ClosedCurve"):
        return Contour.from_points(point_list.points, closed, point_list.id)
    closed = point_list.kind == "ClosedCurve" if closed is None else closed
    polygon = Contour.from_points(point_list.points, closed, point_list.id)
    return replace(polygon, vertices=interpolate_spline(polygon.vertices, polygon.closed))
