"""Reading point lists from Slicer's markups files, tables and plain text."""

from __future__ import annotations

import json
import re
import unicodedata
import warnings
from array import array
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from .atomic import PathLike
from .cases import get_file_id
from .tables import Header, Row, iter_rows, read_header, validate_decimal_marks
from .validation import Record, open_validated

MAX_POINT_COUNT = 10_000_000  # in a text file
_SIGNS_TO_RAS = {"RAS": (1, 1, 1), "LPS": (-1, -1, 1)}
_FCSV_FRAMES = {"0": "RAS", "1": "LPS", "RAS": "RAS", "LPS": "LPS"}
_MM_PER_UNIT = {"mm": 1.0, "um": 1e-3}


@dataclass(frozen=True, eq=False)
class PointList:
    """RAS `points` (n, 3) in mm, or (n, 2) from a table with only x and y.

    `kind` is Slicer's markup type, such as "ClosedCurve", if the file declares one.
    """

    id: str
    points: Array
    kind: str = ""


def is_points_file(path: PathLike) -> bool:
    """Return whether `path` has the extension of a supported point list format."""
    return Path(path).name.lower().endswith((".csv", ".tsv", ".fcsv", ".mrk.json", ".txt", ".xyz"))


def read_point_lists(path: PathLike, max_point_count: int = MAX_POINT_COUNT) -> list[PointList]:
    """Read the point lists at `path`: markups, lines of x y z, or a table with an optional id.

    Reading a text file stops with an error as soon as a list exceeds `max_point_count`.
    """
    file_id = get_file_id(path)
    match Path(path).suffix.lower():
        case ".json":
            return _read_markups(path, file_id)
        case ".txt" | ".xyz":
            return [PointList(file_id, _read_xyz(path, max_point_count) * _SIGNS_TO_RAS["LPS"])]
        case ".fcsv":
            # Slicer appends unnamed columns.
            rows = iter_rows(path, read_header(path, "xyz"), ragged=True)
            points = _parse_rows(path, rows, "xyz", max_point_count)[0]
            return [PointList(file_id, points * _SIGNS_TO_RAS[_read_fcsv_frame(path)])]
        case _:
            return _read_point_table(path, file_id, max_point_count)


def _read_markups(path: PathLike, file_id: str) -> list[PointList]:
    with open_validated(path, "markups") as validated_path:
        markups = json.loads(validated_path.read_bytes())["markups"]
        if not markups:
            raise ValueError("its list of markups is empty")
        if len(markups) == 1:
            return [_parse_markup(file_id, markups[0])]
        return [
            _parse_markup(f"{file_id}-{number}", markup)
            for number, markup in enumerate(markups, start=1)
        ]


def _read_point_table(path: PathLike, file_id: str, max_point_count: int) -> list[PointList]:
    header = read_header(path, "xy", "ras", "lps")
    columns = header.columns
    axes = next((names for names in ("ras", "lps", "xyz") if set(names) <= set(columns)), "xy")
    if axes == "xy" and (names := [name for name in columns if re.match(r"z\b|z_", name)]):
        raise InputError(f"{path} has the column '{names[0]}': name it z, in the unit of x and y.")
    signs = _SIGNS_TO_RAS["LPS"] if axes in ("lps", "xyz") else 1
    if (cells := _read_numeric_table(path, header, max_point_count)) is not None:
        _validate_point_count(path, len(cells), max_point_count)
        return [PointList(file_id, cells[:, [columns.index(axis) for axis in axes]] * signs)]
    # Slicer also exports unplaced points.
    rows = (row for row in iter_rows(path, header) if row["defined"] != "0")
    points, indices_by_id = _parse_rows(path, rows, axes, max_point_count, "id" in columns)
    if len(indices_by_id) in (0, 1, len(points)):  # all-distinct ids identify points, not lists
        return [PointList(file_id, points * signs)]
    if stray_ids := [list_id for list_id, indices in indices_by_id.items() if len(indices) == 1]:
        raise InputError(
            f"{path} has one point with the id {stray_ids[0]!r}, and several with others: "
            "correct that id, or remove its row."
        )
    return [
        PointList(f"{file_id}-{list_id}", points[indices] * signs)
        for list_id, indices in indices_by_id.items()
    ]


def _read_numeric_table(path: PathLike, header: Header, max_point_count: int) -> Array | None:
    """Return all cells (n, columns) of a table of plain numbers without ids; otherwise None.

    This is about ten times faster than parsing the rows.
    """
    if not {"id", "defined"} & set(header.columns):
        with suppress(ValueError):
            options = {"delimiter": header.delimiter, "skiprows": header.line_count}
            cells = _load_numbers(path, max_point_count, comments=None, **options)
            return cells if cells.shape[1] == len(header.columns) else None
    return None


def _read_xyz(path: PathLike, max_point_count: int) -> Array:
    try:
        points = _load_numbers(path, max_point_count, usecols=(0, 1, 2))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except ValueError:
        raise InputError(
            f"{path} is not three numbers a line, separated by spaces. "
            "For a header or commas, name it .csv and start it with the line x,y,z."
        ) from None
    _validate_point_count(path, len(points), max_point_count)
    return points


def _load_numbers(path: PathLike, max_row_count: int, **options: Any) -> Array:
    """Return `np.loadtxt` of `path` with `options`, to at most one row past `max_row_count`."""
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),  # on blank lines
        Path(path).open(encoding="utf-8-sig") as file,
    ):
        return np.loadtxt(file, ndmin=2, max_rows=max_row_count + 1, **options)


def _parse_rows(
    path: PathLike, rows: Iterable[Row], axes: str, max_point_count: int, has_ids: bool = False
) -> tuple[Array, dict[str, array[int]]]:
    """Return the coordinates (n, len(`axes`)) of `rows`, and the row indices of each id."""
    coordinates, indices_by_id = array("d"), dict[str, "array[int]"]()
    for index, row in enumerate(validate_decimal_marks(rows, axes)):
        if has_ids and not row["id"]:
            raise InputError(f"{row.source_location} has no id: fill it in, or remove the column.")
        coordinates.extend(map(row.get_number, axes))
        indices = indices_by_id.setdefault(unicodedata.normalize("NFC", row["id"]), array("i"))
        indices.append(index)
        _validate_point_count(path, max(len(indices), len(indices_by_id)), max_point_count)
        _validate_point_count(path, index + 1, MAX_POINT_COUNT)
    return np.array(coordinates).reshape(-1, len(axes)), indices_by_id


def _validate_point_count(path: PathLike, count: int, max_count: int) -> None:
    if count > max_count:
        raise InputError(f"{path} has over {max_count:,} points: subsample it.")


def _parse_markup(list_id: str, markup: Record) -> PointList:
    positions = [
        control_point["position"]
        for control_point in markup.get("controlPoints", [])
        if control_point.get("positionStatus", "defined") == "defined"
    ]
    units = markup.get("coordinateUnits", "mm")  # a code, or a list that starts with one
    scale = _MM_PER_UNIT[units if isinstance(units, str) else units[0]]
    points = np.array(positions, dtype=float).reshape(len(positions), 3)
    signs = _SIGNS_TO_RAS[markup.get("coordinateSystem", "LPS")]
    return PointList(list_id, scale * points * signs, str(markup["type"]))


def _read_fcsv_frame(path: PathLike) -> str:
    """Return "RAS" or "LPS". Files from Slicer versions that declared no frame are RAS."""
    match = re.search(r"#\s*CoordinateSystem\s*=\s*(\w+)", Path(path).read_text("utf-8-sig"))
    if match and match[1] not in _FCSV_FRAMES:
        raise InputError(f"{path} is in the frame {match[1]}: save it in RAS or LPS.")
    return _FCSV_FRAMES[match[1]] if match else "RAS"
