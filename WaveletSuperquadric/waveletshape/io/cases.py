"""Cases, read from a table or from a directory of labelled scans."""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..core.errors import InputError
from ..core.parsing import normalize_name
from .atomic import PathLike
from .tables import Row, has_columns, read_table, resolve_table_path, validate_decimal_marks

IMAGE_SUFFIX_PATTERN = re.compile(r"\.(nii|nii\.gz|nrrd|nhdr|mha|mhd|mgz|mgh)$", re.IGNORECASE)
SUBJECT_COLUMN = "person"
SERIES_COLUMN = "series"
_SIDE_ALIASES = {"l": "left", "r": "right"} | {side: side for side in ("left", "right", "both")}
_LABEL_DIRECTORY_NAMES = ("labels", "labelstr")
_SEARCHED_DIRECTORY_NAMES = ("", "images", "imagestr", *_LABEL_DIRECTORY_NAMES)
_LABEL_SUFFIX_PATTERN = re.compile(r"[-_ ](labels?|seg|mask)$", re.IGNORECASE)
_SURFACE_NAME_PATTERN = re.compile(r"[lr]h\.(white|pial|orig|smoothwm|inflated|sphere)")
_UNSAFE_CHARACTER_PATTERN = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^\.|[. ]$')
# Windows device names, and the files that a batch writes beside its case directories.
_RESERVED_NAME_PATTERN = re.compile(
    r"^((con|prn|aux|nul|com\d|lpt\d)(\.|$)|(results|fits|evaluation|classes)\.csv$|review\.html$)",
    re.IGNORECASE,
)
_MAX_NAME_BYTES = 200
_PARSED_COLUMNS = ("", "id", "image", "label", "side", "r", "a", "s")


@dataclass(frozen=True)
class Case:
    """One scan or one label map. `seed_point` is in RAS mm, in or near the structure.

    `columns` holds the other cells of its table row, as (name, text). `has_explicit_id` says
    that the user chose the id; otherwise it is derived from a path. `series` selects a DICOM
    series of `image`.
    """

    id: str
    image: Path | None = None
    label: Path | None = None
    side: str | None = None
    seed_point: tuple[float, ...] | None = None
    box: tuple[float, ...] | None = None
    subject_id: str = ""
    columns: tuple[tuple[str, str], ...] = ()
    series: str = ""
    has_explicit_id: bool = field(default=False, compare=False)

    @classmethod
    def from_file(cls, case_id: str, path: Path, column: str) -> Case:
        """Return the case `case_id` with `path` in the field `column`: "image" or "label"."""
        return cls(case_id, image=path) if column == "image" else cls(case_id, label=path)

    @property
    def directory_name(self) -> str:
        return sanitize_name(self.id)

    @property
    def directory_key(self) -> str:
        """Equal for directory names that collide on Windows or macOS."""
        return normalize_name(self.directory_name)

    def to_absolute(self) -> Case:
        """Return the case with absolute paths, which stay valid in another process."""
        image, label = (path and path.absolute() for path in (self.image, self.label))
        return replace(self, image=image, label=label)


def sanitize_name(text: str) -> str:
    """Convert `text` to one file or directory name that is valid on every operating system."""
    name = _RESERVED_NAME_PATTERN.sub(r"_\g<0>", _UNSAFE_CHARACTER_PATTERN.sub("_", text))
    encoded_name = name.encode(errors="surrogateescape")
    if len(encoded_name) <= _MAX_NAME_BYTES:
        return name
    return f"{name[:40]}-{zlib.crc32(encoded_name):08x}"


def is_label_path(path: Path) -> bool:
    """Return whether the file name or parent directory of `path` marks it as a label map."""
    has_suffix = _LABEL_SUFFIX_PATTERN.search(get_file_id(path)) or ".seg." in path.name.lower()
    return bool(has_suffix or path.parent.name.lower() in _LABEL_DIRECTORY_NAMES)


def is_cases_table(path: PathLike) -> bool:
    """Return whether `path` is a table of cases, as opposed to a table of points."""
    if Path(path).suffix.lower() not in (".csv", ".tsv"):
        return False
    has_coordinates = any(has_columns(path, axes) for axes in ("xy", "ras", "lps"))
    return not has_coordinates or any(
        has_columns(path, columns) for columns in (["image"], ["id", "label", "r"])
    )


def get_file_id(path: PathLike) -> str:
    """Return the file name of `path` without extensions. Other dots, as in `sub.01`, are kept."""
    if Path(path).is_dir() or _SURFACE_NAME_PATTERN.fullmatch(Path(path).name):
        return Path(path).name
    stem = Path(re.sub(r"\.gz$", "", Path(path).name, flags=re.IGNORECASE)).stem
    return stem.removesuffix(".seg").removesuffix(".mrk")


def read_cases(path: PathLike, required_columns: Sequence[str] = ("image",)) -> list[Case]:
    """Read the cases table at `path`. Every row must fill `id` and the `required_columns`."""
    columns = ["id", *required_columns]
    rows = read_table(path, columns)
    if not rows:
        raise InputError(f"{path} has no cases: add one row per case below the header.")
    for row in rows:
        if empty_columns := [column for column in columns if not row[column]]:
            raise InputError(
                f"{row.source_location} has no {empty_columns[0]}: fill it in, or remove the row."
            )
    return [_parse_case(row, Path(path).parent) for row in validate_decimal_marks(rows, "ras")]


def read_labelled_cases(source: PathLike) -> list[Case]:
    """Read the cases of `source`: a table, or a directory that pairs images with label files.

    A pair is `images/x.nii` and `labels/x.nii`, or `x.nii` and `x-label.nii` in one directory.
    """
    directory = Path(source)
    if not directory.is_dir():
        return read_cases(directory, ("image", "label"))
    image_paths: dict[str, list[Path]] = {}
    label_paths: dict[str, list[Path]] = {}
    for path in sorted([*directory.glob("[!.]*"), *directory.glob("*/[!.]*")]):
        parent_name = "" if path.parent == directory else path.parent.name.lower()
        if parent_name in _SEARCHED_DIRECTORY_NAMES and IMAGE_SUFFIX_PATTERN.search(path.name):
            case_id = _LABEL_SUFFIX_PATTERN.sub("", get_file_id(path))
            is_label = parent_name in _LABEL_DIRECTORY_NAMES or case_id != get_file_id(path)
            (label_paths if is_label else image_paths).setdefault(case_id, []).append(path)
    if not label_paths:
        raise InputError(
            f"{directory} has no labelled scans: put them in the subdirectories 'images' and "
            "'labels' under the same names, or end each label file's name with '-label'."
        )
    cases = []
    for case_id in sorted(image_paths.keys() | label_paths.keys()):
        images, labels = image_paths.get(case_id, []), label_paths.get(case_id, [])
        if (len(images), len(labels)) != (1, 1):
            raise InputError(
                f"{directory} has {len(images)} images and {len(labels)} label files named "
                f"'{case_id}': keep one of each, or list the cases in a table."
            )
        cases.append(Case(case_id, images[0], labels[0]))
    return cases


def _parse_case(row: Row, table_directory: Path) -> Case:
    side = row["side"].lower()
    if side and side not in _SIDE_ALIASES:
        raise InputError(
            f"{row.source_location}: the side '{row['side']}' must be left, right or both."
        )
    seed_point = tuple(row.get_number(axis) for axis in "ras" if row[axis])
    if len(seed_point) not in (0, 3) or not all(map(math.isfinite, seed_point)):
        raise InputError(
            f"{row.source_location}: a point needs a finite number in each of r, a and s; "
            f"got {[row[axis] for axis in 'ras']}."
        )
    image, label = (
        resolve_table_path(table_directory, row[column]) if row[column] else None
        for column in ("image", "label")
    )
    return Case(
        row["id"],
        image,
        label,
        side=_SIDE_ALIASES.get(side),
        seed_point=seed_point or None,
        subject_id=row[SUBJECT_COLUMN],
        series=row[SERIES_COLUMN],
        columns=tuple(
            (name, cell) for name, cell in row.cells.items() if name not in _PARSED_COLUMNS
        ),
        has_explicit_id=True,
    )
